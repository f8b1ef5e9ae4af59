import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from diffbayes import FormatError
from diffbayes.data.frames import as_pandas
from diffbayes.datafiles import read_table


def test_types_are_kept_and_a_row_of_nulls_is_a_row(tmp_path):
    pl.DataFrame(
        {
            "n": [1, None],
            "code": pl.Series(["NA", None], dtype=pl.Categorical),
            "flag": [True, None],
            "day": [datetime.date(2024, 1, 2), None],
            "id": ["007", None],
        }
    ).write_parquet(tmp_path / "t.parquet")
    frame = read_table(tmp_path / "t.parquet")
    assert frame.iloc[0].tolist() == [1.0, "NA", True, pd.Timestamp("2024-01-02"), "007"]
    assert frame.iloc[1].isna().all()


def test_a_folder_is_read_in_the_order_of_its_numbers(tmp_path):
    for part in range(12):
        frame = pd.DataFrame({"x": [part if part % 2 else float(part)], "y": [None if part < 3 else "a"]})
        frame.to_parquet(tmp_path / f"part.{part}.parquet")
    (tmp_path / "_SUCCESS").touch()
    frame = read_table(tmp_path)
    np.testing.assert_array_equal(frame["x"], range(12))
    assert frame["y"].isna().sum() == 3


def test_a_partitioned_folder_gets_its_column_back(tmp_path):
    pd.DataFrame({"x": [1.5, 2.5], "town": ["St Ives", "York"]}).to_parquet(tmp_path, partition_cols=["town"])
    assert read_table(tmp_path).to_dict("list") == {"x": [1.5, 2.5], "town": ["St Ives", "York"]}


def test_repeated_names_are_refused(tmp_path):
    pq.write_table(pa.table([[1], [2]], ["x", "x"]), tmp_path / "t.parquet")
    with pytest.raises(FormatError, match="duplicate field names"):
        read_table(tmp_path / "t.parquet")


def test_what_is_no_table_is_refused(tmp_path, read):
    with pytest.raises(FormatError, match="no Parquet files"):
        read_table(tmp_path)
    pd.DataFrame({"x": [[1, 2]]}).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(FormatError, match="column 'x' holds list"):
        read_table(tmp_path)
    pd.DataFrame({"y": [1]}).to_parquet(tmp_path / "b.parquet")
    with pytest.raises(FormatError, match=r"b\.parquet: its columns differ"):
        read_table(tmp_path)
    with pytest.raises(FormatError, match=r"c\.parquet: cannot be read as Parquet"):
        read("x,y\n", "c.parquet")


def test_a_stored_index_is_a_column_only_if_it_has_a_name(tmp_path):
    frame, path = pd.DataFrame({"x": [1.5, 2.5, 3.5]}), tmp_path / "t.parquet"
    for index, expected in [
        (pd.Index([0, 1, 0]), {}),
        (pd.Index(["a", "b", "a"], name="ward"), {"ward": ["a", "b", "a"]}),
        (pd.RangeIndex(2001, 2007, 2, name="year"), {"year": [2001, 2003, 2005]}),
    ]:
        frame.set_axis(index).to_parquet(path, row_group_size=2)
        for found in (read_table(path), as_pandas(pq.read_table(path))):
            assert found.to_dict("list") == frame.to_dict("list") | expected
    frame.set_axis([0, 1, 0]).to_parquet(path)
    assert list(as_pandas(pl.read_parquet(path))) == ["x"]


def test_only_a_declared_order_of_categories_is_kept(tmp_path):
    cells, order, path = ["mid", "low", "high"], ["low", "mid", "high"], tmp_path / "t.parquet"
    columns = {"enum": pl.Series(cells, dtype=pl.Enum(order)), "any": pl.Series(cells, dtype=pl.Categorical)}
    pl.DataFrame(columns).write_parquet(path)
    assert [cells.cat.categories.tolist() for _, cells in read_table(path).items()] == [order, sorted(order)]
    pd.DataFrame({"x": pd.Categorical(cells, order)}).to_parquet(path)
    assert read_table(path)["x"].cat.categories.tolist() == order


def test_float32_is_the_number_that_was_typed(tmp_path):
    pd.DataFrame({"x": np.float32([0.1, 2.7, np.nan])}).to_parquet(tmp_path / "t.parquet")
    np.testing.assert_array_equal(read_table(tmp_path / "t.parquet")["x"], [0.1, 2.7, np.nan])
