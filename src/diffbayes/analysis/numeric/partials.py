"""The derivatives by the table entries of a network that has numeric nodes too.

The probability of the evidence is linear in each column of a table. So its derivative by one entry is its
value with the column's parents held to their states, and with all of the column's probability on that entry.
"""

import warnings
from collections.abc import Iterator

import numpy as np

from diffbayes.analysis.numeric.queries import Queries, requisite
from diffbayes.analysis.quantity import Halves, Quantity
from diffbayes.inference import Engine, Evidence, Posterior
from diffbayes.inference.derivatives import LogDerivatives
from diffbayes.network import BayesNet

_MOST_QUERIES = {True: 200, False: 48}  # by whether they are exact, and so quick

Partials = tuple[np.ndarray, float, float]
"""(2, entries) logarithms, and the `low` and the `span` of `Halves`."""


def numeric_halves(queries: Queries, case: Evidence, quantity: Quantity, posterior: Posterior) -> Halves:
    net = queries.engine.net
    assert isinstance(net, BayesNet)
    values = np.concatenate([np.empty(0), *(table.ravel() for _, table in net.parameters)])
    answer = quantity.read(posterior)
    is_learned = queries.engine._numeric and queries.engine._numeric.solver.members and not net.noisy
    columns = [] if is_learned else list(_columns(net, case, quantity, len(values)))
    if is_learned and len(values):
        from diffbayes.analysis.numeric.learned import learned_partials

        partials, low, span = learned_partials(net, case, quantity)
        partials += posterior.log_evidence
    elif (count := sum(len(places) for places, _ in columns)) <= _MOST_QUERIES[posterior.exact]:
        partials, low, span = _asked(queries, quantity, answer, values, columns)
    else:
        warnings.warn(
            f"{count:,} table entries would take a query each, so their effects are those in "
            "`net.discretized()`",
            stacklevel=4,
        )
        partials, low, span = _discretized(queries.engine, case, quantity)
    share = np.clip((answer - low) / span, 0, 1)
    with np.errstate(divide="ignore"):
        totals = posterior.log_evidence + np.log([share, 1 - share])
        weights = net._by_factor(np.log(values))
    for half, total in zip(partials, totals, strict=True):
        for own, logs in zip(net._by_factor(half), weights, strict=True):
            # Each table must give the answer itself, whatever the errors of its own queries.
            if min(summed := np.logaddexp.reduce(own + logs, axis=None), total) > -np.inf:
                own += total - summed
    yes, no = (LogDerivatives(total, np.empty(0), half) for half, total in zip(partials, totals, strict=True))
    return Halves(yes, no, low, span)


def _columns(
    net: BayesNet, case: Evidence, quantity: Quantity, count: int
) -> Iterator[tuple[np.ndarray, Evidence]]:
    """Those that can matter: the places of the entries, and the evidence with the parents held."""
    needed = set(requisite(case, [quantity.target]).tables).difference(case.do)
    for ((v, *parents), _), places in zip(net.parameters, net._by_factor(np.arange(count)), strict=True):
        for setting in np.ndindex(places.shape[1:]) if v in needed else ():
            pairs = list(zip(parents, setting, strict=True))
            if all(case.weights[net._spans[parent]][at] for parent, at in pairs):
                held = case
                for parent, at in pairs:
                    held = held.within(parent, np.arange(len(net.states[parent])) == at)
                yield places[:, *setting], held


def _asked(
    queries: Queries,
    quantity: Quantity,
    answer: float,
    values: np.ndarray,
    columns: list[tuple[np.ndarray, Evidence]],
) -> Partials:
    net = queries.engine.net
    assert isinstance(net, BayesNet)
    logs = np.full(len(values), -np.inf)
    answers = np.full(len(values), answer)
    is_possible = net._adjustable() | (values > 0)
    for places, held in columns:
        for place in places[is_possible[places]]:
            entries = values.copy()
            entries[places] = places == place
            tables = net._definitions_from(entries)
            if (posterior := queries.ask(held, [quantity.target], tables=tables)) is not None:
                logs[place] = posterior.log_evidence
                answers[place] = quantity.read(posterior)
    low, high = (answers.min(initial=answer), answers.max(initial=answer)) if quantity.is_mean else (0, 1)
    span = high - low or 1.0
    shares = ((answers - low) / span).clip(0, 1)
    with np.errstate(divide="ignore"):
        return logs + np.log([shares, 1 - shares]), float(low), float(span)


def _discretized(engine: Engine, case: Evidence, quantity: Quantity) -> Partials:
    other = engine._discretized
    halves = Halves.of_tables(other, case.on(other.net), quantity)
    scopes = [scope for scope, _ in other.net.parameters]
    partials = []
    for half in (halves.yes, halves.no):
        by_scope = dict(zip(scopes, other.net._by_factor(half.entries), strict=True))
        partials.append(np.concatenate([by_scope[scope].ravel() for scope, _ in engine.net.parameters]))
    return np.array(partials), halves.low, halves.span
