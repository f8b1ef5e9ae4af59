"""Which observation would tell the most."""

import math
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from diffbayes.analysis.hypotheses import open_question
from diffbayes.errors import ImpossibleEvidenceError
from diffbayes.inference import Engine
from diffbayes.inference.evidence import Findings, Interventions, Likelihoods
from diffbayes.network import Label

_ROUNDING = 1e-14  # of the entropy; less than this is what independent variables get from rounding
_log_sum = np.logaddexp.reduce


def rank_observations(
    engine: Engine,
    target: Label,
    evidence: Findings = None,
    *,
    likelihoods: Likelihoods = None,
    do: Interventions = None,
    costs: Mapping[Label, float] | None = None,
) -> pd.DataFrame:
    """One row for each unobserved variable, most informative first. One sweep for each state of the target.

    - `bits`: its mutual information with the target, given the evidence.
    - `share`: the part of the target's remaining entropy, `frame.attrs["entropy"]`, that this is.
    - With `costs`: `cost`, which is 1 for an unlisted variable, and `bits_per_cost`, which orders the rows.

    >>> import diffbayes as db
    >>> rank_observations(db.Engine(db.examples.asia()), "lung", {"dysp": "yes"}).index[:2].tolist()
    ['either', 'xray']
    """
    target, case = open_question(engine, target, evidence, likelihoods, do)
    net, log_shares, given = engine.net, [], []
    for held in np.eye(len(net.states[target])):
        with suppress(ImpossibleEvidenceError):
            posterior = engine.query(case.within(target, held))
            log_shares.append(posterior.log_evidence)
            given.append(np.concatenate([posterior.array(v) for v in net.variables]))
    if not given:
        raise case.impossible()
    starts = [span.start for span in net.spans.values()]
    bits, share, entropy = _information(np.array(log_shares), np.array(given), starts)

    index = pd.Index(net.variables, name="variable", tupleize_cols=False)
    frame = pd.DataFrame({"bits": bits, "share": share}, index=index)
    if costs is not None:
        prices = np.ones(len(bits))
        for name, cost in costs.items():
            if not 0 < cost < math.inf:
                raise ValueError(f"the cost of {name!r} must be a positive number, not {cost}")
            prices[net.variable_labels.index(name)] = cost
        frame = frame.assign(cost=prices, bits_per_cost=bits / prices)
    frame = frame[[v != target and v not in case.observed for v in net.variables]]
    frame = frame.sort_values("share" if costs is None else "bits_per_cost", ascending=False, kind="stable")
    frame.attrs.update(target=target, entropy=entropy)
    return frame


def _information(
    log_shares: np.ndarray, given: np.ndarray, starts: list[int]
) -> tuple[np.ndarray, np.ndarray, float]:
    """Each variable's bits and their share of the target's entropy, and that entropy.

    `given` has all posteriors for each state of the target. The sum runs in logarithms, over terms of the
    form p log(p / q) - p + q. None is negative, so nothing cancels when the target is all but certain.
    """
    log_shares = log_shares - log_shares.max()
    log_shares = (log_shares - _log_sum(log_shares))[:, None]
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        log_joint = log_shares + np.log(given)
        log_marginal = _log_sum(log_joint, axis=0)
        gain = np.log(given) - log_marginal
        terms = np.where(
            gain > -30, log_joint + np.log((gain + np.expm1(-gain)).clip(0)), log_shares + log_marginal
        )
        log_nats = np.logaddexp.reduceat(_log_sum(terms, axis=0), starts)
        log_entropy = _log_sum(log_shares + np.log(-log_shares), axis=None)
        share = np.exp(log_nats - log_entropy)
    share, entropy = np.where(share > _ROUNDING, share.clip(max=1), 0.0), math.exp(log_entropy) / math.log(2)
    return share * entropy, share, entropy
