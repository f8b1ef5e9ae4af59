"""Linear Gaussian networks with a range or a condition, against their dense covariance."""

import math

import numpy as np
import pytest
from scipy import stats

import diffbayes as db
from benchmarks.formula_models import network

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
COUNT = 120


def linked(draw="normal"):
    rng = np.random.default_rng(0)
    formulas = {"x0": f"{draw}(0, 1)", "x1": f"{draw}(0, 1)"}
    system = np.eye(COUNT)
    for at in range(2, COUNT):
        j, k = at - 1 - rng.choice(min(at, 10), 2, replace=False)
        formulas[f"x{at}"] = f"{draw}(0.6 * x{j} + 0.3 * x{k}, 1)"
        system[at, [j, k]] = -0.6, -0.3
    root = np.linalg.inv(system)
    return formulas, root @ root.T


@pytest.mark.parametrize("targets", [["x61"], None])
def test_a_range_among_exact_findings(targets):
    formulas, covariance = linked()
    seen = [0, 1, 30, 58, 90]
    values = np.array([0.5, -1, 2, 1, 0])
    gain = np.linalg.solve(covariance[np.ix_(seen, seen)], covariance[seen]).T
    means = gain @ values
    rest = covariance - gain @ covariance[seen]
    spread = math.sqrt(rest[60, 60])
    ranged = stats.truncnorm((3 - means[60]) / spread, np.inf, means[60], spread)
    evidence = {f"x{at}": value for at, value in zip(seen, values, strict=True)}
    posterior = db.Engine(network(**formulas)).query(evidence | {"x60": db.between(3, None)}, targets)
    for at in [61] if targets else [2, 55, 60, 61, 119]:
        slope = rest[at, 60] / spread**2
        noise = math.sqrt(max(rest[at, at] - slope * rest[at, 60], 0))
        centres = means[at] + slope * (ranged.ppf((np.arange(20000) + 0.5) / 20000) - means[60])
        below = stats.norm.cdf(3.5, centres, noise or 1e-4).mean()
        truth = [
            means[at] + slope * (ranged.mean() - means[60]),
            math.hypot(noise, slope * ranged.std()),
            below,
        ]
        found = posterior.summary(f"x{at}", [], [3.5])
        assert (abs(found.value - truth) <= found.error + 1e-5).all()
    density = stats.multivariate_normal.logpdf(values, cov=covariance[np.ix_(seen, seen)])
    assert posterior.log_evidence == pytest.approx(density + stats.norm.logsf(3, means[60], spread), abs=1e-3)


def test_a_condition_on_a_sum_is_one_number():
    formulas, covariance = linked()
    weights = np.bincount([20, 50, 100], [1, -2, 1], COUNT)
    posterior = db.Engine(network(**formulas, is_far="x20 + x100 > 2 * x50 + 20")).query()
    truth = stats.norm.sf(20, 0, math.sqrt(weights @ covariance @ weights))
    assert posterior["is_far"]["yes"] == pytest.approx(truth, rel=1e-6)
    assert posterior.std("x70") == pytest.approx(math.sqrt(covariance[70, 70]), rel=1e-9)


def test_numbers_that_the_findings_fix():
    net = network(a="normal(0, 1)", b="normal(0, 1)", total="a + b", is_high="b > 1", size="exp(b)")
    engine = db.Engine(net)
    posterior = engine.query({"a": 1, "total": 3})
    assert (posterior["is_high"]["yes"], posterior.mean("size")) == pytest.approx((1, math.exp(2)))
    with pytest.raises(db.ImpossibleEvidenceError):
        engine.query({"a": 1, "total": 3, "is_high": "no"})


def test_the_time_limit_holds():
    engine = db.Engine(network(**linked("laplace")[0]), time_limit=1e-3)
    for ask in (engine.query, lambda evidence: engine.sample(10, evidence=evidence)):
        with pytest.raises(db.TooLargeError, match="time_limit"):
            ask({"x60": db.between(2, None)})
