"""Scoring a number by a regression of its own in each joint state of its categorical parents."""

import math
from typing import Annotated, NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Codes2, Floats, Floats2, Ints, Words, record
from diffbayes.kernels.jit import subroutine

MAX_STATES = 27
MAX_LINES = 16
CACHE_ENTRY = record([("key", "u8"), ("score", "f8")])
SUMS = record([("key", "u8"), ("by_state", "f8", (MAX_STATES,))])
_PROBES = 8
_ROWS_A_STATE = 10  # on average
_LEAST_NOISE = 1e-9  # of the number's variance
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Switches(NamedTuple):
    """Some of the rows."""

    lines: Floats2  # (variables + 1, rows), of variance 1; the last is all ones
    states: Codes2
    sizes: Ints
    weights: Floats2  # in each view of the rows
    doubts: (
        Floats  # by variable: how many times as much a variance gains by chance; infinite for no switching
    )
    keys: Words  # for each line
    sums: Annotated[np.ndarray, SUMS, 1]  # a cache, of the products of two lines
    gains: Annotated[np.ndarray, CACHE_ENTRY, 1]  # a cache, of families
    joint: Ints  # scratch: each row's joint state, and then the key of the switches that it is for
    products: Floats2  # scratch: (pairs of lines, states). Only the lower triangle of pairs holds sums


@subroutine
def switching_gain(switches: Switches, members: np.ndarray, count: int, view: int, rows: float) -> float:
    """Less its cost. The `members` are `count` switches, then the other parents, and then the number."""
    v = members[-1]
    weights = switches.weights[view]
    states = 1
    key = np.uint64(view)
    for at in range(count):
        states *= switches.sizes[members[at]]
        key = key * _MIX + switches.keys[members[at]]
        if states > min(MAX_STATES, len(weights) / _ROWS_A_STATE):
            return -np.inf
    if len(members) - count >= MAX_LINES or switches.doubts[v] == np.inf:
        return -np.inf
    family = (key ^ (key >> np.uint64(32))) + switches.keys[v]  # stirred, or a switch could pass for a line
    for at in range(count, len(members)):
        family += switches.keys[members[at]] * _MIX
    entry = switches.gains[np.int64((family * _MIX) >> np.uint64(40)) & (len(switches.gains) - 1)]
    if entry.key != family:
        entry.key = family
        entry.score = _gain_a_row(switches, members, count, key, weights, states)
    return entry.score * rows


@subroutine
def _gain_a_row(
    switches: Switches, members: np.ndarray, count: int, key: np.uint64, weights: np.ndarray, states: int
) -> float:
    size = len(members) - count + 1
    doubt = switches.doubts[members[-1]]
    products = switches.products
    for i in range(size):
        for j in range(i + 1):
            one = members[count + i - 1] if i else len(switches.lines) - 1
            other = members[count + j - 1] if j else len(switches.lines) - 1
            sums = switches.sums[_summed(switches, members[:count], key, weights, one, other)].by_state
            for state in range(states):
                products[i * MAX_LINES + j, state] = sums[state]
    _eliminate(products, size, states)
    gain = 0.0
    total = 0.0
    for state in range(states):
        seen = products[0, state]
        total += seen
        if seen > 2 * size + 2:  # with fewer, it is taken to gain nothing
            left = products[(size - 1) * (MAX_LINES + 1), state]
            gain -= seen / 2 * math.log(max(left / seen, _LEAST_NOISE))
            gain -= size * (size + 1) / (seen - size - 1)  # as in AICc
        if seen > 0:
            gain -= (size - 1 + doubt) * math.log(max(seen, 8.0)) / 2
    return (gain + (1 + doubt) * math.log(max(total, 8.0)) / 2) / total if total > 0 else -np.inf


@subroutine
def _summed(
    switches: Switches, members: np.ndarray, key: np.uint64, weights: np.ndarray, a: int, b: int
) -> np.int64:
    """The entry of the cache that has the weighted sums of two lines' products."""
    pair = (switches.keys[a] + switches.keys[b] + np.uint64(1)) * _MIX ^ key
    first = at = np.int64((pair * _MIX) >> np.uint64(40))
    for probe in range(_PROBES):  # two pairs of one family would otherwise push each other out at every call
        at = (first + probe) & (len(switches.sums) - 1)
        if switches.sums[at].key == pair:
            return at
        if not switches.sums[at].key:
            break
    joint = switches.joint
    if joint[-1] != np.int64(key >> np.uint64(1)):
        joint[-1] = np.int64(key >> np.uint64(1))
        for row in range(len(weights)):
            joint[row] = 0
        for u in members:
            states = switches.states[u]
            size = switches.sizes[u]
            for row in range(len(weights)):
                joint[row] = -1 if min(states[row], joint[row]) < 0 else joint[row] * size + states[row]
    switches.sums[at].key = pair
    sums = switches.sums[at].by_state
    for state in range(MAX_STATES):
        sums[state] = 0.0
    for row in range(len(weights)):
        if joint[row] >= 0:
            sums[joint[row]] += weights[row] * switches.lines[a, row] * switches.lines[b, row]
    return at


@subroutine
def _eliminate(products: np.ndarray, size: int, states: int) -> None:
    """Leave in the last product the sum of squares that the other lines leave of the last, by state."""
    for k in range(size - 1):
        for i in range(k + 1, size):
            pivots = products[k * MAX_LINES + k]
            column = products[i * MAX_LINES + k]
            factors = products[1]
            for state in range(states):
                is_free = pivots[state] > _LEAST_NOISE * products[0, state]
                factors[state] = column[state] / pivots[state] if is_free else 0.0
            for j in range(k + 1, i + 1):
                for state in range(states):
                    products[i * MAX_LINES + j, state] -= factors[state] * products[j * MAX_LINES + k, state]
