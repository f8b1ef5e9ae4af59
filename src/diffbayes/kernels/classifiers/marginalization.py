"""Summing missing features out of a member, one family at a time, children first.

An incomplete family leaves a message over its missing parents. That waits in the inbox of the last of them,
until that one is summed out in turn. The other missing parents must be that one's parents too: always so in a
tree or a k-tree, and often in other structures. Rows where they are not are left to the engine.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Codes, Floats, Ints, Ints2
from diffbayes.kernels.jit import subroutine

SMALL = 1e-150  # the product of two such numbers is still a normal float
SIZE, PARENT_SIZE, ISOLATED, TABLE, COARSE, _INBOX, _RANK = range(7)  # the columns of `features`
DELIVERED, FINISHED, REFUSED = range(3)

_FEW_LANES = 8  # below this, starting a vector loop costs more than it saves


class Tables(NamedTuple):
    """A packed network as the kernels read it."""

    features: Ints2  # a line of sizes and offsets for each
    parents: Ints2
    coarse: Codes
    entries: Annotated[np.ndarray, (np.uint16, np.float64), 1]
    unit: float


class Scratch(NamedTuple):
    """What is known of the row under way, and room for its messages."""

    seen: Ints  # each feature's state as a parent, or -1
    inboxes: Floats
    bounds: Floats  # below all in each inbox; 0 while that is empty
    message: Floats
    cells: Ints2
    scales: Floats  # for each group, the logarithm of what has been divided out


@subroutine
def sum_out(feature: int, state: int, known: int, least: float, tables: Tables, scratch: Scratch) -> int:
    """Pass on the message of an incomplete family. FINISHED: no parent is missing, so it stays in `message`.

    `known` is the context with the missing parents at state 0, and `least` is below all of the message.
    """
    features = tables.features
    parents = tables.parents
    seen = scratch.seen
    _write_message(feature, state, known, tables, scratch)
    receiver = -1
    for at in range(parents.shape[1]):
        parent = parents[feature, at]
        if (
            parent >= 0
            and seen[parent] < 0
            and (receiver < 0 or features[parent, _RANK] > features[receiver, _RANK])
        ):
            receiver = parent
    if receiver < 0:
        return FINISHED
    return DELIVERED if _deliver(feature, receiver, known, least, (features, parents), scratch) else REFUSED


@subroutine
def multiply(target: np.ndarray, at: int, source: np.ndarray, start: int, count: int) -> None:
    # Unsigned indices spare the test for negative ones, which would keep the loop from being vectorised.
    for lane in range(count):
        target[np.uint64(at + lane)] *= source[np.uint64(start + lane)]


@subroutine
def _widen(cells: np.ndarray, count: int, size: int, stride: int, other_stride: int) -> int:
    """Repeat the first `count` pairs of offsets for each state of one more variable."""
    for state in range(1, size):
        for cell in range(count):
            cells[0, state * count + cell] = cells[0, cell] + state * stride
            cells[1, state * count + cell] = cells[1, cell] + state * other_stride
    return count * size


@subroutine
def _write_message(feature: int, state: int, known: int, packed: Tables, scratch: Scratch) -> None:
    """For each context that the row allows: P(state), or if it is missing, the mean of the inbox."""
    features, parents, coarse, tables, unit = packed
    seen, inboxes, _, message, cells, scales = scratch
    size = features[feature, SIZE]
    first = features[feature, COARSE]
    groups = len(scales)
    cells[0, 0] = cells[1, 0] = 0
    count = 1
    stride = 1
    for at in range(parents.shape[1]):
        parent = parents[feature, at]
        if parent < 0:
            break
        if seen[parent] < 0:
            count = _widen(cells, count, features[parent, PARENT_SIZE], stride, 0)
        stride *= features[parent, PARENT_SIZE]
    for cell in range(count):
        context = known + cells[0, cell]
        start = features[feature, TABLE] + context * size * groups
        target = context * groups
        if state >= 0:
            for lane in range(groups):
                message[np.uint64(target + lane)] = tables[np.uint64(start + state * groups + lane)] * unit
            continue
        inbox = features[feature, _INBOX] + context * features[feature, PARENT_SIZE] * groups
        if groups < _FEW_LANES:
            for lane in range(groups):
                total = 0.0
                for fine in range(size):
                    waiting = inbox + coarse[np.uint64(first + fine)] * groups + lane
                    total += tables[np.uint64(start + fine * groups + lane)] * inboxes[np.uint64(waiting)]
                message[np.uint64(target + lane)] = total * unit
            continue
        for lane in range(groups):
            message[np.uint64(target + lane)] = 0.0
        for fine in range(size):
            source = start + fine * groups
            waiting = inbox + coarse[np.uint64(first + fine)] * groups
            for lane in range(groups):
                term = tables[np.uint64(source + lane)] * unit * inboxes[np.uint64(waiting + lane)]
                message[np.uint64(target + lane)] += term


@subroutine
def _deliver(
    sender: int,
    receiver: int,
    known: int,
    least: float,
    shapes: tuple[np.ndarray, np.ndarray],
    scratch: Scratch,
) -> bool:
    """Multiply the message into the receiver's inbox, (contexts, states, groups). False if it cannot be."""
    features, parents = shapes
    seen, inboxes, bounds, message, cells, scales = scratch
    groups = len(scales)
    unmatched = 0
    for at in range(parents.shape[1]):
        unmatched += parents[sender, at] >= 0 and seen[parents[sender, at]] < 0
    cells[0, 0] = 0
    cells[1, 0] = known
    count = 1
    line = 0
    stride = 1
    for at in range(-1, parents.shape[1]):
        variable = receiver if at < 0 else parents[receiver, at]
        if variable < 0:
            break
        if seen[variable] >= 0:
            line += seen[variable] * stride
        else:
            sender_stride = 0
            step = 1
            for other in range(parents.shape[1]):
                if parents[sender, other] == variable:
                    sender_stride = step
                    unmatched -= 1
                    break
                step *= features[parents[sender, other], PARENT_SIZE]
            count = _widen(cells, count, features[variable, PARENT_SIZE], stride, sender_stride)
        stride *= features[variable, PARENT_SIZE]
    if unmatched:
        return False

    inbox = features[receiver, _INBOX] + line * groups
    for cell in range(count):
        target = inbox + cells[0, cell] * groups
        source = cells[1, cell] * groups
        if bounds[receiver] == 0:
            for lane in range(groups):
                inboxes[np.uint64(target + lane)] = message[np.uint64(source + lane)]
        else:
            multiply(inboxes, target, message, source, groups)
    bounds[receiver] = least * (bounds[receiver] or 1.0)
    if bounds[receiver] < SMALL:
        bounds[receiver] = 1.0
        for group in range(groups):
            top = 0.0
            for cell in range(count):
                top = max(top, inboxes[inbox + cells[0, cell] * groups + group])
            scales[group] += math.log(top)
            for cell in range(count):
                at = inbox + cells[0, cell] * groups + group
                inboxes[at] /= top
                bounds[receiver] = min(bounds[receiver], inboxes[at])
    return bounds[receiver] >= SMALL
