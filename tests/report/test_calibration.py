import numpy as np
import pandas as pd
import pytest

from diffbayes.classifiers import NaiveBayes
from diffbayes.report import classifier_report
from diffbayes.report.calibration import judge_class
from tests.report.pages import Page


def judged(*groups):
    """Each group is a probability, its rows, and how many of them have the class."""
    chances = np.concatenate([np.full(rows, chance) for chance, rows, _ in groups])
    is_member = np.concatenate([np.arange(rows) < hits for _, rows, hits in groups])
    return judge_class("c", chances, is_member, classes=2)


@pytest.mark.parametrize(
    ("groups", "rows", "expected", "verdict"),
    [
        ([(0.011, 1000, 41)], 41, 11, "low"),
        ([(0.08, 1000, 41)], 41, 80, "high"),
        ([(0.045, 1000, 41)], 41, 45, "sound"),
        ([(0.002, 1000, 4)], 4, 2, "vague"),
        ([(1e-5, 1000, 3)], 3, 0.01, "low"),
        ([(0.02, 1000, 0)], 0, 20, "high"),
        ([(1e-16, 1000, 0), (1 - 1e-16, 50, 50)], 50, 50, "sound"),
        ([(0.19, 100_000, 20_000)], 20_000, 19_000, "sound"),  # beyond chance, but close
        ([(0.01, 1000, 50), (0.9, 50, 5)], 55, 55, "uneven"),
    ],
)
def test_a_class_is_judged_by_its_sum_and_then_by_its_bands(groups, rows, expected, verdict):
    assert judged(*groups) == ("c", rows, pytest.approx(expected), verdict)


@pytest.mark.parametrize("rows", [40, 400, 4000])
def test_true_probabilities_are_seldom_faulted(rows):
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(200):
        chances = rng.beta(0.2, 3, rows)
        alarms += judge_class("c", chances, rng.random(rows) < chances, 1).verdict not in ("sound", "vague")
    assert alarms <= 10


def table_with(faults):
    """2,000 rows, with a sign that says nothing about the class."""
    X = pd.DataFrame({"sign": ["p", "q"] * 1000})
    return X, np.where(np.arange(2000) < faults, "fault", "fine")


def test_a_model_that_underestimates_a_rare_class_and_never_predicts_it_is_not_trusted():
    model, (X, y) = NaiveBayes().fit(*table_with(10)), table_with(40)
    page, expected = Page(classifier_report(model, X, y, rows=[])), model.predict_proba(X)[:, 0].sum()
    assert "trusted? No, not for every class." in page.text
    assert f"fault is underestimated: its probabilities add up to {expected:.1f} rows" in page.text
    assert ["fault", "40", f"{expected:.1f}", "underestimated"] in page.rows
    assert ["fine", "1,960", f"{2000 - expected:,.1f}", "close, or within chance"] in page.rows
    assert "never predicts the class fault here, so it misses all 40 rows with it" in page.text
    assert "never predicts the class fault here." in Page(classifier_report(model, X, rows=[])).text


@pytest.mark.parametrize(
    ("learned", "found", "verdict"),
    [(40, 42, "On these rows, by and large, yes."), (2, 6, "too few to tell for the class fault.")],
)
def test_a_rare_class_that_is_off_within_chance_is_not_faulted(learned, found, verdict):
    text = Page(classifier_report(NaiveBayes().fit(*table_with(learned)), *table_with(found), rows=[])).text
    assert verdict in text
    assert "estimated" not in text
