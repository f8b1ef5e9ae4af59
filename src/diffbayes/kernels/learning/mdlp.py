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
    positions, found = np.empty(max_cuts, np.int64), 0
    intervals = np.empty((max_cuts + 2, 4), np.int64)  # low, high, depth, where to split
    gains = np.empty(max_cuts + 2)
    intervals[0, 0], intervals[0, 1], intervals[0, 2] = 0, distinct, 1
    examined, waiting = 0, 1
    while found < max_cuts:
        for at in range(examined, waiting):
            low, high = intervals[at, 0], intervals[at, 1]
            gains[at] = -1.0
            if intervals[at, 2] <= max_depth and high - low > 1:
                split, gain = _best_split(labels, weights, starts, low, high, counts, table, min_length)
                intervals[at, 3], gains[at] = split, gain
        best = waiting - 1
        if max_cuts < distinct:  # without a cap the order does not matter
            for at in range(waiting):
                if gains[at] > gains[best] + 1e-9 * abs(gains[best]):
                    best = at
        low, high, depth, split = (
            intervals[best, 0],
            intervals[best, 1],
            intervals[best, 2],
            intervals[best, 3],
        )
        worthwhile = gains[best] > 0
        waiting -= 1
        gains[best] = gains[waiting]
        for field in range(4):
            intervals[best, field] = intervals[waiting, field]
        examined = waiting
        if worthwhile:
            positions[found] = split
            found += 1
            intervals[waiting, 0], intervals[waiting, 1] = low, split
            intervals[waiting + 1, 0], intervals[waiting + 1, 1] = split, high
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
    left, right, left_terms, right_terms = counts[0], counts[1], counts[2], counts[3]
    total, kinds = 0.0, 0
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

    split, split_weight, left_cost, right_cost, left_kinds, right_kinds = -1, 1.0, np.inf, 0.0, 0, 0
    passed, left_sum, entered, finished = 0.0, 0.0, 0, 0
    for value in range(low, high - 1):
        for row in range(starts[value], starts[value + 1]):
            label = labels[row]
            entered += left[label] == 0
            left[label] += weights[row]
            passed += weights[row]
            remaining = right[label] - left[label]  # exactly 0 at the end: both sums run in the same order
            finished += remaining == 0
            left_term, right_term = x_log_x(left[label], table), x_log_x(remaining, table)
            left_sum += left_term - left_terms[label]
            right_sum += right_term - right_terms[label]
            left_terms[label], right_terms[label] = left_term, right_term
        below, above = x_log_x(passed, table) - left_sum, x_log_x(total - passed, table) - right_sum
        if below + above < left_cost + right_cost - _TIE * total:
            split, split_weight, left_cost, right_cost = value + 1, passed, below, above
            left_kinds, right_kinds = entered, kinds - finished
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
