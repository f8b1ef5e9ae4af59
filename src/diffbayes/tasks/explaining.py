"""One row of a table, as a classifier's features."""

from typing import Any

import pandas as pd

from diffbayes.datafiles import ReadOptions, open_table
from diffbayes.datafiles.chunks import counted
from diffbayes.tasks.features import FeatureReader


def read_row(model: Any, path: str, number: int, options: ReadOptions) -> pd.DataFrame:
    """Row `number`, counted from 1 as in the output of `predict`."""
    passed = 0
    with open_table(path, options) as table:
        features = FeatureReader(model, table)
        for chunk in table.chunks(keep_empty=not features.match.others):
            if number <= passed + len(chunk):
                # The whole chunk is read, since other rows may show how its numbers and dates are spelled.
                return features.read(chunk)[0].iloc[[number - passed - 1]]
            passed += len(chunk)
    raise ValueError(f"{path} has {counted(passed, 'row')}, so no row {number}")
