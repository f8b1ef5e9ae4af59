"""How an answer depends on each number in the tables."""

from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from diffbayes.analysis.entries import Entries
from diffbayes.analysis.hypotheses import as_engine, open_question
from diffbayes.inference import Engine
from diffbayes.inference.evidence import Findings, Interventions, Likelihoods
from diffbayes.kernels.analysis.covariation import covariation
from diffbayes.network import BayesNet, Label, Network

_ROUNDING = 1e-9
_entries = WeakKeyDictionary[Engine, Entries]()  # naming all entries takes longer than the sweeps


def sensitivity(
    engine: Network | Engine,
    target: Label,
    state: Label,
    evidence: Findings = None,
    *,
    likelihoods: Likelihoods = None,
    do: Interventions = None,
    goal: float | None = None,
) -> pd.DataFrame:
    """One row for each table entry P(`variable` = `state` | `given`) = `value`, steepest first. Two sweeps.

    `derivative` is that of P(target = state | evidence), which is `frame.attrs["probability"]`, by the entry.
    The rest of the entry's column covaries in proportion; beside an entry of 1, in equal parts. A noisy
    node has rows for its own parameters, with `given` as in "pump=failed alone", or "leak".

    With a `goal`, `new_value` is what that entry alone would have to be for the answer to equal the goal, or
    NaN if no probability would do, and `change` is the difference. The smallest change then comes first.

    >>> import diffbayes as db
    >>> top = sensitivity(db.examples.asia(), "lung", "yes", {"smoke": "yes"}, goal=0.3).iloc[0]
    >>> top["variable"], top["given"], round(abs(float(top["change"])), 3)
    ('lung', 'smoke=yes', 0.2)
    """
    engine = as_engine(engine)
    target, case = open_question(engine, target, evidence, likelihoods, do)
    net = engine.net
    if not isinstance(net, BayesNet):
        raise ValueError("sensitivity needs a Bayesian network; for a Markov network, use `gradients`")
    if goal is not None and not 0 <= goal <= 1:
        raise ValueError(f"the goal must be a probability, not {goal}")
    position = net._state_labels(target).index(state)
    chosen = np.arange(len(net.states[target])) == position
    halves = [
        engine._log_derivatives(case.within(target, held), [], tables=True) for held in (chosen, ~chosen)
    ]
    if engine not in _entries:
        _entries[engine] = Entries(net)
    entries = _entries[engine]
    values = entries.values
    log_total = np.logaddexp(halves[0].log_evidence, halves[1].log_evidence)
    if log_total == -np.inf:
        raise case.impossible()

    log_yes, log_no = (half.log_evidence - log_total for half in halves)
    partials = (halves[0].entries[: len(values)] - log_total, halves[1].entries[: len(values)] - log_total)
    aim = np.nan if goal is None else goal
    derivatives, new_values = covariation(entries.shapes, values, partials, (log_yes, log_no), aim)
    del halves, partials
    numbers, rank = {"value": values, "derivative": derivatives}, -np.abs(derivatives)
    if goal is not None:
        if np.allclose(np.exp([log_yes, log_no]), [goal, 1 - goal], rtol=_ROUNDING, atol=0):
            new_values = values
        numbers |= {"new_value": new_values, "change": new_values - values}
        rank = np.where(np.isnan(new_values), np.inf, np.abs(numbers["change"]))
    # Most entries usually have no effect; those keep the network's order.
    matters = rank != (0 if goal is None else np.inf)
    leading = np.flatnonzero(matters)
    fractions, exponents = np.frexp(rank[leading])  # an entry and its only rival tie, whatever the rounding
    rank[leading] = np.ldexp(np.trunc(fractions * 2**40), exponents - 40)
    ranked = numbers["derivative" if goal is None else "change"]
    ranked[leading] = np.copysign(rank[leading], ranked[leading])
    order = np.concatenate([leading[np.argsort(rank[leading], kind="stable")], np.flatnonzero(~matters)])
    order = order[entries.adjustable[order]]

    numbers = {name: column.take(order) for name, column in numbers.items()}
    del values, derivatives, new_values, rank, ranked, leading, fractions, exponents  # room for the names
    frame = pd.DataFrame(entries.names(order) | numbers, copy=False)
    frame.attrs.update(target=target, state=net.states[target][position], probability=float(np.exp(log_yes)))
    return frame
