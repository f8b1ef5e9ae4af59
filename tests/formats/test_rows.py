import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import diffbayes as db
from tests.formats.samples import GATES_XDSL, changed, load_text

CHECKED = ["bif", "bif-table", "xml", "xdsl", "json"]
"""The formats whose rows must sum to 1."""


def load_row(folder, format, row):
    """The row, as the second of a table whose first is written in full."""
    row = row.split()
    first, states = [repr(1 / len(row))] * len(row), [f"s{at}" for at in range(len(row))]
    flat, child_slowest = " ".join(first + row), ", ".join(map(", ".join, zip(first, row, strict=True)))
    bif = f"""variable a {{ type discrete [2] {{ x, y }}; }} probability (a) {{ table 0.5, 0.5; }}
        variable b {{ type discrete [{len(row)}] {{ {", ".join(states)} }}; }} probability (b | a)"""
    texts = {
        "bif": f"{bif} {{ (x) {', '.join(first)}; (y) {', '.join(row)}; }}",
        "bif-table": f"{bif} {{ table {child_slowest}; }}",
        "xml": f"""<BIF VERSION="0.3"><NETWORK>
            <VARIABLE><NAME>a</NAME><OUTCOME>x</OUTCOME><OUTCOME>y</OUTCOME></VARIABLE>
            <VARIABLE><NAME>b</NAME>{"".join(f"<OUTCOME>{state}</OUTCOME>" for state in states)}</VARIABLE>
            <DEFINITION><FOR>a</FOR><TABLE>0.5 0.5</TABLE></DEFINITION>
            <DEFINITION><FOR>b</FOR><GIVEN>a</GIVEN><TABLE>{flat}</TABLE></DEFINITION></NETWORK></BIF>""",
        "xdsl": f"""<smile><nodes>
            <cpt id="a"><state id="x"/><state id="y"/><probabilities>0.5 0.5</probabilities></cpt>
            <cpt id="b">{"".join(f'<state id="{state}"/>' for state in states)}<parents>a</parents>
            <probabilities>{flat}</probabilities></cpt></nodes></smile>""",
        "json": f"""{{"format": "diffbayes", "version": 1, "kind": "bayesnet", "model": {{"variables": [
            {{"name": "a", "states": ["x", "y"], "parents": [], "table": [0.5, 0.5]}},
            {{"name": "b", "states": {json.dumps(states)}, "parents": ["a"], "table": [{child_slowest}]}}
            ]}}}}""",
        "net": f"""node a {{ states = (x y); }} node b {{ states = ({" ".join(states)}); }}
            potential (a) {{ data = (1 1); }} potential (b | a) {{ data = ({flat}); }}""",
    }
    return load_text(folder, format.split("-")[0], texts[format]).tables["b"][:, 1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("format", [*CHECKED, "net"])
@pytest.mark.parametrize(
    "row",
    [
        "0.167 " * 6,
        "0.33 0.33 0.33",
        "0.13 0.88",
        "0.5 0.17 0.17 0.17",
        "0.99 0 0 0",
        "3.3e-1 3.3e-1 3.3e-1 0.0012",
        "0.4 0.6 -5.9604645E-8",
        "0.33 0.33 0.33 -1e-17",
    ],
)
def test_rounded_rows_are_normalised(tmp_path, format, row):
    weights = np.array(row.split(), float).clip(0)
    assert load_row(tmp_path, format, row) == pytest.approx(weights / weights.sum(), rel=1e-12)


@pytest.mark.filterwarnings("ignore:rows that miss")
@given(st.integers(0, 10**6), st.integers(2, 30), st.sampled_from([".2f", ".3f", ".4f", ".2g", ".3g", ".1e"]))
def test_any_distribution_loads_after_rounding(tmp_path_factory, seed, states, style):
    row = np.random.default_rng(seed).dirichlet([0.5] * states)
    text = " ".join(format(entry, style) for entry in row)
    assert load_row(tmp_path_factory.getbasetemp(), "xdsl", text) == pytest.approx(row, rel=0.05, abs=0.01)


@pytest.mark.parametrize("format", CHECKED)
@pytest.mark.parametrize(
    "row", ["0.4 0.5", "0.9 0 0", "0.5 0.45", "0.9 0.05", "1 0.04", "0.33 0.33 0.32", "1 1", "10 90"]
)
def test_rows_that_rounding_cannot_explain_are_refused(tmp_path, format, row):
    with pytest.raises(db.FormatError, match="'b' given a=y sum to"):
        load_row(tmp_path, format, row)


@pytest.mark.parametrize("format", CHECKED[:-1])
def test_trailing_zeros_are_digits(tmp_path, format):
    with pytest.raises(db.FormatError, match=r"sum to 0\.99"):
        load_row(tmp_path, format, "0.330 0.330 0.330")


@pytest.mark.parametrize("format", [*CHECKED, "net"])
@pytest.mark.parametrize("row", ["0.4 0.601 -0.001", "0 0 -1e-9", "1 1e999", "0.5 -1e999"])
def test_other_negative_and_infinite_entries_are_refused(tmp_path, format, row):
    with pytest.raises(db.FormatError, match=r"negative|non-finite"):
        load_row(tmp_path, format, row)


@pytest.mark.parametrize(
    ("format", "row", "doubt"),
    [*[(format, "0 0 0", "uniform") for format in [*CHECKED, "net"]], ("bif", "0.3 0.3 0.3", "rounded")],
)
def test_a_guess_is_announced(tmp_path, format, row, doubt):
    with pytest.warns(UserWarning, match=f"taken as {doubt}, for 'b'"):
        assert load_row(tmp_path, format, row) == pytest.approx([1 / 3] * 3)


def test_noisy_max_parameters_may_be_rounded(tmp_path):
    net = load_text(tmp_path, "xdsl", changed(GATES_XDSL, "0.01 0.04 0.95", "0.33 0.33 0.33"))
    assert net.tables["mud"][:, 1, 1] == pytest.approx([1 / 3] * 3)


@pytest.mark.filterwarnings("ignore:this BAYES file")
def test_rounded_uai_tables_keep_their_sums_until_they_are_converted(tmp_path):
    net = load_text(tmp_path, "uai", "BAYES 1 4 1 1 0 4 0.33 0.33 0.33 -6e-8")
    assert net.factors[0][1].tolist() == [0.33, 0.33, 0.33, 0]
    with pytest.warns(UserWarning, match="written as a Bayesian one"):
        db.save(net, tmp_path / "a.xml")
    assert db.load(tmp_path / "a.xml").tables["0"] == pytest.approx([1 / 3, 1 / 3, 1 / 3, 0])
