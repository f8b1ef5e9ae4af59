"""The report on an effect, for a reader without statistics."""

from collections.abc import Iterable

from diffbayes.causal.result import NOTABLE_MISFIT, POOR_OVERLAP, Effect
from diffbayes.plot.wording import cell_text
from diffbayes.report.page import render


def effect_report(found: Effect, *, unit: str = "", source: str = "") -> str:
    """A page on what `effect` found: the arms, their difference, how sure that is, and what it rests on.

    `unit` is that of a numeric outcome, such as "kg", and `source` names the table.
    """
    is_chance = found.state is not None

    def amount(value: float, is_difference: bool = False, sign: str = "") -> str:
        if is_chance:
            points = found.shown(value, sign, percent=True)
            return f"{points} percentage points" if is_difference else f"{points}%"
        return f"{found.shown(value, sign)} {unit}".strip()

    return render(
        "effect.html",
        found=found,
        source=source,
        amount=amount,
        text=cell_text,
        scale=_scale,
        is_chance=is_chance,
        is_overlap_poor=found.unmatched > POOR_OVERLAP,
        has_misfit=found.misfit > NOTABLE_MISFIT,
    )


def _scale(intervals: Iterable[tuple[float, float]]) -> tuple[float, float]:
    """The left end of a track that holds these, and the percent of its width that one unit takes."""
    ends = [end for interval in intervals for end in interval]
    width = (max(ends) - min(ends)) or 1.0
    return min(ends) - 0.04 * width, 100 / (1.08 * width)
