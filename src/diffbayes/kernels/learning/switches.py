"""Scoring a number by a regression of its own in each joint state of its categorical parents."""

import math
from typing import Annotated, NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Codes2, Floats, Floats2, Ints, Words, record
from diffbayes.kernels.jit import subroutine

MAX_STATES = 27
MAX_LINES = 16
SUMS = record([("key", "u8"), ("by_state", "f8", (MAX_STATES,))])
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
    joint: Ints  # scratch: each row's joint state, and then the key of the switches that it is for
    products: Floats2  # scratch


@subroutine
def switching_gain(switches: Switches, members: np.ndarray, count: int, view: int, rows: float) -> float:
    """Less its cost. The `members` are `count` switches, then the other parents, and then the number."""
    v = members[-1]
    weights = switches.weights[view]
    size = len(members) - count + 1
    states = 1
    key = np.uint64(view)
    for at in range(count):
        states *= switches.sizes[members[at]]
        key = key * _MIX + switches.keys[members[at]]
        if states > min(MAX_STATES, len(weights) / _ROWS_A_STATE):
            return -np.inf
    if size > MAX_LINES or switches.doubts[v] == np.inf:
        return -np.inf
    products = switches.products
    for i in range(size):
        for j in range(i + 1):
            one = members[count + i - 1] if i else len(switches.lines) - 1
            other = members[count + j - 1] if j else len(switches.lines) - 1
            entry = _summed(switches, members[:count], key, weights, one, other)
            for state in range(states):
                products[state, i * size + j] = switches.sums[entry].by_state[state]
    gain = 0.0
    total = 0.0
    for state in range(states):
        seen = products[state, 0]
        total += seen
        if seen > 2 * size + 2:  # with fewer, it is taken to gain nothing
            gain -= seen / 2 * math.log(max(_residual(products[state], size) / seen, _LEAST_NOISE))
            gain -= size * (size + 1) / (seen - size - 1)  # as in AICc
        if seen > 0:
            gain -= (size - 1 + switches.doubts[v]) * math.log(max(seen, 8.0)) / 2
    if total <= 0:
        return -np.inf
    return (gain + (1 + switches.doubts[v]) * math.log(max(total, 8.0)) / 2) * rows / total


@subroutine
def _summed(
    switches: Switches, members: np.ndarray, key: np.uint64, weights: np.ndarray, a: int, b: int
) -> np.int64:
    """The entry of the cache that has the weighted sums of two lines' products."""
    pair = (switches.keys[a] + switches.keys[b] + np.uint64(1)) * _MIX ^ key
    at = np.int64((pair * _MIX) >> np.uint64(40)) & (len(switches.sums) - 1)
    if switches.sums[at].key == pair:
        return at
    joint = switches.joint
    if joint[-1] != np.int64(key >> np.uint64(1)):
        joint[-1] = np.int64(key >> np.uint64(1))
        for row in range(len(weights)):
            joint[row] = 0
        for u in members:
            for row in range(len(weights)):
                state = switches.states[u, row]
                joint[row] = -1 if min(state, joint[row]) < 0 else joint[row] * switches.sizes[u] + state
    switches.sums[at].key = pair
    sums = switches.sums[at].by_state
    for state in range(MAX_STATES):
        sums[state] = 0.0
    for row in range(len(weights)):
        if joint[row] >= 0:
            sums[joint[row]] += weights[row] * switches.lines[a, row] * switches.lines[b, row]
    return at


@subroutine
def _residual(products: np.ndarray, size: int) -> float:
    """The sum of squares that the other lines leave of the last, by elimination in place."""
    for k in range(size - 1):
        pivot = products[k * size + k]
        if pivot > _LEAST_NOISE * products[0]:
            for i in range(k + 1, size):
                factor = products[i * size + k] / pivot
                for j in range(k + 1, i + 1):
                    products[i * size + j] -= factor * products[j * size + k]
    return products[size * size - 1]
