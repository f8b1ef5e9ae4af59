"""A plan as index arrays, so that XLA compiles one loop body for a network of any size."""

import functools
import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from diffbayes.autodiff.order import Steps
from diffbayes.errors import TooLargeError

MAX_TERMS = 2**27


class Tape(NamedTuple):
    """All tensors lie in one pool: the leaves, then the results in the order in which they are computed.

    In each turn, term `t` adds `pool[lefts[t]] * pool[rights[t]]` to `pool[start + outputs[t]]`. Terms that
    only fill a turn up have an output past its end.
    """

    lefts: np.ndarray  # (turns, terms)
    rights: np.ndarray
    outputs: np.ndarray
    starts: np.ndarray  # (turns,)


@functools.lru_cache(maxsize=4)
def make_tape(plan: Steps) -> tuple[Tape, int]:
    """The tape, and the size of the pool, whose last entry is the result."""
    total = sum(math.prod(step.shape) for step in plan.steps)
    if total > MAX_TERMS:
        raise TooLargeError(f"this network takes {total:,} multiply-adds a case; the limit is {MAX_TERMS:,}")
    # Steps at the same height in the tree do not depend on each other, and share turns.
    heights = [0] * len(plan.leaf_sizes)
    levels = defaultdict(list)
    for node, step in enumerate(plan.steps, start=len(heights)):
        heights.append(1 + max(heights[step.left], heights[step.right]))
        levels[heights[-1]].append((node, step))
    longest_sum = max(math.prod(n for at, n in enumerate(s.shape) if at not in s.axes[2]) for s in plan.steps)
    room = max(longest_sum, -(-total // len(levels)))

    *leaf_places, pool = np.cumsum([0, *plan.leaf_sizes]).tolist()
    places = dict(enumerate(leaf_places))
    turns = []
    starts = []
    for height in sorted(levels):
        parts = []
        for node, step in levels[height]:
            places[node] = pool
            order = [*step.axes[2], *(at for at in range(len(step.shape)) if at not in step.axes[2])]
            tensors = zip((step.left, step.right, node), step.axes, strict=True)
            parts.append([places[tensor] + _offsets(step.shape, own, order) for tensor, own in tensors])
            pool = int(parts[-1][2][-1]) + 1
        terms = np.concatenate(parts, axis=1)
        while terms.size:
            # An output's terms stay together.
            end = terms.shape[1] if terms.shape[1] <= room else np.searchsorted(terms[2], terms[2, room])
            turn = np.zeros((3, room), np.int32)
            turn[2] = room
            turn[:, :end] = terms[:, :end] - [[0], [0], [terms[2, 0]]]
            turns.append(turn)
            starts.append(terms[2, 0])
            terms = terms[:, end:]
    lefts, rights, outputs = np.stack(turns, axis=1)
    return Tape(lefts, rights, outputs, np.array(starts, np.int32)), pool


def _offsets(shape: tuple[int, ...], own: tuple[int, ...], order: list[int]) -> np.ndarray:
    """For each term of a step, with its axes in `order`, the entry of the tensor that has the axes `own`."""
    entries = np.arange(math.prod(shape[at] for at in own), dtype=np.int32).reshape([shape[at] for at in own])
    entries = entries.transpose([own.index(at) for at in order if at in own])
    entries = np.expand_dims(entries, [place for place, at in enumerate(order) if at not in own])
    return np.broadcast_to(entries, [shape[at] for at in order]).ravel()
