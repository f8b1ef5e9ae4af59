import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import diffbayes as db
from benchmarks.formula_models import network, observed_sum, rare_failure, sum_of_losses
from tests.numeric.models import load_and_strength

MIXED = network(
    kind=(["a", "b"], [0.6, 0.4]),
    x="normal(0 if kind == 'a' else 3, 1)",
    y="2 * x + normal(1, 0.5)",
    z="exp(y / 4)",
    is_high="z > 2",
)


def test_an_intervention_sets_a_number_and_tells_nothing_of_its_causes():
    posterior = db.Engine(MIXED).query(targets=["kind", "x", "y"], do={"x": 5})
    assert posterior.exact
    assert (
        posterior["kind"]["a"],
        posterior.mean("x"),
        posterior.std("x"),
        posterior.mean("y"),
    ) == pytest.approx((0.6, 5, 0, 11))
    assert posterior.log_evidence == pytest.approx(0)
    with pytest.raises(db.ImpossibleEvidenceError):
        db.Engine(MIXED).query({"x": 4}, do={"x": 5})


def test_a_batch_gives_what_single_queries_give():
    engine = pickle.loads(pickle.dumps(db.Engine(MIXED)))
    frame = pd.DataFrame(
        {"y": [1, None, 1, 9, 9], "is_high": [None, "yes", None, None, "no"]}, index=list("abcde")
    )
    with pytest.warns(RuntimeWarning, match="1 of 5 rows have impossible"):
        batch = engine.query_batch(frame, ["kind", "x", "y"], likelihoods={"kind": [1, 2]})
    assert batch.exact[:4].tolist() == [True, False, True, True]
    assert np.isnan(batch.to_frame().loc["e"]).all()
    for at, row in enumerate(frame[:4].to_dict("records")):
        single = engine.query(row, ["kind", "x", "y"], {"kind": [1, 2]})
        assert batch.to_frame().iloc[at].tolist() == single.to_frame().probability.tolist()
        assert (batch.mean("y")[at], batch.std("x")[at], batch.cdf("x", 1)[at]) == (
            single.mean("y"),
            single.std("x"),
            single.cdf("x", 1),
        )


@pytest.mark.parametrize("evidence", [{}, {"y": 3}, {"is_high": "yes"}, {"z": db.between(1, 1.5)}, {"z": 3}])
def test_samples_follow_the_posterior_and_keep_every_formula(evidence):
    engine = db.Engine(MIXED)
    rows = engine.sample(4000, evidence, seed=0)
    posterior = engine.query(evidence)
    assert rows.z.to_numpy() == pytest.approx(np.exp(rows.y / 4))
    assert ((rows.z > 2) == (rows.is_high == "yes")).all()
    for level in (0.05, 0.3, 0.5, 0.9):
        assert (rows.x <= posterior.quantile("x", level)).mean() == pytest.approx(level, abs=0.025)
    assert (rows.kind == "a").mean() == pytest.approx(posterior["kind"]["a"], abs=0.03)
    assert rows.equals(engine.sample(4000, evidence, seed=0))


def test_samples_meet_rare_and_exact_findings():
    rows = db.Engine(rare_failure().net).sample(500, {"fails": "yes"}, seed=0)
    assert (rows.load > rows.strength).all()
    rows = db.Engine(observed_sum().net).sample(4000, {"total": 30}, seed=0)
    assert (rows.a + rows.b).to_numpy() == pytest.approx(30)
    assert stats.kstest(rows.a / 30, stats.beta(2, 5).cdf).pvalue > 0.001


def test_imputed_rows_keep_every_formula():
    frame = pd.DataFrame(
        {"kind": ["a", None, "b"], "x": [1, 2, None], "y": None, "z": None, "is_high": [None, None, "no"]}
    )
    filled = db.Engine(MIXED).impute(frame)
    assert filled.y[:2].tolist() == pytest.approx([3, 5], abs=1e-3)
    assert filled.z.tolist() == pytest.approx(np.exp(filled.y.astype(float) / 4).tolist())
    assert filled[["kind", "is_high"]].to_numpy().tolist() == [["a", "yes"], ["b", "yes"], ["b", "no"]]


def test_a_number_is_the_more_surprising_the_further_out_it_is():
    nats = db.Engine(MIXED).surprise(pd.DataFrame({"x": [0, 0, 0, None], "y": [1, 4, 15, 1]}))
    assert nats.y[0] < 2 < nats.y[1] < 30 < nats.y[2]
    assert np.isnan(nats.x[3])


@pytest.mark.parametrize("bins", [None, 100])
def test_the_discretized_network_is_near_the_true_one(bins):
    model = load_and_strength()
    net = model.net.discretized(bins)
    assert not net.formulas
    assert bins or net.states == model.net.states
    posterior = db.Engine(net).query()
    assert posterior["fails"]["yes"] == pytest.approx(model.probabilities["fails", "yes"], rel=0.1)
    assert posterior.mean("load") == pytest.approx(model.numbers["load"][0], rel=1e-3)


def test_a_long_sum_is_discretized_in_parts():
    model = sum_of_losses()
    net = model.net.discretized()
    assert [len(net.parents[f"total part {at}"]) for at in range(1, 9)] == [2] * 8
    assert db.Engine(net).query().mean("total") == pytest.approx(model.numbers["total"][0], rel=0.02)


def test_queries_that_need_states_say_that_they_discretize():
    evidence = {"y": 7.0, "z": db.between(1, None)}
    with pytest.warns(UserWarning, match=r"`mpe` needs states.*net.discretized\(\)"):
        best = db.Engine(MIXED).mpe(evidence)
    assert best == db.Engine(MIXED.discretized()).mpe(evidence)
    assert best.assignment["kind"] == "b"


def test_an_interval_variable_takes_a_range_and_has_a_spread():
    cuts = {"age": db.Intervals([20, 60], low=0, high=100)}
    engine = db.Engine(
        db.BayesNet({"age": [], "die": []}, {"age": [0.2, 0.4, 0.4], "die": [0.25] * 4}, cuts=cuts)
    )
    posterior = engine.query({"age": db.between(10, 40), "die": db.between(2, None)})
    assert posterior.log_evidence == pytest.approx(np.log(0.3 * 0.5))
    assert posterior.summary("age", [0.5], [16]).value.tolist() == pytest.approx(
        [25, 30 / 12**0.5, 25, 0.2], rel=1e-4
    )
    assert (posterior.std("die"), posterior.cdf("die", 2)) == pytest.approx((0.5, 0.5))
    assert engine.sample(99, {"age": db.between(10, 40)}, numbers=True).age.between(10, 40).all()


def test_a_bernoulli_without_states_is_a_number():
    engine = db.Engine(network(p="beta(2, 3)", hit="bernoulli(p)", y="normal(5 * hit, 1)"))
    posterior = engine.query()
    assert [posterior.mean("hit"), posterior.mean("y")] == pytest.approx([0.4, 2], rel=2e-3)
    given = engine.query({"hit": 1})
    assert [given.mean("p"), np.exp(given.log_evidence)] == pytest.approx([0.5, 0.4], rel=2e-3)


@pytest.mark.filterwarnings("ignore:the answer for")
def test_a_moment_that_may_not_exist_is_not_printed():
    text = repr(db.Engine(network(x="pareto(1.5)")).query())
    assert "mean 2" in text
    assert "std" not in text
