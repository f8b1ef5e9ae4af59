"""The default search: over orders of the variables, with parents chosen among those that come before.

Each variable is moved to its best place (BOSS: Andrews, Ramsey, Sanchez-Romero, Camchong and Kummerfeld,
2023), and random moves lead out of local optima. Only candidates can be parents; each round finds more of
them.
"""

import sys
import time
from collections.abc import Iterable, Iterator
from enum import Enum

import numpy as np

from diffbayes.graph.dag import DAG
from diffbayes.kernels.learning.grow_shrink import Chooser
from diffbayes.kernels.learning.moves import ORDER, PARENTS, Ordering, climb, perturb, perturbations, settle
from diffbayes.kernels.learning.scores import MAX_PARENTS, TIE
from diffbayes.learning.structure.deadline import Deadline
from diffbayes.learning.structure.knowledge import Knowledge, Parents
from diffbayes.learning.structure.scores import Scorer
from diffbayes.runtime.progress import Stage

_FIRST_CANDIDATES = 6
_MORE_CANDIDATES = 2
_FEWEST_VARIABLES = 30  # smaller networks are perturbed as often as if they had so many
_SECONDS_A_CALL = 0.02  # between calls, Python looks at the clock and at Ctrl-C, and shows progress


class Effort(Enum):
    """The random moves for each variable, in each round."""

    NEAR = (0, 0)  # from a start that is known to be near
    AGAIN = (0, 0.5)  # from the result for a simpler score
    LIGHT = (0, 0.5, 0.5)
    FULL = (0, 1, 1, 2)


def search_orders(
    scorer: Scorer,
    knowledge: Knowledge,
    start: Parents,
    rng: np.random.Generator,
    threads: int | None,
    progress: Stage,
    deadline: Deadline,
    effort: Effort,
) -> Parents:
    """A graph that is searched from the order of `start`.

    Every variable gets parents once, whatever the `deadline`.
    """
    count = len(start)
    candidates = _Candidates(knowledge)
    candidates.add((u, v) for v, own in enumerate(start) for u in own)
    preferred = np.lexsort([rng.random(count), knowledge.tiers]).tolist()
    order = list(DAG({v: start[v] for v in preferred}).order)
    goes_on = effort in (Effort.NEAR, Effort.AGAIN)
    parents = start if goes_on else [[] for _ in start]
    efforts = effort.value
    height = -np.inf
    for done, random_moves in enumerate(efforts):
        gains = scorer.scan(parents, candidates.open, threads)
        candidates.add((u, other) for own in parents for u in own for other in own)
        candidates.add_best(gains, _MORE_CANDIDATES if done or goes_on else _FIRST_CANDIDATES)
        chooser = Chooser.of(candidates.lists, knowledge.required, knowledge.max_parents)
        ordering = Ordering.of(chooser.candidates, order)
        search = scorer.scoring, chooser, ordering
        unsettled = rng.permutation(count)
        for moves in _calls(count):
            settle(*search, unsettled[moves])
        for moves in _calls(sys.maxsize, deadline):
            if not climb(*search, len(moves)):
                break
            progress(done / len(efforts))
        total = round(random_moves * max(count, _FEWEST_VARIABLES))
        for moves in _calls(total, deadline):
            perturb(*search, perturbations(rng, len(moves)))
            progress((done + moves.start / total) / len(efforts))
        order = ordering.state[ORDER].tolist()
        before = height
        height = ordering.scores.sum()
        parents = [
            sorted(u for place, u in enumerate(own) if mask >> place & 1)
            for own, mask in zip(candidates.lists, ordering.state[PARENTS].tolist(), strict=True)
        ]
        if (height <= before + TIE and done > 1) or (done + 1 < len(efforts) and deadline.is_past()):
            break
    return parents


def _calls(moves: int, deadline: Deadline | None = None) -> Iterator[range]:
    """The moves in parts of about `_SECONDS_A_CALL`. How they are parted changes no result."""
    done = 0
    size = 1
    while done < moves and not (deadline and deadline.is_past()):
        started = time.monotonic()
        yield range(done, min(done + size, moves))
        done += size
        size = max(int(size * _SECONDS_A_CALL / max(time.monotonic() - started, _SECONDS_A_CALL / 8)), 1)


class _Candidates:
    """The possible parents of each variable. A pair joins both lists, so that an arc can turn."""

    def __init__(self, knowledge: Knowledge) -> None:
        self.lists = [list(own) for own in knowledge.required]
        self.open = knowledge.allowed.copy()
        for v, own in enumerate(self.lists):
            self.open[v, own] = False

    def add(self, pairs: Iterable[tuple[int, int]]) -> None:
        for pair in pairs:
            for u, v in (pair, pair[::-1]):
                if self.open[v, u]:
                    self.lists[v].append(u)
                    self.open[v, u] = False
                    if len(self.lists[v]) == MAX_PARENTS:
                        self.open[v] = False

    def add_best(self, gains: np.ndarray, count: int) -> None:
        """Each variable's `count` best, the strongest first in case a list fills up."""
        best = np.argsort(-gains, axis=1, kind="stable")[:, :count]
        children = np.arange(len(gains)).repeat(best.shape[1])
        parents = best.ravel()
        ranked = np.argsort(-gains[children, parents], kind="stable")
        ranked = ranked[gains[children, parents][ranked] > -np.inf]
        self.add(zip(parents[ranked].tolist(), children[ranked].tolist(), strict=True))
