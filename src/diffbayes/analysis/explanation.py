"""What each finding contributes to the answer."""

from collections.abc import Mapping
from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd

from diffbayes.analysis.hypotheses import open_question
from diffbayes.errors import ImpossibleEvidenceError
from diffbayes.inference import Engine, Evidence
from diffbayes.inference.evidence import Findings, Interventions, Likelihoods
from diffbayes.network import Label, Labels

_log_sum = np.logaddexp.reduce


@runtime_checkable
class FittedClassifier(Protocol):
    classes_: np.ndarray
    target_name_: str

    def retractions(self, row: object) -> tuple[dict[str, Label], np.ndarray, np.ndarray]: ...


def explain(
    engine: Engine | FittedClassifier,
    target: Label,
    evidence: Findings = None,
    *,
    state: Label = None,
    likelihoods: Likelihoods = None,
    do: Interventions = None,
) -> pd.DataFrame:
    """One row for each finding, weightiest first. Takes one sweep for each state of the target.

    - `value`: what was found.
    - `weight`: its weight of evidence for `state` (default: the most probable), given the other findings:
      the natural log of the factor by which it multiplies the odds.
    - `surprise`: -log P(this finding | the other findings).
    - `without:<state>`: the target's posterior with this finding retracted.

    A likelihood is a finding too, scaled to a largest weight of 1. An intervention is none, and stays in
    force.

    `frame.attrs` has the `target`, the `state` and the `posterior` with all findings.
    For a fitted classifier, call `explain(model, row)`; the findings are the row's cells.

    >>> import diffbayes as db
    >>> why = explain(db.Engine(db.examples.asia()), "lung", {"smoke": "yes", "xray": "yes"})
    >>> why["without:yes"].round(3).to_dict()
    {'xray': 0.1, 'smoke': 0.489}
    """
    if isinstance(engine, Engine) or not isinstance(engine, FittedClassifier):
        return _explain_case(engine, *open_question(engine, target, evidence, likelihoods, do), state)
    if likelihoods or do:
        raise ValueError("a classifier takes a row alone; for likelihoods or do, ask one of its networks_")
    return _explain_row(engine, target, evidence, state)


def _explain_case(engine: Engine, target: Label, case: Evidence, state: Label) -> pd.DataFrame:
    labels, findings, spans = engine.net.state_labels(target), case.findings(), engine.net.spans
    with_all, without = np.empty(len(labels.labels)), np.empty((len(findings), len(labels.labels)))
    for at, held in enumerate(np.eye(len(with_all))):
        # The derivative by a finding's weights does not depend on the finding.
        with_all[at], logs, _ = engine.log_derivatives(
            case.within(target, held), list(findings), tables=False
        )
        with np.errstate(divide="ignore"):
            for v, weights in (*case.distributions.items(), (target, held)):  # these are not retracted
                logs[spans[v]] += np.log(weights)
        without[:, at] = [_log_sum(logs[spans[v]]) for v in findings]
    if with_all.max() == -np.inf:
        culprits = [str(v) for v, row in zip(findings, without, strict=True) if row.max() > -np.inf]
        remedy = f". Retracting any one of these makes it possible: {', '.join(culprits)}" if culprits else ""
        raise ImpossibleEvidenceError(f"{case.impossible()}{remedy}")
    scales = [case.largest_likelihood(v) for v in findings]
    surprise = _log_sum(without, axis=1) + np.log(scales) - _log_sum(with_all)
    return _explanation(target, labels, state, findings, with_all, without, surprise)


def _explain_row(model: FittedClassifier, target: Label, row: object, state: Label) -> pd.DataFrame:
    if row is None:
        row = target
    elif target is not None:
        Labels([model.target_name_], "target", "of this classifier").index(target)
    findings, log_posteriors, log_evidence = model.retractions(row)
    classes, surprise = Labels(model.classes_.tolist(), "class"), log_evidence[1:] - log_evidence[0]
    return _explanation(
        model.target_name_, classes, state, findings, log_posteriors[0], log_posteriors[1:], surprise
    )


def _explanation(
    target: Label,
    labels: Labels,
    state: Label,
    findings: Mapping[Label, Label],
    with_all: np.ndarray,
    without: np.ndarray,
    surprise: np.ndarray,
) -> pd.DataFrame:
    """From unnormalised log posteriors: (states,) with all findings, and (findings, states) without each."""
    chosen = int(with_all.argmax()) if state is None else labels.index(state)

    def log_odds(logs: np.ndarray) -> np.ndarray:
        return logs[..., chosen] - _log_sum(np.delete(logs, chosen, axis=-1), axis=-1)

    before, after = log_odds(without), log_odds(with_all)
    with np.errstate(invalid="ignore"):
        weight = np.where(before == after, 0.0, after - before)  # what is certain anyway gains nothing
    posteriors = np.exp(without - _log_sum(without, axis=1, keepdims=True))
    frame = pd.DataFrame(
        {
            "value": pd.array(list(findings.values()), dtype=object),
            "weight": weight,
            "surprise": np.maximum(surprise, 0),
            **{f"without:{s}": column for s, column in zip(labels.labels, posteriors.T, strict=True)},
        },
        index=pd.Index(list(findings), name="finding", tupleize_cols=False),
    ).iloc[np.argsort(-np.abs(weight), kind="stable")]
    posterior = dict(zip(labels.labels, np.exp(with_all - _log_sum(with_all)).tolist(), strict=True))
    frame.attrs.update(target=target, state=labels.labels[chosen], posterior=posterior)
    return frame
