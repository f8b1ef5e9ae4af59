"""`fit`, and `predict` and `evaluate`, which read what it reads."""

import io
import json
import os
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import (
    average_precision_score,
    balanced_accuracy_score,
    confusion_matrix,
    log_loss,
    roc_auc_score,
)
from sklearn.model_selection import (
    RepeatedStratifiedKFold,
    StratifiedKFold,
    cross_val_predict,
    cross_val_score,
)

import diffbayes as db
from diffbayes.classifiers import KDB, TAN, BayesNetClassifier, NaiveBayes
from diffbayes.datafiles import open_table
from diffbayes.streaming.reader import feature_reader
from diffbayes.streaming.tasks import Predictor
from tests.helpers import run_cli

FEATURES = ["height", "shop", "day", "colour"]


@pytest.fixture(autouse=True)
def people(tmp_path, monkeypatch):
    """A table in which each feature tells something about the class, also saved as people.csv."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    good = rng.random(120) < 0.5
    frame = pd.DataFrame(
        {
            "id": [f"{row:03}" for row in range(120)],
            "height": np.where(rng.random(120) < 0.1, np.nan, rng.normal(1.6 + 0.2 * good, 0.1).round(2)),
            "shop": np.where(good ^ (rng.random(120) < 0.2), "007", "012"),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(60, size=120) + 30 * good, "D"),
            "colour": np.where(good ^ (rng.random(120) < 0.3), "red", "None"),
            "class": np.where(good, "good", "bad"),
        }
    )
    frame.to_csv("people.csv", index=False)
    return frame


def fit(*options, data="people.csv", model="TAN"):
    result = run_cli("fit", data, "--target", "class", "-m", model, "-o", "model.json", *options)
    assert result.code == 0, result.err
    return result


def predict(content, *options):
    with open("new.csv", "w") as file:
        file.write(content)
    return run_cli("predict", "model.json", "new.csv", *options)


def chances(result):
    assert result.code == 0, result.err
    return pd.read_csv(io.StringIO(result.out), float_precision="round_trip")["class=good"].to_numpy()


def test_fit_then_predict_is_the_estimator_on_the_typed_frame(people):
    assert "left out the column 'id'" in fit().err
    result = run_cli("predict", "model.json", "people.csv")
    model = TAN().fit(people[FEATURES], people["class"])
    np.testing.assert_allclose(chances(result), model.predict_proba(people[FEATURES])[:, 1], atol=1e-12)
    written = pd.read_csv(io.StringIO(result.out), dtype=str)
    assert written.columns.tolist() == ["id", "class", "prediction", "class=bad", "class=good"]
    assert written["id"].tolist() == people["id"].tolist()
    assert written["prediction"].tolist() == model.predict(people[FEATURES]).tolist()


def test_the_default_model_is_reproducible_and_goes_to_standard_output():
    first, second = (run_cli("fit", "people.csv", "-t", "CLASS").out for _ in range(2))
    assert first == second
    with open("model.json", "w") as file:
        file.write(first)
    assert type(db.load("model.json")) is BayesNetClassifier


@pytest.mark.parametrize("name", ["german.csv", "people.xlsx", "people.parquet"])
def test_each_form_of_the_table_fits_and_predicts_alike(people, name):
    people.to_csv("german.csv", sep=";", decimal=",", date_format="%d.%m.%Y", na_rep="?", index=False)
    people.to_excel("people.xlsx", index=False)
    people.to_parquet("people.parquet")
    fit()
    clean = chances(run_cli("predict", "model.json", "people.csv"))
    np.testing.assert_array_equal(chances(run_cli("predict", "model.json", name)), clean)
    fit(data=name)
    np.testing.assert_array_equal(chances(run_cli("predict", "model.json", "people.csv")), clean)


def test_one_row_is_read_as_its_columns_were_when_fitting(people):
    people.to_csv("german.csv", sep=";", decimal=",", date_format="%d.%m.%Y", na_rep="-", index=False)
    fit("--missing", "-", data="german.csv")
    clean = chances(predict("height,shop,day,colour\n1.85,007,2024-04-01,red\n,012,2024-01-04,None\n"))
    # Alone, these cells would be ambiguous or numbers.
    result = predict("COLOUR;Day;shop;height\nRed;01.04.2024;7;1,850\nnone;04.01.2024;12.0;-\n")
    np.testing.assert_array_equal(chances(result), clean)
    assert result.err == ""
    assert "not a day-first date" in predict("day\n01/31/2024\n").err
    assert "--decimal" in predict('height,shop\n"1,850",007\n').err


def test_absent_columns_and_unseen_categories_are_reported_and_unknown():
    fit()
    blank = chances(predict("height,shop,day,colour\n1.7,,,\n"))
    result = predict("height,colour\n1.7,green\n")
    np.testing.assert_array_equal(chances(result), blank)
    assert "lacks 2 of the model's 4 features" in result.err
    assert "'shop', 'day'" in result.err
    assert "column 'colour' has a value that the model has never seen in 1 row" in result.err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("heigth,shop\n1.7,007\n", "Did you mean 'height'?"),
        ("height\n1.7\ntall\n", "line 3, column 'height': 'tall' is not a number"),
        ("day\n45000\n", "'45000' is not a date"),
        ("a,b\n1,2\n", "no column is a feature"),
    ],
)
def test_predict_names_what_it_cannot_read_and_writes_nothing(content, message):
    fit()
    result = predict(content, "-o", "out.csv")
    assert result.code == 1
    assert message in result.err
    assert not os.path.exists("out.csv")


def test_predict_takes_a_model_fitted_in_python(people):
    people["shop"] = people["shop"] == "007"
    model = TAN().fit(people[FEATURES], people["class"])
    db.save(model, "model.json")
    expected = model.predict_proba(people[FEATURES])[:, 1]
    np.testing.assert_array_equal(chances(predict(people.to_csv(index=False))), expected)
    assert "not a date" in predict("day\n45000\n").err
    assert predict("height\n").out == "prediction,class=bad,class=good\n"


def test_predict_refuses_a_network_and_a_damaged_record():
    db.save(db.examples.asia(), "model.json")
    assert "diffbayes score" in predict("smoke\nyes\n").err
    fit()
    (model := db.load("model.json")).schema_.notation["columns"]["height"] = ["number", "*"]
    db.save(model, "model.json")
    assert "damaged" in predict("height\n1.7\n").err


def test_a_chunk_can_be_predicted_in_another_process():
    fit()
    model = db.load("model.json")
    with open_table("people.csv") as table:
        predictor, chunk = Predictor(model, feature_reader(model, table), None, None), table.whole()
    assert pickle.loads(pickle.dumps(predictor))(chunk).cells == predictor(chunk).cells


def test_options_reach_the_model_and_the_columns():
    fit(
        "--set",
        "k=3",
        "--set",
        "smoothing=1",
        "--ignore",
        "Day",
        "--numeric",
        "shop",
        model="kdb(k=1, theta=0)",
    )
    model = db.load("model.json")
    assert type(model) is KDB
    assert (model.k, model.theta, model.smoothing) == (1, 0, 1)
    assert model.feature_names_in_.tolist() == ["height", "shop", "colour"]
    fit("--categorical", "id")
    assert "id" in db.load("model.json").feature_names_in_


def test_rows_without_a_class_and_empty_columns_are_left_out_aloud(people):
    people.loc[[3, 5], "class"] = "?"
    people.assign(
        notes="", patient=range(120), year=range(1900, 2020), town=[f"t{row % 60}" for row in range(120)]
    ).to_csv("people.csv", index=False)
    said = fit().err
    assert "2 rows with no class in 'class', left out. The first is people.csv, line 5." in said
    assert "'notes', which is empty" in said
    assert "left out the column 'patient'" in said
    assert "--ignore 'year'" in said
    assert "'town' has 60 categories" in said
    assert db.load("model.json").classes_.tolist() == ["bad", "good"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-t", "clas"], "Did you mean 'class'?"),
        (["-t", "height"], "looks continuous"),
        (["-t", "class", "--ignore", "colur"], "Did you mean 'colour'?"),
        (["-t", "class", *(f"--ignore={name}" for name in FEATURES)], "no column to predict"),
        (["-t", "class", "-m", "KBD"], "Did you mean 'KDB'?"),
        (["-t", "class", "-m", "KDB(3)"], "NAME=VALUE"),
        (["-t", "class", "-m", "KDB(k=3"], "--model takes"),
        (["-t", "class", "-m", "KDB,TAN"], "one --model"),
        (["-t", "class", "-m", "KDB", "--set", "teta=1"], "Did you mean 'theta'?"),
        (["-t", "class", "-m", "KDB", "--set", "k=many"], "'many'"),
        (["-t", "class", "-o", "people.csv"], "also an input"),
        (["-t", "class", "-o", "model.bif"], "saved as .json"),
        (["-t", "class", "-o", "nowhere/model.json"], "nowhere"),
    ],
)
def test_fit_names_what_is_wrong(options, message):
    result = run_cli("fit", "people.csv", *options)
    assert (result.code, result.out, os.listdir()) == (1, "", ["people.csv"])
    assert message in result.err


def test_evaluate_agrees_with_scikit_learn(people):
    options = [
        "-t",
        "class",
        "-m",
        "TAN",
        "-m",
        "KDB(k=1)",
        "--set",
        "theta=0",
        "--folds",
        "3",
        "--seed",
        "7",
    ]
    report = json.loads(run_cli("evaluate", "people.csv", *options, "--json").out)
    truth, folds = people["class"], StratifiedKFold(3, shuffle=True, random_state=7)
    for title, model in {"TAN": TAN(), "KDB(k=1)": KDB(k=1, theta=0)}.items():
        held_out = cross_val_predict(model, people[FEATURES], truth, cv=folds, method="predict_proba")
        predicted = np.array(report["classes"])[held_out.argmax(axis=1)]
        assert report["models"][title]["accuracy"] == pytest.approx(np.mean(predicted == truth))
        assert report["models"][title]["log_loss"] == pytest.approx(log_loss(truth, held_out))
        assert report["models"][title]["confusion"] == confusion_matrix(truth, predicted).tolist()
        found, is_it = report["models"][title], truth == report["focus"]
        chances = held_out[:, report["classes"].index(report["focus"])]
        assert is_it.mean() <= 0.5
        assert found["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(truth, predicted))
        assert found["roc_auc"] == pytest.approx(roc_auc_score(is_it, chances))
        assert found["average_precision"] == pytest.approx(average_precision_score(is_it, chances))
    lines = [line.split() for line in run_cli("evaluate", "people.csv", *options).out.splitlines()]
    assert lines[1][:2] == ["TAN", f"{report['models']['TAN']['accuracy']:.4g}"]
    assert ["bad", *map(str, report["models"]["TAN"]["confusion"][0])] in lines


def test_evaluate_copes_with_a_class_of_one_row(people):
    people.loc[0, "class"] = "alone"
    people.to_csv("people.csv", index=False)
    result = run_cli("evaluate", "people.csv", "-t", "class", "-m", "naive-bayes", "--json")
    confusion = np.array(json.loads(result.out)["models"]["NaiveBayes"]["confusion"])
    assert (confusion.sum(), confusion[0, 0]) == (120, 0)
    assert np.trace(confusion) > 90
    assert "fewer rows than there are folds: 'alone'" in result.err
    assert "too few for 99 folds" in run_cli("evaluate", "people.csv", "-t", "class", "--folds", "99").err


def test_repeated_folds_compare_models_by_the_corrected_t_test(people):
    options = [
        "evaluate",
        "people.csv",
        "-t",
        "class",
        "-m",
        "TAN,NaiveBayes",
        "--folds",
        "3",
        "--repeats",
        "2",
    ]
    report = json.loads(run_cli(*options, "--focus", "GOOD", "--json").out)
    folds = RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0)
    first, second = (
        -cross_val_score(model, people[FEATURES], people["class"], cv=folds, scoring="neg_log_loss")
        for model in (TAN(), NaiveBayes())
    )
    found = report["models"]["NaiveBayes"]["less_first"]["log_loss"]
    corrected = stats.ttest_rel(second, first).statistic / np.sqrt(1 + 6 / 2)
    assert found["mean"] == pytest.approx(np.mean(second - first))
    assert found["p_value"] == pytest.approx(2 * stats.t.sf(abs(corrected), 5))
    assert (found["low"] < 0 < found["high"]) == (found["p_value"] > 0.05)
    assert report["focus"] == "good"
    assert f"{found['p_value']:.4g}" in run_cli(*options).out
    assert "'goood'" in run_cli(*options, "--focus", "goood").err


@pytest.mark.parametrize("rule", ["--threshold=bad=0.1", "--cost=BAD=9", "--cost=bad:good=9"])
def test_predict_takes_a_threshold_or_costs(rule):
    fit()
    found = pd.read_csv(io.StringIO(run_cli("predict", "model.json", "people.csv", rule).out))
    assert found["class=bad"].between(0.1, 0.5).any()
    assert (found["prediction"] == "bad").equals(found["class=bad"] >= 0.1)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("--threshold=0.1", "CLASS=PROBABILITY"),
        ("--cost=bad=much", "CLASS=COST"),
        ("--cost=bad:god=2", "'good'"),
    ],
)
def test_a_bad_threshold_or_cost_is_refused(rule, message):
    fit()
    result = run_cli("predict", "model.json", "people.csv", rule)
    assert result.code
    assert message in result.err


def test_a_model_of_intervals_predicts_their_names(people):
    db.save(model := TAN().fit(people[["colour"]], pd.qcut(people["height"].fillna(1.7), 2)), "model.json")
    found = pd.read_csv(io.StringIO(run_cli("predict", "model.json", "people.csv").out))
    assert found["prediction"].tolist() == list(map(str, model.predict(people[["colour"]])))
