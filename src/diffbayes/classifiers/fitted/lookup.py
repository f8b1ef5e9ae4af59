"""P(class, a row's known features) from a member's tables, without building its network."""

import numpy as np

from diffbayes.classifiers.fitted.packed import PackedNetwork
from diffbayes.kernels.classifiers.lookup import ClassTerms, score_rows
from diffbayes.kernels.classifiers.marginalization import Scratch, Tables


def look_up(member: PackedNetwork, states: np.ndarray) -> np.ndarray:
    """log P(class, known features), (rows, classes), for `states` (rows, features) with -1 if missing.

    NaN in the rows that need the engine.
    """
    logs = np.zeros((len(states), member.classes))
    group_starts = np.searchsorted(member.group_classes, np.arange(member.classes + 1))
    classes = ClassTerms(member.prior, member.prior.min(), group_starts, member.isolated_tables)
    score_rows(states, member.order, member.floors, classes, *_prepare(member), logs)
    return logs


def _prepare(member: PackedNetwork) -> tuple[Tables, Scratch]:
    sizes, parent_sizes, contexts, _, table_starts = member.layout
    groups = len(member.group_classes)
    is_parent = np.zeros(len(sizes) + 1, bool)
    is_parent[member.parents] = True
    lines = contexts * parent_sizes * is_parent[:-1]
    offsets = table_starts, member.bins.starts[:-1], (np.cumsum(lines) - lines) * groups
    features = np.column_stack([sizes, parent_sizes, member.isolated, *offsets, np.argsort(member.order)])
    cells = np.empty((2, max(contexts.max(), lines.max())), np.int64)
    inboxes = np.empty(lines.sum() * groups)
    message = np.empty(contexts.max() * groups)
    scratch = Scratch(
        np.empty(len(sizes), np.int64), inboxes, np.empty(len(sizes)), message, cells, np.zeros(groups)
    )
    return Tables(features, member.parents, member.coarse, member.tables, member.unit), scratch
