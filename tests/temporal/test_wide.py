"""Filters of networks whose later steps depend on more variables than one table could hold."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

import diffbayes as db
from diffbayes.temporal import unknowns, wide
from tests.temporal.models import findings, hmm, random_dynamic, series, with_gaps


@pytest.fixture(params=["factors", "engine", "table", "factors, then a table"])
def way(request, monkeypatch):
    """Sends small networks each of the exact ways of wide ones."""
    monkeypatch.setattr(wide, "_MAX_ALWAYS_TABLED", 0)
    monkeypatch.setattr(wide, "_ROWS_TO_PLAN_FOR", 0 if request.param == "table" else 100)
    if request.param in ("engine", "factors, then a table"):
        monkeypatch.setattr(unknowns, "_MAX_PRODUCT", 3)
    if request.param == "factors":
        monkeypatch.setattr(wide, "_FACTORS_COST", 0)
    if request.param == "factors, then a table":
        monkeypatch.setattr(unknowns, "_MAX_MULTIPLY_ADDS", 40)


@pytest.fixture
def sampling(monkeypatch):
    """Leaves no exact way after the first steps."""

    def refuse(*_):
        raise db.TooLargeError("no table")

    monkeypatch.setattr(wide, "_MAX_ALWAYS_TABLED", 0)
    monkeypatch.setattr(wide.WideBeliefs, "_by_table", refuse)
    monkeypatch.setattr(unknowns, "_MAX_PRODUCT", 3)
    monkeypatch.setattr(unknowns, "_MAX_MULTIPLY_ADDS", 60)


def resumed(dbn, watch):
    return dbn.filter(state=json.loads(json.dumps(watch.state(), allow_nan=False)))


@pytest.mark.usefixtures("way")
@pytest.mark.parametrize("seed", range(12))
def test_every_exact_way_gives_the_answers_of_the_unrolled_network(seed):
    dbn, rng = random_dynamic(seed), np.random.default_rng(seed)
    frame = with_gaps(dbn.sample(7, seed=seed), seed, (0, 0.3, 0.6))
    weights = rng.random((7, len(dbn.states["v0"])))
    engine, watch = db.Engine(dbn.unroll(9)), dbn.filter()
    twice = pd.concat([frame.assign(unit=unit) for unit in "ab"])
    whole = dbn.filter(twice, id="unit", likelihoods={"v0": np.tile(weights, (2, 1))})
    assert whole.exact.all()
    for step, row in frame.iterrows():
        watch = resumed(dbn, watch)
        posterior = watch.update(row, likelihoods={"v0": weights[step]})
        soft = {("v0", at): weights[at] for at in range(step + 1)}
        truth = engine.query(findings(frame[: step + 1]), likelihoods=soft)
        assert watch.log_likelihood == pytest.approx(truth.log_evidence, abs=1e-9)
        assert whole.log_evidence[[step, 7 + step]] == pytest.approx([posterior.log_evidence] * 2, abs=1e-9)
        for v in dbn.variables:
            assert np.allclose([posterior.array(v), *whole.array(v)[step::7]], truth.array((v, step)))
    ahead = watch.predict(2)
    for v in dbn.variables:
        assert np.allclose(ahead.array(v), [truth.array((v, step)) for step in (7, 8)])


@pytest.mark.usefixtures("way")
def test_an_impossible_sequence_spoils_no_other_and_leaves_a_filter_alone():
    dbn = hmm([0.5, 0.5], np.eye(2), np.eye(2))
    frame = pd.DataFrame({"unit": list("aaaabb"), "y": [0, 1, 1, 1, 1, 1], "h": [None, None, 1, 1, None, 1]})
    with pytest.warns(RuntimeWarning, match="in 1 sequence.* row 1"):
        assert np.isnan(dbn.filter(frame, id="unit").array("h")[:, 0]).tolist() == [0, 1, 1, 1, 0, 0]
    watch = dbn.filter()
    watch.update({"y": 0})
    before = watch.state()
    with pytest.raises(db.ImpossibleEvidenceError, match="step 1"):
        watch.update({"y": 1})
    assert watch.state() == before


def test_estimates_lie_within_their_errors(request):
    dbn = series(4, 1)
    frame = with_gaps(dbn.sample(12, seed=0), 0, (0.7,))
    truth = dbn.filter(frame)
    request.getfixturevalue("sampling")
    watch = dbn.filter()
    watch.extend(frame[:6])
    assert "draws" in watch.state()
    found, later = dbn.filter(frame), resumed(dbn, watch).extend(frame[6:])
    assert not found.exact.all()
    assert found.reliable.all()
    misses = np.abs(found.to_frame() - truth.to_frame()).to_numpy()
    errors = np.hstack([found.error(v) for v in dbn.variables])
    assert errors.max() < 0.02
    assert np.mean(misses[errors > 0] <= errors[errors > 0]) > 0.88
    assert np.allclose(found.log_evidence, truth.log_evidence, atol=0.03)
    assert np.array_equal(later.to_frame(), found.to_frame()[6:])


def test_twenty_learned_series_are_filtered_and_forecast():
    frame = series(20, 1).sample(1500, seed=0)
    dbn = db.learn_network(frame, lags=1)
    assert sum(len(own) > 1 for own in dbn.parents.values()) > 15
    watch = dbn.filter()
    assert watch.extend(frame).log_evidence.sum() == pytest.approx(dbn.log_likelihood(frame))
    ahead, last = watch.predict(8), frame.iloc[-1]
    assert ahead.exact[:2].all()
    # A network that starts from the last row has the same future.
    start = {v: np.eye(3)[last[v]] for v in dbn.variables}
    future = db.DynamicNet(db.BayesNet(dict.fromkeys(start, ()), start), dbn.transitions)
    engine, drawn = db.Engine(future.unroll(3)), future.sample(9, 20_000, seed=0)
    for v in dbn.variables:
        exact = engine.query(targets=[(v, 1), (v, 2)])
        assert np.allclose(ahead.array(v)[:2], [exact.array((v, 1)), exact.array((v, 2))])
        assert np.allclose(ahead.array(v)[7], np.bincount(drawn[v][8::9]) / 20_000, atol=0.02)


def test_gaps_and_a_skipped_step_in_twenty_series_are_exact():
    dbn = series(20, 1)
    frame = with_gaps(dbn.sample(8, seed=0), 0, (0.15,))
    frame.iloc[3] = np.nan
    found, truth = dbn.filter(frame), db.Engine(dbn.unroll(8)).query(findings(frame))
    assert found.exact.all()
    assert found.log_evidence.sum() == pytest.approx(truth.log_evidence)
    assert all(np.allclose(found.array(v)[-1], truth.array((v, 7))) for v in dbn.variables)


def test_complete_rows_are_looked_up_however_densely_the_series_are_joined():
    dbn = series(60, 4)
    frame = dbn.sample(30, seed=0)
    cells = findings(frame)
    net = dbn.unroll(30)
    truth = sum(np.log(net.tables[v][tuple(cells[u] for u in (v, *net.parents[v]))]) for v in net.variables)
    assert dbn.log_likelihood(frame, memory_limit=1e6) == pytest.approx(truth)
    for complete in ([], dbn.variables):
        found = dbn.filter(complete=complete, memory_limit=1e6).extend(frame, ["x7", "x2"])
        assert found.log_evidence.sum() == pytest.approx(truth)
        assert found.array("x2").argmax(axis=1).tolist() == frame["x2"].tolist()


def test_independent_series_are_forecast_exactly_at_any_distance():
    dbn = series(20, 0)
    watch = pickle.loads(pickle.dumps(dbn.filter(complete=dbn.variables)))
    watch.update(dict.fromkeys(dbn.variables, 2))
    ahead = watch.predict(40)
    assert ahead.exact.all()
    for v in dbn.variables:
        assert np.allclose(ahead.array(v)[-1], np.linalg.matrix_power(dbn.table(v).to_numpy(), 40)[2])
    with pytest.raises(db.TooLargeError, match="time_limit"):
        watch.predict(1_000_000, "x0")


def test_a_state_that_holds_one_table_is_taken_up(monkeypatch):
    dbn = series(6, 1)
    frame = with_gaps(dbn.sample(6, seed=0), 0, (0.5,))
    with monkeypatch.context() as patch:
        patch.setattr(wide, "_MAX_ALWAYS_TABLED", 1000)
        watch = dbn.filter()
    watch.extend(frame[:3])
    assert len(watch.state()["belief"]) == 3**6
    assert np.allclose(resumed(dbn, watch).extend(frame[3:]).to_frame(), watch.extend(frame[3:]).to_frame())


@pytest.mark.parametrize(
    "change",
    [
        {"factors": []},
        {"factors": [[[[0, 0]], [0, 0, 0]]]},
        {"last_rows": [[5] * 6]},
        {"draws": [[[0, 0], [1]]]},
    ],
)
def test_a_damaged_state_is_refused(change):
    watch = (dbn := series(6, 1)).filter()
    watch.update(dict.fromkeys(dbn.variables[1:], 0))
    with pytest.raises(ValueError, match="damaged"):
        dbn.filter(state=watch.state() | change)
