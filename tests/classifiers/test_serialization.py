import base64
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import diffbayes as db
from diffbayes import classifiers
from diffbayes.classifiers import TAN, BayesNetClassifier
from diffbayes.classifiers.serialization import from_document, to_document
from diffbayes.storage import VERSION

SAVED = Path(__file__).parent / "saved"


@pytest.mark.parametrize("name", classifiers.__all__)
def test_a_loaded_model_is_the_saved_one_bit_for_bit(name, mixed, tmp_path):
    X, y = mixed
    X = X.assign(street=[f"s{at % 150}" for at in range(len(X))])
    model = getattr(classifiers, name)().fit(X, y, notation={"decimal": ","})
    db.save(model, tmp_path / "model.json")
    loaded = db.load(tmp_path / "model.json")
    assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert (type(loaded), loaded.networks_) == (type(model), model.networks_)
    assert vars(loaded).keys() == vars(model).keys()
    for attribute in [
        *(each for each in vars(model) if each not in ("_first_bins", "ensemble_")),
        "class_cuts_",
        "member_cuts_",
    ]:
        np.testing.assert_equal(getattr(loaded, attribute), getattr(model, attribute))
    assert loaded.schema_.notation == {"decimal": ","}
    assert loaded.fit(X, y).schema_.notation is None


@pytest.mark.parametrize("labels", [[True, False], [1.0, 2.0], np.array([3, 4], np.uint8), ["1", "é"]])
def test_classes_keep_their_type(labels):
    model = TAN(categorical_features=np.array([True])).fit([[0], [1]], labels)
    found = from_document(json.loads(json.dumps(to_document(model))), VERSION).predict([[0], [1]])
    assert (found.tolist(), found.dtype) == (list(labels), model.classes_.dtype)


@pytest.mark.parametrize("name", ["BayesNetClassifier", "AODELd"])
def test_files_of_version_1_still_load_and_predict(name):
    expected = pd.read_csv(SAVED / "predictions.csv")
    model = db.load(SAVED / f"{name}.json")
    found = model.predict_proba(expected[model.feature_names_in_])
    np.testing.assert_allclose(found[:, 0], expected[name], rtol=1e-11)


def test_a_file_of_version_2_with_every_kind_of_member_still_loads_and_predicts():
    expected = pd.read_csv(SAVED / "every-kind.csv")
    found = db.load(SAVED / "every-kind.json.gz").predict_proba(expected[["size", "colour"]])
    np.testing.assert_allclose(found[:, 0], expected["p"], rtol=1e-11)


def places(value):
    """Every (container, key) in a document."""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


def test_a_damaged_document_is_refused_or_still_gives_probabilities(mixed):
    X, y = mixed
    document, refused = to_document(BayesNetClassifier(13).fit(X[:60], y[:60])), 0
    document |= {"members": document["members"][5:8], "exponents": document["exponents"][6:]}  # one of each
    rng = np.random.default_rng(0)
    for container, key in list(
        places(
            {
                name: document[name]
                for name in ("bins", "members", "exponents", "trees", "importances", "intercepts")
            }
        )
    ):
        good = container[key]
        faults = [None, -1, 10**30, "x", [], {}]
        if key == "base64" and good:
            for _ in range(8):
                content = bytearray(base64.b64decode(good))
                content[rng.integers(len(content))] ^= 1 << rng.integers(8)
                faults.append(base64.b64encode(content).decode())
        for container[key] in faults:
            try:
                model = from_document(document, VERSION)
            except db.FormatError:
                refused += 1
            else:
                np.testing.assert_allclose(model.predict_proba(X[:20]).sum(axis=1), 1)
        container[key] = good
    assert refused > 500


@pytest.mark.parametrize(
    "change",
    [
        {"type": "Forest"},
        {"options": {"trees": 1}},
        {"notes": {"predict": 1}},
        {"options": {"smoothing": "lots"}},
        {"options": {"n_jobs": 1.5}},
        {"columns": []},
        {"classes": ["a"]},
        {"classes": [["1", "x", "left"]] * 3},
        {"class_order": [0, 1, 1]},
        {"importances": [1, 1, 1, 1, 1]},
    ],
)
def test_a_foreign_part_is_refused(change, mixed):
    with pytest.raises(db.FormatError, match="damaged"):
        from_document(to_document(TAN().fit(*mixed)) | change, VERSION)


@pytest.mark.parametrize("exponent", [1e308, 1e-320, -1, 0])
def test_a_wild_exponent_is_refused(exponent, mixed):
    document = to_document(BayesNetClassifier(1).fit(*mixed)) | {"exponents": [exponent]}
    with pytest.raises(db.FormatError, match="exponent"):
        from_document(document, VERSION)


@pytest.mark.filterwarnings("ignore::diffbayes.UnseenValueWarning")
def test_version_1_keeps_its_dates_durations_and_notation_and_sums_out_new_ids(tmp_path):
    rows = pd.read_csv(SAVED / "visits.csv", parse_dates=["day"])
    rows["wait"] = pd.to_timedelta(rows["wait"])
    db.save(db.load(SAVED / "visits-version-1.json"), tmp_path / "again.json")
    for path in (SAVED / "visits-version-1.json", tmp_path / "again.json"):
        model = db.load(path)
        np.testing.assert_allclose(
            model.predict_proba(rows[["day", "wait", "id"]])[:, 0], rows["p"], rtol=1e-11
        )
        assert model.schema_.notation["missing"] == ["-"]
