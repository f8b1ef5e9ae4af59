import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import diffbayes as db
from benchmarks.formula_models import DESIGN, LATER, checks, network
from diffbayes.inference.numeric.refinement import Refinement
from tests.numeric.models import OTHERS

_REFERENCE_ERROR = 0.002  # of the quadratures, in units of what is allowed


@pytest.mark.parametrize("make", DESIGN + OTHERS + LATER)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_known_answers_are_met_and_the_stated_errors_cover_the_real_ones(make):
    model = make()
    posterior = db.Engine(model.net).query(model.evidence)
    for check in checks(model, posterior):
        assert check.real <= min(check.stated + _REFERENCE_ERROR, 1), check


@pytest.mark.filterwarnings("ignore:.*did not settle")
@pytest.mark.parametrize("make", (DESIGN + OTHERS)[::2])
def test_the_errors_of_sampling_cover_the_real_ones(make, monkeypatch):
    monkeypatch.setattr(Refinement, "first_count", lambda _: None)
    monkeypatch.setattr("diffbayes.inference.numeric.importance._VALUES", 2**19)
    model = make()
    posterior = db.Engine(model.net).query(model.evidence)
    assert posterior.reliable
    for check in checks(model, posterior):
        assert check.real <= check.stated + _REFERENCE_ERROR, check
        assert check.stated < 12 or check.figure.startswith(("P(", "quantile")), check


@pytest.mark.filterwarnings("ignore:.*did not settle")
def test_a_rare_event_of_many_linked_numbers_is_sampled():
    sides = {f"x{at}": "normal(0, 1)" for at in range(8)}
    pairs = " + ".join(f"{a} * {b}" for a in sides for b in sides)
    net = network(**sides, is_far=f"{pairs} > 8 * 28")
    posterior = db.Engine(net).query(targets="is_far")
    truth = stats.chi2.sf(28, 1)
    assert abs(posterior["is_far"]["yes"] - truth) <= posterior.error("is_far")["yes"] < 0.1 * truth


@pytest.mark.parametrize("far", [6, 12, 30])
def test_evidence_far_in_a_tail_is_found(far):
    engine = db.Engine(network(x="normal(0, 1)", twice="2 * x", seen="laplace(x, 0.001)"))
    assert engine.query({"seen": far}, "x").mean("x") == pytest.approx(far, abs=1e-4)
    posterior = engine.query({"twice": db.between(2 * far, None)}, "x")
    assert posterior.mean("x") == pytest.approx(stats.truncnorm.mean(far, np.inf), abs=1e-3)
    assert posterior.log_evidence == pytest.approx(stats.norm.logsf(far), abs=0.02)


@pytest.mark.parametrize(
    "evidence", [{"x": -1}, {"x": db.between(3, None)}, {"y": 2}, {"count": 1.5}, {"y": 0.5, "x": 0.1}]
)
def test_impossible_numbers_are_refused(evidence):
    with pytest.raises(db.ImpossibleEvidenceError):
        db.Engine(network(x="uniform(0, 1)", y="x**2", count="poisson(x)")).query(evidence)


@pytest.mark.parametrize("mean", [1e7, 1e9])
def test_a_narrow_number_far_from_zero_is_resolved(mean):
    engine = db.Engine(network(x=f"laplace({mean}, 1)", is_high=f"x > {mean + 2}"))
    assert engine.query()["is_high"]["yes"] == pytest.approx(math.exp(-2) / 2, rel=1e-3)
    assert engine.query({"is_high": "yes"}).mean("x") - mean == pytest.approx(3, abs=0.005)


def test_an_observed_function_gives_each_of_its_roots():
    posterior = db.Engine(network(x="normal(1, 2)", y="x**2", is_positive="x > 0")).query({"y": 4})
    densities = stats.norm.pdf([-2, 2], 1, 2)
    assert posterior["is_positive"]["yes"] == pytest.approx(densities[1] / densities.sum(), rel=1e-3)
    assert posterior.log_evidence == pytest.approx(math.log(densities.sum() / 4), abs=1e-3)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_an_observed_limit_tells_of_all_beyond_it():
    engine = db.Engine(network(loss="exponential(10)", paid="min(loss, 25)"))
    at_limit = engine.query({"paid": 25})
    assert (at_limit.mean("loss"), at_limit.log_evidence) == pytest.approx((35, -2.5), rel=1e-4)
    assert engine.query({"paid": 7}).mean("loss") == pytest.approx(7)


