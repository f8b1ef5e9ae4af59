"""The joint posterior of some variables: the marginal of one more factor, of ones, over them."""

import math
from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from diffbayes.contraction import sums
from diffbayes.inference.compiled import CompiledNetwork
from diffbayes.inference.evidence import Evidence
from diffbayes.network import Label

if TYPE_CHECKING:
    import pandas as pd


class Joint(np.ndarray):
    """An array of probabilities with an axis for each of some variables.

    What is computed from it has no labels.
    """

    states: Mapping[Label, tuple[Label, ...]] = MappingProxyType({})
    """The variable of each axis, with its states."""

    def __new__(cls, probabilities: np.ndarray, states: dict[Label, tuple[Label, ...]]) -> Self:
        joint = probabilities.view(cls)
        joint.states = states
        return joint

    def to_frame(self) -> "pd.DataFrame":
        """A row for each joint state, with its `probability`. The index has a level for each variable."""
        import pandas as pd

        if len(self.states) != self.ndim:
            raise ValueError("a part or a copy of a joint has no labels; call `to_frame` on the joint itself")
        levels = [pd.Index(states, tupleize_cols=False) for states in self.states.values()]
        index = pd.MultiIndex.from_product(levels, names=list(self.states)) if levels else None
        return pd.DataFrame({"probability": np.asarray(self).ravel()}, index)

    def __array_wrap__(self, array: np.ndarray, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array

    def __reduce__(self) -> tuple[Any, ...]:
        return Joint, (np.asarray(self), dict(self.states))

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def joint(whole: CompiledNetwork, asked: list[Label], case: Evidence) -> tuple[np.ndarray, float]:
    """With log P(evidence)."""
    net = whole.net
    limits = whole.problem.limits
    shape = [len(net.states[v]) for v in asked]
    limits.check_memory(f"the joint of these {len(asked)} variables", 32 * math.prod(shape))
    compiled = CompiledNetwork(net, limits, whole.problem.progress, asked)
    compiled.problem.tree = None  # one case is planned for itself alone
    extra = compiled.extra_factor
    compiled = compiled.under(case, asked)
    wanted = compiled.problem.leaves(np.arange(extra + 1) == extra, False)
    result = sums.marginals(compiled.problem, compiled.weights(case), compiled.active(case, asked), wanted)
    if result.log_total == -math.inf:
        raise case.impossible()
    start = compiled.problem.graph.entry_starts[extra]
    table = result.entries[start : start + math.prod(shape)].reshape(shape)
    return np.asarray(table / table.sum()), result.log_total
