"""Putting together the text of a formula, ours or another tool's."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from diffbayes.errors import FormatError
from diffbayes.formats.common.levels import number_text
from diffbayes.formulas.syntax import spelled
from diffbayes.labels import Label

CHOICE, COMPARISON, SUM, PRODUCT, POWER, ATOM = range(6)
"""How tightly a term holds together."""

_LONGEST_CHAIN = 8  # of `if` and `else`; a longer one is halved, to keep within the limit on depth


class UnwritableError(FormatError):
    """A formula that a format cannot say exactly."""


@dataclass(frozen=True)
class Term:
    text: str
    binding: int = ATOM

    def within(self, binding: int) -> str:
        """In brackets, unless it holds together at least so tightly."""
        return self.text if self.binding >= binding else f"({self.text})"


def either(condition: Term, if_true: Term, if_false: Term) -> Term:
    return Term(
        f"{if_true.within(COMPARISON)} if {condition.within(COMPARISON)} else {if_false.text}", CHOICE
    )


def by_state(variable: Label, states: Sequence[Label], terms: Sequence[Term]) -> Term:
    """A term for each state of a variable."""
    name = spelled(variable)
    if len(set(terms)) == 1:
        return terms[0]
    if len(states) <= _LONGEST_CHAIN:
        rest = by_state(variable, states[1:], terms[1:])
        return either(Term(f"{name} == {str(states[0])!r}", COMPARISON), terms[0], rest)
    half = len(states) // 2
    is_early = Term(f"{name} in {[str(state) for state in states[:half]]}", COMPARISON)
    early = by_state(variable, states[:half], terms[:half])
    return either(is_early, early, by_state(variable, states[half:], terms[half:]))


def linear_text(intercept: float, slopes: Iterable[tuple[str, float]]) -> str:
    terms = (
        f" {'-' if slope < 0 else '+'} {_number(abs(slope))} * {name}" for name, slope in slopes if slope
    )
    return _number(intercept) + "".join(terms)


def gaussian(intercept: float, slopes: Iterable[tuple[Label, float]], variance: float) -> Term:
    """Our formula of a linear Gaussian node."""
    mean = linear_text(intercept, ((spelled(v), slope) for v, slope in slopes))
    deviation = math.sqrt(variance)
    scale = min(_number(deviation), f"sqrt({_number(variance)})", key=len)
    return Term(f"normal({mean}, {scale})")


def _number(number: float) -> str:
    return number_text(number, "inf")