def test_a_moment_that_does_not_exist_says_so():
    posterior = db.Engine(network(x="student(1)", y="student(2)")).query()
    assert posterior.quantile("x", 0.99) == pytest.approx(stats.cauchy.ppf(0.99), rel=0.01)
    assert posterior.mean("y") == pytest.approx(0, abs=0.01)
    for read in (lambda: posterior.mean("x"), lambda: posterior.std("y")):
        with pytest.warns(RuntimeWarning, match="may not exist"):
            read()


def test_an_answer_that_did_not_settle_says_so():
    net = network(x="normal(0, 1)", y="uniform(x, x + 1)", is_below="y < x")
    with pytest.warns(RuntimeWarning, match="'is_below' did not settle"):
        posterior = db.Engine(net).query()
    assert not posterior.settled
    assert posterior["is_below"]["yes"] <= posterior.error("is_below")["yes"]


def test_tables_and_formulas_read_each_other():
    b = db.NetworkBuilder()
    b.add("age", cuts=db.Intervals([40], low=20, high=80), table=[0.25, 0.75])
    b.add("pressure", formula="uniform(age + 60, age + 100)", cuts=[140])
    b.add("alarm", ["no", "yes"], ["pressure"], db.noisy_or({"pressure": 0.8}, leak=0.1))
    rng = np.random.default_rng(0)
    age = np.where(rng.random(10**6) < 0.25, rng.uniform(20, 40, 10**6), rng.uniform(40, 80, 10**6))
    weights = np.where(rng.uniform(age + 60, age + 100) >= 140, 0.82, 0.1) * (age <= 70)
    posterior = db.Engine(b.build()).query({"alarm": "yes", "age": db.between(None, 70)})
    assert posterior.mean("age") == pytest.approx(np.average(age, weights=weights), abs=0.05)
    assert posterior.log_evidence == pytest.approx(math.log(weights.mean()), abs=0.005)


@given(st.floats(0.3, 30), st.floats(0.3, 30), st.integers(1, 2000), st.floats(0, 1))
def test_beta_and_binomial_are_conjugate(a, b, trials, share):
    hits = round(share * trials)
    posterior = db.Engine(network(p=f"beta({a}, {b})", hits=f"binomial({trials}, p)")).query({"hits": hits})
    law = stats.beta(a + hits, b + trials - hits)
    assert posterior.mean("p") == pytest.approx(law.mean(), abs=0.005 * law.std())
    assert posterior.log_evidence == pytest.approx(stats.betabinom.logpmf(hits, trials, a, b), abs=0.02)


@pytest.mark.parametrize("a", [1.5, 2, 2.5, 3])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_heavy_tail_settles_but_for_what_may_not_exist(a):
    posterior = db.Engine(network(x=f"pareto({a})")).query()
    law = stats.lomax(a)
    found = posterior.summary("x", [0.99])
    assert (abs(found.value - [law.mean(), law.std(), law.ppf(0.99)]) <= found.error).all()
    assert found.error["mean"] < 0.01 * law.mean()
    assert posterior.log_evidence == 0


def test_a_sample_that_misses_a_rare_loss_claims_no_mean(monkeypatch):
    monkeypatch.setattr(Refinement, "first_count", lambda _: None)
    posterior = db.Engine(network(loss="1e9 * bernoulli(1e-9)")).query()
    assert posterior.summary("loss", [0.5]).error.tolist() == [math.inf, math.inf, 0]


def test_pert_has_its_usual_mean():
    assert db.Engine(network(x="pert(3, 5, 13)")).query().mean("x") == pytest.approx(
        (3 + 4 * 5 + 13) / 6, abs=1e-3
    )
    with pytest.raises(db.NetworkError, match="out of its range"):
        network(x="pert(3, 2.9, 13)")
