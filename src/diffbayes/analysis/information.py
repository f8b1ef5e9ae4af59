"""Which observation would tell the most."""

import itertools
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from diffbayes.analysis.faults import information_about_many
from diffbayes.analysis.hypotheses import as_engine, open_question
from diffbayes.errors import ImpossibleEvidenceError
from diffbayes.inference import Engine, Evidence
from diffbayes.inference.engine import Targets
from diffbayes.inference.evidence import Findings, Interventions, Likelihoods
from diffbayes.network import Label, Network
from diffbayes.network.annotations import Role

_ROUNDING = 1e-14  # of the entropy; less than this is what independent variables get from rounding
_MAX_QUERIES = 256  # one for each joint state of the targets; beyond that, one for each row is quicker
_log_sum = np.logaddexp.reduce


def rank_observations(
    engine: Network | Engine,
    target: Targets = None,
    evidence: Findings = None,
    *,
    likelihoods: Likelihoods = None,
    do: Interventions = None,
    costs: Mapping[Label, float] | None = None,
    candidates: Targets = None,
) -> pd.DataFrame:
    """One row for each unobserved variable, most informative first. One sweep for each state of the target.

    A list of targets is taken as one variable, whose states are their joint states. With `candidates`, only
    those variables get a row. A model's own `Diagnosis` annotations give the defaults: its faults are the
    targets, its observations are the candidates, and their costs count unless `costs` has others.

    - `bits`: its mutual information with the target, given the evidence.
    - `share`: the part of the target's remaining entropy, `frame.attrs["entropy"]`, that this is.
    - With costs: `cost`, and `bits_per_cost`, which orders the rows. What is free comes first. A candidate
      without a cost costs 1. Any other variable may not be observable, so it has NaN, and comes last.

    If the targets have over 65,536 joint states, their entropy is sampled. So are the bits of a variable on
    which that many of their states bear, and a column `error` then has each row's margin at 95%.

    A numeric target takes a query at each of a few values. Its entropy is infinite, and `share` is then
    1 - 4 ** -bits: for normal numbers, the part of the target's variance that the observation would explain.

    >>> import diffbayes as db
    >>> rank_observations(db.examples.asia(), "lung", {"dysp": "yes"}).index[:2].tolist()
    ['either', 'xray']
    """
    engine = as_engine(engine)
    net = engine.net
    case = Evidence(engine.net, evidence, likelihoods, do)
    targets = _open_faults(case) if target is None else net._named(target)
    if not targets:
        raise ValueError("there must be at least one target")
    for each in targets:
        open_question(engine, each, case, None, None)
    named = set(_with_role(net, "observation") if candidates is None else net._named(candidates))
    allowed = named if named or candidates is not None else set(net.variables)
    allowed = allowed.union(net._named(costs)) if costs and candidates is None else allowed
    settled = {*targets, *case.observed}
    rows = [v for v in net.variables if v in allowed and v not in settled]
    prices = _prices(engine, case, rows, costs or {})

    columns, entropy = _columns(engine, case, targets, rows)
    frame = pd.DataFrame(columns, index=pd.Index(rows, name="variable", tupleize_cols=False))
    frame = frame.sort_values("share", ascending=False, kind="stable")
    if prices or costs is not None:
        paid = np.array([prices.get(v, 1 if v in named else np.nan) for v in frame.index], float)
        worth = (frame["bits"] / paid).mask((frame["bits"] == 0) & (paid == 0), 0.0)
        frame = frame.assign(cost=paid, bits_per_cost=worth)
        frame = frame.sort_values("bits_per_cost", ascending=False, kind="stable")
    frame.attrs.update(target=targets[0] if len(targets) == 1 else targets, entropy=entropy)
    return frame


def _with_role(net: Network, role: Role) -> list[Label]:
    return [v for v in net.variables if net.annotations[v].diagnosis.role == role]


