"""`diffbayes filter`, and what the other commands do with a dynamic network."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import diffbayes as db
from diffbayes.streaming import tasks
from tests.helpers import run_cli
from tests.temporal.models import hmm, series, umbrella


@pytest.fixture(autouse=True)
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tasks, "CHUNK_CELLS", 50)
    db.save(umbrella(), "net.json")
    frame = umbrella().sample(40, 3, seed=0).drop(columns="rain").assign(day=np.tile(np.arange(40), 3))
    frame = frame.sample(90, random_state=0).sort_values("day", kind="stable")
    frame.to_csv("steps.csv", index=False)
    return frame


def answers(*arguments):
    result = run_cli("filter", "net.json", *arguments)
    assert result.code == 0, result.err
    return pd.read_csv(io.StringIO(result.out))


@pytest.mark.parametrize("time", [None, "day"])
def test_interleaved_sequences_in_many_chunks_get_the_librarys_answers(frame, time):
    found = answers("steps.csv", "--id", "sequence", "-t", "rain", *(["--time", time] if time else []))
    truth = umbrella().filter(frame if time else frame.drop(columns="day"), id="sequence", time=time)
    assert list(found) == ["sequence", "day", "rain=no", "rain=yes", "log_evidence"]
    assert np.allclose(found.iloc[:, 2:], np.column_stack([truth.array("rain"), truth.log_evidence]))


def test_a_second_run_goes_on_from_the_state(frame):
    options = "--id", "sequence", "--time", "day"
    frame[:35].to_csv("early.csv", index=False)
    frame[35:].to_csv("late.csv", index=False)
    parts = [answers(name, *options, "--state", "state.json") for name in ("early.csv", "late.csv")]
    assert np.allclose(pd.concat(parts), answers("steps.csv", *options))
    saved = Path("state.json").read_text()
    assert "does not rise" in run_cli("filter", "net.json", "late.csv", *options, "--state", "state.json").err
    assert "another --id" in run_cli("filter", "net.json", "late.csv", "--state", "state.json").err
    assert Path("state.json").read_text() == saved
    assert "not a state" in run_cli("filter", "net.json", "late.csv", "--state", "early.csv").err


@pytest.mark.parametrize(("saved", "anew"), [("007", "7"), ("Pump A", "pump a"), ("1", "1.0")])
def test_an_id_that_is_spelled_anew_does_not_start_afresh(saved, anew):
    Path("early.csv").write_text(f"unit,umbrella\n{saved},yes\n")
    Path("late.csv").write_text(f"unit,umbrella\n5,no\n{anew},yes\n")
    options = "--id", "unit", "--state", "state.json"
    first, before = answers("early.csv", *options), Path("state.json").read_text()
    result = run_cli("filter", "net.json", "late.csv", *options, "-o", "out.csv")
    assert f"line 3, column 'unit': the id '{anew}' is spelled '{saved}' in the saved state" in result.err
    assert (result.code, Path("state.json").read_text(), Path("out.csv").exists()) == (1, before, False)
    assert answers("late.csv", *options, "--exact-case")["rain=yes"][1] == first["rain=yes"][0]


def test_many_series_with_gaps_need_no_promise():
    db.save(dbn := series(20, 1), "net.json")
    frame = dbn.sample(6, 3, seed=0).astype("Int64").assign(day=np.tile([0, 1, 3, 4, 5, 6], 3))
    frame.loc[::4, "x3"] = None
    frame = frame.sort_values("day", kind="stable")
    frame[:7].to_csv("early.csv", index=False)
    frame[7:].to_csv("late.csv", index=False)
    options = "--id", "sequence", "--time", "day", "-t", "x3", "--state", "state.json"
    found = pd.concat([answers(name, *options) for name in ("early.csv", "late.csv")])
    truth = dbn.filter(frame, "x3", id="sequence", time="day")
    assert np.allclose(found.iloc[:, 2:], np.column_stack([truth.array("x3"), truth.log_evidence]))
    frame[:2].assign(sequence=0, day=[0, 9]).iloc[:, [0, 1, -1]].to_csv("far.csv", index=False)
    assert "estimates, with errors up to" in run_cli("filter", "net.json", "far.csv", "--time", "day").err


def test_an_empty_row_is_a_step():
    Path("gap.csv").write_text('umbrella\nyes\n""\nyes\n')
    truth = umbrella().filter(pd.DataFrame({"umbrella": ["yes", None, "yes"]}))
    assert np.allclose(answers("gap.csv")["rain=yes"], truth.array("rain")[:, 1])


def test_a_long_table_is_charted(monkeypatch):
    monkeypatch.setattr(tasks, "CHUNK_CELLS", 4000)
    umbrella().sample(3000, seed=0)[["umbrella"]].to_csv("long.csv", index=False)
    answers("long.csv", "--chart", "chart.svg")
    assert "step (means of 4 rows)" in Path("chart.svg").read_text()


def test_impossible_evidence_names_its_line_and_writes_nothing():
    db.save(hmm([0.5, 0.5], np.eye(2), np.eye(2)), "net.json")
    Path("bad.csv").write_text("y\n0\n0\n1\n")
    result = run_cli("filter", "net.json", "bad.csv", "-o", "out.csv", "--state", "state.json")
    assert result.code == 1
    assert "impossible (it has probability zero) at bad.csv, line 4" in result.err
    assert not Path("out.csv").exists()
    assert not Path("state.json").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("filter asia steps.csv", "no dynamic network"),
        ("filter net.json steps.csv --time day", "does not rise"),
        ("filter net.json steps.csv --state steps.csv", "steps.csv"),
        ("filter net.json steps.csv --chart a.pdf", ".svg or .png"),
        ("filter net.json steps.csv --complete rain", "'rain' is named in --complete"),
        ("convert asia a.bif --steps 2", "is for a dynamic network"),
        ("convert net.json a.bif", "--steps"),
        ("decide net.json", "nothing to decide"),
        *((f"{command} net.json", "holds a dynamic network") for command in ("query", "sample")),
        *((f"{command} net.json -t rain", "holds a dynamic") for command in ("explain", "next")),
        *((f"{command} net.json steps.csv", "holds a dynamic") for command in ("score", "impute", "predict")),
        ("learn asia steps.csv --id sequence -o a.json", "are for a dynamic network"),
        ("report net.json -o a.html", "holds a dynamic network"),
    ],
)
def test_what_cannot_be_done_is_refused(line, message):
    result = run_cli(*line.split())
    assert (result.code, result.out.count("\n") <= 1) == (1, True)
    assert message in result.err


def test_a_dynamic_network_is_learned_and_updated_as_in_python(frame):
    keys = {"id": "sequence", "time": "day"}
    line = ["steps.csv", "--id", "sequence", "--time", "day", "--fixed", "umbrella"]
    assert "learned as hidden: 'rain'" in run_cli("learn", "net.json", *line, "-o", "a.json").err
    assert run_cli("learn", "a.json", *line, "--update", "-o", "b.json").code == 0
    fitted = db.fit_tables(umbrella(), frame, fixed="umbrella", **keys)
    for name, truth in (
        ("a.json", fitted),
        ("b.json", db.update_tables(fitted, frame, fixed="umbrella", **keys)),
    ):
        assert np.allclose(db.load(name).table("rain"), truth.table("rain"))
        assert db.load(name).table("umbrella").equals(umbrella().table("umbrella"))


def test_info_and_unrolling():
    assert "rain[t-1]" in run_cli("info", "net.json").out
    assert "0.7" in run_cli("info", "net.json", "rain").out
    assert run_cli("convert", "net.json", "a.bif", "--steps", "3").code == 0
    assert db.load("a.bif") == umbrella().unroll(3, "{}_{}")


@pytest.mark.parametrize("noise", ["normal(level, spread)", "laplace(level, spread)"])
def test_numbers_get_their_figures_across_chunks_and_runs(noise):
    b = db.NetworkBuilder()
    b.add_parameter("spread", 1)
    b.add("level", formula="normal(0, 3)")
    b.add("y", formula=noise)
    net = db.DynamicNet(b.build(), {"level": "normal(level[-1], 1)"})
    db.save(net, "net.json")
    frame = net.sample(6, 2, seed=0).drop(columns="level").assign(day=np.tile([0, 1, 2, 5, 6, 7], 2))
    frame = frame.sort_values("day", kind="stable")
    frame[:5].to_csv("early.csv", index=False)
    frame[5:].to_csv("late.csv", index=False)
    options = "--id", "sequence", "--time", "day", "-t", "level", "--state", "s.json"
    options += "--quantile", "0.9", "--parameter", "spread=2"
    found = pd.concat([answers("early.csv", *options), answers("late.csv", *options, "--chart", "a.svg")])
    truth = net.with_parameters(spread=2).filter(frame, id="sequence", time="day")
    assert np.allclose(found["level mean"], truth.mean("level"))
    assert np.allclose(found["level 90%"], truth.quantile("level", 0.9))
    assert np.allclose(found["level mean error"], truth.summary("level")["mean error"])
    assert np.allclose(found["log_evidence"], truth.log_evidence)
    assert set(found["exact"]) == {"normal" in noise}
    assert "middle 90%" in Path("a.svg").read_text()
    assert run_cli("info", "net.json", "level").out == "normal(level[-1], 1)\n"


@pytest.mark.parametrize("command", ["filter", "learn"])
def test_a_series_with_the_newest_row_first_is_refused(command):
    days = umbrella().sample(20, seed=0)[["umbrella"]].assign(day=pd.date_range("2024", periods=20))
    days[::-1].to_csv("days.csv", index=False)
    output = "out.csv" if command == "filter" else "out.json"
    assert "the dates in 'day' fall" in run_cli(command, "net.json", "days.csv", "-o", output).err
    assert not Path(output).exists()
