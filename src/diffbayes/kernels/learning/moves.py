"""An order of the variables with the best graph that follows it, and the moves that change both."""

from typing import NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Flags, Floats, Floats2, Ints, Ints2
from diffbayes.kernels.jit import subroutine
from diffbayes.kernels.learning.grow_shrink import Chooser, choose
from diffbayes.kernels.learning.scores import TIE, Scoring, search_kernel

ORDER, POSITION, OFFERED, PARENTS, DECISIVE = range(5)

_MOVED_AT_ONCE = (2, 6)


class Ordering(NamedTuple):
    """Two variables are related if either is a candidate of the other. Only their order matters."""

    starts: Ints  # where each variable's lines of `related` start
    related: Ints2  # the other; its bit among this one's candidates, or 0; this one's among the other's
    state: Ints2  # (5, variables): ORDER, POSITION, and the masks that `choose` takes and gives
    scores: Floats
    queue: Ints  # the variables that wait for a move, as a ring
    is_queued: Flags
    ends: Ints  # of the queue

    @classmethod
    def of(cls, candidates: np.ndarray, order: list[int]) -> "Ordering":
        """The `candidates` are a `Chooser`'s."""
        count = len(order)
        position = np.argsort(order)
        children, places = np.nonzero(candidates >= 0)
        parents = candidates[children, places]
        pairs, at = np.unique([children * count + parents, parents * count + children], return_inverse=True)
        related = np.outer(pairs % count, [1, 0, 0])
        related[at.reshape(2, -1), [[1], [2]]] = 1 << places
        is_offered = (candidates >= 0) & (position[candidates] < position[:, None])
        offered = is_offered @ (1 << np.arange(candidates.shape[1]))
        return cls(
            np.searchsorted(pairs, count * np.arange(count + 1)),
            related,
            np.array([order, position, offered, [0] * count, [0] * count], np.int64),
            np.full(count, -np.inf),
            np.zeros(count, np.int64),
            np.zeros(count, bool),
            np.zeros(2, np.int64),
        )


def settle(scoring: Scoring, chooser: Chooser, ordering: Ordering, variables: Ints) -> None:
    """Choose the parents of these variables, and let them wait for a move."""
    _improve(scoring, chooser, ordering, variables, 0, np.empty((0, 0)))


def climb(scoring: Scoring, chooser: Chooser, ordering: Ordering, most: int) -> bool:
    """Move waiting variables to their best places, at most so many. Says whether any still waits."""
    _improve(scoring, chooser, ordering, np.empty(0, np.int64), most, np.empty((0, 0)))
    return bool(ordering.ends[0] != ordering.ends[1])


def perturb(scoring: Scoring, chooser: Chooser, ordering: Ordering, chances: Floats2) -> None:
    """For each line of uniform `chances`: move a few neighbours at random, climb, and undo a loss."""
    _improve(scoring, chooser, ordering, np.empty(0, np.int64), 0, chances)


@search_kernel
def _improve(
    scoring: Scoring, chooser: Chooser, ordering: Ordering, variables: Ints, most: int, chances: Floats2
) -> None:
    """Those three as one kernel, since each would compile the scores again."""
    for v in variables:
        _update(scoring, chooser, ordering, v)
        _enqueue(ordering, v)
    _climb(scoring, chooser, ordering, most)
    state = ordering.state.ravel()
    scores = ordering.scores
    kept_state = np.empty_like(state)
    kept_scores = np.empty_like(scores)
    for line in chances:
        _copy(state, scores, kept_state, kept_scores)
        v = int(line[0] * len(scores))
        for step in range(_MOVED_AT_ONCE[0] + int(line[1] * (_MOVED_AT_ONCE[1] - _MOVED_AT_ONCE[0] + 1))):
            following = _neighbour(ordering, v, line[2 + 2 * step])
            _move(scoring, chooser, ordering, v, line[3 + 2 * step])
            v = following
        _climb(scoring, chooser, ordering, 100 * len(scores))
        gain = 0.0
        for v in range(len(scores)):
            gain += scores[v] - kept_scores[v]
        if gain < -TIE:
            _copy(kept_state, kept_scores, state, scores)


def perturbations(rng: np.random.Generator, count: int) -> np.ndarray:
    return rng.random((count, 2 + 2 * _MOVED_AT_ONCE[1]))


@subroutine
def _climb(scoring: Scoring, chooser: Chooser, ordering: Ordering, most: int) -> None:
    ends = ordering.ends
    for _ in range(most):
        if ends[0] == ends[1]:
            break
        v = ordering.queue[ends[0] % len(ordering.queue)]
        ends[0] += 1
        _move(scoring, chooser, ordering, v, -1.0)
        ordering.is_queued[v] = False


