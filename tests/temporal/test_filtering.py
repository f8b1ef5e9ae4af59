"""The online filter."""

import json
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import diffbayes as db
from diffbayes.temporal import abreast
from tests.temporal.models import findings, hmm, random_dynamic, random_hmm, umbrella, with_gaps


@pytest.mark.parametrize("seed", range(25))
def test_updates_and_predictions_are_those_of_the_unrolled_network(seed):
    dbn = random_dynamic(seed)
    frame, engine = with_gaps(dbn.sample(6, seed=seed), seed), db.Engine(dbn.unroll(9))
    complete = list(frame.dropna(axis=1))
    watch = dbn.filter(complete=complete)
    for step, row in frame.iterrows():
        watch = dbn.filter(state=json.loads(json.dumps(watch.state(), allow_nan=False)), complete=complete)
        posterior, truth = watch.update(row), engine.query(findings(frame[: step + 1]))
        ahead = watch.predict(3)
        assert watch.log_likelihood == pytest.approx(truth.log_evidence, abs=1e-9)
        for v in dbn.variables:
            assert np.allclose(posterior.array(v), truth.array((v, step)))
            assert np.allclose(ahead.array(v), [truth.array((v, step + more)) for more in (1, 2, 3)])


def test_likelihoods_weigh_a_step():
    watch, engine = umbrella().filter(), db.Engine(umbrella().unroll(2))
    watch.update(likelihoods={"umbrella": [0.2, 3]})
    truth = engine.query({("umbrella", 1): "no"}, likelihoods={("umbrella", 0): [0.2, 3]})
    assert np.allclose(watch.update({"umbrella": "no"}).array("rain"), truth.array(("rain", 1)))
    assert watch.log_likelihood == pytest.approx(truth.log_evidence)


def test_a_million_steps_neither_underflow_nor_grow():
    dbn = random_hmm(0, 10, 6)
    frame, watch, held = dbn.sample(1_000_000, seed=0)[["y"]], dbn.filter(), []
    dbn.filter().extend(frame[:10_000])
    tracemalloc.start()
    for start in range(0, len(frame), 10_000):
        last = watch.extend(frame[start : start + 10_000], "h").array("h")[-1].copy()
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[-1] - held[10] < 200_000  # one number a step would be 7 MB
    # A chain that mixes forgets, so the last steps alone give the same belief.
    assert np.allclose(last, dbn.filter(frame[-500:]).array("h")[-1])
    assert watch.steps == 1_000_000
    assert watch.log_likelihood / 1e6 == pytest.approx(dbn.log_likelihood(frame[:50_000]) / 5e4, rel=0.01)


def test_a_belief_in_logarithms_survives_saving():
    dbn = hmm([0.5, 0.5, 0], np.eye(3), [[0.9, 0.1, 0.5], [0.1, 0.9, 0.5]])
    watch = dbn.filter()
    watch.extend(pd.DataFrame({"y": [0] * 1000}))
    saved = json.loads(json.dumps(watch.state(), allow_nan=False))
    for resumed in (dbn.filter(state=saved), pickle.loads(pickle.dumps(watch))):
        assert np.allclose(resumed.extend(pd.DataFrame({"y": [1] * 1000})).array("h")[-1], [0.5, 0.5, 0])


def test_a_failed_update_changes_nothing():
    watch = hmm([0.5, 0.5], np.eye(2), np.eye(2)).filter(complete=["y"])
    watch.update({"y": 0})
    before = watch.state()
    with pytest.raises(db.ImpossibleEvidenceError, match="step 1"):
        watch.update({"y": 1})
    with pytest.raises(db.ImpossibleEvidenceError, match="row 2"):
        watch.extend(pd.DataFrame({"y": [0, 0, 1]}))
    with pytest.raises(ValueError, match="'y' is named in `complete`"):
        watch.update()
    assert watch.state() == before


@pytest.mark.parametrize(
    "change", [{"belief": [1.0]}, {"belief": [2, -1]}, {"belief": [0.2, 0.2]}, {"steps": -1}, {"steps": "3"}]
)
def test_a_damaged_state_is_refused(change):
    watch = umbrella().filter()
    watch.update()
    with pytest.raises(ValueError, match="damaged"):
        umbrella().filter(state=watch.state() | change)


def test_the_state_of_another_network_is_refused():
    with pytest.raises(ValueError, match="another network"):
        random_hmm(0, 2, 2).filter(state=random_hmm(1, 2, 2).filter().state())


@pytest.mark.parametrize("seed", range(4))
def test_sequences_abreast_agree_with_the_compiled_filter(seed, monkeypatch):
    rng = np.random.default_rng(seed)

    def table(*shape):
        return np.moveaxis(rng.dirichlet(np.ones(shape[0]), shape[1:]), -1, 0)

    first = db.BayesNet({"a": [], "b": ["a"]}, {"a": table(2), "b": table(3, 2)})
    later = {
        "a": ([("b", -1), ("a", -2 - seed % 2)], table(2, 3, 2)),
        "b": (["a", ("b", -1)], table(3, 2, 3)),
    }
    net = db.DynamicNet(first, later)
    owners = np.repeat(np.arange(5), [3, 1, 2, 3, 1])
    parts = [
        np.column_stack([rng.integers(-1, size, 10) for size in (2, 3)]).astype(np.int32) for _ in range(4)
    ]

    def follow(fewest_rows):
        beliefs = net.filter()._beliefs
        beliefs.add(4)
        found = []
        for fewest, rows in zip(fewest_rows, parts, strict=True):
            monkeypatch.setattr(abreast, "_FEWEST_ROWS", fewest)
            found.append(np.column_stack(beliefs.advance(owners, rows, ["b", "a"])[:2]))
        return np.array(found)

    assert abreast.is_small(net)
    compiled = follow([99] * 4)
    for fewest_rows in ([1, 1, 1, 1], [1, 99, 1, 99], [99, 1, 99, 1]):
        assert follow(fewest_rows) == pytest.approx(compiled)


def test_the_figures_of_an_update_stay_within_a_range_that_was_found():
    first = db.BayesNet({"x": []}, {"x": [0.5, 0.5]}, cuts={"x": db.Intervals([10], 0, 20)})
    posterior = db.DynamicNet(first, {}).filter().update({"x": db.between(1, 2)})
    assert posterior.mean("x") == pytest.approx(1.5)
    assert posterior.quantile("x", 0.9) == pytest.approx(1.9, abs=0.01)
