"""The table of one feature given its group and its parents, and how it would judge a row left out of it.

A group is a class, or a latent class within one. Tables back off from the last parent to the first, then to
the group, then to the class.
"""

import math

import numpy as np

from diffbayes.kernels.classifiers.families import Family, Groups, add_logs, estimate
from diffbayes.kernels.smoothing import NO_KERNELS


def fit_family(
    states: np.ndarray,
    size: int,
    parents: tuple[int, ...],
    parent_states: np.ndarray,
    sizes: list[int],
    groups: Groups,
    smoothing: float | str = "backoff",
    kernels: np.ndarray = NO_KERNELS,
) -> Family:
    """Fit a feature with `size` states. `parent_states` (features, rows) and `sizes` cover all features.

    `smoothing` is "backoff" or a pseudo-count. `kernels` (widths, from, to) are the kernels to try, narrowest
    first. A row with a missing value counts in the levels before its first missing parent.
    """
    parent_sizes = [sizes[parent] for parent in parents]
    shape = (
        sum(math.prod(parent_sizes[:level]) for level in range(len(parents) + 1)),
        size,
        len(groups.classes),
    )
    family = Family(
        np.empty(shape), np.empty(shape), np.array(parents, np.int64), np.array(parent_sizes, np.int64)
    )
    estimate(
        states, parent_states, groups, 0.0 if smoothing == "backoff" else float(smoothing), kernels, family
    )
    return family


def add_left_out(
    scores: np.ndarray,
    family: Family,
    states: np.ndarray,
    parent_states: np.ndarray,
    own_groups: np.ndarray,
    sign: float = 1.0,
) -> None:
    """Add to `scores` (rows, groups) the log-probability of each training row's state, that row left out.

    A row with a missing parent is judged by the last level in which it counted.
    """
    logs = family._replace(levels=np.log(family.levels), left_out=np.log(family.left_out))
    add_logs(scores, states, parent_states, own_groups, logs, sign)
