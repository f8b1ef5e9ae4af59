"""Numbers that are written as percentages, sums of money or clock times."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

CLOCK = r"(?i)^-?(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)?$"
DOTTED_CLOCK = r"^([01]?\d|2[0-4])\.([0-5]\d)\.([0-5]\d)$"
_UNIT = re.compile(r"%$|[A-Z]{0,2}[$¢£¥\u20a0-\u20bf]|$")
_NO_SLIPS = 0.25  # more wrong dates than this share are no slips of typing


def without_unit(text: pa.Array) -> tuple[pa.Array, str]:
    """The cells without the sign that most of the first have, and that sign. Cells that lack it are null."""
    units = Counter(_UNIT.findall(cell)[0] for cell in text.drop_null()[:50].to_pylist() if cell != "0")
    if not (unit := max(units, key=units.__getitem__, default="")):
        return text, ""
    bare = pc.replace_substring_regex(text, rf"\pZ?{re.escape(unit)}\pZ?", "", max_replacements=1)
    bare = pc.replace_substring_regex(bare, r"^\((.*)\)$", r"-\1")  # a loss, as accountants write it
    return pc.if_else(pc.or_(pc.match_substring(text, unit), pc.equal(text, "0")), bare, None), unit


def mark_of_money(text: pa.Array, unit: str) -> str | None:
    """The decimal mark under which sums such as $36,440 and 36.440 € have thousands, as is their custom."""
    if unit in ("", "%"):
        return None
    is_english = unit != "R$" and pc.any(pc.match_substring_regex(text, rf"{re.escape(unit)}-?\d")).as_py()
    thousands, decimal = (",", ".") if is_english else (".", ",")
    return decimal if pc.any(pc.match_substring(text, thousands)).as_py() else None


def are_dotted_times(text: pa.Array) -> bool:
    """Whether all cells are like 14.30.00, and too many of them could not be dates like 14.03.24."""
    if not (len(text) and re.match(DOTTED_CLOCK, text[0].as_py())):
        return False
    parts = text.unique().to_pandas().str.extract(DOTTED_CLOCK).astype(float)
    month = parts[[0, 1]].min(axis=1)  # in either order
    no_dates = (~month.between(1, 12)).sum()
    return bool(parts.notna().all(axis=None) and no_dates >= max(2, _NO_SLIPS * len(parts)))


def parse_hours(text: pa.Array) -> np.ndarray:
    """8:30 is 8.5. Beside 1:02:03, a cell like 59:30 is in minutes, and gets NaN like any that is no time."""
    cells = pc.replace_substring_regex(text, DOTTED_CLOCK, r"\1:\2:\3").to_pandas().str.lower()
    parts = cells.str.extract(CLOCK)
    hours, minutes, seconds = (parts[at].astype(float) for at in range(3))
    hours = hours.where(parts[3].isna(), hours % 12 + np.where(parts[3] == "pm", 12, 0))
    hours = hours.mask((hours > 24) & seconds.isna() & seconds.notna().any())
    signs = np.where(cells.str.startswith("-", na=False), -1, 1)
    return signs * (hours + minutes / 60 + seconds.fillna(0) / 3600).to_numpy()
