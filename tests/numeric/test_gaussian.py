import math

import numpy as np
import pytest
from scipy import stats

import diffbayes as db
from benchmarks.formula_models import network as of_formulas
from benchmarks.gaussian_networks import network, published, random_evidence, random_nodes, worst_difference


def assert_exact(nodes, rng):
    engine = db.Engine(network(nodes))
    evidence = random_evidence(engine, rng)
    posterior = engine.query(evidence)
    assert posterior.exact
    assert worst_difference(nodes, posterior, evidence) < 1e-9


@pytest.mark.parametrize("seed", range(24))
def test_random_networks_agree_with_dense_algebra(seed):
    rng = np.random.default_rng(seed)
    assert_exact(random_nodes(rng, rng.integers(4, 12), seed % 4), rng)


@pytest.mark.parametrize(("window", "states"), [(5, 0), (None, 0), (20, 1)])
def test_large_networks_agree_with_dense_algebra(window, states):
    rng = np.random.default_rng(0)
    assert_exact(random_nodes(rng, 450, states, window), rng)


def test_published_networks_agree_with_dense_algebra(data):
    networks = published(data)
    assert len(networks) == 9
    for nodes in networks.values():
        assert_exact(nodes, np.random.default_rng(0))


@pytest.mark.parametrize(
    "others", [{}, {"coin": (["a", "b"], [0.5, 0.5])}, {f"n{at}": "normal(x, 1)" for at in range(220)}]
)
def test_a_vague_prior_keeps_the_digits_of_a_sharp_finding(others):
    net = of_formulas(x="normal(0, 1e6)", y="normal(x, 1e-3)", seen="y + normal(0, 1e-3)", **others)
    posterior = db.Engine(net).query({"seen": 5.0})
    assert (posterior.mean("x"), posterior.std("x")) == pytest.approx((5, math.sqrt(2e-6)), rel=1e-6)


def test_exact_relations_may_be_observed_twice_if_they_agree():
    engine = db.Engine(of_formulas(a="normal(1, 3)", b="normal(2, 4)", total="a + b", half="total / 2"))
    posterior = engine.query({"total": 13, "half": 6.5})
    assert (posterior.mean("a"), posterior.std("a")) == pytest.approx((1 + 10 * 9 / 25, 2.4))
    assert engine.query({"total": 13, "a": 5}).summary("b").value.tolist() == pytest.approx([8, 0, 8, 8, 8])
    with pytest.raises(db.ImpossibleEvidenceError):
        engine.query({"total": 13, "half": 7})


def test_a_value_with_a_probability_outweighs_a_density():
    net = of_formulas(on=(["no", "yes"], [0.1, 0.9]), x="normal(0, 1)", seen="x if on else 0")
    engine = db.Engine(net)
    assert (engine.query({"seen": 0})["on"]["no"], engine.query({"seen": 0}).log_evidence) == pytest.approx(
        (1, math.log(0.1))
    )
    assert engine.query({"seen": 2}).log_evidence == pytest.approx(math.log(0.9) + stats.norm.logpdf(2))
    assert engine.query({"seen": 0}, likelihoods={"on": [0, 1]}).log_evidence == pytest.approx(
        math.log(0.9) + stats.norm.logpdf(0)
    )


def test_a_mixture_has_its_quantiles_and_its_intervals():
    net = of_formulas(kind=(["a", "b"], [0.7, 0.3]), x="normal(0, 1) if kind == 'a' else normal(6, 2)")
    posterior = db.Engine(net).query()

    def cdf(x):
        return 0.7 * stats.norm.cdf(x) + 0.3 * stats.norm.cdf(x, 6, 2)

    assert [cdf(posterior.quantile("x", level)) for level in (1e-9, 0.6, 0.99)] == pytest.approx(
        [1e-9, 0.6, 0.99]
    )
    assert posterior.array("x").cumsum()[:-1] == pytest.approx(cdf(net.cuts["x"]))
    assert set(posterior.error("x").values()) == {0}


def test_findings_of_any_distribution_are_exact_if_their_parents_are_known():
    net = of_formulas(
        ill=(["no", "yes"], [0.9, 0.1]), age="uniform(20, 80)", count="poisson(age / 10 + 5 * ill)"
    )
    posterior = db.Engine(net).query({"age": 40, "count": 9})
    odds = 0.1 * stats.poisson.pmf(9, 9) / (0.9 * stats.poisson.pmf(9, 4))
    assert posterior.exact
    assert posterior["ill"]["yes"] == pytest.approx(odds / (1 + odds))
