import numpy as np
import pandas as pd
import pytest

from diffbayes.data.identifiers import is_identifier, is_row_index


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("name", pd.Categorical([f"p{i}" for i in range(30)]), True),
        ("PassengerId", np.arange(30.0), True),
        ("column 1", np.arange(30.0), True),
        *((name, np.arange(30.0) * 7919, True) for name in ("IDNum", "id number", "CaseNo", "record_num")),
        *((name, np.arange(30.0) * 7919, False) for name in ("num", "num_words", "cell number", "idle")),
        ("income", np.arange(30.0) * 7, False),
        ("acid", np.arange(30.0), False),
        ("shop_id", np.arange(30.0) % 3, False),
        ("id", np.arange(90.0) // 3, True),
        ("Patient", pd.Categorical([f"p{i // 5}" for i in range(100)]), True),
        ("floor_no", np.arange(90.0) // 3, False),
        ("column 2", np.arange(30.0) * 7, False),
        ("colour", pd.Categorical(["red", "blue"]), False),
    ],
)
def test_ids_are_told_from_measurements(name, values, expected):
    assert is_identifier(pd.Series(values, name=name)) is expected


def test_a_shuffled_index_is_told_from_measurements_that_happen_to_differ():
    rng = np.random.default_rng(0)
    assert is_row_index(pd.Series(rng.permutation(250)[:150], dtype=float))
    assert not is_row_index(pd.Series(rng.permutation(90_000)[:150], dtype=float))
    assert not is_row_index(pd.Series(rng.integers(250, size=150), dtype=float))
    assert not is_row_index(pd.Series(rng.permutation(220) + 1800, dtype=float))
