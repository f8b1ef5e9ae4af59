"""Which states of each variable can still contribute. Tables are cut down to those before any arithmetic."""

from typing import NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Flags, Floats, Ints
from diffbayes.kernels.contraction.factor_graph import UNIT_FACTORS, FactorGraph
from diffbayes.kernels.jit import inlined, kernel, subroutine

# Stopping early only leaves some zeros in; the first passes find nearly all.
_MAX_PASSES = 6
_WORD = 64
SAFE = 1e100  # two numbers within this factor of 1 have a product that float64 holds


class Domains(NamedTuple):
    """Variable `v` keeps the `counts[v]` states listed in `states` from `graph.state_starts[v]` on."""

    counts: Ints
    states: Ints


class Supports(NamedTuple):
    """Where the factors are not zero, as bit sets along each one's longest axis."""

    bits: Ints  # a factor's are (words, joint states of its other axes)
    starts: Ints  # (factors + 1,) in `bits`
    packed: Ints  # (factors,) that axis, as a place in `graph.members`; -1 if the factor has no bits


class _Scratch(NamedTuple):
    changed_at: np.ndarray  # by variable
    revised_at: np.ndarray  # by factor
    supported: np.ndarray  # by slot of `Domains.states`
    axes: np.ndarray  # for each axis that is not packed: its first, current and last slot, and its stride


@kernel
def weighted_states(graph: FactorGraph, weights: Floats) -> Domains:
    """The states whose weight is not zero."""
    counts = np.zeros(len(graph.sizes), np.int64)
    states = np.zeros(len(weights), np.int64)
    for v in range(len(counts)):
        start = graph.state_starts[v]
        count = 0
        for state in range(graph.sizes[v]):
            states[start + count] = state
            count += weights[start + state] != 0
        counts[v] = count
    return Domains(counts, states)


