"""Reports on numbers, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import diffbayes as db
from benchmarks.formula_models import network, rare_failure
from diffbayes import plot
from diffbayes.analysis.numeric.queries import Queries
from diffbayes.report import case_report, network_report
from tests.plot.awkward import texts
from tests.report.pages import Page


def weighing():
    b = db.NetworkBuilder()
    b.add_parameter("usual", 50)
    b.add("weight", formula="normal(usual, 4)")
    b.add("reading", formula="normal(weight, 3)")
    b.add("second", formula="normal(weight, 2.4)")
    return b.build()


def test_a_number_is_answered_by_its_mean_and_its_middle():
    page = Page(case_report(weighing(), "weight", {"reading": 60}))
    law = stats.norm(50 + 0.64 * 10, 2.4)
    low, high = law.ppf([0.05, 0.95])
    assert (
        f"The mean of weight is 56.4. With a probability of 90% it lies from {low:.1f} to {high:.1f}."
        in page.text
    )
    assert "Before the findings the mean was 50." in page.text
    assert ["reading = 60", "+6.4", "50"] in page.rows
    assert ["usual", "50", "45", "54.6", "55", "58.2"] in page.rows
    assert ["weight", "normal(usual, 4)"] in page.rows
    assert "approximate" not in page.text

    # The second reading is as uncertain as the weight, so half of its deviation is the weight's.
    step = 2.4 * 2**0.5 * stats.norm.ppf(0.95)
    (row,) = (row for row in page.rows if row[0] == "second" and len(row) == 4)
    assert row[3] == f"to {56.4 + step / 2:.3g} if {56.4 + step:.3g} (5.0% are higher)"


def test_the_tails_of_an_observation_move_an_estimated_mean():
    page = Page(case_report(network(x="uniform(0, 100)", y="x + uniform(0, 2)"), "y"))
    (row,) = (row for row in page.rows if row[0] == "x" and len(row) == 4)
    assert row[2:] == ["to 3.5 if at most 5 (5.0% likely)", "to 98.5 if at least 95 (5.0% likely)"]


def test_of_many_numbers_the_nearest_are_weighed(monkeypatch):
    monkeypatch.setattr("diffbayes.report.case._NEAREST", 5)
    net = network(x0="normal(0, 1)", **{f"x{at + 1}": f"normal(0.5 * x{at}, 1)" for at in range(8)})
    page = Page(case_report(net, "x0", {"x2": 1}))
    assert "Among those nearest to it, observing x1 would tell the most" in page.text
    assert "Only the 3 unobserved variables nearest to x0" in page.text


def test_a_range_of_a_number_is_answered_by_its_probability():
    page = Page(case_report(weighing(), "weight", {"reading": 60}, states={"weight": db.between(55, 58)}))
    now, before = (np.diff(law.cdf([55, 58]))[0] for law in (stats.norm(56.4, 2.4), stats.norm(50, 4)))
    assert f"weight = from 55 to 58 is {now:.1%}. Before the findings it was {before:.1%}." in page.text


def test_a_rare_event_is_given_in_digits_and_in_words():
    model = rare_failure()
    page = Page(case_report(model.net, "fails", states={"fails": "yes"}, candidates=["load"]))
    count = 1e-6 / model.probabilities["fails", "yes"]
    assert f"is 0.0000080%, or about 1 in {count:.2g} million." in page.text
    assert "The answer is approximate. It should be right to within" in page.text
    assert ["yes", "0.0000080%"] in page.rows


@pytest.mark.filterwarnings("ignore:.*did not settle")
def test_a_number_without_a_mean_is_answered_by_its_median():
    page = Page(case_report(network(x="standard_t(1, 5)"), "x"))
    assert "The median of x is 5" in page.text
    assert "it may have no mean" in page.text


def test_a_section_that_did_not_settle_says_so(monkeypatch):
    monkeypatch.setattr(Queries, "__enter__", lambda self: vars(self).update(_unsettled=1) or self)
    with pytest.warns(RuntimeWarning, match="did not settle"):
        page = Page(case_report(weighing(), "weight", {"reading": 60}))
    assert page.text.count("Some of the answers behind this section did not settle") == 3


def test_an_interval_variable_is_a_number_too():
    table = np.array([np.arange(1, 21), np.arange(20, 0, -1)]).T / 210
    net = db.BayesNet(
        {"kind": [], "size": ["kind"], "tag": ["kind"]},
        {"kind": [0.5, 0.5], "size": table, "tag": [[0.9, 0.2], [0.1, 0.8]]},
        cuts={"size": db.Intervals(range(1, 20), 0, 20)},
    )
    means = (np.arange(20) + 0.5) @ table
    page = Page(case_report(net, "size", {"tag": 0}))
    assert f"The mean of size is {means @ [9 / 11, 2 / 11]:.3g}." in page.text
    (row,) = (row for row in page.rows if row[0] == "kind" and len(row) == 4)
    assert row[2:] == [f"to {means[1]:.3g} if 1 (18.2% likely)", f"to {means[0]:.3g} if 0 (81.8% likely)"]


def test_dates_keep_their_unit_throughout():
    late = np.arange(400) % 2 == 1
    days = pd.to_timedelta(np.arange(400) // 2 % 41 + 100 * late, "D")
    frame = pd.DataFrame({"late": late, "when": pd.Timestamp("2021-01-01") + days})
    page = Page(case_report(db.learn_network(frame), "when", {"late": True}))
    found = pd.Timestamp(page.text.partition("The mean of when is ")[2][:10])
    assert abs(found - frame["when"][late].mean()) <= pd.Timedelta(days=2)
    assert any(row[0] == "late = True" and row[1].endswith(" days") for row in page.rows)


def test_the_report_on_a_table_has_the_numbers_and_the_formulas():
    net = weighing()
    page = Page(network_report(net, db.Engine(net).sample(10, seed=0), resamples=0))
    assert any(row[0] == "reading" and row[2:] == ["50", "41.8 to 58.2"] for row in page.rows)
    assert ["reading", "normal(weight, 3)"] in page.rows
    assert ["usual", "50"] in page.rows


def test_a_formula_stays_text():
    net = network(tag=(["<script>", "b"], [0.5, 0.5]), x="normal(1 if tag == '<script>' else 0, 1)")
    page = Page(case_report(net, "x"))
    assert page.is_inert()
    assert ["x", net.formulas["x"]] in page.rows


def test_the_charts_take_a_mean():
    assert "+6.4" in texts(plot.weights(db.explain(weighing(), "weight", {"reading": 60})))
    assert {"from 45 to 55", "54.6", "58.2"} <= set(
        texts(plot.tornado(weighing(), "weight", None, {"reading": 60}))
    )


@pytest.mark.filterwarnings("ignore:.*did not settle")
def test_a_sample_that_is_too_poor_gives_no_figures():
    sharp = {
        f"y{at}": "standard_t(3, {} * {} + {} * {} / (1 + {} * {}), 1e-5)".format(*names)
        for at, names in enumerate(["abcdef", "cebfad", "fadbec"])
    }
    net = network(**dict.fromkeys("abcdef", "gamma(2, 1)"), **sharp)
    page = Page(case_report(net, "a", {"y0": 5, "y1": 3, "y2": 9}))
    assert "too poor to trust" in page.text
    assert "The distribution of a could not be worked out." in page.text
    assert "exactly" not in page.text
    assert "tails" not in page.text


def test_a_typo_on_a_short_scale_is_among_the_strangest_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"rating": rng.integers(1, 6, 300), "size": rng.normal(size=300)})
    net = db.learn_network(frame)
    frame.loc[7, "rating"] = 44
    with pytest.warns(db.UnseenValueWarning):
        page = network_report(net, frame, resamples=0)
    first = page.split("The strangest rows")[1].split("<td>", 1)[1].split("</tr>")[0]
    assert "44" in first
    assert "about 1 to 5" in first
