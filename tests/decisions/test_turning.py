"""The range of a named parameter in which the policy stays best."""

import math

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq

import diffbayes as db

HEALTH = ["well", "sick", "dead"]


def cohort(rate):
    """Twenty years on either of two drugs. The new one has `rate` as its yearly chance of sudden death."""
    rows = {
        "old": [[0.85, 0.12, 0.03], [0, 0.8, 0.2], [0, 0, 1]],
        "new": [["0.9 * (1 - p) / 0.98", "0.08 * (1 - p) / 0.98", "p"], [0, 0.82, 0.18], [0, 0, 1]],
    }
    b = db.NetworkBuilder()
    b.add_parameter("p", rate)
    b.add_decision("arm", list(rows))
    b.add("s0", HEALTH, table="well")
    for year in range(20):
        if year:
            b.add(f"s{year}", HEALTH, ["arm", f"s{year - 1}"], lambda arm, s: rows[arm][HEALTH.index(s)])
        b.add_utility(
            f"u{year}", ["arm", f"s{year}"], [[26500, 13500, 0], [24500, 13500, 0]], weight=1.035**-year
        )
    return b.build()


def gamble(payoff, value):
    b = db.NetworkBuilder()
    b.add_parameter("k", value)
    b.add_decision("d", ["stay", "go"])
    b.add_utility("u", ["d"], [0, payoff])
    return b.build()


def row_of(name, diagram, *arguments, **options):
    frame = db.decision_sensitivity(diagram, *arguments, variables=[name], **options)
    (row,) = frame.itertuples()
    return row, frame.attrs["searched"][name]


def test_a_rate_that_many_tables_share_moves_as_one():
    def worth(well, sick, amount):
        step = np.array([well, sick, [0, 0, 1]]) / 1.035
        return sum(np.linalg.matrix_power(step, year)[0] for year in range(20)) @ [amount, 13500, 0]

    old = worth([0.85, 0.12, 0.03], [0, 0.8, 0.2], 26500)
    truth = brentq(
        lambda p: worth([0.9 * (1 - p) / 0.98, 0.08 * (1 - p) / 0.98, p], [0, 0.82, 0.18], 24500) - old, 0, 1
    )
    row, searched = row_of("p", cohort(0.02))
    assert (row.low, row.below, row.above, searched) == (0, "", "arm=old", (0, 1))
    assert row.high == pytest.approx(truth, abs=1e-8)
    assert round(truth, 3) == 0.047


def test_the_entries_that_a_parameter_gives_have_no_rows_of_their_own():
    frame = db.decision_sensitivity(cohort(0.02), variables=["s1"])
    assert frame["variable"][0] == "p"
    assert "arm=new, s0=well" not in set(frame["given"])
    assert "arm=new, s0=sick" in set(frame["given"])


@pytest.mark.parametrize(
    ("payoff", "high"),
    [
        ("1e-6 - (k - 0.63) ** 2", 0.629),  # between any few points that are tried
        ("-(k - 0.3) * (k - 0.31) * (0.9 - k)", 0.3),
        ("sin(40 * k) - 0.999 - 5 * max(0.5 - k, 0)", (math.asin(0.999) + 6 * math.pi) / 40),
        ("-1 if k < 0.2 else -0.001 if k < 0.7 else 1", 0.7),
        ("max(k - 0.4, 0)", 0.4),
    ],
)
def test_the_nearest_turning_point_is_found(payoff, high):
    row, _ = row_of("k", gamble(payoff, 0.1))
    assert (row.high, row.above, row.below) == (pytest.approx(high, abs=1e-7), "d=go", "")


def test_the_searched_range_is_stated_and_can_be_given():
    diagram = gamble("sqrt(k) - 100", 40)
    row, searched = row_of("k", diagram)
    assert (row.low, row.high, row.above, searched) == (0, 440, "", (0, 440))
    row, searched = row_of("k", diagram, ranges={"k": (30, 1e5)})
    assert (row.low, row.high, row.above) == (30, pytest.approx(1e4), "d=go")
    for ranges in ({"k": (50, 60)}, {"k": (0, math.inf)}, {"k": 3}):
        with pytest.raises(ValueError, match="two finite numbers around its value"):
            db.decision_sensitivity(diagram, ranges=ranges)


@pytest.mark.parametrize("evidence", [{}, {"test": "yes", "result": "open"}])
def test_a_parameter_in_one_entry_has_that_entrys_range(evidence):
    oil = db.examples.oil_wildcatter()
    plain = db.decision_sensitivity(oil, evidence, variables=["oil"]).set_index("state").loc["dry"]
    b = oil.edit()
    b.add_parameter("dry", 0.5)
    b.set_table("oil", ["dry", "0.6 * (1 - dry)", "0.4 * (1 - dry)"])
    row, _ = row_of("dry", b.build(), evidence)
    assert (row.low, row.high, row.margin) == pytest.approx((plain.low, plain.high, plain.margin), abs=1e-8)
    assert (row.below, row.above) == (plain.below, plain.above)


def test_the_parameters_of_formulas():
    b = db.NetworkBuilder()
    b.add_parameter("price", 5)
    b.add("demand", formula="normal(100, 20)")
    b.add_decision("order", [90, 105, 120])
    b.add_utility("profit", formula="price * min(demand, order) - 2 * order")
    sales = [stats.norm(100, 20).expect(lambda x, q=q: min(x, q)) for q in (90, 105, 120)]
    row, _ = row_of("price", b.build())
    assert [row.low, row.high] == pytest.approx(30 / np.diff(sales), rel=1e-4)
    assert (row.below, row.above) == ("order=90", "order=120")
