import json
import math
import subprocess
import sys

import pandas as pd
import pytest

import diffbayes as db
from diffbayes.classifiers import NaiveBayes
from diffbayes.cli.app import application
from diffbayes.cli.options import parse_size
from tests.helpers import grid, run_cli

ASIA = db.Engine(db.examples.asia())


def answer(*arguments):
    result = run_cli(*arguments, "--json")
    assert result.code == 0, result.err
    return json.loads(result.out)


def test_json_has_the_targets_and_the_log_evidence():
    assert answer("query", "asia", "-e", "SMOKE = Yes", "-t", "lung") == {
        "log_evidence": pytest.approx(math.log(0.5)),
        "marginals": {"lung": pytest.approx({"yes": 0.1, "no": 0.9})},
    }


def test_posteriors_show_as_bars():
    lines = run_cli("query", "asia", "-e", "smoke=yes", "-t", "bronc", "-t", "smoke").out.splitlines()
    assert lines[1].split()[:3] == ["bronc", "yes", "0.6"]
    assert lines[1].count("█") > lines[2].count("█") > 0
    assert lines[3].split() == ["smoke", "yes", "given"]
    assert lines[4].startswith("P(evidence) = 0.5,")


def test_likelihoods_sets_and_interventions_reach_the_engine():
    printed = answer("query", "asia", "-l", "xray=0.8, 0.1", "--one-of", "dysp=yes", "--do", "bronc=no")
    expected = ASIA.query({"dysp": "yes"}, likelihoods={"xray": [0.8, 0.1]}, do={"bronc": "no"})
    assert printed["marginals"]["smoke"] == pytest.approx(expected["smoke"])


def test_names_may_hold_equals_signs_and_stay_text(tmp_path):
    name = "[b]x=\x1b[2J"
    db.save(
        db.BayesNet({name: []}, {name: [0.25, 0.75]}, {name: [">=7", "a,b"]}), path := tmp_path / "n.json"
    )
    assert math.exp(answer("query", path, "-e", f"{name}=>=7")["log_evidence"]) == pytest.approx(0.25)
    assert math.exp(answer("query", path, "--one-of", f'{name}="a,b"')["log_evidence"]) == pytest.approx(0.75)
    assert r"[b]x=\x1b[2J" in run_cli("query", path).out


def test_mpe_and_map():
    assert (
        answer("query", "asia", "-e", "xray=yes", "--mpe")["assignment"]
        == ASIA.mpe({"xray": "yes"}).assignment
    )
    assert answer("query", "asia", "--mpe", "-t", "bronc") == {
        "log_probability": pytest.approx(math.log(0.55)),
        "assignment": {"bronc": "no"},
    }


def test_uai_evidence_and_output(tmp_path):
    (model := tmp_path / "m.uai").write_text("MARKOV 2 2 2 1 2 0 1 4 1 25 3 75")
    (findings := tmp_path / "m.uai.evid").write_text("1 1 1")
    marginals, total = (
        run_cli("query", model, "--evidence-file", findings, "--uai", t).out for t in ("MAR", "PR")
    )
    assert list(map(float, marginals.split()[1:])) == pytest.approx([2, 2, 0.25, 0.75, 2, 0, 1])
    assert float(total.removeprefix("PR")) == pytest.approx(2)


def test_info_lists_the_plan_and_the_variables():
    assert answer("info", "student")["variables"]["sat"] == {
        "states": ["low", "high"],
        "parents": ["intelligence"],
    }
    assert f"Plan: {ASIA.plan}" in run_cli("info", "asia").out


def test_the_analyses_print_their_frames():
    why = answer("explain", "asia", "-t", "lung", "-e", "smoke=yes", "-e", "either=no", "--state", "YES")
    assert [(row["finding"], row["weight"]) for row in why["rows"]] == [("either", "-inf"), ("smoke", 0)]
    change = answer("sensitivity", "asia", "-t", "lung=yes", "-e", "smoke=yes", "--goal", "0.3")["rows"][0]
    assert (change["given"], abs(change["change"])) == ("smoke=yes", pytest.approx(0.2))
    assert (
        answer("next", "asia", "-t", "lung", "--cost", "either=100", "--cost", "xray=1", "--top", "1")[
            "rows"
        ][0]["variable"]
        == "xray"
    )
    assert "... and 16 more" in run_cli("sensitivity", "asia", "-t", "lung=yes").out


