"""The recursive splitting of Fayyad and Irani."""

import math

import numpy as np

from diffbayes.kernels.arrays import Codes, Floats, Floats2, Ints
from diffbayes.kernels.information import x_log_x
from diffbayes.kernels.jit import kernel, subroutine

_TIE = 1e-10  # nats a row: far above the rounding that the order of the rows leaves in an entropy


@kernel
def split_best_first(
    labels: Codes,
    weights: Floats,
    starts: Ints,
    counts: Floats2,
    table: Floats,
    max_cuts: int,
    min_length: float,
    max_depth: int,
) -> np.ndarray:
    distinct = len(starts) - 1
    positions = np.empty(max_cuts, np.int64)
    found = 0
    intervals = np.empty((max_cuts + 2, 4), np.int64)  # low, high, depth, where to split
    gains = np.empty(max_cuts + 2)
    intervals[0, 0] = 0
    intervals[0, 1] = distinct
    intervals[0, 2] = 1
    examined = 0
    waiting = 1
    while found < max_cuts:
        for at in range(examined, waiting):
            low = intervals[at, 0]
            high = intervals[at, 1]
            gains[at] = -1.0
            if intervals[at, 2] <= max_depth and high - low > 1:
                split, gain = _best_split(labels, weights, starts, low, high, counts, table, min_length)
                intervals[at, 3] = split
                gains[at] = gain
        best = waiting - 1
        if max_cuts < distinct:  # without a cap the order does not matter
            for at in range(waiting):
                if gains[at] > gains[best] + 1e-9 * abs(gains[best]):
                    best = at
        low = intervals[best, 0]
        high = intervals[best, 1]
        depth = intervals[best, 2]
        split = intervals[best, 3]
        worthwhile = gains[best] > 0
        waiting -= 1
        gains[best] = gains[waiting]
        for field in range(4):
            intervals[best, field] = intervals[waiting, field]
        examined = waiting
        if worthwhile:
            positions[found] = split
            found += 1
            intervals[waiting, 0] = low
            intervals[waiting, 1] = split
            intervals[waiting + 1, 0] = split
            intervals[waiting + 1, 1] = high
            intervals[waiting, 2] = intervals[waiting + 1, 2] = depth + 1
            waiting += 2
        elif waiting == 0:
            break
    return positions[:found]


@subroutine
def _best_split(
    labels: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    low: int,
    high: int,
    counts: np.ndarray,
    table: np.ndarray,
    min_length: float,
) -> tuple[int, float]:
    """The best place to split the distinct values low..high, and the nats it gains (-1 if too few).

    `counts` is scratch space, zero before and after. Costs are weight times entropy.
    """
    left = counts[0]
    right = counts[1]
    left_terms = counts[2]
    right_terms = counts[3]
    total = 0.0
    kinds = 0
    for row in range(starts[low], starts[high]):
        kinds += right[labels[row]] == 0
        right[labels[row]] += weights[row]
        total += weights[row]
    right_sum = 0.0
    for row in range(starts[low], starts[high]):
        if right_terms[labels[row]] == 0:
            right_terms[labels[row]] = x_log_x(right[labels[row]], table)
            right_sum += right_terms[labels[row]]
    whole = x_log_x(total, table) - right_sum

    split = -1
    split_weight = 1.0
    left_cost = np.inf
    right_cost = 0.0
    left_kinds = 0
    right_kinds = 0
    passed = 0.0
    left_sum = 0.0
    entered = 0
    finished = 0
    for value in range(low, high - 1):
        for row in range(starts[value], starts[value + 1]):
            label = labels[row]
            entered += left[label] == 0
            left[label] += weights[row]
            passed += weights[row]
            remaining = right[label] - left[label]  # exactly 0 at the end: both sums run in the same order
            finished += remaining == 0
            left_term = x_log_x(left[label], table)
            right_term = x_log_x(remaining, table)
            left_sum += left_term - left_terms[label]
            right_sum += right_term - right_terms[label]
            left_terms[label] = left_term
            right_terms[label] = right_term
        below = x_log_x(passed, table) - left_sum
        above = x_log_x(total - passed, table) - right_sum
        if below + above < left_cost + right_cost - _TIE * total:
            split = value + 1
            split_weight = passed
            left_cost = below
            right_cost = above
            left_kinds = entered
            right_kinds = kinds - finished
    for row in range(starts[low], starts[high]):
        label = labels[row]
        left[label] = right[label] = left_terms[label] = right_terms[label] = 0.0

    gain = whole - left_cost - right_cost
    price = (
        math.log(max(total - 1, 1.0))
        + kinds * math.log(3.0)
        + math.log1p(-2 * math.exp(-kinds * math.log(3.0)))  # with the line above, log(3^k - 2)
        - kinds * whole / total
        + left_kinds * left_cost / split_weight
        + right_kinds * right_cost / (total - split_weight)
    )
    return split, gain if kinds > 1 and total >= min_length and gain > max(price, _TIE * total) else -1.0
