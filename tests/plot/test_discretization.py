import numpy as np
import pandas as pd
import pytest
from matplotlib.dates import date2num
from sklearn.datasets import load_iris

from diffbayes import plot
from diffbayes.classifiers import NaiveBayes, TANLd
from diffbayes.discretizers import MDLPDiscretizer, QuantileDiscretizer
from tests.plot.awkward import NAMES, awkward_table, texts

X, y = load_iris(return_X_y=True, as_frame=True)


def marks(axes):
    return [segment[0, 0] for segment in axes.collections[0].get_segments()]


def test_the_published_cuts_of_iris_stand_over_one_histogram_a_class():
    strip, *panels = plot.cuts(MDLPDiscretizer().fit(X, y), X, y, "petal length (cm)").figure.axes
    assert marks(strip) == pytest.approx([2.45, 4.75])
    for label, axes in enumerate(panels):
        counts, edges, _ = axes.patches[0].get_data()
        assert counts.sum() == 50
        assert counts.tolist() == np.histogram(X.iloc[:, 2][y == label], edges)[0].tolist()


def test_local_discretization_shows_the_cuts_before_and_after():
    model = TANLd(guard=False).fit(X, y)
    at = next(at for at in range(4) if not np.array_equal(model.cuts_[at], model.class_cuts_[at]))
    before, after, *panels = plot.cuts(model, X, y, at).figure.axes
    assert marks(before) == model.class_cuts_[at].tolist()
    assert marks(after) == marks(panels[0]) == model.cuts_[at].tolist()


def test_dates_are_cut_on_a_calendar_and_categories_not_at_all():
    features, classes = awkward_table()
    model = NaiveBayes().fit(features, classes)
    picture = plot.cuts(model, features, classes, NAMES[5])
    assert marks(picture.figure.axes[0]) == pytest.approx(date2num(pd.to_datetime(model.cuts_[2], unit="s")))
    assert {"2021", *NAMES[:3]} <= set(texts(picture))
    with pytest.raises(ValueError, match="holds categories"):
        plot.cuts(model, features, classes, NAMES[2])


@pytest.mark.parametrize(
    ("values", "outside"),
    [([7.0] * 5, 0), ([0, 1] * 5, 0), ([1e-9, 2e-9, 4e-9], 0), ([*range(500), 1e12, np.nan], 1)],
)
def test_every_number_is_in_a_bar_or_counted_as_beyond_the_ends(values, outside):
    column = np.array(values, float)[:, None]
    picture = plot.cuts(QuantileDiscretizer().fit(column), column, None, 0)
    assert picture.figure.axes[-1].patches[0].get_data().values.sum() == np.isfinite(column).sum() - outside
    assert any("beyond the ends: 1 of" in line for line in texts(picture)) == bool(outside)


def test_convergence_shows_each_round_of_the_history():
    model = TANLd(iterative=True, guard=False).fit(X, y)
    top, bottom = plot.convergence(model).figure.axes
    assert top.lines[0].get_ydata().tolist() == [-each["score"] for each in model.history_]
    changes = [each[key] for key in ("edges_changed", "cuts_changed") for each in model.history_]
    assert [bar.get_height() for bar in bottom.patches] == changes
    with pytest.raises(ValueError, match="TANLd"):
        plot.convergence(NaiveBayes().fit(X, y))


def test_sums_of_money_get_a_logarithmic_scale_and_their_zeros_do_not_flatten_the_rest():
    money = np.append(np.zeros(3000), np.geomspace(10, 1e6, 1000))[:, None]
    picture = plot.cuts(MDLPDiscretizer().fit(money, money[:, 0] > 500), money, None, 0)
    assert {"0", "100", "1,000,000", "← 75.0% of them, off the scale"} <= set(texts(picture))
    assert picture.figure.axes[-1].patches[0].get_data().values.sum() == 4000