def test_explain_takes_a_row_of_a_table_for_a_classifier(tmp_path):
    cases = ASIA.sample(300, seed=0)[["smoke", "dysp", "bronc"]]
    model = NaiveBayes().fit(cases[["smoke", "dysp"]], cases["bronc"])
    db.save(model, tmp_path / "model.json")
    cases.to_csv(tmp_path / "cases.csv", index=False)
    why = answer("explain", tmp_path / "model.json", tmp_path / "cases.csv", "--row", "7")
    assert {row["finding"]: row["value"] for row in why["rows"]} == cases.iloc[6, :2].to_dict()
    assert (
        "no row 301"
        in run_cli("explain", tmp_path / "model.json", tmp_path / "cases.csv", "--row", "301").err
    )


def test_sampled_cases_teach_the_tables_back(tmp_path):
    cases, learned = tmp_path / "cases.csv", tmp_path / "learned.bif"
    assert run_cli("sample", "sprinkler", "-n", 20_000, "--seed", 1, "-o", cases).code == 0
    frame = pd.read_csv(cases)
    frame.loc[::3, "rain"] = "?"
    frame.assign(count=2).to_csv(cases, index=False, sep=";")
    result = run_cli("learn", "sprinkler", cases, "-o", learned, "--weights", "count")
    assert "20,000 rows by EM" in result.err
    for v, table in db.examples.sprinkler().tables.items():
        assert db.load(learned).tables[v] == pytest.approx(table, abs=0.03)


COMMANDS = [
    ["query"],
    ["explain", "-t", "asia"],
    ["sensitivity", "-t", "asia=yes"],
    ["next", "-t", "asia"],
    ["sample"],
]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.bif"], "absent.bif: No such file"),
        (["asia", "-e", "smoker=yes"], "Did you mean 'smoke'"),
        (["asia", "-e", "smoke=yess"], "Did you mean 'yes'"),
        (["asia", "-e", "smoke"], "an = sign"),
        (["asia", "-e", "smoke=yes", "-e", "smoke=no"], "given as yes and as no"),
        (["asia", "-e", "either=no", "-e", "tub=yes"], "impossible"),
        (["asia", "--memory-limit", "lots"], "a size such as"),
        (["asia", "--memory-limit", "10"], "memory_limit is 10 bytes"),
    ],
)
def test_bad_input_ends_in_one_message(command, arguments, message):
    result = run_cli(*command, *arguments)
    assert (result.code, result.out) == (1, "")
    assert message in result.err


def test_info_describes_a_network_too_wide_to_query(tmp_path):
    db.save(grid(70), tmp_path / "grid.json")
    assert answer("info", tmp_path / "grid.json")["plan"] is None


@pytest.mark.parametrize(("text", "size"), [("100", 100), ("1.5 GB", 1.5e9), ("2mib", 2**21), ("1e9", 1e9)])
def test_sizes_are_read(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("name", [c.name or c.callback.__name__ for c in application().registered_commands])
def test_help_has_an_example(name):
    assert f"Example: diffbayes {name} " in " ".join(run_cli(name, "--help").out.split())


@pytest.mark.parametrize(
    ("function", "command"),
    [(db.learn_network, "discover"), (db.fit_tables, "learn"), (db.rank_observations, "next")],
)
def test_a_command_answers_to_its_name_in_the_library_too(function, command):
    name = function.__name__.replace("_", "-")
    usage, _, rest = run_cli(name, "--help").out.partition("\n\n")
    assert usage.startswith(f"Usage: diffbayes {name} ")
    assert rest == run_cli(command, "--help").out.partition("\n\n")[2] != ""


def test_a_query_loads_no_heavy_library():
    script = (
        "import sys; from tests.helpers import run_cli; assert run_cli('query', 'asia').code == 0;"
        "print(*{'pandas', 'sklearn', 'jax', 'pyarrow', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []


def test_explain_warns_of_an_unseen_category_in_its_own_row_only(tmp_path):
    (tmp_path / "old.csv").write_text("colour,kind\n" + "red,a\nblue,b\n" * 10)
    (tmp_path / "new.csv").write_text("colour\nred\npink\n")
    run_cli("fit", tmp_path / "old.csv", "-t", "kind", "-o", tmp_path / "model.json")
    seen, unseen = (
        run_cli("explain", tmp_path / "model.json", tmp_path / "new.csv", "--row", n) for n in "12"
    )
    assert "never seen" not in seen.err
    assert "never seen" in unseen.err
    assert "line 3" in unseen.err


def test_explain_takes_the_state_with_the_target():
    why = answer("explain", "asia", "-t", "lung=yes", "-e", "smoke=yes")
    assert why == answer("explain", "asia", "-t", "lung", "--state", "yes", "-e", "smoke=yes")
    assert why["state"] == "yes"
    assert "not in both" in run_cli("explain", "asia", "-t", "lung=yes", "--state", "no").err
