"""Tables and arcs of dynamic networks."""

import numpy as np
import pandas as pd
import pytest

import diffbayes as db
from diffbayes.data.schema import Schema
from diffbayes.inference.chains import ChainEngine, step_limits
from diffbayes.kernels.rows import CodedRows
from diffbayes.learning.dynamic.windows import Steps
from diffbayes.temporal.queries import complete_variables
from diffbayes.temporal.sequences import Sequences
from tests.temporal.models import findings, hmm, random_dynamic, umbrella, with_gaps

TRUTH = hmm([0.8, 0.2], [[0.95, 0.15], [0.05, 0.85]], [[0.7, 0.1], [0.2, 0.2], [0.1, 0.7]])


@pytest.mark.parametrize("seed", range(30))
def test_expected_counts_are_those_of_the_unrolled_network_added_up(seed):
    steps = 150 if seed % 2 else 6
    dbn = random_dynamic(seed, variables=2 if seed % 2 else 4)
    frame, net = with_gaps(dbn.sample(steps, seed=seed), seed), dbn.unroll(steps)
    indices = Steps.of(Sequences.of(frame), Schema.of_network(dbn.first), np.ones(steps)).rows.states.T.copy()
    engine = ChainEngine(dbn, complete_variables(dbn, indices), step_limits())
    tied = np.concatenate([each.table.ravel() for each in dbn._tied])
    counts, logs = engine.expected_counts(np.tile(np.arange(steps), 2), np.tile(indices, (2, 1)), tied)
    seen = findings(frame)
    row = [[net.states[v].index(seen[v]) if v in seen else -1] for v in net.variables]
    sizes = np.array([len(states) for states in net.states.values()])
    entries = np.concatenate([table.ravel() for _, table in net.parameters])
    rows = CodedRows(np.array(row, np.int32), sizes, np.full(1, 2.0))
    each, total = db.Engine(net)._expected_counts(rows, entries)
    added = [np.zeros(tied.table.shape) for tied in dbn._tied]
    for (v, step), table in zip(net.variables, net._by_factor(each), strict=True):
        added[dbn._serving(step)[v]] += table
    assert np.allclose(counts, np.concatenate([table.ravel() for table in added]))
    assert logs.sum() == pytest.approx(total, abs=1e-9)


def test_complete_sequences_are_counted_and_never_across_ids():
    frame = pd.DataFrame({"unit": list("ababa"), "x": [0, 1, 0, 1, 1]})
    dbn = db.fit_tables({"x": [("x", -1)]}, frame, id="unit", prior=0)
    assert dbn.table("x").to_numpy().tolist() == [[0.5, 0.5], [0, 1]]
    assert dbn.first.tables["x"].tolist() == [0.5, 0.5]


def test_em_recovers_a_hidden_markov_model():
    frame = TRUTH.sample(100, 300, seed=0).drop(columns="h")
    frame["y"] = frame["y"].mask(np.random.default_rng(0).random(len(frame)) < 0.1).astype("Int64")
    parents = {"h": [("h", -1)], "y": ["h"]}
    dbn, history = db.fit_tables(parents, frame, {"h": [0, 1]}, id="sequence", return_history=True)
    order = np.argsort(-dbn.first.tables["y"][0])
    assert np.allclose(dbn.first.tables["y"][:, order], TRUTH.first.tables["y"], atol=0.025)
    assert np.allclose(dbn.table("h").to_numpy()[order][:, order], TRUTH.table("h"), atol=0.025)
    assert np.allclose(dbn.first.tables["h"][order], [0.8, 0.2], atol=0.08)
    assert dbn.log_likelihood(frame, id="sequence") >= TRUTH.log_likelihood(frame, id="sequence")
    assert history.groupby("restart")["objective"].diff().min() > -1e-6


def test_a_static_variable_stays_static():
    first = db.BayesNet({"kind": [], "y": ["kind"]}, {"kind": [0.3, 0.7], "y": [[0.9, 0.2], [0.1, 0.8]]})
    truth = db.DynamicNet(first, {}, static=["kind"])
    frame = truth.sample(10, 500, seed=0)
    dbn = db.fit_tables(truth, frame.drop(columns="kind"), id="sequence")
    assert np.array_equal(dbn.table("kind"), np.eye(2))
    assert np.allclose(np.sort(dbn.first.tables["kind"]), [0.3, 0.7], atol=0.06)
    with pytest.raises(db.ImpossibleEvidenceError, match="'kind' is static, but changes"):
        db.fit_tables(truth, frame.drop(columns="sequence"))


