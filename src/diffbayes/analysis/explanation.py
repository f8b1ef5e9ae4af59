"""What each finding contributes to the answer."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd

from diffbayes.analysis.hypotheses import as_engine, open_question
from diffbayes.data.frames import Frame
from diffbayes.errors import ImpossibleEvidenceError
from diffbayes.inference import Engine, Evidence
from diffbayes.inference.evidence import Findings, Interventions, Likelihoods
from diffbayes.network import Label, Labels, Network

_log_sum = np.logaddexp.reduce


@runtime_checkable
class FittedClassifier(Protocol):
    classes_: np.ndarray
    target_name_: str

    def retractions(self, row: object) -> tuple[dict[str, Label], np.ndarray, np.ndarray]: ...

    def retractions_by_row(self, X: Frame) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]: ...


@runtime_checkable
class Pipeline(Protocol):
    """scikit-learn's, which this layer does not import."""

    steps: Sequence[tuple[str, object]]

    def __getitem__(self, steps: slice) -> "_Transformer": ...


class _Transformer(Protocol):
    def transform(self, X: Frame) -> Frame: ...

    def get_feature_names_out(self) -> np.ndarray: ...


def explain(
    engine: Network | Engine | FittedClassifier | Pipeline,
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
    - `surprise`: -log P(this finding | the other findings). An ensemble's is the mean of its generative
      networks'.
    - `without:<state>`: the target's posterior with this finding retracted.

    A likelihood is a finding too, scaled to a largest weight of 1. An intervention is none, and stays in
    force.

    `frame.attrs` has the `target`, the `state` and the `posterior` with all findings.
    For a fitted classifier, call `explain(model, row)`; the findings are the row's cells. For a table of
    several rows the index is (row, finding), and a column `state` says what each row's weights are for. For
    a Pipeline that ends in a classifier, the findings are the cells that reach it.

    >>> import diffbayes as db
    >>> why = explain(db.examples.asia(), "lung", {"smoke": "yes", "xray": "yes"})
    >>> why["without:yes"].round(3).to_dict()
    {'xray': 0.1, 'smoke': 0.489}
    """
    if isinstance(engine, Network | Engine) or not isinstance(engine, FittedClassifier | Pipeline):
        engine = as_engine(engine)
        return _explain_case(engine, *open_question(engine, target, evidence, likelihoods, do), state)
    if likelihoods or do:
        raise ValueError("a classifier takes a row alone; for likelihoods or do, ask one of its networks_")
    rows, name = (target, None) if evidence is None else (evidence, target)
    model, rows, columns = _last_step(engine, rows)
    if name is not None:
        Labels([model.target_name_], "target", "of this classifier").index(name)
    if _is_table(rows) and np.shape(rows)[0] > 1:
        return _explain_rows(model, rows, state, columns)
    return _explain_row(model, rows, state, columns)


def _explain_case(engine: Engine, target: Label, case: Evidence, state: Label) -> pd.DataFrame:
    labels, findings, spans = engine.net._state_labels(target), case.findings(), engine.net._spans
    with_all, without = np.empty(len(labels.labels)), np.empty((len(findings), len(labels.labels)))
    sizes = np.array([len(engine.net.states[v]) for v in findings], np.int64)
    places = [place for v in findings for place in range(spans[v].start, spans[v].stop)]
    for at, held in enumerate(np.eye(len(with_all))):
        # The derivative by a finding's weights does not depend on the finding.
        with_all[at], logs, _ = engine._log_derivatives(
            case.within(target, held), list(findings), tables=False
        )
        with np.errstate(divide="ignore"):
            for v, weights in (*case.distributions.items(), (target, held)):  # these are not retracted
                logs[spans[v]] += np.log(weights)
        without[:, at] = np.logaddexp.reduceat(logs[places], sizes.cumsum() - sizes)
    if with_all.max() == -np.inf:
        culprits = [str(v) for v, row in zip(findings, without, strict=True) if row.max() > -np.inf]
        remedy = f". Retracting any one of these makes it possible: {', '.join(culprits)}" if culprits else ""
        raise ImpossibleEvidenceError(f"{case.impossible()}{remedy}")
    scales = [case.largest_likelihood(v) for v in findings]
    surprise = _log_sum(without, axis=1) + np.log(scales) - _log_sum(with_all)
    return _explanation(target, labels, state, findings, with_all, without, surprise)


def _is_table(rows: Frame) -> bool:
    return len(getattr(rows, "shape", None) or np.shape(np.asarray(rows, object))) == 2


def _last_step(model: object, rows: Frame) -> tuple[FittedClassifier, Frame, Sequence[str] | None]:
    """The classifier, the rows as they reach it, and their columns' names if an array has lost them."""
    columns = None
    while isinstance(model, Pipeline):
        if len(model.steps) > 1:
            if not _is_table(rows):
                rows = pd.DataFrame([rows]) if isinstance(rows, Mapping | pd.Series) else [rows]
            index = rows.index if isinstance(rows, pd.DataFrame) else None
            rows = model[:-1].transform(rows)
            columns = None
            if isinstance(rows, np.ndarray):
                with suppress(AttributeError):  # not every transformer names its output
                    columns = model[:-1].get_feature_names_out().tolist()
                rows = pd.DataFrame(rows, index).add_prefix("x")
        model = model.steps[-1][1]
    if not isinstance(model, FittedClassifier):
        raise TypeError(f"a Pipeline must end in a fitted classifier of diffbayes, not in {model!r}")
    return model, rows, columns


def _explain_row(
    model: FittedClassifier, row: Frame, state: Label, columns: Sequence[str] | None
) -> pd.DataFrame:
    findings, log_posteriors, log_evidence = model.retractions(row)
    if columns is not None:
        findings = {columns[row.columns.get_loc(name)]: found for name, found in findings.items()}
    classes, surprise = Labels(model.classes_.tolist(), "class"), log_evidence[1:] - log_evidence[0]
    return _explanation(
        model.target_name_, classes, state, findings, log_posteriors[0], log_posteriors[1:], surprise
    )


def _explain_rows(
    model: FittedClassifier, X: Frame, state: Label, columns: Sequence[str] | None
) -> pd.DataFrame:
    labels = Labels(model.classes_.tolist(), "class")
    chosen = None if state is None else labels.index(state)
    findings, logs, log_evidence = model.retractions_by_row(X)
    count, (rows, features) = len(findings), np.nonzero(findings.notna().to_numpy())
    states = (logs[:count].argmax(axis=1) if chosen is None else np.full(count, chosen))[rows]
    surprise = log_evidence[count:] - log_evidence[rows]
    frame = _effects(labels, states, findings.to_numpy()[rows, features], logs[rows], logs[count:], surprise)
    frame.insert(1, "state", model.classes_[states])
    names = findings.columns if columns is None else pd.Index(columns)
    frame.index = pd.MultiIndex.from_arrays(
        [findings.index.to_flat_index()[rows], names[features]], names=["row", "finding"]
    )
    frame.attrs.update(target=model.target_name_)
    return frame.iloc[np.lexsort([-frame["weight"].abs().to_numpy(), rows])]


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
    frame = _effects(labels, np.array([chosen]), list(findings.values()), with_all[None], without, surprise)
    frame.index = pd.Index(list(findings), name="finding", tupleize_cols=False)
    frame = frame.iloc[np.argsort(-frame["weight"].abs().to_numpy(), kind="stable")]
    posterior = dict(zip(labels.labels, np.exp(with_all - _log_sum(with_all)).tolist(), strict=True))
    frame.attrs.update(target=target, state=labels.labels[chosen], posterior=posterior)
    return frame


def _effects(
    labels: Labels,
    states: np.ndarray,
    values: Sequence[Label],
    with_all: np.ndarray,
    without: np.ndarray,
    surprise: np.ndarray,
) -> pd.DataFrame:
    """A row for each finding. `states` and `with_all` have a line for each, or one for all."""
    is_chosen = states[:, None] == np.arange(len(labels.labels))

    def log_odds(logs: np.ndarray) -> np.ndarray:
        own, others = np.where(is_chosen, logs, -np.inf), np.where(is_chosen, -np.inf, logs)
        return own.max(axis=1) - _log_sum(others, axis=1)

    before, after = log_odds(without), log_odds(with_all)
    with np.errstate(invalid="ignore"):
        weight = np.where(before == after, 0.0, after - before)  # what is certain anyway gains nothing
    posteriors = np.exp(without - _log_sum(without, axis=1, keepdims=True))
    return pd.DataFrame(
        {
            "value": pd.array(values, dtype=object),
            "weight": weight,
            "surprise": np.maximum(surprise, 0),
            **{f"without:{s}": column for s, column in zip(labels.labels, posteriors.T, strict=True)},
        }
    )
