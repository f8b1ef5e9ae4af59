"""What each finding contributes to the answer."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import compress
from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd

from diffbayes.analysis.hypotheses import as_engine, open_question
from diffbayes.analysis.quantity import Quantity
from diffbayes.data.frames import Frame
from diffbayes.errors import ImpossibleEvidenceError
from diffbayes.inference import Engine, Evidence, Posterior
from diffbayes.inference.evidence import Findings, Interventions, Likelihoods
from diffbayes.network import Label, Labels, Network
from diffbayes.network.numeric.spread import Between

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
    force. For a number, `state` may be a range from `between`.

    A numeric node, or any learned number beside regressions, is explained by its mean unless a `state` is
    given. In place of the weight, `shift` is what the finding adds to that, and the last columns are
    `without:mean` and `without:std`. With numeric nodes each finding takes a query, and a number's surprise
    is that of a value near it.

    `frame.attrs` has the `target`, the `state` and the `posterior` with all findings; or the `mean` and
    the `std`.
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
        explained = _explain_numeric if engine._numeric else _explain_case
        return explained(engine, *open_question(engine, target, evidence, likelihoods, do), state)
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
    labels = engine.net._state_labels(target)
    findings = case.findings()
    spans = engine.net._spans
    outcomes = np.eye(len(labels.labels))
    if isinstance(state, Between):
        shares = Quantity.of(case, target, state).by_state(case)
        labels, state = _sides(state)
        outcomes = np.array([shares, 1 - shares])
    with_all = np.empty(len(labels.labels))
    without = np.empty((len(findings), len(labels.labels)))
    sizes = np.array([len(engine.net.states[v]) for v in findings], np.int64)
    places = [place for v in findings for place in range(spans[v].start, spans[v].stop)]
    for at, held in enumerate(outcomes):
        # The derivative by a finding's weights does not depend on the finding.
        with_all[at], logs, _ = engine._log_derivatives(
            case.within(target, held), list(findings), tables=False
        )
        with np.errstate(divide="ignore"):
            for v, weights in (*case.distributions.items(), (target, held)):  # these are not retracted
                logs[spans[v]] += np.log(weights)
        without[:, at] = np.logaddexp.reduceat(logs[places], sizes.cumsum() - sizes)
    if with_all.max() == -np.inf:
        raise _impossible(case, without.max(axis=1) > -np.inf)
    scales = [case.largest_likelihood(v) for v in findings]
    surprise = _log_sum(without, axis=1) + np.log(scales) - _log_sum(with_all)
    return _explanation(target, labels, state, findings, with_all, without, surprise)


def _explain_numeric(engine: Engine, target: Label, case: Evidence, state: Label) -> pd.DataFrame:
    is_number = target in engine.net._numeric
    # Whether a learned number got a table or a regression is nothing that the user chose.
    intervals = engine.net.intervals.get(target)
    is_learned = intervals is not None and intervals.means is not None and not engine.net._by_expression
    if (is_number or is_learned) and state is None:
        return explain_mean(engine, target, case)
    quantity = None if state is None else Quantity.of(case, target, state)
    posteriors, surprise = _retracted(engine, target, case)
    if quantity and (is_number or isinstance(state, Between)):
        labels, state = _sides(quantity.state)
        probabilities = np.array([(p, 1 - p) for p in map(quantity.read, posteriors)])
    else:
        labels = engine.net._state_labels(target)
        probabilities = np.array([each.array(target) for each in posteriors])
    with np.errstate(divide="ignore"):
        logs = np.log(probabilities.clip(0))
    return _explanation(target, labels, state, _findings(case), logs[0], logs[1:], np.array(surprise))


def _findings(case: Evidence) -> dict[Label, Label]:
    """With the number in place of its interval, where regressions read that."""
    net = case.net
    read = () if net._is_tabled or net._by_expression else case.numbers.keys() - net._numeric
    numbers = {v: net.intervals[v]._plain(case.numbers[v]) for v in read}
    return {v: numbers.get(v, value) for v, value in case.findings().items()}


def _retracted(engine: Engine, target: Label, case: Evidence) -> tuple[list[Posterior], list[float]]:
    """The posterior with all findings and then those without each, and each finding's surprise."""
    from diffbayes.analysis.numeric.retracting import retracted  # which loads SciPy

    with_all, without, surprise = retracted(engine, target, case)
    if with_all is None:
        raise _impossible(case, [each is not None for each in without])
    return [with_all, *without], surprise


def _sides(event: Label) -> tuple[Labels, str]:
    return Labels([str(event), "otherwise"], "state"), str(event)


def _impossible(case: Evidence, is_culprit: Iterable[bool]) -> ImpossibleEvidenceError:
    culprits = ", ".join(map(str, compress(case.findings(), is_culprit)))
    remedy = f". Retracting any one of these makes it possible: {culprits}" if culprits else ""
    return ImpossibleEvidenceError(f"{case.impossible()}{remedy}")


def explain_mean(engine: Engine, target: Label, case: Evidence) -> pd.DataFrame:
    """What `explain` gives for a numeric node, for any target that has a mean."""
    findings = _findings(case)
    posteriors, surprise = _retracted(engine, target, case)
    mean, *means = (each.mean(target) for each in posteriors)
    std, *stds = (each.std(target) for each in posteriors)
    columns = {
        "value": pd.array(list(findings.values()), dtype=object),
        "shift": [mean - each for each in means],
        "surprise": surprise,
        "without:mean": means,
        "without:std": stds,
    }
    frame = pd.DataFrame(columns, pd.Index(list(findings), name="finding", tupleize_cols=False))
    frame = frame.sort_values("shift", key=abs, ascending=False, kind="stable")
    frame.attrs.update(target=target, mean=mean, std=std)
    return frame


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
    classes = Labels(model.classes_.tolist(), "class")
    surprise = log_evidence[1:] - log_evidence[0]
    return _explanation(
        model.target_name_, classes, state, findings, log_posteriors[0], log_posteriors[1:], surprise
    )


def _explain_rows(
    model: FittedClassifier, X: Frame, state: Label, columns: Sequence[str] | None
) -> pd.DataFrame:
    labels = Labels(model.classes_.tolist(), "class")
    chosen = None if state is None else labels.index(state)
    findings, logs, log_evidence = model.retractions_by_row(X)
    count = len(findings)
    rows, features = np.nonzero(findings.notna().to_numpy())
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
        own = np.where(is_chosen, logs, -np.inf)
        others = np.where(is_chosen, -np.inf, logs)
        return own.max(axis=1) - _log_sum(others, axis=1)

    before = log_odds(without)
    after = log_odds(with_all)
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
