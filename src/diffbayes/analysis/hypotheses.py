"""Derivatives of P(target among some states, evidence): what the analyses are made of."""

import numpy as np

from diffbayes.contraction.sums import ContractionResult, log_derivatives
from diffbayes.inference import Engine
from diffbayes.inference.evidence import Case, Findings, make_case
from diffbayes.network import Label


def open_question(engine: Engine, target: Label, evidence: Findings | None) -> tuple[Label, Case]:
    """The target as the network spells it, and the case, in which it must not be observed."""
    if not isinstance(engine, Engine):
        raise TypeError(f"the first argument must be an Engine, not {type(engine).__name__}")
    target, case = engine.net.variable(target), make_case(engine.model, evidence)
    if target in case.observed:
        raise ValueError(f"the target {target!r} is among the findings; leave it out of them")
    return target, case


def derivatives_given(
    engine: Engine, case: Case, target: Label, states: np.ndarray, wanted: np.ndarray
) -> ContractionResult:
    """One sweep, in logarithms, with the target held to the flagged `states`."""
    model, weights = engine.model, case.weights.copy()
    weights[model.spans[target]] = states
    return log_derivatives(model.problem, weights, case.active(model, [target]), wanted)
