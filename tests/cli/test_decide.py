import json

import pytest

import diffbayes as db
from tests.decisions.diagrams import pigs
from tests.helpers import run_cli
from tests.plot.awkward import NAMES
from tests.report.pages import Page


def test_everything_as_json():
    result = run_cli("decide", "oil", "-t", "DRILL", "--cost", "oil=30", "--variables", "fee", "--json")
    answer = json.loads(result.out)
    assert answer["expected_utility"] == pytest.approx(22.5)
    assert [row["choice"] for row in answer["policy"]["drill"]] == ["yes", "yes", "no", "yes"]
    assert answer["marginals"]["drill"]["yes"] == pytest.approx(0.59)
    assert answer["information"][0]["net_value"] == pytest.approx(2.5)
    assert answer["sensitivity"][0]["low"] == pytest.approx(-12.5)


def test_memory_can_be_turned_off(tmp_path):
    db.save(pigs(3), path := tmp_path / "pigs.net")
    assert run_cli("decide", path).out.startswith("Expected utility: 729.225\n")
    assert run_cli("decide", path, "--forget").out.startswith("Expected utility: 726.8121\n")
    assert "less likely; see --top" in run_cli("decide", path, "--top", "3").out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("decide asia", "nothing to decide"),
        ("decide oil -e result=open", "'result' cannot be known yet"),
        ("decide oil --order drill", "--order must name each decision once"),
        ("query oil", "influence diagram"),
        ("sample oil", "influence diagram"),
        ("explain oil -t oil", "influence diagram"),
        ("next oil -t oil", "influence diagram"),
        ("sensitivity oil -t oil=dry", "influence diagram"),
        *[(f"{name} oil x.csv", "influence diagram") for name in ("score", "predict", "impute", "surprise")],
        ("learn oil x.csv -o x.json", "influence diagram"),
        ("report oil x.csv -o x.html", "not for an influence diagram"),
        ("report asia --forget -o x.png", "is for an influence diagram"),
        ("convert oil x.bif", "has no decisions"),
        ("convert oil x.json --member 0", "influence diagram"),
    ],
)
def test_refusals(line, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "x.csv").write_text("oil,test\ndry,yes\n")
    result = run_cli(*line.split())
    assert (result.code, message in result.err, len(list(tmp_path.iterdir()))) == (1, True, 1), result.err


def test_info():
    assert json.loads(run_cli("info", "oil", "--json").out)["variables"]["drill"]["kind"] == "decision"
    assert run_cli("info", "oil", "fee").out.split() == ["fee", "test", "utility", "yes", "-10", "no", "0"]
    assert "test, result" in run_cli("info", "oil", "drill").out


def test_the_report_has_the_policy_and_keeps_names_as_text(tmp_path):
    b = db.examples.oil_wildcatter().edit()
    b.rename_state("drill", "yes", NAMES[4])
    for v, name in zip(["oil", "drill", "result", "fee"], NAMES, strict=False):
        b.rename(v, name)
    db.save(b.build(), path := tmp_path / "x.json")
    assert run_cli("report", path, "-t", NAMES[0], "-o", tmp_path / "x.html").code == 0
    page = Page((tmp_path / "x.html").read_text())
    assert page.is_inert()
    assert "Choose test = yes. The expected utility of this policy is 22.5." in page.text
    assert ["yes", "closed", "24.0%", NAMES[4], "77.5", "-10"] in page.rows
    assert [NAMES[0], "test", "32.5"] in page.rows
    assert "below -12.5, to test=no" in page.text


def test_the_drawing_has_the_usual_shapes():
    from diffbayes import plot

    patches = plot.diagram(db.examples.oil_wildcatter()).figure.axes[0].patches[-6:]
    heights = [len(set(p.get_xy()[:, 1])) if hasattr(p, "get_xy") else "oval" for p in patches]
    assert heights == ["oval", 2, "oval", 2, 3, 3]  # a box's corners are at two heights, a diamond's at three
    assert "20 of 162 nodes" in plot.diagram(pigs(40), most=20).svg()


def launch(path, fee=0.2):
    b = db.NetworkBuilder()
    b.add_parameter("fee", fee)
    b.add("gain", formula="normal(1, 4)")
    b.add_decision("test", ["no", "yes"])
    b.add("signal", formula="normal(gain, 3) if test else 0")
    b.add_decision("launch", ["no", "yes"], ["test", "signal"])
    b.add_utility("profit", formula="gain if launch else 0")
    b.add_utility("bill", ["test"], [0, "-fee"])
    db.save(b.build(), path)
    return path


WORTH = 0.8384476583  # of the signal, by the normal loss function


def test_numbers_and_ranges_are_findings(tmp_path):
    path = launch(tmp_path / "launch.json")
    answer = json.loads(run_cli("decide", path, "-e", "test=yes", "-e", "signal=3", "--json").out)
    assert (answer["exact"], answer["expected_utility"]) == (True, pytest.approx(2.08))
    answer = json.loads(run_cli("decide", path, "-e", "test=yes", "-e", "signal<=-1", "--json").out)
    assert (answer["policy"]["launch"][0]["choice"], answer["settled"], answer["too_close"]) == (
        "no",
        True,
        [],
    )


def test_a_policy_over_a_number_and_a_parameters_range(tmp_path):
    path = launch(tmp_path / "launch.json")
    text = run_cli("decide", path, "--range", "fee=0..3", "--information", "-t", "gain").out
    assert "The policy is over intervals of 'signal'" in text
    assert "Searched: fee from 0 to 3" in text
    (row,) = json.loads(run_cli("decide", path, "--variables", "FEE", "--json").out)["sensitivity"]
    assert (row["high"], row["above"]) == (pytest.approx(WORTH, abs=1e-4), "test=no")
    assert "--range must be NAME=LOW..HIGH" in run_cli("decide", path, "--range", "fee=3").err


def test_a_choice_within_the_error_is_told(tmp_path):
    path = launch(tmp_path / "launch.json", WORTH)
    assert "Too close to call: within the error, test=" in run_cli("decide", path).out
    run_cli("report", path, "-t", "gain", "-o", page := tmp_path / "launch.html")
    assert "too close to call" in page.read_text()
    assert "The search covered" in page.read_text()
