import json

import pytest

import diffbayes as db
from tests.helpers import run_cli, two_layers


def test_query_lists_the_best_explanations():
    arguments = ["query", "asia", "-e", "dysp=yes", "-t", "lung", "-t", "bronc", "--top", 3]
    expected = db.Engine(db.examples.asia()).map(["lung", "bronc"], {"dysp": "yes"}, k=3)
    assert json.loads(run_cli(*arguments, "--mpe", "--json").out) == {
        "assignments": [{"assignment": e.assignment, "log_probability": e.log_probability} for e in expected]
    }
    assert run_cli(*arguments, "--mpe").out.splitlines()[-1].rstrip().endswith("lung=yes")
    assert "--top needs --mpe" in run_cli(*arguments).err


def test_next_takes_targets_and_candidates():
    result = run_cli("next", "asia", "-t", "lung", "-t", "tub", "--candidate", "XRAY", "--json")
    expected = db.rank_observations(db.Engine(db.examples.asia()), ["lung", "tub"]).loc["xray"]
    assert json.loads(result.out)["rows"] == [pytest.approx({"variable": "xray", **expected})]
    assert "Did you mean 'xray'" in run_cli("next", "asia", "-t", "lung", "--candidate", "xry").err


def test_commands_on_a_node_too_large_to_expand(tmp_path):
    pytest.importorskip("matplotlib")
    net, path, page = two_layers(80, 3, 70), tmp_path / "net.json", tmp_path / "case.html"
    db.save(net, path)
    case = [path, "-t", f"{net.parents['f0'][0]}=1", "-e", "f0=1"]
    assert "=1 alone" in run_cli("sensitivity", *case, "--top", 0).out
    assert json.loads(run_cli("info", path, "--json").out)["table_entries"] == 160 + 3 * 282
    assert run_cli("report", *case, "--candidate", "f1", "-o", page).code == 0
    advice = page.read_text().split("What to observe next")[1].split("<h2>")[0]
    assert "f1" in advice
    assert "f2" not in advice
    assert " alone" in page.read_text()

    run_cli("sample", path, "-n", 50, "-o", tmp_path / "rows.csv")
    assert run_cli("learn", path, tmp_path / "rows.csv", "-o", tmp_path / "fitted.json").code == 0
    assert list(db.load(tmp_path / "fitted.json").noisy) == ["f0", "f1", "f2"]