@subroutine
def _copy(state: np.ndarray, scores: np.ndarray, to_state: np.ndarray, to_scores: np.ndarray) -> None:
    for at in range(len(state)):
        to_state[at] = state[at]
    for at in range(len(scores)):
        to_scores[at] = scores[at]


@subroutine
def _neighbour(ordering: Ordering, v: int, chance: float) -> int:
    """One of the parents and children of `v`, or itself if it has none."""
    parents = ordering.state[PARENTS]
    count = 0
    for picking in range(2):
        chosen = int(chance * count) if picking else -1
        count = 0
        for at in range(ordering.starts[v], ordering.starts[v + 1]):
            u = ordering.related[at, 0]
            its_bit = ordering.related[at, 1]
            own_bit = ordering.related[at, 2]
            if parents[v] & its_bit or parents[u] & own_bit:
                if count == chosen:
                    return u
                count += 1
    return v


@subroutine
def _move(scoring: Scoring, chooser: Chooser, ordering: Ordering, v: int, chance: float) -> None:
    """To its best place among the related variables, or with a `chance` from 0 to 1 to a random one."""
    related = ordering.related[ordering.starts[v] : ordering.starts[v + 1]]
    order = ordering.state[ORDER]
    position = ordering.state[POSITION]
    offered = ordering.state[OFFERED]
    decisive = ordering.state[DECISIVE]
    _sort(related, position)
    present = 0  # a place is the number of related variables before it
    first = 0
    last = len(related)
    for at in range(len(related)):
        present += position[related[at, 0]] < position[v]
        if chooser.required[v] & related[at, 1]:
            first = at + 1
        if chooser.required[related[at, 0]] & related[at, 2]:
            last = min(last, at)

    place = present if chance < 0 else first + int(chance * (last - first + 1))
    best = TIE
    for step in range(-1, 2 if chance < 0 else -1, 2):
        mask = offered[v]
        score = ordering.scores[v]
        own_decisive = decisive[v]
        of_others = 0.0
        for to in range(present + step, first - 1 if step < 0 else last + 1, step):
            passed = to if step < 0 else to - 1
            u = related[passed, 0]
            mask = mask ^ related[passed, 1]
            if decisive[u] & related[passed, 2]:
                of_others += (
                    choose(scoring, chooser, u, offered[u] ^ related[passed, 2])[0] - ordering.scores[u]
                )
            if own_decisive & related[passed, 1]:
                score, _, own_decisive = choose(scoring, chooser, v, mask)
            gain = of_others + score - ordering.scores[v]
            if gain > best:
                place = to
                best = gain
    if place == present:
        return

    step, goal = (
        (-1, position[related[place, 0]]) if place < present else (1, position[related[place - 1, 0]])
    )
    for at in range(position[v], goal, step):
        order[at] = order[at + step]
        position[order[at]] = at
    order[goal] = v
    position[v] = goal
    for at in range(min(place, present), max(place, present)):
        offered[v] ^= related[at, 1]
        offered[related[at, 0]] ^= related[at, 2]
        if decisive[related[at, 0]] & related[at, 2]:
            _update(scoring, chooser, ordering, related[at, 0])
    _update(scoring, chooser, ordering, v)


@subroutine
def _sort(related: np.ndarray, position: np.ndarray) -> None:
    """By insertion: the lines are nearly in order from the last time."""
    for end in range(1, len(related)):
        at = end
        while at and position[related[at - 1, 0]] > position[related[at, 0]]:
            for field in range(3):
                related[at - 1, field], related[at, field] = related[at, field], related[at - 1, field]
            at -= 1


@subroutine
def _update(scoring: Scoring, chooser: Chooser, ordering: Ordering, v: int) -> None:
    """Choose its parents anew. If they change, it and its old and new parents wait for a move."""
    before = ordering.state[PARENTS, v]
    ordering.scores[v], after, ordering.state[DECISIVE, v] = choose(
        scoring, chooser, v, ordering.state[OFFERED, v]
    )
    if after != before:
        ordering.state[PARENTS, v] = after
        place = 0
        while (before | after) >> place:
            if (before | after) >> place & 1:
                _enqueue(ordering, chooser.candidates[v, place])
            place += 1
        _enqueue(ordering, v)


@subroutine
def _enqueue(ordering: Ordering, v: int) -> None:
    if not ordering.is_queued[v]:
        ordering.queue[ordering.ends[1] % len(ordering.queue)] = v
        ordering.is_queued[v] = True
        ordering.ends[1] += 1
