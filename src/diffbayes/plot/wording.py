"""Names and numbers as people read them."""

import math
from collections.abc import Mapping
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from diffbayes.labels import Label

NEGLIGIBLE_WEIGHT = 0.005
"""A weight of evidence below this changes the odds by less than their printed digits."""


class Chance(NamedTuple):
    """A probability, and 1 minus it where that is better known: the arguments of `percent`."""

    share: float
    rest: float | None = None


def chances(distribution: Mapping[Label, float]) -> dict[Label, Chance]:
    rest_of_likeliest = sum(sorted(distribution.values())[:-1])
    return {state: Chance(p, rest_of_likeliest if p > 0.5 else None) for state, p in distribution.items()}


def cell_text(cell: object) -> str:
    """A table's cell without the zeros that its type adds: 37, not 37.0, and a date without midnight."""
    if isinstance(cell, float | np.floating):
        return f"{cell:.{15 if float(cell).is_integer() else 7}g}"
    return str(cell).removesuffix(" 00:00:00")


def amount(value: float) -> str:
    """A utility, to five digits, or whole if it has more.

    >>> [amount(x) for x in (22.500000001, -0.0, 1234567.8, 0.000123456)]
    ['22.5', '0', '1,234,568', '0.00012346']
    """
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value + 0.0:,.5g}"


def significant(value: float, digits: int) -> str:
    """To so many digits, without an exponent unless it is very large or small.

    >>> [significant(x, 3) for x in (104.62, 162754.8, 2.5, 0.000123456, 1.234e-7, 4.2e12)]
    ['105', '163,000', '2.5', '0.000123', '1.23e-07', '4.2e+12']
    """
    text = f"{value + 0.0:.{min(digits, 15)}g}"
    size = abs(float(text))
    return f"{Decimal(text):{',' if size >= 1e4 else ''}f}" if 1e-6 <= size < 1e10 else text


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


def fine_percent(share: float, rest: float | None = None) -> str:
    """As `percent`, with the digits that tell one rare event from another.

    >>> [fine_percent(p) for p in (4.3e-12, 4.3e-6, 0.646, 1 - 4.3e-6)]
    ['4.3e-10%', '0.00043%', '64.6%', '99.99957%']
    """
    nearest_end = min(share, 1 - share if rest is None else rest)
    if 1e-9 <= nearest_end < 1e-3:
        return f"{share:.{math.ceil(-math.log10(nearest_end)) - 1}%}"
    return f"{100 * share:.2g}%" if 0 < share < 1e-9 else percent(share, rest)


def estimated_percent(chance: Chance, error: float) -> str:
    """As `fine_percent`, with the error if that reaches the last digit.

    >>> [estimated_percent(Chance(p), error) for p, error in [(7.7e-7, 1e-9), (0.3, 0.004), (1e-15, 1e-13)]]
    ['0.000077%', '30.0% ± 0.4%', '<1e-11%']
    """
    if error and chance.share <= error:
        return f"<{significant(100 * (chance.share + error), 2)}%"
    text = fine_percent(chance.share, error if chance.rest == 0 else chance.rest)
    last_digit = 10.0 ** int(Decimal(text.strip("<>%")).as_tuple().exponent)
    return text if 100 * error <= last_digit / 2 else f"{text} ± {significant(100 * error, 1)}%"


def one_in(share: float) -> str:
    """A small probability as a count of cases.

    >>> [one_in(p) for p in (0.000195, 7.7e-7, 2e-11, 1e-20)]
    ['1 in 5,100', '1 in 1.3 million', '1 in 50 billion', '1 in 1e+20']
    """
    count = float(f"{1 / max(share, 1e-300):.2g}")
    for size, word in ((1e6, "million"), (1e9, "billion"), (1e12, "trillion")):
        if size <= count < 1000 * size:
            return f"1 in {count / size:g} {word}"
    return f"1 in {count:{',.0f' if count < 1e6 else '.2g'}}"


def odds_factor(weight: float) -> str:
    """A weight of evidence as what it does to the odds."""
    if math.isinf(weight):
        return "settles it" if weight > 0 else "rules it out"
    if abs(weight) < NEGLIGIBLE_WEIGHT:
        return "no effect" if abs(weight) < 1e-9 else "almost none"
    sign = "\N{MULTIPLICATION SIGN}" if weight > 0 else "÷"
    digits = abs(weight) / math.log(10)
    if digits >= 6:
        return f"{sign} 1e{round(digits)}"
    return f"{sign} {10**digits:,.{2 if digits < 0.3 else 1 if digits < 1 else 0}f}"
