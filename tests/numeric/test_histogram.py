"""The bars of a number, against SciPy's distributions and against tables."""

import math

import numpy as np
import pytest
from scipy import stats

import diffbayes as db
from diffbayes.inference.numeric.histogram import histogram


def of_formula(text, evidence=None):
    b = db.NetworkBuilder()
    b.add("x", formula=text)
    return checked(db.Engine(b.build()).query(evidence))


def of_table(intervals, table, evidence=None):
    b = db.NetworkBuilder()
    b.add("x", cuts=intervals, table=table)
    return checked(db.Engine(b.build()).query(evidence))


def checked(posterior):
    bars = histogram(posterior, "x")
    assert bars.masses.sum() + sum(bars.points.values()) + bars.below + bars.above == pytest.approx(1)
    assert np.isfinite(bars.edges).all()
    assert (np.diff(bars.edges) > 0).all()
    return bars


@pytest.mark.parametrize(
    ("text", "law"),
    [
        ("normal(3, 2)", stats.norm(3, 2)),
        ("gumbel(100, 8)", stats.gumbel_r(100, 8)),
        ("lognormal(10, 2)", stats.lognorm(2, scale=math.exp(10))),
        ("poisson(2)", stats.poisson(2)),
        ("poisson(400)", stats.poisson(400)),
    ],
)
def test_a_formula_has_the_masses_and_figures_of_its_distribution(text, law):
    bars = of_formula(text)
    assert bars.masses == pytest.approx(np.diff(law.cdf(bars.edges)), abs=2e-3)
    assert bars.above == pytest.approx(law.sf(bars.edges[-1]), abs=1e-3)
    assert bars.mean.value == pytest.approx(law.mean(), rel=0.01)
    assert [bars.low.value, bars.high.value] == pytest.approx(law.ppf([0.05, 0.95]), rel=0.01)
    assert bars.masses.max() < 0.7
    assert len(bars.masses) <= 30


def test_a_rare_loss_has_bars_beside_the_point_of_no_loss():
    bars = of_formula("uniform(100, 200) if bernoulli(0.001) else 0")
    assert bars.points == pytest.approx({0: 0.999})
    assert bars.edges[[0, -1]] == pytest.approx([100, 200], abs=1)
    assert bars.masses.sum() == pytest.approx(0.001, rel=0.01)


def test_a_mean_that_does_not_exist_is_not_given():
    bars = of_formula("standard_t(1)")
    assert math.isnan(bars.mean.value)
    assert bars.high.value == pytest.approx(stats.cauchy.ppf(0.95), rel=0.01)


def test_an_observed_number_is_one_point():
    bars = of_formula("gumbel(0, 1)", {"x": 0.25})
    assert (bars.points, len(bars.edges), bars.mean) == ({0.25: 1}, 0, (0.25, 0))


def test_intervals_without_an_end_lie_beyond_the_bars():
    bars = of_table(db.Intervals([0, 1, 10]), [0.1, 0.4, 0.48, 0.02])
    assert bars.edges.tolist() == [0, 1, 10]
    assert [bars.below, *bars.masses, bars.above] == pytest.approx([0.1, 0.4, 0.48, 0.02])
    assert np.isnan([bars.mean.value, bars.low.value]).all()
    assert bars.median.value == pytest.approx(1)
    assert of_table(db.Intervals([0]), [0.3, 0.7]).above == 0.7


@pytest.mark.parametrize(
    ("right_closed", "edges"), [(False, [-0.5, 0.5, 2.5, 6.5]), (True, [-0.5, 1.5, 3.5, 6.5])]
)
def test_the_bars_of_whole_numbers_cover_them(right_closed, edges):
    bars = of_table(db.Intervals([1, 3], 0, 6, whole=True, right_closed=right_closed), [0.5, 0.3, 0.2])
    assert bars.edges.tolist() == edges
    assert bars.masses == pytest.approx([0.5, 0.3, 0.2])
