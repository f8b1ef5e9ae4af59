"""Which observation would tell the most."""

import itertools
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from diffbayes.analysis.hypotheses import as_engine, open_question
from diffbayes.errors import ImpossibleEvidenceError, TooLargeError
from diffbayes.inference import Engine, Evidence
from diffbayes.inference.engine import Targets
from diffbayes.inference.evidence import Findings, Interventions, Likelihoods
from diffbayes.network import Label, Network

_ROUNDING = 1e-14  # of the entropy; less than this is what independent variables get from rounding
_MAX_JOINT_STATES = 2**14
_MAX_CELLS = 2**24
_log_sum = np.logaddexp.reduce


def rank_observations(
    engine: Network | Engine,
    target: Targets,
    evidence: Findings = None,
    *,
    likelihoods: Likelihoods = None,
    do: Interventions = None,
    costs: Mapping[Label, float] | None = None,
    candidates: Targets = None,
) -> pd.DataFrame:
    """One row for each unobserved variable, most informative first. One sweep for each state of the target.

    A list of targets is taken as one variable, whose states are their joint states. With `candidates`, only
    those variables get a row.

    - `bits`: its mutual information with the target, given the evidence.
    - `share`: the part of the target's remaining entropy, `frame.attrs["entropy"]`, that this is.
    - With `costs`: `cost`, which is 1 for an unlisted variable, and `bits_per_cost`, which orders the rows.

    A numeric target takes a query at each of a few values. Its entropy is infinite, and `share` is then
    1 - 4 ** -bits: for normal numbers, the part of the target's variance that the observation would explain.

    >>> import diffbayes as db
    >>> rank_observations(db.examples.asia(), "lung", {"dysp": "yes"}).index[:2].tolist()
    ['either', 'xray']
    """
    engine = as_engine(engine)
    targets = engine.net._named(target)
    if not targets:
        raise ValueError("there must be at least one target")
    for each in targets:
        _, case = open_question(engine, each, evidence, likelihoods, do)
    net, settled = engine.net, {*targets, *case.observed}
    allowed = set(net.variables if candidates is None else net._named(candidates))
    rows = [v for v in net.variables if v in allowed and v not in settled]
    prices = {}
    for name, cost in (costs or {}).items():
        if not 0 < cost < math.inf:
            raise ValueError(f"the cost of {name!r} must be a positive number, not {cost}")
        prices[net.variable(name)] = cost

    if engine._numeric:
        bits, share, entropy = _numeric_information(engine, case, targets, rows)
    else:
        starts = np.cumsum([0, *(len(net.states[v]) for v in rows)])[:-1]
        bits, share, entropy = _information(*_posteriors_by_state(engine, case, targets, rows), starts)
    index = pd.Index(rows, name="variable", tupleize_cols=False)
    frame = pd.DataFrame({"bits": bits, "share": share}, index=index)
    if costs is not None:
        paid = np.array([prices.get(v, 1) for v in rows], float)
        frame = frame.assign(cost=paid, bits_per_cost=bits / paid)
    frame = frame.sort_values("share" if costs is None else "bits_per_cost", ascending=False, kind="stable")
    frame.attrs.update(target=targets[0] if len(targets) == 1 else targets, entropy=entropy)
    return frame


def _posteriors_by_state(
    engine: Engine, case: Evidence, targets: list[Label], variables: list[Label]
) -> tuple[np.ndarray, np.ndarray]:
    """For each possible joint state of the targets: its log probability, and the variables' posteriors."""
    log_shares, given = [], []
    for held in _by_state(case, targets, variables):
        with suppress(ImpossibleEvidenceError):
            posterior = engine.exact_only().query(held, variables)
            log_shares.append(posterior.log_evidence)
            given.append(np.concatenate([np.empty(0), *map(posterior.array, variables)]))
    if not given:
        raise case.impossible()
    return np.array(log_shares), np.array(given)


def _by_state(case: Evidence, targets: list[Label], variables: list[Label]) -> Iterator[Evidence]:
    sizes = [len(case.net.states[v]) for v in targets]
    most = min(_MAX_JOINT_STATES, _MAX_CELLS // (1 + sum(len(case.net.states[v]) for v in variables)))
    if len(targets) > 1 and math.prod(sizes) > most:
        raise TooLargeError(
            f"these {len(targets):,} targets have over {most:,} joint states, and each takes a query; "
            "rank for the likeliest few of them"
        )
    for positions in itertools.product(*map(range, sizes)):
        held = case
        for target, size, position in zip(targets, sizes, positions, strict=True):
            held = held.within(target, np.arange(size) == position)
        yield held


def _numeric_information(
    engine: Engine, case: Evidence, targets: list[Label], variables: list[Label]
) -> tuple[np.ndarray, np.ndarray, float]:
    """As `_information`, on a network with numeric nodes."""
    from diffbayes.analysis.numeric.mutual import bits_about_number, in_common_cells  # which loads SciPy
    from diffbayes.analysis.numeric.queries import Queries

    numbers = [v for v in targets if v in engine.net._numeric]
    if numbers and len(targets) > 1:
        raise ValueError(f"{numbers[0]!r} is a number, so it must be the only target")
    with Queries(engine) as queries:
        if numbers:
            bits = bits_about_number(queries, case, numbers[0], variables)
            bits[bits < _ROUNDING] = 0
            return bits, 1 - 4.0**-bits, math.inf
        answers = [queries.ask(held, variables) for held in _by_state(case, targets, variables)]
    if not (possible := [each for each in answers if each is not None]):
        raise case.impossible()
    cells = [in_common_cells(possible, v) for v in variables]
    starts = np.cumsum([0, *(own.shape[1] for own in cells)])[:-1]
    log_shares = np.array([each.log_evidence for each in possible])
    return _information(log_shares, np.hstack([np.empty((len(possible), 0)), *cells]), starts)


def _information(
    log_shares: np.ndarray, given: np.ndarray, starts: np.ndarray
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
