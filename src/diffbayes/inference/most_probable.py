"""The most probable joint states."""

import math
import operator

import numpy as np

from diffbayes.contraction.assignments import largest_terms
from diffbayes.errors import TooLargeError
from diffbayes.inference.compiled import CompiledNetwork
from diffbayes.inference.evidence import Evidence
from diffbayes.inference.results import Assignment
from diffbayes.network import Label, Network

_MAX_STATES = 10**7  # in all the assignments of one answer
_MAX_K = 10**5


def check_count(k: int | None, variables: int) -> None:
    if k is not None and operator.index(k) < 1:
        raise ValueError(f"`k` must be at least 1, not {k}")
    if k is not None and k > (most := max(1, min(_MAX_K, _MAX_STATES // max(1, variables)))):
        raise TooLargeError(f"at most {most:,} joint states of these variables can be listed, not {k:,}")


def most_probable(
    compiled: CompiledNetwork, case: Evidence, asked: list[Label] | None, k: int
) -> list[Assignment]:
    """The `k` best states of the `asked` variables, best first. None is all variables."""
    net, problem = compiled.net, compiled.problem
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
    flat, found = joint.ravel(), []
    for place in np.argsort(-flat, kind="stable")[: min(k, np.count_nonzero(flat))]:
        states = zip(asked, np.unravel_index(place, joint.shape), strict=True)
        found.append(
            Assignment({v: net.states[v][at] for v, at in states}, log_evidence + math.log(flat[place]))
        )
    return found
