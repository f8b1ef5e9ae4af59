"""Classifiers on their way to other tools. The networks' formats are tested in tests/formats."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError

import diffbayes as db
from diffbayes.classifiers import AODE, TAN, BayesNetClassifier
from tests.formats.samples import GARDEN, numbered, save_quietly
from tests.helpers import enumerate_joint, marginal, run_cli


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    kind = rng.integers(3, size=300)
    columns = {
        "petal length (cm)": kind - 1 + rng.normal(0, 0.3, 300),
        ' "größe", total': np.where(rng.random(300) < 0.2 + 0.3 * kind, "very large", "<5 & small"),
        "table": rng.random(300) < 0.3 + 0.2 * kind,
    }
    return pd.DataFrame(columns), pd.Series(kind + 1, name="class")


@pytest.mark.parametrize("extension", ["bif", "xmlbif", "net", "xdsl", "uai"])
def test_an_exported_classifier_gives_its_own_probabilities(tmp_path, table, extension):
    model, row = TAN().fit(*table), table[0].iloc[[7]]
    db.save(model, tmp_path / "model.json")
    assert run_cli("convert", tmp_path / "model.json", tmp_path / f"a.{extension}").code == 0
    net = db.load(tmp_path / f"a.{extension}")
    assert net == db.load(save_quietly(model, tmp_path / f"b.{extension}"))
    if extension == "uai":
        assert net == numbered(model.network_)
        return
    assert any(state.startswith("[") for state in net.states["petal length (cm)"])
    joint = enumerate_joint(net, {v: str(state) for v, state in model.evidence(row)[0].items()})
    assert marginal(net, joint, "class") / joint.sum() == pytest.approx(model.predict_proba(row)[0])


def test_an_ensemble_exports_only_a_chosen_member(tmp_path, table):
    model = AODE().fit(*table)
    db.save(model, tmp_path / "model.json.gz")
    refused = run_cli("convert", tmp_path / "model.json.gz", tmp_path / "a.xdsl")
    assert "combines 3 networks" in refused.err
    assert not (tmp_path / "a.xdsl").exists()
    chosen = run_cli("convert", tmp_path / "model.json.gz", tmp_path / "a.json", "--member", 2)
    assert "are not the classifier's predictions" in chosen.err
    assert db.load(tmp_path / "a.json") == model.networks_[2]


def test_losing_the_temperature_is_announced(tmp_path, table):
    model = BayesNetClassifier(n_estimators=1).fit(*table)
    with pytest.warns(UserWarning, match="temperature|holds no names") as caught:
        db.save(model, tmp_path / "a.uai")
    assert "temperature" in str(caught[0].message)


@pytest.mark.parametrize("name", ["a.json", "a.bif"])
def test_what_is_no_fitted_model_is_refused(tmp_path, name):
    with pytest.raises(NotFittedError):
        db.save(TAN(), tmp_path / name)
    with pytest.raises(TypeError, match="not DummyClassifier"):
        db.save(DummyClassifier(), tmp_path / name)
    with pytest.raises(TypeError, match=r"save\(model, path\)"):
        db.save(tmp_path / name, GARDEN)
    assert not list(tmp_path.iterdir())
