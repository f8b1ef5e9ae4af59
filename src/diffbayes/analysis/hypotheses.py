"""The question that every analysis starts from."""

from diffbayes.inference import Engine, Evidence
from diffbayes.inference.evidence import Findings, Interventions, Likelihoods
from diffbayes.network import Label


def open_question(
    engine: Engine, target: Label, evidence: Findings, likelihoods: Likelihoods, do: Interventions
) -> tuple[Label, Evidence]:
    """The target as the network spells it, and the evidence, which must not settle it."""
    if not isinstance(engine, Engine):
        raise TypeError(f"the first argument must be an Engine, not {type(engine).__name__}")
    target, case = engine.net.variable(target), Evidence(engine.net, evidence, likelihoods, do)
    if target in case.observed:
        raise ValueError(f"the target {target!r} is among the findings; leave it out of them")
    return target, case
