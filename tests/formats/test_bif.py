import numpy as np
import pytest

import diffbayes as db
from tests.formats.samples import BIF, GARDEN, QUOTED_BIF, assert_refused, changed, load_text


@pytest.mark.parametrize(
    "text",
    [
        BIF,
        QUOTED_BIF,
        BIF.replace(",", " "),
        BIF.replace("\n", " "),
        BIF.replace("(yes, low)", '("yes", "low")'),
        BIF.replace("variable", "VARIABLE").replace("table", "Table"),
        BIF[BIF.index("probability") :] + BIF[: BIF.index("probability")],
        BIF.replace("  (no, low)", "  property note = no semicolon\n  (no, low)"),
        BIF.replace("  (no, low)", "  property function max;\n  (no, low)"),
    ],
)
def test_every_spelling_gives_the_same_network(tmp_path, text):
    assert load_text(tmp_path, "bif", text) == GARDEN


@pytest.mark.parametrize("row", ["(yes, off)", "(no, high)"])
def test_default_fills_only_the_rows_not_given(tmp_path, row):
    text = changed(BIF, "  (no, low) 0.4, 0.6;\n", "")
    assert load_text(tmp_path, "bif", changed(text, row, f"default 0.4, 0.6; {row}")) == GARDEN


def test_a_keyed_row_overrides_the_table(tmp_path):
    net = load_text(tmp_path, "bif", changed(QUOTED_BIF, "0.6 0.3 ;", '0.6 0.3 ; ("no" "low") 1 0;'))
    assert net.tables["wet"][0].tolist() == [[0.8, 0.9, 0.99], [0.05, 1, 0.7]]


@pytest.mark.parametrize(
    "states", [("2", "0", "1"), ("<5", "5-12", ">=7.5"), ("A/b", "table", "property"), ("a b", "c", "d e f")]
)
def test_bare_states_are_names_and_never_positions(tmp_path, states):
    text = BIF.replace("off", states[0]).replace("low", states[1]).replace("high", states[2])
    net = load_text(tmp_path, "bif", text)
    assert net.states["hose"] == states
    assert np.array_equal(net.tables["wet"], GARDEN.tables["wet"])


def test_bare_variables_may_hold_spaces(tmp_path):
    net = load_text(tmp_path, "bif", BIF.replace("hose", "garden hose").replace("wet", "wet grass"))
    assert net.parents["wet grass"] == ("rain", "garden hose")


def test_comments_and_punctuation_are_text_inside_quotes(tmp_path):
    net = load_text(tmp_path, "bif", changed(QUOTED_BIF, '"low"', r'"// a, /* (b) }; \"c\" \\"'))
    assert net.states["hose"][1] == '// a, /* (b) }; "c" \\'


def test_rounded_rows_are_normalised(tmp_path):
    net = load_text(tmp_path, "bif", changed(BIF, "0.5, 0.3, 0.2", "0.3333, 0.3333, 0.3333"))
    assert net.tables["hose"] == pytest.approx([1 / 3] * 3, abs=1e-15)


def test_the_quoted_dialect_writes_names_as_they_are(tmp_path):
    net = db.BayesNet({"größe (cm)": []}, {"größe (cm)": [0.5, 0.5]}, {"größe (cm)": ["[1, 2)", "a b"]})
    db.save(net, tmp_path / "a.bif", format="bif-quoted")
    assert '"größe (cm)" {\n  type discrete[2] { "[1, 2)" "a b" }' in (tmp_path / "a.bif").read_text("utf-8")


@pytest.mark.parametrize(
    ("old", "new", "reason", "line", "variable"),
    [
        ("  (no, low) 0.4, 0.6;\n", "", r"row \(no, low\) is missing", 18, "wet"),
        ("(no, low)", "(no, off)", r"row \(no, off\) comes twice", 22, "wet"),
        ("(no, low)", "(no, lo)", "'lo' is not a state of its parent 'hose'", 22, "wet"),
        ("(no, low)", "(no)", "names 1 states, but there are 2 parents", 22, "wet"),
        ("0.4, 0.6", "0.4, 0.3, 0.3", "3 numbers, but there are 2 states", 22, "wet"),
        ("0.4, 0.6", "0,4, 0,6", "4 numbers", 22, "wet"),
        ("0.4, 0.6", "0.4, 0.6x", "expected a number, found '0.6x'", 22, "wet"),
        ("0.4, 0.6", "0.4, 0.6_0", "expected a number", 22, "wet"),
        ("0.4, 0.6;", "0.4, 0.6", "ends in ';'", 22, "wet"),
        ("0.4, 0.6", "0.4, 0.5", "given rain=no, hose=low sum to 0.9", 18, "wet"),
        ("0.4, 0.6", "-0.4, 1.4", "negative", 18, "wet"),
        ("0.4, 0.6", "nan, 0.6", "non-finite", 18, "wet"),
        (
            "(no, low) 0.4, 0.6",
            "property function max",
            "'property function max' is not supported",
            18,
            "wet",
        ),
        ("(no, low) 0.4, 0.6", "default 1 0; default 0 1", "'default' comes twice", 22, "wet"),
        ("| rain,", "| rian,", "parent 'rian' is not declared. Did you mean 'rain'", 18, "wet"),
        ("table 0.2, 0.8", "table 0.2", "1 numbers, but needs 2", 13, "rain"),
        ("table 0.2, 0.8;", "", "table is empty", 12, "rain"),
        ("( rain ) {\n  table", "( rain | wet ) {\n  default", "cycle", 12, "rain"),
        ("( hose )", "( rain )", "already has a table, on line 12", 15, "rain"),
        ("( hose )", "( house )", "has a table but is not declared", 15, "house"),
        ("( hose )", "hose", "expected 'probability", 15, None),
        ("[ 3 ]", "[ 4 ]", "4 states are declared, but 3 are listed", 6, "hose"),
        ("off, low", "off, off", "duplicate: 'off'", 6, "hose"),
        ("variable wet", "variable rain", "already declared on line 3", 9, "rain"),
        ("discrete [ 3 ] { off, low, high }", "continuous", "continuous variables are not", 6, "hose"),
        ("0.7, 0.3;\n}\n", "0.7, 0.", "never closed", 18, "wet"),
        (BIF[BIF.index("probability ( wet") :], "", "no table", 9, "wet"),
        ("variable hose", "varaible hose", "found 'varaible'", 6, None),
        ("variable hose", "network b {}\nvariable hose", "second network", 6, None),
        (BIF, "", "no variables", None, None),
    ],
)
def test_a_broken_file_is_refused_with_line_and_variable(tmp_path, old, new, reason, line, variable):
    assert_refused(tmp_path, "bif", changed(BIF, old, new), reason, line, variable)


def test_lines_are_counted_through_comments_and_quotes(tmp_path):
    assert_refused(tmp_path, "bif", changed(QUOTED_BIF, " .3 ", " "), "needs 3", 16, "hose")
    assert_refused(tmp_path, "bif", changed(QUOTED_BIF, '"rain" {', '"rain {'), "quotation mark", 6, None)
