import math
from contextlib import nullcontext

import numpy as np
import pytest

import diffbayes as db
from diffbayes.formats.uai.queries import mar_text, pr_text
from tests.formats.samples import GARDEN, UAI, assert_refused, changed, load_text, numbered
from tests.helpers import enumerate_joint


def test_conditional_tables_make_a_bayesian_network(tmp_path):
    assert load_text(tmp_path, "uai", UAI) == numbered(GARDEN)


@pytest.mark.parametrize(
    ("text", "z"),
    [
        (UAI.replace("BAYES", "MARKOV"), 1),
        (UAI.replace("2 0.2 0.8", "2 2 8"), 10),
        (UAI.replace("2 0.2 0.8", "2 0.2 0.7999"), 0.9999),
        ("BAYES 2  2 2  2  2 0 1  2 1 0  4 1 0 0 1  4 1 0 0 1", 2),
        ("BAYES 2  2 3  1  1 0  2 0.5 0.5", 3),
        ("MARKOV 2  1 2  2  0  2 1 0  1 7  2 1e-05 0", 7e-5),
    ],
    ids=["declared", "weights", "nearly normalised", "cycle", "variable without a table", "constant"],
)
def test_other_tables_make_a_markov_network_that_keeps_its_z(tmp_path, text, z):
    with pytest.warns(UserWarning, match="no Bayesian network") if "BAYES" in text else nullcontext():
        net = load_text(tmp_path, "uai", text)
    assert isinstance(net, db.MarkovNet)
    assert enumerate_joint(net).sum() == pytest.approx(z, rel=1e-14)
    for name in ("copy.uai", "copy.json"):
        db.save(net, tmp_path / name)
        assert db.load(tmp_path / name) == net


@pytest.mark.filterwarnings("ignore:this BAYES file")
def test_a_markov_network_converts_only_if_its_factors_are_conditional_tables(tmp_path):
    with pytest.warns(UserWarning, match="written as a Bayesian one"):
        db.save(load_text(tmp_path, "uai", UAI.replace("0.2 0.8", "0.2 0.7999")), tmp_path / "a.xmlbif")
    assert np.allclose(enumerate_joint(db.load(tmp_path / "a.xmlbif")), enumerate_joint(GARDEN), atol=1e-4)
    with pytest.raises(db.FormatError, match="only conditional tables"):
        db.save(load_text(tmp_path, "uai", UAI.replace("0.2 0.8", "2 8")), tmp_path / "b.xmlbif")
    assert not (tmp_path / "b.xmlbif").exists()


def test_losing_the_names_is_announced(tmp_path):
    with pytest.warns(UserWarning, match="UAI holds no names"):
        db.save(GARDEN, tmp_path / "a.uai")
    assert db.load(tmp_path / "a.uai") == numbered(GARDEN)


@pytest.mark.parametrize(
    ("old", "new", "reason", "line", "variable"),
    [
        ("BAYES", "BAYS", "expected BAYES or MARKOV", 1, None),
        ("2 3 2", "2 0 2", "number of states must be a whole number", 3, 1),
        ("2 3 2", "2 2.5 2", "not 2.5", 3, 1),
        ("3 0 1 2", "3 0 1 3", "from 0 to 2, not 3", 5, None),
        ("3 0 1 2", "3 0 1 1", "lists it twice", 5, 1),
        ("12", "11", "11 entries, but needs 12", 9, 2),
        ("0.4 0.6", "0.4 -0.6", "-0.6, negative", 11, 2),
        ("0.4 0.6", "0.4 O.6", "expected a number, found 'O.6'", 11, None),
        ("2 0.2 0.8", "2 0.2", "cut short", 13, 0),
        ("2 0.2 0.8", "2 0.2 0.8\n1 1", "2 numbers are left over", 14, None),
    ],
)
def test_a_broken_file_is_refused_with_line_and_variable(tmp_path, old, new, reason, line, variable):
    assert_refused(tmp_path, "uai", changed(UAI, old, new), reason, line, variable)


def evidence(folder, text):
    (folder / "a.evid").write_text(text)
    return db.load_evidence(folder / "a.evid")


@pytest.mark.parametrize(
    ("text", "findings"),
    [
        ("0", {}),
        ("1\n0", {}),
        ("1 6 0", {6: 0}),
        ("1\n1 6 0", {6: 0}),
        ("2 0 1 5 2", {0: 1, 5: 2}),
        ("2\n0 1\n3 0", {0: 1, 3: 0}),
        ("2\n0\n1\n3\n0", {0: 1, 3: 0}),
        ("1\n2 0 1 5 2\n", {0: 1, 5: 2}),
    ],
)
def test_both_evidence_layouts_are_read(tmp_path, text, findings):
    assert evidence(tmp_path, text) == findings


def test_numbers_after_a_count_of_zero_are_passed_over_aloud(tmp_path):
    with pytest.warns(UserWarning, match="declares 0 findings"):
        assert evidence(tmp_path, "0\n2 0\n") == {}


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "cut short"),
        ("2 0 1 5", "2 findings need 4 numbers, but 3 follow"),
        ("2\n1 0 1\n1 0 0", "several samples"),
        ("2\n1 0 1\n0", "several samples"),
        ("4\n0\n1 3 0\n\n0\n1 2 1\n", "several samples"),
        ("2 0 1 0 0", "variable 0: it is observed as both 1 and 0"),
        ("1 0 -1", "whole number"),
    ],
)
def test_broken_evidence_is_refused(tmp_path, text, reason):
    with pytest.raises(db.FormatError, match=rf"a\.evid, line \d.*{reason}"):
        evidence(tmp_path, text)


def test_answers_follow_the_competition_layout():
    assert mar_text([np.array([0.1, 0.9]), [1]]) == "MAR\n2 2 0.1 0.9 1 1.0\n"
    kind, value = pr_text(np.float64(497 * math.log(10))).split()
    assert (kind, float(value)) == ("PR", pytest.approx(497))
