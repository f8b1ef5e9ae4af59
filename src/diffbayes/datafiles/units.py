"""Numbers that are written as percentages, sums of money or clock times."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

CLOCK = r"(?i)^(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)?$"
_UNIT = re.compile(r"%$|[A-Z]{0,2}[$¢£¥\u20a0-\u20bf]|$")


def without_unit(text: pa.Array) -> tuple[pa.Array, str]:
    """The cells without the sign that most of the first have, and that sign. Cells that lack it are null."""
    units = Counter(_UNIT.findall(cell)[0] for cell in text.drop_null()[:50].to_pylist() if cell != "0")
    if not (unit := max(units, key=units.__getitem__, default="")):
        return text, ""
    bare = pc.replace_substring_regex(text, rf"\pZ?{re.escape(unit)}\pZ?", "", max_replacements=1)
    bare = pc.replace_substring_regex(bare, r"^\((.*)\)$", r"-\1")  # a loss, as accountants write it
    return pc.if_else(pc.or_(pc.match_substring(text, unit), pc.equal(text, "0")), bare, None), unit


def parse_hours(text: pa.Array) -> np.ndarray:
    """8:30 is 8.5. Beside 1:02:03, a cell like 59:30 is in minutes, and gets NaN like any that is no time."""
    parts = text.to_pandas().str.lower().str.extract(CLOCK)
    hours, minutes, seconds = (parts[at].astype(float) for at in range(3))
    hours = hours.where(parts[3].isna(), hours % 12 + np.where(parts[3] == "pm", 12, 0))
    hours = hours.mask((hours > 24) & seconds.isna() & seconds.notna().any())
    return (hours + minutes / 60 + seconds.fillna(0) / 3600).to_numpy()
