import numpy as np
import pytest

import diffbayes as db
from tests.formats.samples import GARDEN, NET, assert_refused, changed, load_text


@pytest.mark.parametrize("text", [NET, f"class garden {{ inputs = (); outputs = (wet);\n{NET} }}"])
def test_the_child_runs_fastest_and_the_first_parent_slowest(tmp_path, text):
    assert load_text(tmp_path, "net", text) == GARDEN


def test_an_oobn_file_holds_one_class(tmp_path):
    blocks = NET[NET.index("node rain") :]
    text = f'class garden\n{{\n  inputs = (rain);\n  HR_Desc = "a; b";\n{blocks}}} % class garden\n'
    assert load_text(tmp_path, "oobn", text) == GARDEN
    assert_refused(tmp_path, "oobn", text + "class other { }", "several classes", 19, None)
    db.save(GARDEN, tmp_path / "a.oobn")
    assert (tmp_path / "a.oobn").read_text().startswith("class ")
    assert db.load(tmp_path / "a.oobn") == GARDEN


def test_rows_are_weights(tmp_path):
    net = load_text(tmp_path, "net", changed(NET, "(0.4 0.6)", "(20 30)"))
    assert np.allclose(net.tables["wet"], GARDEN.tables["wet"], rtol=1e-15)


def test_a_potential_without_data_is_uniform_and_says_so(tmp_path):
    with pytest.warns(UserWarning, match="uniform.*'rain'"):
        net = load_text(tmp_path, "net", changed(NET, "data = (0.2 0.8);", ""))
    assert net.tables["rain"].tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("declaration", "states"),
    [
        ('("" "" ""); subtype = number; state_values = (0 2 5)', (0, 2, 5)),
        ('("0.0" "2.5" "5.0"); subtype = number; state_values = (0 2.5 5)', (0, 2.5, 5)),
        (
            '("" "" ""); subtype = interval; state_values = (0 2 5 infinity)',
            ("0 - 2", "2 - 5", "5 - infinity"),
        ),
        ('("" "" "")', ("0", "1", "2")),
        ('("a" "b" "c"); subtype = number; state_values = (0 2 5)', ("a", "b", "c")),
        ("(<5 5-12 >=12)", ("<5", "5-12", ">=12")),
    ],
)
def test_states_are_named_by_label_or_else_by_value(tmp_path, declaration, states):
    assert load_text(tmp_path, "net", changed(NET, "(off low high)", declaration)).states["hose"] == states


def test_written_data_is_nested_by_parent(tmp_path):
    db.save(GARDEN, tmp_path / "a.net")
    text = " ".join((tmp_path / "a.net").read_text().split())
    assert "data = (((0.8 0.2) (0.9 0.1) (0.99 0.01)) ((0.05 0.95) (0.4 0.6) (0.7 0.3)));" in text


@pytest.mark.parametrize(
    ("old", "new", "reason", "line", "variable"),
    [
        ("node wet", "discrete function wet", "function nodes are not supported", 4, "wet"),
        ("node wet", "function wet", "function nodes are not supported", 4, "wet"),
        ("node wet", "instance i : c (a = rain) {}\nnode wet", "object-oriented", 4, None),
        ("experience = (10)", "model_data = (if (a == 1, 0, 1))", "expressions", 6, "hose"),
        ("(0.4 0.6)", "(0.4)", "11 numbers, but needs 12", 9, "wet"),
        ("(0.4 0.6)", "(-4 -6)", "negative", 7, "wet"),
        ("(0.4 0.6)", "(0.4 0.6", "parentheses do not match", 9, "wet"),
        ("rain hose)", "rain pipe)", "parent 'pipe' is not declared", 7, "wet"),
        ("(rain) { data = (", "(rain | wet) { data = (1 1 ", "cycle", 5, "rain"),
        ("data = (0.2 0.8);", "experience = (1) data = (0.2 0.8);", "lacks its ';'", 5, "rain"),
        ("data = (0.2 0.8);", "data = (1 0); data = (0 1);", "'data' comes twice", 5, "rain"),
        ("data = (0.2 0.8);", "date = (0.2 0.8);", "no 'data', but has 'date'", 5, "rain"),
        ("potential (rain) { data = (0.2 0.8); }", "", "no table", 2, "rain"),
        ("(0.7 0.3)));\n}", "(0.7", "cut short", 7, "wet"),
        ("node wet", "nod wet", "found 'nod'", 4, None),
    ],
)
def test_a_broken_file_is_refused_with_line_and_variable(tmp_path, old, new, reason, line, variable):
    assert_refused(tmp_path, "net", changed(NET, old, new), reason, line, variable)
