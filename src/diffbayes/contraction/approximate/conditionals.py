"""Each variable's distribution given all others, for a case in which every joint state is possible."""

import math
from typing import NamedTuple, Self

import numpy as np

from diffbayes.contraction.approximate.reduced import Reduced
from diffbayes.kernels.contraction.particles import Steps, Table, make_steps

_LOG_RANGE = 600.0  # that the product of one variable's tables may span
_ENTRY_BYTES = 100  # a quarter of the memory holds each entry three times


class Conditionals(NamedTuple):
    order: list[int]
    steps: Steps  # one for each variable, with all tables that have it, scaled to a largest entry of 1
    logs: np.ndarray  # of the steps' values
    log_scale: float

    @classmethod
    def of(cls, whole: Reduced, unread: np.ndarray, memory: float) -> Self | None:
        """None if zeros remain once the `unread` variables are summed out, or if that needs more memory."""
        case = whole.summed_over([v for v in whole.sizes if unread[v]], memory / _ENTRY_BYTES)
        if case is None or not (sizes := case.sizes):
            return None
        rows = {v: at for at, v in enumerate(sizes)}
        spans = dict.fromkeys(sizes, 0.0)
        own = {v: list[Table]() for v in sizes}
        parts = list[np.ndarray]()
        offset = 0
        log_scale = case.constant
        alone = sizes.keys() - set().union(*case.tables)
        for scope, table in [*case.tables.items(), *(((v,), np.zeros(sizes[v])) for v in alone)]:
            if (least := table.min()) == -math.inf:
                return None
            placed = Table(offset, [rows[v] for v in scope], list(table.shape))
            most = table.max()
            for v in scope:
                own[v].append(placed)
                spans[v] += most - least
            parts.append((table - most).ravel())
            offset = offset + table.size
            log_scale = log_scale + most
        if max(spans.values()) > _LOG_RANGE:
            return None
        logs = np.concatenate(parts)
        return cls(
            list(sizes), make_steps(list(rows.values()), list(own.values()), np.exp(logs)), logs, log_scale
        )
