"""Tabu search: add, remove or turn the best arc, also downhill, but never undo a recent step."""

from collections import deque

import numpy as np

from diffbayes.graph.walks import reachable
from diffbayes.kernels.learning.scores import TIE
from diffbayes.learning.structure.deadline import Deadline
from diffbayes.learning.structure.knowledge import Knowledge, Parents
from diffbayes.learning.structure.scores import Scorer
from diffbayes.runtime.progress import Stage

_MEMORY = 10  # steps for which a pair of variables is left alone, and steps without a new best before the end


def search_tabu(
    scorer: Scorer,
    knowledge: Knowledge,
    start: Parents,
    threads: int | None,
    progress: Stage,
    deadline: Deadline,
) -> Parents:
    parents = [list(own) for own in start]
    count = len(start)
    gains = scorer.scan(parents, knowledge.allowed, threads)  # of adding or removing each (child, parent)

    def rescore(v: int, *, scanned: bool = False) -> None:
        if len(parents[v]) >= knowledge.max_parents:
            gains[v] = -np.inf
        elif not scanned:
            gains[v] = scorer.additions(v, parents[v], knowledge.allowed[v])
        gains[v, parents[v]] = np.negative(scorer.losses(v, parents[v]))
        gains[v, knowledge.required[v]] = -np.inf

    for v in range(count):
        rescore(v, scanned=True)
    recent: deque[tuple[int, int]] = deque(maxlen=min(_MEMORY, count))
    best = [list(own) for own in parents]
    best_height = 0.0
    height = 0.0
    stale = 0
    steps = 0
    while stale < _MEMORY and (step := _best_step(parents, gains, recent)) and not deadline.is_past():
        height += sum(gains[child, parent] for child, parent in step)
        for child, parent in step:
            parents[child] = sorted({*parents[child]} ^ {parent})
            rescore(child)
        recent.append(step[0])
        stale = stale + 1
        steps = steps + 1
        if height > best_height + TIE:
            best = [list(own) for own in parents]
            best_height = height
            stale = 0
        progress(steps / (steps + count))
    return best


def _best_step(parents: Parents, gains: np.ndarray, recent: deque[tuple[int, int]]) -> list[tuple[int, int]]:
    """The (child, parent) pairs to toggle: one to add or remove an arc, and two to turn it."""
    options = gains.copy()
    for v, own in enumerate(parents):  # an arc can be added against another only by turning that
        options[own, v] += gains[v, own]
    for v, u in recent:
        options[v, u] = options[u, v] = -np.inf
    while options[best := divmod(int(options.argmax()), len(options))] > -np.inf:
        child, parent = best
        if parent in parents[child]:
            return [best]
        if child not in reachable((u for u in parents[parent] if u != child), parents):
            return [best, (parent, child)] if child in parents[parent] else [best]
        options[best] = -np.inf
    return []