def _open_faults(case: Evidence) -> list[Label]:
    if not (faults := _with_role(case.net, "fault")):
        raise ValueError("there must be at least one target: name a `target`, or mark the model's faults")
    if not (left := [v for v in faults if v not in case.observed]):
        raise ValueError("every fault is among the findings, so nothing is left to find out")
    return left


def _prices(
    engine: Engine, case: Evidence, rows: list[Label], costs: Mapping[Label, float]
) -> dict[Label, float]:
    """A stored cost that depends on other variables counts as its expectation."""
    net = engine.net
    prices = {net.variable(name): cost for name, cost in costs.items()}
    for v in (v for v in rows if v not in prices):
        if given := (diagnosis := net.annotations[v].diagnosis).cost_given:
            joint = engine.joint([parent for parent, _ in next(iter(given))], case)
            options = ([(u, state) for state in own] for u, own in joint.states.items())
            if set(settings := list(itertools.product(*options))) != set(given):
                raise ValueError(f"the stored cost of {v!r} is for other states than the network has now")
            prices[v] = float(np.asarray(joint).ravel() @ [given[setting] for setting in settings])
        elif diagnosis.cost is not None:
            prices[v] = diagnosis.cost
    for v, cost in prices.items():
        if not 0 <= cost < math.inf:
            raise ValueError(f"the cost of {v!r} must be a finite number from 0 up, not {cost}")
    return prices


def _columns(
    engine: Engine, case: Evidence, targets: list[Label], rows: list[Label]
) -> tuple[dict[str, np.ndarray], float]:
    """With the targets' entropy."""
    net = engine.net
    is_many = len(targets) > 1 and math.prod(len(net.states[v]) for v in targets) > _MAX_QUERIES
    if is_many and not net._numeric.intersection(targets, net._by_expression):
        engine, case = engine._with_states(case, "rank_observations")
        bits, errors, entropy = information_about_many(engine, case, targets, rows)
        share = (bits / entropy).clip(max=1) if entropy > 0 else np.zeros(len(rows))
        return {"bits": bits, "share": share} | ({"error": errors} if errors.any() else {}), entropy
    if engine._numeric:
        bits, share, entropy = _numeric_information(engine, case, targets, rows)
    else:
        starts = np.cumsum([0, *(len(net.states[v]) for v in rows)])[:-1]
        bits, share, entropy = _information(*_posteriors_by_state(engine, case, targets, rows), starts)
    return {"bits": bits, "share": share}, entropy


def _posteriors_by_state(
    engine: Engine, case: Evidence, targets: list[Label], variables: list[Label]
) -> tuple[np.ndarray, np.ndarray]:
    """For each possible joint state of the targets: its log probability, and the variables' posteriors."""
    log_shares = []
    given = []
    for held in _by_state(case, targets):
        with suppress(ImpossibleEvidenceError):
            posterior = engine.exact_only().query(held, variables)
            log_shares.append(posterior.log_evidence)
            given.append(np.concatenate([np.empty(0), *map(posterior.array, variables)]))
    if not given:
        raise case.impossible()
    return np.array(log_shares), np.array(given)


def _by_state(case: Evidence, targets: list[Label]) -> Iterator[Evidence]:
    sizes = [len(case.net.states[v]) for v in targets]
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

    # Beside other targets, a learned number counts as its interval.
    numbers = [
        v
        for v in targets
        if v in engine.net._numeric and (len(targets) == 1 or v in engine.net._by_expression)
    ]
    if numbers and len(targets) > 1:
        raise ValueError(f"{numbers[0]!r} is a number, so it must be the only target")
    with Queries(engine) as queries:
        if numbers:
            bits = bits_about_number(queries, case, numbers[0], variables)
            bits[bits < _ROUNDING] = 0
            return bits, 1 - 4.0**-bits, math.inf
        answers = [queries.ask(held, variables) for held in _by_state(case, targets)]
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
    share = np.where(share > _ROUNDING, share.clip(max=1), 0.0)
    entropy = math.exp(log_entropy) / math.log(2)
    return share * entropy, share, entropy
