"""The best parents of a variable among some of its candidates. A subset of those is a mask of bits.

Grow-shrink adds the best parent while one helps, and then drops the worst while that does no harm. Each set
of parents that it passes keeps its helpful additions in order, so that another offer mostly costs a few
look-ups.
"""

from typing import Annotated, NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Floats, Ints, Ints2, record
from diffbayes.kernels.jit import subroutine
from diffbayes.kernels.learning.scores import MAX_PARENTS, TIE, Scoring, family_score

_STEP = record(
    [
        ("key", "u8"),
        ("score", "f8"),  # after shrinking; NaN until that is asked for
        ("kept", "i8"),
        ("helpful", "i1"),
        ("additions", "i1", (MAX_PARENTS + 9,)),  # padded, so that steps are aligned
    ]
)
_ALL_SUBSETS_UP_TO = 10  # variables


class Chooser(NamedTuple):
    candidates: Ints2  # (variables, MAX_PARENTS + 1), each line ended by -1
    required: Ints  # a mask for each variable
    max_parents: int
    tries_all_subsets: bool
    steps: Annotated[np.ndarray, _STEP, 1]  # a cache
    family: Ints  # scratch
    gains: Floats  # scratch

    @classmethod
    def of(cls, candidates: list[list[int]], required: list[list[int]], max_parents: int) -> "Chooser":
        """Each variable's `candidates` start with its `required` parents."""
        table = np.full((len(candidates), MAX_PARENTS + 1), -1, np.int64)
        for line, own in zip(table, candidates, strict=True):
            line[: len(own)] = own
        is_small = len(table) <= _ALL_SUBSETS_UP_TO
        steps = np.zeros(1 << min((256 * max(len(table), 32)).bit_length(), 19), _STEP)
        masks = np.array([(1 << len(own)) - 1 for own in required], np.int64)
        return cls(
            table, masks, max_parents, is_small, steps, np.zeros(MAX_PARENTS + 2, np.int64), np.zeros(64)
        )


@subroutine
def choose(scoring: Scoring, chooser: Chooser, variable: int, offered: int) -> tuple[float, int, int]:
    """The score and the mask of the best parents among those that are `offered` or required.

    Last comes the mask of the candidates whose offer, given or withdrawn, could change that.
    """
    parents = chooser.required[variable]
    decisive = 0
    if chooser.tries_all_subsets:
        parents = parents | offered
        decisive = -1
    while True:
        key = (np.uint64(parents) * np.uint64(0x9E3779B97F4A7C15)) ^ scoring.keys[variable]
        at = np.int64(key >> np.uint64(40)) & (len(chooser.steps) - 1)
        step = chooser.steps[at]
        before = parents
        if step.key != key:
            step.key = key
            step.score = np.nan
            step.helpful = 0 if chooser.tries_all_subsets else _rank(scoring, chooser, variable, parents, at)
        for rank in range(step.helpful):
            bit = 1 << (int(step.additions[rank]) & 63)
            decisive |= bit
            if offered & bit:
                parents |= bit
                break
        if parents == before:
            if np.isnan(step.score) and chooser.tries_all_subsets:
                step.score, step.kept = _best_subset(scoring, chooser, variable, parents)
            elif np.isnan(step.score):
                step.score, step.kept = _shrink(scoring, chooser, variable, parents)
            return step.score, step.kept, decisive


@subroutine
def _fill(chooser: Chooser, variable: int, parents: int) -> int:
    """Write the family, and say how many members it has."""
    chooser.family[0] = variable
    size = 1
    place = 0
    while parents >> place:
        chooser.family[size] = chooser.candidates[variable, place]
        size = size + (parents >> place & 1)
        place += 1
    return size


@subroutine
def _rank(scoring: Scoring, chooser: Chooser, variable: int, parents: int, step: np.int64) -> int:
    """List the candidates that would help beside `parents`, the best first, and say how many there are."""
    size = _fill(chooser, variable, parents)
    place = 0
    helpful = 0
    family = chooser.family
    gains = chooser.gains
    additions = chooser.steps[step].additions
    present = family_score(scoring, family[:size])
    while size <= chooser.max_parents and chooser.candidates[variable, place] >= 0:
        family[size] = chooser.candidates[variable, place]
        gain = 0.0 if parents >> place & 1 else family_score(scoring, family[: size + 1]) - present
        if gain > TIE:
            at = helpful
            helpful += 1
            while at and gains[at - 1] < gain:
                gains[at] = gains[at - 1]
                additions[at] = additions[at - 1]
                at -= 1
            gains[at] = gain
            additions[at] = place
        place += 1
    return helpful


@subroutine
def _shrink(scoring: Scoring, chooser: Chooser, variable: int, parents: int) -> tuple[float, int]:
    score = family_score(scoring, chooser.family[: _fill(chooser, variable, parents)])
    while True:
        worst = -1
        place = 0
        free = parents & ~chooser.required[variable]
        while free >> place:
            if free >> place & 1:
                trial = family_score(
                    scoring, chooser.family[: _fill(chooser, variable, parents ^ 1 << place)]
                )
                if trial > score + (TIE if worst >= 0 else -TIE):
                    score = trial
                    worst = place
            place += 1
        if worst < 0:
            return score, parents
        parents ^= 1 << worst


@subroutine
def _best_subset(scoring: Scoring, chooser: Chooser, variable: int, offered: int) -> tuple[float, int]:
    required = chooser.required[variable]
    best = -np.inf
    best_parents = 0
    subset = 0
    while True:
        size = _fill(chooser, variable, subset | required)
        score = family_score(scoring, chooser.family[:size]) if size <= chooser.max_parents + 1 else -np.inf
        if score > best + TIE:
            best = score
            best_parents = subset | required
        subset = (subset - (offered & ~required)) & offered & ~required
        if not subset:
            return best, best_parents
