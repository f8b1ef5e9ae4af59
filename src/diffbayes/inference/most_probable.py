"""The most probable joint states."""

import math
import operator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from diffbayes.contraction.assignments import largest_terms
from diffbayes.errors import TooLargeError
from diffbayes.inference.compiled import CompiledNetwork
from diffbayes.inference.evidence import Evidence
from diffbayes.network import Label, Network

if TYPE_CHECKING:
    import pandas as pd

_MAX_STATES = 10**7  # in all the assignments of one answer
_MAX_K = 10**5


@dataclass(frozen=True)
class Assignment:
    """The most probable states of some variables."""

    assignment: dict[Label, Label]
    log_probability: float
    """Of the assignment and the evidence together."""
    gap: float = 0.0
    """No assignment's log probability is higher by more than this. Above 0 only with `approximate=True`."""

    @property
    def exact(self) -> bool:
        """Whether it is proven that no assignment is more probable."""
        return not self.gap

    def to_frame(self) -> "pd.DataFrame":
        """A row for each variable, with its `state`."""
        import pandas as pd

        index = pd.Index(list(self.assignment), name="variable", tupleize_cols=False)
        return pd.Series(list(self.assignment.values()), index, object).to_frame("state")

    def __repr__(self) -> str:
        gap = "" if self.exact else f", gap={self.gap!r}"
        return f"Assignment(assignment={self.assignment!r}, log_probability={self.log_probability!r}{gap})"


def check_count(k: int | None, variables: int) -> None:
    if k is not None and operator.index(k) < 1:
        raise ValueError(f"`k` must be at least 1, not {k}")
    if k is not None and k > (most := max(1, min(_MAX_K, _MAX_STATES // max(1, variables)))):
        raise TooLargeError(f"at most {most:,} joint states of these variables can be listed, not {k:,}")


def most_probable(
    compiled: CompiledNetwork, case: Evidence, asked: list[Label] | None, k: int
) -> list[Assignment]:
    """The `k` best states of the `asked` variables, best first. None is all variables."""
    net = compiled.net
    problem = compiled.problem
    variables = net.variables if asked is None else asked
    # Auxiliary variables are summed out: one joint state may come about in several ways.
    over = compiled.flags(variables) if asked is not None or compiled.has_auxiliaries else None
    found = largest_terms(problem, compiled.weights(case), compiled.active(case, asked), over, k)
    if not found:
        raise case.impossible()
    order = sorted(variables, key=net._variable_labels.positions.__getitem__)
    positions = ((dict(zip(order, states.tolist(), strict=True)), log) for log, states in found)
    return [Assignment({v: net.states[v][at[v]] for v in variables}, log) for at, log in positions]


def likeliest_of_joint(
    net: Network, asked: list[Label], joint: np.ndarray, log_evidence: float, k: int
) -> list[Assignment]:
    """As `most_probable`, from the joint posterior."""
    flat = joint.ravel()
    found = []
    for place in np.argsort(-flat, kind="stable")[: min(k, np.count_nonzero(flat))]:
        states = zip(asked, np.unravel_index(place, joint.shape), strict=True)
        found.append(
            Assignment({v: net.states[v][at] for v, at in states}, log_evidence + math.log(flat[place]))
        )
    return found
