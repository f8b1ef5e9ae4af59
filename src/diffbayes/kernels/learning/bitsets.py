"""Counting many sets of variables on the same complete rows, as a search does.

Each state is a bit set of the rows that have it, so a joint state's count is an AND and a popcount, at 64
rows a word. Sets with many joint states, and rows with fractional weights, are counted row by row instead.
Either way all variables but the last are kept prepared, since a search tries many last ones beside them.
"""

from typing import Annotated, NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Bytes2, Codes2, Floats, Ints, Ints2, Words2, record
from diffbayes.kernels.counts import add_counts, extend_contexts
from diffbayes.kernels.jit import deferred_kernel, popcount, subroutine
from diffbayes.kernels.rows import CodedRows

SLOTS = 2
"""How many sets are kept prepared."""

_MAX_STATES = 32
_PASSES_A_ROW = 256  # passes over a bit set that take as long as counting row by row
_MAX_BIT_CELLS = 192
_MAX_REPEATS = 16  # on average; more, and the bit sets would be longer than they are worth
_TOO_MANY = -1

_SLOT = record([("bit_key", "u8"), ("bit_cells", "i8"), ("row_key", "u8")])


class SetCounter(NamedTuple):
    """The rows, which threads share, and then scratch space, which `for_thread` makes anew."""

    states: Codes2
    sizes: Ints
    weights: Floats
    left_out: Bytes2  # (views, rows): 1 for the rows that a view does not count
    bits: Words2  # (views + states, words). Each row is there as often as its weight says
    first_bits: Ints  # the line of each variable's first state, or 0 if it has none
    max_passes: int
    slots: Annotated[np.ndarray, _SLOT, 1]
    cell_bits: Annotated[np.ndarray, np.uint64, 3]  # (slots, joint states that have rows, words)
    cell_counts: Ints2
    contexts: Ints2  # (slots, rows)
    table: Floats  # zero between calls
    found: Floats

    @classmethod
    def of(cls, rows: CodedRows, left_out: np.ndarray, max_cells: int) -> "SetCounter":
        """For sets of up to `max_cells` joint states. No value may be missing."""
        total = rows.weights.sum()
        has_bits = total <= _MAX_REPEATS * len(rows) and not (rows.weights % 1).any()
        lines = rows.sizes * (has_bits & (rows.sizes <= _MAX_STATES))
        first_bits = (len(left_out) + np.cumsum(lines) - lines) * (lines > 0)
        bits = np.zeros(
            (len(left_out) + lines.sum(), -(-int(total) // 512) * 8 if has_bits else 0), np.uint64
        )
        if has_bits:
            _set_bits(rows.states, rows.weights, left_out, first_bits, bits)
        passes = int(_PASSES_A_ROW * len(rows) / total) if has_bits else 0
        scratch = _scratch(len(rows), bits.shape[1], max_cells)
        return cls(rows.states, rows.sizes, rows.weights, left_out, bits, first_bits, passes, *scratch)

    def for_thread(self) -> "SetCounter":
        return SetCounter(*self[:7], *_scratch(len(self.weights), self.bits.shape[1], len(self.table)))


def _scratch(rows: int, words: int, max_cells: int) -> tuple[np.ndarray, ...]:
    return (
        np.zeros(SLOTS, _SLOT),
        np.empty((SLOTS, _MAX_BIT_CELLS + 1, words), np.uint64),
        np.empty((SLOTS, _MAX_BIT_CELLS + 1), np.int64),
        np.empty((SLOTS, rows), np.int64),
        np.zeros(max_cells),
        np.empty(rows + 1),
    )


@deferred_kernel(lambda states, weights, *_: 2e3 * len(states) * weights.sum())
def _set_bits(states: Codes2, weights: Floats, left_out: Bytes2, first_bits: Ints, bits: Words2) -> None:
    for v in range(-len(left_out), len(states)):
        at = 0
        for row in range(len(weights) if v < 0 or first_bits[v] else 0):
            line = v + len(left_out) if v < 0 else first_bits[v] + states[v, row]
            is_counted = v >= 0 or not left_out[line, row]
            for _ in range(int(weights[row])):
                bits[line, at >> 6] |= np.uint64(is_counted) << np.uint64(at & 63)
                at += 1


@subroutine
def count_set(
    counter: SetCounter, view: int, base: np.ndarray, last: int, slot: int, base_key: np.uint64
) -> int:
    """Put the counts of the joint states of `base` and `last` that have rows in `found`, and say how many.

    They come in no fixed order. `base_key`, never 0, must be the same exactly when `base` has the same
    members in the same `view`.
    """
    prepared = counter.slots[slot]
    size = counter.sizes[last]
    found = counter.found
    used = 0
    if counter.first_bits[last]:
        if prepared.bit_key != base_key:
            prepared.bit_key = base_key
            prepared.bit_cells = _split(counter, view, base, slot)
        if prepared.bit_cells != _TOO_MANY and prepared.bit_cells * (size - 1) <= counter.max_passes:
            for cell in range(prepared.bit_cells):
                rest = counter.cell_counts[slot, cell]
                for state in range(size - 1):
                    count = _shared(
                        counter.cell_bits[slot, cell], counter.bits[counter.first_bits[last] + state]
                    )
                    found[used] = count
                    used = used + (count > 0)
                    rest -= count
                    if not rest:
                        break
                found[used] = rest
                used = used + (rest > 0)
            return used

    contexts = counter.contexts[slot]
    table = counter.table
    states = counter.states[last]
    cells = size
    if prepared.row_key != base_key:
        prepared.row_key = base_key
        for row in range(len(contexts)):
            contexts[row] = -counter.left_out[view, row]
        for member in base:
            extend_contexts(contexts, counter.states[member], counter.sizes[member])
    for member in base:
        cells *= counter.sizes[member]
    add_counts(table, contexts, states, size, counter.weights)
    for at in range(min(cells, len(states))):
        cell = at if cells <= len(states) else max(contexts[at], 0) * size + states[at]
        found[used] = table[cell]
        used = used + (table[cell] > 0)
        table[cell] = 0.0
    return used


@subroutine
def _shared(one: np.ndarray, other: np.ndarray) -> int:
    count = 0
    for word in range(len(one)):
        count += popcount(one[word] & other[word])
    return count


@subroutine
def _split(counter: SetCounter, view: int, base: np.ndarray, slot: int) -> int:
    """Make the bit sets of the joint states of `base` that have rows, and say how many."""
    cells = counter.cell_bits[slot]
    counts = counter.cell_counts[slot]
    used = 1
    counts[0] = _intersect(counter.bits[view], counter.bits[view], cells[0])
    for member in base:
        first = counter.first_bits[member]
        if not first:
            return _TOO_MANY
        for cell in range(used):
            for line in range(first, first + counter.sizes[member]):
                counts[used] = _intersect(cells[cell], counter.bits[line], cells[used])
                if counts[used] == counts[cell]:  # the last state that has rows takes the cell's place
                    _intersect(cells[used], cells[used], cells[cell])
                    break
                counts[cell] -= counts[used]
                used += counts[used] > 0
                if used > _MAX_BIT_CELLS:
                    return _TOO_MANY
    return used


@subroutine
def _intersect(one: np.ndarray, other: np.ndarray, both: np.ndarray) -> int:
    count = 0
    for word in range(len(one)):
        shared = both[word] = one[word] & other[word]
        count += popcount(shared)
    return count
