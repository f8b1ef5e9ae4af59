"""Names and numbers as people read them."""

import math

import numpy as np

NEGLIGIBLE_WEIGHT = 0.005
"""A weight of evidence below this changes the odds by less than their printed digits."""


def cell_text(cell: object) -> str:
    """A table's cell without the zeros that its type adds: 37, not 37.0, and a date without midnight."""
    if isinstance(cell, float | np.floating):
        return f"{cell:.12g}"
    return str(cell).removesuffix(" 00:00:00")


def percent(share: float, rest: float | None = None) -> str:
    """Only the impossible is 0%, and only the certain 100%. `rest` is 1 - share, if that is better known.

    >>> [percent(p) for p in (0, 1e-9, 0.00123, 0.646, 0.99999, 1)]
    ['0%', '<0.01%', '0.12%', '64.6%', '>99.99%', '100%']
    """
    nearest_end = min(share, 1 - share if rest is None else rest)
    if nearest_end <= 0:
        return "0%" if share <= 0 else "100%"
    if nearest_end < 0.0001:
        return "<0.01%" if share < 0.5 else ">99.99%"
    return f"{share:.2%}" if nearest_end < 0.01 else f"{share:.1%}"


def odds_factor(weight: float) -> str:
    """A weight of evidence as what it does to the odds."""
    if math.isinf(weight):
        return "settles it" if weight > 0 else "rules it out"
    if abs(weight) < NEGLIGIBLE_WEIGHT:
        return "no effect" if abs(weight) < 1e-9 else "almost none"
    sign, digits = "\N{MULTIPLICATION SIGN}" if weight > 0 else "÷", abs(weight) / math.log(10)
    if digits >= 6:
        return f"{sign} 1e{round(digits)}"
    return f"{sign} {10**digits:,.{2 if digits < 0.3 else 1 if digits < 1 else 0}f}"
