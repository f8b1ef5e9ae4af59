"""The default search: over orders of the variables, with parents chosen among those that come before.

Each variable is moved to its best place (BOSS: Andrews, Ramsey, Sanchez-Romero, Camchong and Kummerfeld,
2023), and random moves lead out of local optima. Only candidates can be parents; each round finds more of
them.
"""

from collections.abc import Iterable

import numpy as np

from diffbayes.graph.dag import DAG
from diffbayes.kernels.learning.grow_shrink import Chooser
from diffbayes.kernels.learning.moves import ORDER, PARENTS, Ordering, climb, perturb, perturbations, settle
from diffbayes.kernels.learning.scores import MAX_PARENTS, TIE
from diffbayes.learning.structure.knowledge import Knowledge, Parents
from diffbayes.learning.structure.scores import Scorer
from diffbayes.runtime.progress import Stage

_FIRST_CANDIDATES = 6
_MORE_CANDIDATES = 2
_PERTURBATIONS = (0, 1, 1, 2)  # for each variable, in each round
_FEWEST_VARIABLES = 30  # smaller networks are perturbed as often as if they had so many
_ROWS_A_CALL = 1 << 18  # times moves; between calls, Python looks at Ctrl-C and shows progress


def search_orders(
    scorer: Scorer,
    knowledge: Knowledge,
    start: Parents,
    rng: np.random.Generator,
    threads: int | None,
    progress: Stage,
    *,
    only_climbs: bool,
) -> Parents:
    """A graph that is searched from the order of `start`. It `only_climbs` if that is known to be near."""
    count, at_once = len(start), max(1, _ROWS_A_CALL // len(scorer.rows))
    candidates = _Candidates(knowledge)
    candidates.add((u, v) for v, own in enumerate(start) for u in own)
    preferred = np.lexsort([rng.random(count), knowledge.tiers]).tolist()
    order = list(DAG({v: start[v] for v in preferred}).order)
    parents, efforts = (start, (0, 0)) if only_climbs else ([[] for _ in start], _PERTURBATIONS)
    height = -np.inf
    for done, effort in enumerate(efforts):
        gains = scorer.scan(parents, candidates.open, threads)
        candidates.add((u, other) for own in parents for u in own for other in own)
        candidates.add_best(gains, _MORE_CANDIDATES if done or only_climbs else _FIRST_CANDIDATES)
        ordering = Ordering.of(candidates.lists, order)
        search = (
            scorer.scoring,
            Chooser.of(candidates.lists, knowledge.required, knowledge.max_parents),
            ordering,
        )
        for some in np.array_split(rng.permutation(count), -(-count // at_once)):
            settle(*search, some)
        while climb(*search, at_once):
            progress(done / len(efforts))
        total = effort * max(count, _FEWEST_VARIABLES)
        for tried in range(0, total, at_once):
            perturb(*search, perturbations(rng, min(at_once, total - tried)))
            progress((done + tried / total) / len(efforts))
        order, before, height = ordering.state[ORDER].tolist(), height, ordering.scores.sum()
        parents = [
            sorted(u for place, u in enumerate(own) if mask >> place & 1)
            for own, mask in zip(candidates.lists, ordering.state[PARENTS].tolist(), strict=True)
        ]
        if height <= before + TIE and done > 1:
            break
    return parents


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
        children, parents = np.arange(len(gains)).repeat(best.shape[1]), best.ravel()
        ranked = np.argsort(-gains[children, parents], kind="stable")
        ranked = ranked[gains[children, parents][ranked] > -np.inf]
        self.add(zip(parents[ranked].tolist(), children[ranked].tolist(), strict=True))
