"""Telling the columns that identify rows from those that describe them."""

import math
import re
import warnings
from collections.abc import Collection

import numpy as np
import pandas as pd

from diffbayes.data.bins import FEW_VALUES
from diffbayes.data.frames import is_hidden_index, kind_of
from diffbayes.data.numbers import as_numbers, spelled_numbers
from diffbayes.errors import listed
from diffbayes.labels import Label

_YEAR_2001 = 1e9
# A number of these is a label; a number of anything else may be a count.
_NUMBERED = (
    "id|ident|case|record|rec|serial|seq|sample|order|invoice|ticket|account|acct|customer|cust|member"
)
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid|key|nr|no\.?)|id[\W_].*|index|row(.?(id|n\w*))?|#|column \d+|unnamed: \d+"
    rf"|({_NUMBERED})[\W_]?(id|no\.?|nr|num\.?|number|code|#))|.*[a-z](Id|ID|No|Nr)|ID[A-Z][a-z]\w*"
)
_UNNAMED_FEATURE = re.compile(r"column (?!1$)\d+")
_GROUP_NAME = re.compile(
    r"(?i:(.*[\W_]|user|customer)?(id|uuid|guid)|id[\W_].*"
    r"|(id|subj(ect)?|patient|participant|respondent|person)[\W_]?(id|no\.?|nr|num|number)?)|.*[a-z](Id|ID)"
)


def id_columns(frame: pd.DataFrame, kept: Collection[Label]) -> list[Label]:
    """The ids that are not to be `kept`, which a warning names. A table of nothing else has none."""
    ids = [name for name, cells in frame.items() if name not in kept and is_id(cells)]
    if len(ids) in (0, frame.shape[1]):
        return []
    warnings.warn(f"left out {listed(ids, most=100)}, which look like ids; `keep` keeps one", stacklevel=3)
    return ids


def is_time_stamp(cells: pd.Series) -> bool:
    """Whether the column may say when a row was written: as a date, in seconds since 1970, or in steps."""
    if kind_of(cells) == "date" or "stamp" in str(cells.name).lower():
        return True
    if cells.dtype.kind not in "iuf" or len(cells) <= FEW_VALUES:
        return False
    values = cells.to_numpy(np.float64, na_value=np.nan)  # with which no test below holds
    if values.min() >= _YEAR_2001:
        return True
    middle = values.min() / 2 + values.max() / 2
    # Sorting waits until the mean lies midway, as that of even steps does.
    is_centred = math.isclose((values / len(values)).sum(), middle, rel_tol=1e-5, abs_tol=1e-8)
    steps = np.diff(np.sort(values)) if is_centred else np.zeros(1)
    return bool(steps[0] > 0 and np.allclose(steps, steps[0]))


def is_id(cells: pd.Series) -> bool:
    if cells.dtype == float and (np.modf(cells.to_numpy()[:100])[0] > 0).any():  # most measurements
        return is_hidden_index(str(cells.name))
    if (spelled := spelled_numbers(cells)) is not None and not spelled.words:
        if spelled.formatted:
            return False
        cells = pd.Series(as_numbers(cells, cells.name, "number"), name=cells.name)
    is_numbering = _is_whole(cells) and cells.is_unique and is_row_index(cells.sort_values())
    return is_numbering or is_identifier(cells)


def has_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name)) or is_hidden_index(name)


def is_identifier(column: pd.Series) -> bool:
    """Whether a typed column tells rows, or the subjects that they belong to, apart.

    Text must be nearly all different. Whole numbers may be measurements even so, and need a name like id too.
    """
    if is_hidden_index(name := str(column.name)):
        return True
    if (
        isinstance(column.dtype, pd.CategoricalDtype)
        and len(column.dtype.categories) <= FEW_VALUES
        and not has_id_name(name)
    ):
        return False
    values = column.dropna()
    is_text = kind_of(column) == "category"
    if not (is_text or _is_whole(values)):
        return False
    if _GROUP_NAME.fullmatch(name) and values.nunique() > FEW_VALUES:
        return True
    named = has_id_name(name) and not _UNNAMED_FEATURE.fullmatch(name)
    return (named or (is_text and len(values) > FEW_VALUES)) and values.nunique() > 0.9 * len(values) > 0


def is_row_index(column: pd.Series) -> bool:
    """Whether a typed column numbers the rows from 0 or 1, perhaps shuffled and with some taken out."""
    if counts_rows(column) and column.iloc[0] in (0, 1):
        return True
    if not (_is_whole(column) and column.is_unique and 0 <= column.min() < column.max() / 4):
        return False
    # Measurements in this range would be all different with a chance of exp(-expected_ties).
    expected_ties = len(column) * (len(column) - 1) / (2 * float(column.max()))
    return bool(expected_ties > 7)


def counts_rows(column: pd.Series) -> bool:
    """Whether a typed column goes up by one from each row to the next, but for some rows taken out."""
    if len(column) <= FEW_VALUES or not _is_whole(column):
        return False
    steps = np.diff(column.to_numpy(np.float64))
    return bool((steps >= 1).all() and np.mean(steps == 1) > 0.9)


def _is_whole(values: pd.Series) -> bool:
    return (
        values.dtype.kind in "iuf"
        and not values.hasnans
        and bool(np.isfinite(values.to_numpy(np.float64)).all())
        and not (values.iloc[:100].to_numpy(np.float64) % 1).any()  # which settles it for most measurements
        and bool((values.to_numpy(np.float64) % 1 == 0).all())
    )
