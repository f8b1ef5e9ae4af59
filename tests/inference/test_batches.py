import io
import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import diffbayes as db
from diffbayes.errors import UnknownLabelError
from tests.helpers import enumerate_joint, grid, marginal, naive_bayes, possible_evidence, random_network

KINDS = [lambda f: f, lambda f: f.astype("category"), pl.from_pandas, pa.Table.from_pandas]


@given(st.integers(0, 100_000), st.sampled_from(KINDS), st.sampled_from([None, ["v3", "v0"]]))
def test_each_row_agrees_with_enumeration(seed, kind, targets):
    net = random_network(seed)
    cases = [possible_evidence(net, seed + row) for row in range(20)]
    batch = db.Engine(net).query_batch(kind(pd.DataFrame(cases, columns=net.variables[::-1])), targets)
    for row, evidence in enumerate(cases):
        joint = enumerate_joint(net, evidence)
        assert batch.log_evidence[row] == pytest.approx(math.log(joint.sum()), abs=1e-12)
        for v in targets or net.variables:
            np.testing.assert_allclose(batch.array(v)[row], marginal(net, joint, v) / joint.sum(), 0, 1e-12)


def test_many_rows_keep_their_order_across_chunks_and_threads():
    engine = db.Engine(db.examples.asia(), threads=3)
    smokers = np.random.default_rng(0).integers(0, 2, 70_001)
    batch = engine.query_indices(["smoke"], smokers[:, None], ["lung"])
    np.testing.assert_allclose(batch.array("lung")[:, 0], np.array([0.1, 0.01])[smokers])


@pytest.mark.both_sweeps
def test_an_impossible_row_spoils_no_other():
    frame = pd.DataFrame(
        {"either": ["yes", "yes", "no"], "lung": ["no", "no", "yes"], "tub": ["no", None, ""]}
    )
    with pytest.warns(RuntimeWarning, match="2 of 3 rows"):
        batch = db.Engine(db.examples.asia()).query_batch(frame, ["smoke", "tub"])
    assert np.isneginf(batch.log_evidence).tolist() == [True, False, True]
    assert np.isnan(batch.array("smoke")[[0, 2]]).all()
    assert batch.array("tub")[1].tolist() == [1, 0]


@pytest.mark.both_sweeps
def test_rows_of_very_different_scale_are_all_exact():
    rows = np.full((40, 1001), -1)
    rows[1], rows[2, :200], rows[3] = [0] * 500 + [1] * 501, 0, 1
    batch = db.Engine(naive_bayes(1001)).query_indices(range(1001), rows, ["c"])
    assert batch.array("c")[:4, 1] == pytest.approx(
        [0.7, 0.63 / 0.66, 7 / 3 * 9.0**-200, 1], rel=1e-10, abs=0
    )
    assert batch.log_evidence[1] == pytest.approx(500 * math.log(0.09) + math.log(0.66), rel=1e-13)


def test_rows_that_make_a_wide_network_small_are_answered():
    engine = db.Engine(grid(70))
    walls = [v for v in engine.net.variables if v[0] % 3 == 2]
    batch = engine.query_indices(walls, np.ones((2, len(walls)), int), [(0, 5)])
    assert batch.array((0, 5))[1] == pytest.approx(engine.query(dict.fromkeys(walls, 1)).array((0, 5)))


def test_cells_that_pandas_converted_still_match():
    states = {"flag": ["TRUE", "FALSE"], "level": ["1", "2", "3"]}
    net = db.BayesNet({"flag": [], "level": []}, {"flag": [0.2, 0.8], "level": [0.1, 0.3, 0.6]}, states)
    frame = pd.read_csv(io.StringIO("flag,level\nTRUE,1\nFALSE,\n,3\n"))
    assert np.exp(db.Engine(net).query_batch(frame).log_evidence) == pytest.approx([0.02, 0.8, 0.6])


def test_the_frame_keeps_the_index_and_the_order_of_the_targets():
    cases = pd.DataFrame({"SMOKE": ["yes", "No"]}, index=["b", "a"])
    frame = db.Engine(db.examples.asia()).query_batch(cases, ["bronc", "lung"]).to_frame()
    assert frame.index.tolist() == ["b", "a"]
    assert frame.columns.tolist() == [("bronc", "yes"), ("bronc", "no"), ("lung", "yes"), ("lung", "no")]
    assert frame["lung", "yes"].tolist() == pytest.approx([0.1, 0.01])


def test_no_rows_give_no_answers():
    assert db.Engine(db.examples.asia()).query_batch(pd.DataFrame({"smoke": []})).array("lung").shape == (
        0,
        2,
    )


def test_other_columns_are_named_and_misspelled_ones_refused():
    engine = db.Engine(db.examples.asia())
    with pytest.warns(UserWarning, match="'id'"):
        engine.query_batch(pd.DataFrame({"id": [7], "smoke": ["yes"]}))
    with pytest.raises(UnknownLabelError, match="Did you mean 'smoke'"):
        engine.query_batch(pd.DataFrame({"smoker": ["yes"], "xray": ["no"]}))


@pytest.mark.parametrize("indices", [[[2]], [[-2]], [[0.5]], [[0, 0]], [0]])
def test_positions_that_are_no_states_are_refused(indices):
    with pytest.raises(ValueError, match=r"no state|need integers"):
        db.Engine(db.examples.asia()).query_indices(["smoke"], indices)


@pytest.mark.parametrize("dtype", [object, "string[python]", "string[pyarrow]", "category"])
@pytest.mark.parametrize("repeats", [1, 200])
def test_short_and_long_columns_of_each_type_are_read_alike(dtype, repeats):
    cells = {"smoke": ["no", None, "yes"], "asia": ["no", " YES", None]}
    frame = pd.DataFrame({v: pd.Series(own * repeats, dtype=dtype) for v, own in cells.items()})
    batch = db.Engine(db.examples.asia()).query_batch(frame)
    assert batch.array("lung")[-3:, 0] == pytest.approx([0.01, 0.055, 0.1])
    assert batch.array("tub")[-3:, 0] == pytest.approx([0.01, 0.05, 0.0104])
