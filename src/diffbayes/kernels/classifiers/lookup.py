"""Multiplying a member's table entries for each row.

A complete family costs one look-up, with the groups as vector lanes. One with missing values first passes
through `sum_out`. Products are kept as plain numbers beside a lower bound, and are moved into logarithms
before they could underflow.
"""

import math
from typing import NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Codes2, Floats, Floats2, Ints
from diffbayes.kernels.classifiers.marginalization import (
    COARSE,
    FINISHED,
    ISOLATED,
    PARENT_SIZE,
    REFUSED,
    SIZE,
    SMALL,
    TABLE,
    Scratch,
    Tables,
    multiply,
    sum_out,
)
from diffbayes.kernels.jit import kernel, subroutine

_NEARLY_SMALL = SMALL**0.7


class ClassTerms(NamedTuple):
    prior: Floats  # of each group
    least_prior: float
    group_starts: Ints  # of each class
    isolated_tables: Floats


@kernel
def score_rows(
    states: Codes2,
    order: Ints,
    floors: Floats,
    terms: ClassTerms,
    packed: Tables,
    scratch: Scratch,
    logs: Floats2,
) -> None:
    features, parents, coarse, _, _ = packed
    seen, _, bounds, message, _, scales = scratch
    prior, least_prior, group_starts, isolated_tables = terms
    count = len(order)
    groups = len(prior)
    classes = logs.shape[1]
    product = np.empty(len(prior))
    lines = np.empty(count, np.int64)
    line_floors = np.empty(count)
    for row in range(len(states)):
        for group in range(groups):
            product[group] = prior[group]
        for column in range(count):
            state = states[row, column]
            seen[column] = coarse[np.uint64(features[column, COARSE] + state)] if state >= 0 else -1
            bounds[column] = 0.0
        bound = least_prior
        scaled = False
        whole = 0
        for rank in range(count - 1, -1, -1):
            feature = np.uint64(order[rank])
            state = states[row, feature]
            if state < 0 and bounds[feature] == 0:
                continue  # nothing known depends on it, so it sums to 1
            if features[feature, ISOLATED]:
                for label in range(classes):
                    logs[row, label] += math.log(
                        isolated_tables[features[feature, TABLE] + state * classes + label]
                    )
                continue
            context = 0
            stride = 1
            is_whole = state >= 0
            for at in range(parents.shape[1]):
                if parents[feature, at] >= 0:
                    parent = np.uint64(parents[feature, at])
                    is_whole &= seen[parent] >= 0
                    context += max(seen[parent], 0) * stride
                    stride *= features[parent, PARENT_SIZE]
            if is_whole:
                lines[whole] = features[feature, TABLE] + (context * features[feature, SIZE] + state) * groups
                line_floors[whole] = floors[feature]
                whole += 1
                continue
            least = floors[feature] if state >= 0 else bounds[feature]
            scaled = True
            outcome = sum_out(order[rank], state, context, least, packed, scratch)
            if outcome == REFUSED:
                logs[row, 0] = np.nan
                break
            if outcome == FINISHED:
                multiply(product, 0, message, context * groups, groups)
                bound *= least
                if bound < SMALL:
                    bound = _rescale(product, scales)
        scaled |= _multiply_lines(product, scales, bound, packed, lines[:whole], line_floors)
        _sum_groups(product, scales, scaled, group_starts, logs[row])


@subroutine
def _multiply_lines(
    product: np.ndarray,
    scales: np.ndarray,
    bound: float,
    packed: Tables,
    lines: np.ndarray,
    floors: np.ndarray,
) -> bool:
    """Multiply by the lines of `tables` that start at `lines`, four in a pass. True if `scales` was used."""
    tables = packed.entries
    unit = packed.unit
    done = 0
    scaled = False
    unit_4 = unit * unit * unit * unit
    while done < len(lines):
        least = 0.0
        if done + 4 <= len(lines):
            least = floors[done] * floors[done + 1] * floors[done + 2] * floors[done + 3]
        if least >= SMALL:
            a = lines[done]
            b = lines[done + 1]
            c = lines[done + 2]
            d = lines[done + 3]
            for lane in range(len(product)):
                pair = np.float64(tables[np.uint64(a + lane)]) * tables[np.uint64(b + lane)]
                other = np.float64(tables[np.uint64(c + lane)]) * tables[np.uint64(d + lane)]
                product[lane] *= pair * other * unit_4
            done += 4
        else:
            a = lines[done]
            least = floors[done]
            for lane in range(len(product)):
                product[lane] *= tables[np.uint64(a + lane)] * unit
            done += 1
        bound *= least
        if bound < SMALL:
            bound = _rescale(product, scales)
            scaled = True
    return scaled


@subroutine
def _rescale(product: np.ndarray, scales: np.ndarray) -> float:
    """Move the small entries into `scales`, and give the least that is left."""
    least = 1.0
    for group in range(len(product)):
        if product[group] < _NEARLY_SMALL:
            scales[group] += math.log(product[group])
            product[group] = 1.0
        least = min(least, product[group])
    return least


@subroutine
def _sum_groups(
    product: np.ndarray, scales: np.ndarray, scaled: bool, group_starts: np.ndarray, logs: np.ndarray
) -> None:
    """Add to `logs` the logarithm of each class's sum over its groups, and clear `scales`."""
    for label in range(len(logs)):
        start = np.uint64(group_starts[label])
        stop = np.uint64(group_starts[label + 1])
        top = 0.0
        total = 0.0
        if scaled:
            top = -np.inf
            for group in range(start, stop):
                top = max(top, scales[group])
            for group in range(start, stop):
                if scales[group] < top:
                    product[group] *= math.exp(scales[group] - top) if scales[group] > top - 400 else 0.0
                scales[group] = 0.0
        for group in range(start, stop):
            total += product[group]
        logs[label] += top + math.log(total)
