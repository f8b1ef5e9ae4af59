from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import (
    average_precision_score,
    balanced_accuracy_score,
    precision_recall_fscore_support,
    roc_auc_score,
)

import diffbayes as db
from diffbayes.classifiers import TAN, NaiveBayes
from diffbayes.report import classifier_report, features
from diffbayes.report.answers import Answers
from diffbayes.report.features import Features
from tests.helpers import run_cli
from tests.plot.awkward import NAMES, awkward_table
from tests.report.pages import Page


def repeating_table(copies, rows=600):
    """One noisy sign of the class, in several columns, and a column of noise."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, rows)
    sign = np.where((rng.random(rows) < 0.8) == y, "up", "down")
    columns = {f"sign{at}": sign for at in range(copies)} | {"noise": rng.choice(["p", "q"], rows)}
    return pd.DataFrame(columns), y


def test_the_figures_are_scikit_learns_and_come_with_a_warning_and_names_stay_text():
    X, y = awkward_table()
    model = NaiveBayes().fit(X, y)
    page, predicted = Page(classifier_report(model, X, y, rows=[7])), model.predict(X)
    assert f"gets {model.score(X, y):.1%} of these rows right" in page.text
    assert "These may be the rows that the model learned from." in page.text
    for label, *scores in zip(model.classes_, *precision_recall_fscore_support(y, predicted), strict=True):
        assert [label, str(scores[3]), f"{scores[1]:.1%}", f"{scores[0]:.1%}"] in page.rows
    chance = model.predict_proba(X)[7].max()
    assert f"row 7 The model predicts {predicted[7]}, with a probability of {chance:.1%}" in page.text
    assert f"{NAMES[5]} = {X.iloc[7, 2].date()}" in [row[0] for row in page.rows]
    assert page.is_inert()


@pytest.mark.parametrize(("copies", "verdict"), [(1, "by and large, yes"), (5, "too sure of itself")])
def test_a_model_that_counts_one_sign_five_times_is_called_too_sure(copies, verdict):
    X, y = repeating_table(copies)
    assert verdict in Page(classifier_report(NaiveBayes().fit(X, y), X, y, rows=[])).text


def test_features_that_repeat_each_other_are_strong_alone_and_add_little():
    X, y = repeating_table(2)
    importance = Features(Answers(TAN().fit(X, y), X)).importance
    assert importance.index[-1] == "noise"
    assert importance["alone"].tolist() == pytest.approx([0.3, 0.3, 0], abs=0.04)  # from 50% to 80%
    assert importance["last"].max() < 0.04


def test_of_a_wide_table_the_features_that_matter_are_weighed_as_if_all_were(monkeypatch):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 300)
    X = pd.DataFrame(rng.normal(size=(300, 200))).add_prefix("noise")
    X["shifted"], X["spread"] = rng.normal(y), rng.normal(0, 1 + 4 * y)
    X["sparse"], X["word"] = (rng.random(300) < 0.2) * y, np.where((rng.random(300) < 0.8) == y, "u", "d")
    answers = Answers(model := NaiveBayes().fit(X, y), X)
    monkeypatch.setattr(features, "_MAX_CELLS", 204 * 204 * 30)
    whole = Features(answers).importance
    monkeypatch.setattr(features, "_MAX_CELLS", 204 * 40 * 30)
    shortlist = Features(answers).importance
    assert (len(whole), len(shortlist)) == (204, 50)
    assert set(shortlist.index[:4]) == {"shifted", "spread", "sparse", "word"}
    assert shortlist[:4].equals(whole[:4])
    assert "The other 154 are left out here." in Page(classifier_report(model, X, rows=[])).text


def test_the_table_is_encoded_once_and_a_row_is_explained_without_its_unseen_categories(monkeypatch):
    X, y = repeating_table(1)
    model, encoded = NaiveBayes().fit(X, y), []
    monkeypatch.setattr(model, "_encode", lambda X, encode=model._encode: encoded.append(X) or encode(X))
    X.loc[0, "noise"] = "new"
    rows = Page(classifier_report(model, X, y, rows=[0])).rows
    assert len(encoded) == 1
    assert [row[0] for row in rows if " = " in row[0]] == [f"sign0 = {X.loc[0, 'sign0']}"]


def test_a_table_with_no_values_has_no_feature_that_matters():
    X, y = repeating_table(1)
    text = Page(classifier_report(NaiveBayes().fit(X, y), X.map(lambda _: None), y)).text
    assert "no values for sign0 and noise" in text
    assert "No single feature changes" in text


def test_without_classes_the_page_claims_no_accuracy_and_still_explains():
    X = np.array([[1.0], [2], [3], [7], [8], [9]])
    model = NaiveBayes().fit(X, list("aaabbb"))
    text = Page(classifier_report(model, [[1.0], [2], [9], [np.nan]])).text
    assert "The commonest prediction is a, for 75.0% of the rows" in text
    assert "cannot say how often the model is right" in text
    assert "x0, by predicted class" in text
    assert "The closest call: row 3" in text
    assert "The row holds nothing that the model can use" in text
    assert "The model gets" not in text


def test_the_most_confident_mistake_is_among_the_rows_explained():
    X, y = awkward_table()
    model = NaiveBayes().fit(X, y)
    picks = Answers(model, X, y).telling_rows()
    top_two = np.sort(model.predict_log_proba(X))[:, -2:]
    margins = np.where(model.predict(X) == y, 0, top_two[:, 1] - top_two[:, 0])
    assert picks[margins.argmax()] == "mistake"
    assert f"The most confident mistake: row {margins.argmax()} " in Page(classifier_report(model, X, y)).text


def test_numbered_columns_and_the_largest_numbers_are_reported_too():
    X = pd.DataFrame({5: np.linspace(-1, 1, 20) * 1e308})
    model = NaiveBayes().fit(X, X[5] > 0)
    assert "5 = 1e+308 speaks most for" in Page(classifier_report(model, X, rows=[19])).text
    with pytest.raises(ValueError, match="no row at position 20"):
        classifier_report(model, X, rows=[20])


def test_a_class_in_focus_is_judged_at_each_threshold_and_explained():
    rng = np.random.default_rng(0)
    y = pd.Series(pd.Categorical.from_codes(rng.integers(0, 3, 300), ["low", "mid", "high"], ordered=True))
    X = pd.DataFrame({"sign": (y.cat.codes + rng.normal(size=300)).round().astype(str)})
    model = NaiveBayes().fit(X, y)
    page, chances = Page(classifier_report(model, X, y, focus="mid")), model.predict_proba(X)[:, 2]
    assert f"that it finds, is {balanced_accuracy_score(y, model.predict(X)):.1%}" in page.text
    assert f"another in {roc_auc_score(y == 'mid', chances):.1%} of all such pairs" in page.text
    assert f"average precision is {average_precision_score(y == 'mid', chances):.1%}" in page.text
    precision, recall, *_ = precision_recall_fscore_support(y == "mid", chances >= 0.3, average="binary")
    assert ["30.0%", str(sum(chances >= 0.3)), f"{recall:.1%}", f"{precision:.1%}"] in page.rows
    assert "The worst miss of the class in focus" in page.text
    assert ["Category", "Rows", "Class low", "Class mid", "Class high"] in page.rows
    with pytest.raises(ValueError, match="Did you mean 'mid'"):
        classifier_report(model, X, y, focus="midd")


def test_classes_that_are_intervals_are_reported():
    X, y = repeating_table(1, 100)
    y = pd.cut(pd.Series(y), [-1, 0, 1])
    model = NaiveBayes().fit(X, y)
    assert (
        f"gets {model.score(X, y):.1%} of these" in Page(classifier_report(model, X, y, focus="(0, 1]")).text
    )


@pytest.mark.parametrize("labelled", [True, False])
def test_a_table_of_counts_gets_the_report_of_its_cases(labelled):
    X, y = repeating_table(2, rows=300)
    model = NaiveBayes().fit(X, y)
    counts = X.assign(y=y).value_counts(sort=False).reset_index()
    cases = counts.loc[counts.index.repeat(counts["count"])]
    report = partial(classifier_report, model, rows=[], frequency_weights=True)
    short = Page(report(counts[X.columns], counts["y"] if labelled else None, weights=counts["count"]))
    long = Page(report(cases[X.columns], cases["y"] if labelled else None))
    assert short.rows == long.rows
    assert short.text.partition("counted below.")[2] == long.text.partition("NaiveBayes.")[2] != ""


def test_the_command_weighs_rows_as_scikit_learn_does(tmp_path):
    X, y = repeating_table(1)
    weights = np.where(y, 0.5, 3.5) * (np.arange(len(y)) % 7)
    X.assign(y=y, w=weights).to_csv(tmp_path / "t.csv", index=False)
    db.save(model := NaiveBayes().fit(X, pd.Series(y, name="y")), tmp_path / "m.json")
    result = run_cli(
        "report", tmp_path / "m.json", tmp_path / "t.csv", "--weights", "W", "-o", tmp_path / "r.html"
    )
    assert result.code == 0, result.err
    text = Page((tmp_path / "r.html").read_text("utf-8")).text
    assert f"gets {model.score(X, y, weights):.1%} of" in text
    assert (
        f"in {roc_auc_score(y, model.predict_proba(X)[:, 1], sample_weight=weights):.1%} of all such" in text
    )
    assert f"worth {weights.sum() ** 2 / (weights @ weights):.0f} rows" in text
