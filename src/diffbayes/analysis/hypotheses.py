"""The question that every analysis starts from."""

from diffbayes.inference import Engine, Evidence
from diffbayes.inference.evidence import Findings, Interventions, Likelihoods
from diffbayes.network import Label, Network


def as_engine(model: Network | Engine) -> Engine:
    if not isinstance(model, Network | Engine):
        raise TypeError(f"the first argument must be a network or an Engine, not {type(model).__name__}")
    return model if isinstance(model, Engine) else Engine(model)


def open_question(
    engine: Engine, target: Label, evidence: Findings, likelihoods: Likelihoods, do: Interventions
) -> tuple[Label, Evidence]:
    """The target as the network spells it, and the evidence, which must not settle it."""
    target = engine.net.variable(target)
    case = Evidence(engine.net, evidence, likelihoods, do)
    if target in case.observed:
        raise ValueError(f"the target {target!r} is among the findings; leave it out of them")
    return target, case