@kernel
def pack_supports(graph: FactorGraph, entries: Floats, has_zeros: Flags) -> Supports:
    """The supports of the factors that have zeros and an axis."""
    starts = np.zeros(len(has_zeros) + 1, np.int64)
    packed = np.zeros(len(has_zeros), np.int64)
    for factor in range(len(packed)):
        packed[factor] = -1
        longest = 1
        size = 1
        for at in range(graph.starts[factor], graph.starts[factor + 1] if has_zeros[factor] else 0):
            count = graph.sizes[graph.members[at]]
            size *= count
            if count >= longest:
                packed[factor] = at
                longest = count
        starts[factor + 1] = starts[factor] + size // longest * ((longest + _WORD - 1) // _WORD)
    bits = np.zeros(starts[-1], np.int64)
    for factor in range(len(packed)):
        if packed[factor] < 0:
            continue
        before = 1
        after = 1
        entry = graph.entry_starts[factor]
        for at in range(graph.starts[factor], graph.starts[factor + 1]):
            before *= graph.sizes[graph.members[at]] if at < packed[factor] else 1
            after *= graph.sizes[graph.members[at]] if at > packed[factor] else 1
        for outer in range(before):
            for state in range(graph.sizes[graph.members[packed[factor]]]):
                row = starts[factor] + (state // _WORD * before + outer) * after
                for inner in range(after):
                    bits[row + inner] |= np.int64(entries[entry + inner] != 0) << state % _WORD
                entry += after
    return Supports(bits, starts, packed)


@kernel
def drop_unsupported(graph: FactorGraph, supports: Supports, checked: Flags, domains: Domains) -> bool:
    """Remove, in place, each state for which one of the `checked` factors has only zeros left.

    This is arc consistency. Returns False if a variable loses every state: the whole sum is then zero.
    """
    scratch = _Scratch(
        np.zeros(len(graph.sizes), np.int64),
        np.zeros(len(checked), np.int64),
        np.zeros(len(domains.states), np.int64),
        np.empty((len(graph.members), 4), np.int64),
    )
    return _revise_factors(graph, supports, checked, domains, scratch)


@subroutine
def _revise_factors(
    graph: FactorGraph, supports: Supports, checked: np.ndarray, domains: Domains, scratch: _Scratch
) -> bool:
    changed_at, revised_at, supported, _ = scratch
    factors = len(checked)
    clock = 0
    for turn in range(_MAX_PASSES):
        clock_before = clock
        for position in range(factors):
            factor = factors - 1 - position if turn % 2 else position
            if not checked[factor] or supports.packed[factor] < 0:
                continue
            start = graph.starts[factor]
            end = graph.starts[factor + 1]
            stale = turn == 0
            for at in range(start, end):
                stale |= changed_at[graph.members[at]] > revised_at[factor]
            if not stale:
                continue
            clock += 1
            revised_at[factor] = clock
            _mark_supported(graph, supports, factor, domains, scratch)
            for at in range(start, end):
                v = graph.members[at]
                first = graph.state_starts[v]
                kept = 0
                for slot in range(first, first + domains.counts[v]):
                    domains.states[first + kept] = domains.states[slot]
                    kept += supported[slot] != 0
                    supported[slot] = 0
                if kept == 0:
                    return False
                if kept < domains.counts[v]:
                    domains.counts[v] = kept
                    changed_at[v] = clock
        if clock == clock_before:
            break
    return True


@inlined
def _mark_supported(
    graph: FactorGraph, supports: Supports, factor: int, domains: Domains, scratch: _Scratch
) -> None:
    """Mark the slots of `domains.states` that appear in some non-zero entry of the factor."""
    states = domains.states
    supported = scratch.supported
    axes = scratch.axes
    width = 0
    rows = 1
    for at in range(graph.starts[factor + 1] - 1, graph.starts[factor] - 1, -1):
        if at != supports.packed[factor]:
            v = graph.members[at]
            axes[width, 0] = axes[width, 1] = graph.state_starts[v]
            axes[width, 2] = graph.state_starts[v] + domains.counts[v] - 1
            axes[width, 3] = rows
            width += 1
            rows *= graph.sizes[v]
    v = graph.members[supports.packed[factor]]
    slot = graph.state_starts[v]
    end = graph.state_starts[v] + domains.counts[v]
    while slot < end:  # one word of the packed axis at a time
        first = slot
        word = states[slot] // _WORD
        allowed = 0
        while slot < end and states[slot] // _WORD == word:
            allowed |= 1 << states[slot] % _WORD
            slot += 1
        start = supports.starts[factor] + word * rows
        seen = _mark_rows(supports.bits, start, allowed, states, scratch, width)
        for own in range(first, slot):
            supported[own] = seen >> states[own] % _WORD & 1


@inlined
def _mark_rows(
    bits: np.ndarray, start: int, allowed: int, states: np.ndarray, scratch: _Scratch, width: int
) -> int:
    """Mark the other axes' slots whose rows have an `allowed` bit. Returns the union of those bits."""
    supported = scratch.supported
    axes = scratch.axes
    seen = 0
    if not width:
        return int(bits[start])
    while True:
        row = start
        found = 0
        for axis in range(1, width):
            row += states[axes[axis, 1]] * axes[axis, 3]
        for slot in range(axes[0, 0], axes[0, 2] + 1):
            hit = bits[row + states[slot]] & allowed
            supported[slot] |= hit
            found |= hit
        seen = seen | found
        carry = True
        for axis in range(1, width):
            supported[axes[axis, 1]] |= found
            if carry:
                carry = axes[axis, 1] == axes[axis, 2]
                axes[axis, 1] = axes[axis, 0] if carry else axes[axis, 1] + 1
        if carry:
            return seen


@kernel
def fold_scalars(
    graph: FactorGraph,
    numbers: tuple[Floats, Floats],
    domains: Domains,
    foldable: Flags,
    active: Flags,
) -> tuple[float, np.ndarray]:
    """Make inactive each `foldable` leaf that is down to one of the `numbers`: the entries and the weights.

    Returns the logarithm of their product, and the places among the weights of those that are indicators.
    """
    entries, weights = numbers
    factors = len(graph.entry_starts) - 1
    places = np.zeros(len(graph.sizes), np.int64)
    count = 0
    product = 1.0
    log_product = 0.0
    for leaf in range(len(active)):
        if not (active[leaf] and foldable[leaf]) or factors - UNIT_FACTORS <= leaf < factors:
            continue
        offset = 0
        is_scalar = True
        for at in range(graph.starts[leaf], graph.starts[leaf + 1]):
            v = graph.members[at]
            is_scalar &= domains.counts[v] == 1
            offset = offset * graph.sizes[v] + domains.states[graph.state_starts[v]]
        if not is_scalar:
            continue
        active[leaf] = False
        if leaf < factors:
            value = entries[graph.entry_starts[leaf] + offset]
        else:
            places[count] = graph.state_starts[leaf - factors] + offset
            value = weights[places[count]]
            count += 1
        if not 1 / SAFE < product < SAFE:
            log_product += np.log(product)
            product = 1.0
        if 1 / SAFE < value < SAFE:
            product *= value
        else:
            log_product += np.log(value)
    return log_product + np.log(product), places[:count]
