"""What each finding contributes to the answer."""

from typing import Any

import numpy as np
import pandas as pd

from diffbayes.analysis.hypotheses import derivatives_given, open_question
from diffbayes.errors import ImpossibleEvidenceError
from diffbayes.inference import Engine
from diffbayes.inference.evidence import Findings
from diffbayes.network import Label, Labels

_log_sum = np.logaddexp.reduce


def explain(engine: Any, target: Any, evidence: Any = None, *, state: Label = None) -> pd.DataFrame:
    """One row for each finding, weightiest first. Takes one sweep for each state of the target.

    - `value`: what was found.
    - `weight`: its weight of evidence for `state` (default: the most probable), given the other findings:
      the natural log of the factor by which it multiplies the odds.
    - `surprise`: -log P(this finding | the other findings).
    - `without:<state>`: the target's posterior with this finding withdrawn.

    `frame.attrs` has the `target`, the `state` and the `posterior` with all findings.
    For a fitted classifier, call `explain(model, row)`; the findings are the row's cells.

    >>> import diffbayes as db
    >>> why = explain(db.Engine(db.examples.asia()), "lung", {"smoke": "yes", "xray": "yes"})
    >>> why["without:yes"].round(3).to_dict()
    {'xray': 0.1, 'smoke': 0.489}
    """
    if hasattr(engine, "predict_proba"):
        return _explain_row(engine, target, evidence, state)
    return _explain_case(engine, target, evidence, state)


def _explain_case(engine: Engine, target: Label, evidence: Findings | None, state: Label) -> pd.DataFrame:
    target, case = open_question(engine, target, evidence)
    model, labels = engine.model, engine.net.state_labels(target)
    wanted = model.problem.leaves(False, model.flags(case.observed))
    with_all, without = np.empty(len(labels.labels)), np.empty((len(case.observed), len(labels.labels)))
    for at in range(len(with_all)):
        # The derivative by a finding's indicator does not depend on the finding.
        logs = derivatives_given(engine, case, target, np.arange(len(with_all)) == at, wanted)
        with_all[at] = logs.log_total
        without[:, at] = [_log_sum(logs.states[model.spans[v]]) for v in case.observed]
    if with_all.max() == -np.inf:
        culprits = [str(v) for v, row in zip(case.observed, without, strict=True) if row.max() > -np.inf]
        remedy = f". Withdrawing any one of these makes it possible: {', '.join(culprits)}" * bool(culprits)
        raise ImpossibleEvidenceError(f"{case.impossible()}{remedy}")
    surprise = _log_sum(without, axis=1) - _log_sum(with_all)
    return _explanation(target, labels, state, case.observed, with_all, without, surprise)


def _explain_row(model: Any, target: Any, row: Any, state: Label) -> pd.DataFrame:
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
    findings: Findings,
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