def plant(seed=0, steps=4000):
    """`heat` is a number that follows `load`, and `alarm` follows `heat` of two steps before."""
    rng = np.random.default_rng(seed)
    load = np.cumsum(rng.random(steps) < 0.2) % 2
    heat = 20 + 10 * load + rng.normal(0, 4, steps)
    alarm = (np.roll(heat, 2) > 30) ^ (rng.random(steps) < 0.05)
    return pd.DataFrame(
        {
            "load": np.array(["low", "high"])[load],
            "heat": heat,
            "alarm": alarm,
            "noise": rng.integers(3, size=steps),
        }
    )


def test_arcs_within_and_between_slices_are_found():
    frame = plant()
    dbn = db.learn_network(frame, lags=2)
    found = {v: set(parents) for v, parents in dbn.parents.items()}
    assert found == {"load": {("load", -1)}, "heat": {"load"}, "alarm": {("heat", -2)}, "noise": set()}
    assert dbn.states["alarm"] == (False, True)
    assert np.abs(dbn.first.cuts["heat"] - 30).min() < 0.1  # which only a later step shows
    holed = db.learn_network(frame.assign(heat=frame["heat"].mask(frame.index % 17 == 0)), lags=2)
    assert all(parents <= set(holed.parents[v]) for v, parents in found.items())
    plain, later = db.Engine(db.learn_network(frame)), plant(1)
    assert (
        dbn.log_likelihood(later[["load", "alarm"]])
        > plain.query_batch(later[["load", "alarm"]]).log_evidence.sum() + 500
    )


def test_knowledge_names_earlier_slices():
    frame = plant(steps=1500).assign(unit=np.arange(1500) // 100, t=np.arange(1500))
    options = {
        "forbid": [(("load", -1), "load")],
        "require": [(("noise", -1), "noise")],
        "bins": {"heat": [25]},
    }
    dbn = db.learn_network(frame, lags=1, id="unit", time="t", **options)
    assert ("load", -1) not in dbn.parents["load"]
    assert ("noise", -1) in dbn.parents["noise"]
    assert dbn.first.cuts["heat"].tolist() == [25]


def test_a_given_structure_gets_cuts_for_its_numbers():
    dbn = db.fit_tables({"heat": [], "alarm": [("heat", -2)]}, plant()[["heat", "alarm"]])
    assert dbn.table("alarm")[True].iloc[0] < 0.15 < 0.85 < dbn.table("alarm")[True].iloc[-1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda frame: db.fit_tables({"rain": []}, frame, id="umbrella"), "earlier slices"),
        (lambda frame: db.fit_tables(umbrella(), frame, weights=[1] * 99), "one weight for each"),
        (lambda frame: db.fit_tables(umbrella(), frame, {"rain": [0, 1]}), "keeps its states"),
        (lambda frame: db.fit_tables(umbrella(), frame[:0]), "no rows"),
        (
            lambda frame: db.fit_tables({"h": [("h", -1)], "rain": ["h"], "umbrella": []}, frame),
            "'h' has no column",
        ),
        (lambda frame: db.learn_network(frame, id="rain"), "give `lags` too"),
        (lambda frame: db.learn_network(frame, lags=0), "from 1"),
        (lambda frame: db.learn_network(frame, lags=2), "no sequence has more than 2 steps"),
    ],
)
def test_bad_requests_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(umbrella().sample(2, seed=0))


@pytest.mark.parametrize("seed", range(2))
def test_sensors_are_children_of_the_state_that_they_measure(seed):
    rng = np.random.default_rng(seed)
    lives = [np.repeat([0, 1, 2], rng.geometric([1 / 40, 1 / 15, 1 / 8])) for _ in range(60)]
    wear = np.concatenate(lives)
    logs = pd.DataFrame(
        {
            "pump": np.repeat(range(60), [*map(len, lives)]),
            "bearing": np.array(["good", "worn", "failing"])[wear],
            "vibration": rng.normal(2 + 0.8 * wear, 0.5),
            "temperature": rng.normal(60 + 8 * (wear == 2), 3),
        }
    )
    found = db.learn_network(logs, lags=1, id="pump").parents
    assert found == {"bearing": (("bearing", -1),), "vibration": ("bearing",), "temperature": ("bearing",)}
