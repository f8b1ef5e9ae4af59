"""Variables in an order of time: no arc leads to an earlier tier."""

from collections.abc import Iterable, Sequence
from types import EllipsisType
from typing import TypeAlias

import numpy as np

from diffbayes.errors import NetworkError
from diffbayes.labels import Label, Labels

Tiers: TypeAlias = Sequence[Iterable[Label] | Label | EllipsisType]


def tier_ranks(labels: Labels, tiers: Tiers) -> np.ndarray:
    """The tier of each; NaN for none."""
    if isinstance(tiers, str):
        raise NetworkError(f"`tiers` is a list of lists of columns, not {tiers!r}")
    ranks = np.full(len(labels.labels), np.nan)
    of_rest = np.nan
    for rank, tier in enumerate(tiers):
        if tier is ...:
            if of_rest == of_rest:
                raise NetworkError("only one tier can stand for all other columns")
            of_rest = rank
        for name in () if tier is ... else labels.named(tier):
            if ranks[labels.positions[name]] < rank:
                raise NetworkError(f"{name!r} is in two tiers", name)
            ranks[labels.positions[name]] = rank
    return np.where(np.isnan(ranks), of_rest, ranks)
