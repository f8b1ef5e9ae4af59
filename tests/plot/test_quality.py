import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve
from sklearn.metrics import confusion_matrix

from diffbayes import plot
from diffbayes.plot.quality import plausible_range
from tests.plot.awkward import NAMES, texts


def counts_in(picture, size):
    counts = np.zeros((size, size), int)
    for text in picture.figure.axes[0].texts:
        counts[text.get_position()[::-1]] = int(text.get_text().replace(",", ""))
    return counts


def test_confusion_counts_are_scikit_learns():
    truth, predicted = np.array(NAMES)[np.random.default_rng(0).integers(0, [[4], [5]], (2, 300))]
    picture = plot.confusion([*truth, None, np.nan], [*predicted, NAMES[0], NAMES[1]])
    assert np.array_equal(counts_in(picture, 5), confusion_matrix(truth, predicted))
    assert set(NAMES[:5]) <= set(texts(picture))


def test_the_rarest_of_many_classes_share_a_row_and_no_row_is_lost():
    truth = np.repeat(np.arange(100), np.arange(100, 0, -1))
    counts = counts_in(plot.confusion(truth, truth), 26)
    assert counts.diagonal().tolist() == [*range(100, 75, -1), sum(range(76))]


def test_calibration_dots_are_scikit_learns():
    rng = np.random.default_rng(0)
    probabilities, truth = rng.dirichlet([1, 1, 1], 500), rng.integers(0, 3, 500)
    dots = plot.calibration(truth, probabilities, [0, 1, 2]).figure.axes[0].containers[0].lines[0]
    right, claimed = calibration_curve(probabilities.argmax(1) == truth, probabilities.max(1), n_bins=10)
    assert dots.get_xydata() == pytest.approx(np.column_stack([claimed, right]))


@pytest.mark.parametrize(("hits", "rows"), [(0, 5), (5, 5), (30, 40), (860, 1000)])
def test_the_plausible_range_is_wilsons(hits, rows):
    expected = binomtest(hits, rows).proportion_ci(method="wilson")
    assert plausible_range(hits / rows, rows) == pytest.approx(tuple(expected), abs=1e-4)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot.confusion([1, 2], [1]), "one class for each"),
        (lambda: plot.confusion([1, 2], ["1", "2"]), "differ in type"),
        (lambda: plot.confusion([None], [1]), "no row has a true class"),
        (lambda: plot.calibration([0, 1], [0.2, 0.8], [0, 1]), "predict_proba"),
        (lambda: plot.calibration([0], [[-2.0, -0.1]], [0, 1]), "predict_proba"),
    ],
)
def test_predictions_that_do_not_fit_the_classes_are_refused(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()
