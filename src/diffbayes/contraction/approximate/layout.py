"""Which row of a sampler's states holds which variable, and where its probabilities belong."""

import numpy as np

from diffbayes.contraction.approximate.barren import Barren, ranges
from diffbayes.contraction.approximate.reduced import Reduced
from diffbayes.kernels.contraction.factor_graph import FactorGraph
from diffbayes.kernels.contraction.particles import Particles


class Layout:
    """The variables in `order`, the findings that `barren` ones depend on, and then those.

    The `unread` barren variables have a row, but no sums.
    """

    def __init__(
        self,
        graph: FactorGraph,
        case: Reduced,
        order: list[int],
        barren: Barren,
        unread: np.ndarray | None = None,
    ) -> None:
        given = barren.given.tolist()
        state_starts = graph.state_starts
        inner = order + [v for v in given if len(case.states[v]) == 1]
        variables = np.append(np.array(inner, np.int64), barren.variables)
        rows = np.zeros_like(graph.sizes)
        rows[variables] = np.arange(len(variables))
        self.barren = barren.steps(rows)
        self.rows = len(variables)
        self.renumbered = [(rows[v], case.states[v]) for v in given if len(case.states[v]) < graph.sizes[v]]
        """Rows and their kept states: the barren tables have every state, and the others only those."""

        places = [state_starts[v] + case.states[v] for v in inner]
        sizes = (
            self.barren.sizes if unread is None else np.where(unread[barren.variables], 0, self.barren.sizes)
        )
        self.sum_starts = np.cumsum([0, *map(len, places), *sizes.tolist()])
        self.places = np.concatenate([*places, ranges(state_starts[barren.variables], sizes)])
        fixed = [state_starts[v] + kept[0] for v, kept in case.states.items() if len(kept) == 1]
        self._certain = np.array(fixed, np.int64)
        self.dtype = np.dtype(np.uint8 if graph.sizes.max(initial=0) <= 256 else np.int32)
        self.uncertain = np.zeros(state_starts[-1], bool)
        """Flags the states whose probability is not known to be 0 or 1."""
        self.uncertain[self.places] = np.repeat(np.diff(self.sum_starts) > 1, np.diff(self.sum_starts))

    def particles(self, count: int) -> Particles:
        states = np.zeros((self.rows, count), self.dtype)
        return Particles(states, np.ones(count), np.zeros(len(self.places)), self.sum_starts)

    def marginals(self, sums: np.ndarray) -> np.ndarray:
        """Laid out as the problem's weights."""
        marginals = np.zeros(len(self.uncertain))
        marginals[self.places] = sums
        marginals[self._certain] = 1.0
        return marginals
