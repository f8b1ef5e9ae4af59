"""Numbers in drawings, read back and set against SciPy's distributions and pandas' figures."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.patches import Polygon
from scipy import stats

import diffbayes as db
from benchmarks.formula_models import network, rare_failure
from diffbayes import plot
from diffbayes.inference.numeric.answer import Estimate
from diffbayes.inference.numeric.posterior import NumericPosterior
from diffbayes.plot.quantities import Quantities
from tests.plot.awkward import texts


def outline(picture):
    """The edges and the heights of the first histogram, with the edges read off the labels of its axis."""
    axes = picture.figure.axes[0]
    corners = next(each for each in axes.get_children() if type(each) is Polygon).get_xy()[:-1]
    labels = [t for t in axes.texts if t.get_text().replace(".", "").lstrip("-").isdigit()][1:-1]
    line = np.polyfit([t.get_position()[0] for t in labels], [float(t.get_text()) for t in labels], 1)
    return np.polyval(line, corners[::2, 0]), corners[1:-1:2, 1] - corners[0, 1]


def test_the_bars_follow_the_density_on_the_labelled_axis():
    picture = plot.histogram(db.Engine(network(load="gumbel(100, 8)")).query(), "load")
    edges, heights = outline(picture)
    masses = np.diff(stats.gumbel_r.cdf(edges, 100, 8))
    assert heights / heights.max() == pytest.approx(masses / masses.max(), abs=0.01)
    assert "mean 105; 90% 91.2 to 124" in texts(picture)


def test_unequal_intervals_are_drawn_by_density():
    cuts = db.Intervals([1, 2, 4, 8, 12], 0, 20)
    net = db.BayesNet({"x": []}, {"x": [0.1, 0.1, 0.2, 0.2, 0.2, 0.2]}, cuts={"x": cuts})
    edges, heights = outline(plot.histogram(db.Engine(net).query(), "x"))
    assert edges == pytest.approx(cuts.edges, abs=1e-6)
    assert heights / heights.max() == pytest.approx([1, 1, 1, 0.5, 0.5, 0.25])
    assert {"mean", "7.2", "0.5 to 18"} <= set(texts(plot.network(net)))


def test_intervals_without_an_end_have_their_probability_and_no_mean():
    net = db.BayesNet({"x": []}, {"x": np.full(8, 1 / 8)}, cuts={"x": range(7)})
    lines = texts(plot.network(net))
    assert {"median", "below 0", "above 6", "12.5%"} <= set(lines)
    assert not {"mean", "90%"} & set(lines)


def test_a_few_bare_intervals_stay_states():
    net = db.BayesNet({"age": []}, {"age": [0.6, 0.4]}, cuts={"age": [5]})
    assert {"<5", "60.0%"} <= set(texts(plot.network(net)))
    assert "= 7.5" in texts(plot.network(net, {"age": 7.5}))


def test_a_rare_event_has_its_digits():
    model = rare_failure()
    assert f"{model.probabilities['fails', 'yes']:.1e}" == "8.0e-08"
    assert {"0.0000080%", "99.9999920%"} <= set(texts(plot.network(model.net)))


def test_findings_interventions_and_points_are_named():
    net = network(a="uniform(0, 10)", b="normal(a, 1)", c="2 * b", paid="min(a, 9)")
    engine = db.Engine(net)
    findings = {"a": db.between(6, None)}
    for picture in (
        plot.network(engine, findings, do={"b": 3.25}),
        plot.network(engine.query(findings, do={"b": 3.25})),
    ):
        expected = {"at least 6", "6.2 to 9.8", "= 3.25", "always", "6.5", "exactly 9", "25.0%"}
        assert expected <= set(texts(picture))


def test_an_answer_that_did_not_settle_says_so(monkeypatch):
    posterior = db.Engine(network(a="gumbel(0, 1)", b="gumbel(a, 1)")).query()
    assert "did not settle" not in texts(plot.network(posterior))
    monkeypatch.setattr(NumericPosterior, "unsettled_variables", lambda _: ["b"])
    assert texts(plot.network(posterior)).count("did not settle") == 1


def test_learned_dates_and_durations_keep_their_units():
    days = pd.to_timedelta(np.arange(1001), "D")
    frame = pd.DataFrame({"when": pd.Timestamp("2021-01-01") + days, "took": days / 2400})
    lines = texts(plot.network(db.learn_network(frame, bins=8)))
    assert {str(frame["when"].mean().date()), "2022", "5 h"} <= set(lines)
    assert not any("others" in line for line in lines)
    lines = texts(plot.network(db.learn_network(frame)))
    assert "2022" in lines
    assert any(line.startswith("2022-05-") for line in lines)


@pytest.mark.parametrize(
    ("spread", "found", "text"),
    [
        (0.03, (123.456, 0), "123.456"),
        (3.0, (-1e-17, 0), "0"),
        (6e5, (820.7, 0), "821"),
        (6e5, (162754.8, 30), "163,000"),
        (10.0, (6.31, 0.2), "6.31 ± 0.2"),
        (10.0, (0.1, 0.7), "0 ± 0.7"),
    ],
)
def test_a_figure_has_the_digits_that_matter_and_an_error_that_reaches_them(spread, found, text):
    assert Quantities(db.Intervals([]), spread).estimate(Estimate(*found)) == text


@pytest.mark.parametrize("kind", ["number", "date", "duration"])
def test_labels_of_an_axis_spell_their_own_values(kind):
    rng = np.random.default_rng(0)
    intervals = db.Intervals([], kind=kind)
    for width in 10 ** rng.uniform(-2, 9.5, 60):
        low = rng.uniform(0, 1.7e9 if kind == "date" else width)
        for value, label in Quantities(intervals, width).ticks(low, low + width, 4).items():
            assert low <= value <= low + width
            if kind == "date":
                assert label in str(pd.Timestamp(value, unit="s"))
            elif kind == "duration":
                assert pd.Timedelta(label.replace(",", "")).total_seconds() == pytest.approx(value)
            else:
                assert float(label.replace(",", "")) == pytest.approx(value)


def test_only_a_number_has_a_histogram():
    with pytest.raises(ValueError, match="'lung' has states and no numbers"):
        plot.histogram(db.Engine(db.examples.asia()).query(), "lung")
