"""From findings, likelihoods and interventions to one weight for each state."""

import math
from collections.abc import Mapping, Set
from typing import Any, NamedTuple

import numpy as np

from diffbayes.errors import ImpossibleEvidenceError
from diffbayes.inference.compiled import CompiledNetwork
from diffbayes.network import Label, Network

Findings = Mapping[Label, Label]
"""A state for each observed variable."""
Likelihoods = Mapping[Label, Any]
"""For each variable: a weight for each state, by position or by name, or the set of states it may have."""

_MAX_QUOTED = 8


class Case(NamedTuple):
    weights: np.ndarray
    observed: dict[Label, Label]  # findings and interventions, as the network spells them
    weighted: list[Label]
    intervened: list[Label]

    def active(self, model: CompiledNetwork, targets: list[Label] | None) -> np.ndarray | None:
        """The leaves that the findings and the targets (None is all) depend on; None for all of them."""
        if targets is None and not self.intervened:
            return None
        needed = model.net.variables if targets is None else [*targets, *self.observed, *self.weighted]
        return model.relevant(model.flags(needed), model.flags(self.intervened))

    def impossible(self) -> ImpossibleEvidenceError:
        parts = [f"{v}={state}" for v, state in self.observed.items()]
        parts += [f"the likelihood of {v}" for v in self.weighted]
        if not parts:
            return ImpossibleEvidenceError("every joint state of this network has weight zero")
        more = f" and {len(parts) - _MAX_QUOTED} more" if len(parts) > _MAX_QUOTED else ""
        return ImpossibleEvidenceError(
            f"the evidence is impossible (it has probability zero): {', '.join(parts[:_MAX_QUOTED])}{more}"
        )


def make_case(
    model: CompiledNetwork,
    evidence: Findings | None,
    likelihoods: Likelihoods | None = None,
    do: Findings | None = None,
) -> Case:
    net, weights = model.net, model.free_weights.copy()
    case = Case(weights, {}, [], [])
    if do is not None:
        _observe(model, case, do, "do")
        case.intervened.extend(case.observed)
        if case.intervened and not model.directed:
            raise ValueError("`do` needs a Bayesian network: a Markov network has no arcs to cut")
    if evidence is not None:
        _observe(model, case, evidence, "evidence")
    if likelihoods is not None:
        for name, likelihood in _items(likelihoods, "likelihoods"):
            variable = net.variable(name)
            if variable in case.weighted:
                raise ValueError(f"{variable!r} has two likelihoods")
            span = weights[model.spans[variable]]
            span *= likelihood_vector(net, variable, likelihood)
            case.weighted.append(variable)
            if not span.any():
                raise case.impossible()
    return case


def _items(mapping: Any, what: str) -> Any:
    if not hasattr(mapping, "items"):
        raise TypeError(f"`{what}` must be a mapping with variables as keys, not {type(mapping).__name__}")
    return mapping.items()


def _observe(model: CompiledNetwork, case: Case, findings: Findings, what: str) -> None:
    net, spans, weights, observed = model.net, model.spans, case.weights, case.observed
    for name, value in _items(findings, what):
        variable = name if name in spans else net.variable(name)
        labels = net.state_labels(variable)
        position, span = labels.index(value), spans[variable]
        state = labels.labels[position]
        if variable in observed and observed[variable] != state:
            raise ImpossibleEvidenceError(
                f"the evidence is impossible: {variable} is given as {observed[variable]} and as {state}"
            )
        observed[variable] = state
        weights[span] = 0.0
        weights[span.start + position] = 1.0


def likelihood_vector(net: Network, variable: Label, likelihood: Any) -> np.ndarray:
    """One checked weight for each state. By name, every state needs one: no default is safe."""
    labels, what = net.state_labels(variable), f"the likelihood of {variable!r}"
    if isinstance(likelihood, Set):
        allowed = {labels.index(state) for state in likelihood}
        likelihood = [at in allowed for at in range(len(labels.labels))]
    elif hasattr(likelihood, "items"):
        named = [(labels.index(state), weight) for state, weight in likelihood.items()]
        by_position = dict(named)
        if len(by_position) < len(named):
            raise ValueError(f"{what} names a state twice")
        if missing := [state for at, state in enumerate(labels.labels) if at not in by_position]:
            raise ValueError(
                f"{what} has no weight for {', '.join(map(repr, missing))}; give 0 to rule a state out"
            )
        likelihood = [by_position[at] for at in range(len(by_position))]
    vector = np.asarray(likelihood)
    if vector.dtype.kind not in "biuf" or vector.shape != (len(labels.labels),):
        raise ValueError(
            f"{what} must be {len(labels.labels)} numbers, a mapping from states to numbers, or a set of "
            f"states, not {likelihood!r}"
        )
    if not (vector.min() >= 0 and vector.max() < math.inf):
        raise ValueError(f"{what} must be finite and not negative, not {vector.tolist()}")
    if not vector.any():
        raise ValueError(f"{what} is zero for every state")
    return vector.astype(np.float64)
