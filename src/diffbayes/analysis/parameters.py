"""How an answer depends on each number in the tables, and on each named parameter."""

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from diffbayes.analysis.entries import Entries
from diffbayes.analysis.hypotheses import as_engine, open_question
from diffbayes.analysis.quantity import Halves, Quantity
from diffbayes.analysis.study import studied
from diffbayes.inference import Engine
from diffbayes.inference.evidence import Findings, Interventions, Likelihoods
from diffbayes.kernels.analysis.covariation import covariation
from diffbayes.network import BayesNet, Label, Network

if TYPE_CHECKING:
    from diffbayes.analysis.numeric.named import NamedParameters

_ROUNDING = 1e-9
_entries = WeakKeyDictionary[Engine, Entries]()  # naming all entries takes longer than the sweeps


def sensitivity(
    engine: Network | Engine,
    target: Label,
    state: Label = None,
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

    For a number, `state` may be a range from `between`. Without a `state`, the answer is the target's mean,
    which is `frame.attrs["mean"]`. Each named parameter has a row before the entries, with its name as the
    `variable` and "parameter" as `given`; the one that matters most in proportion to its value comes first.

    A regression has such a row for its intercept, and for the factor before each term of its equation, with
    the term as `given`. The intercept follows a factor, so that the term's mean stays. Their derivatives are
    estimates, and a goal is sought only within five times a factor's size. Beside formulas they are left out.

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
    quantity = Quantity.of(case, target, state)
    if goal is not None and not (np.isfinite(goal) if quantity.is_mean else 0 <= goal <= 1):
        raise ValueError(f"the goal must be a {'number' if quantity.is_mean else 'probability'}, not {goal}")
    if engine not in _entries:
        _entries[engine] = Entries(net)
    with studied(engine, case, quantity) as (halves, named):
        frame = _entry_rows(_entries[engine], halves, goal)
        if named:
            frame = pd.concat([*(_named_rows(each, goal) for each in named), frame], ignore_index=True)
    about = (
        {"mean": halves.answer}
        if quantity.is_mean
        else {"state": quantity.state, "probability": halves.answer}
    )
    frame.attrs.update(target=target, **about)
    return frame


def _named_rows(named: "NamedParameters", goal: float | None) -> pd.DataFrame:
    frame = pd.DataFrame(map(named.described, named.values), columns=["variable", "state", "given"])
    frame["value"] = np.array(list(named.values.values()), float)
    frame["derivative"] = [named.derivative(name) for name in named.values]
    sizes = np.array([named.size(name) or 1 for name in named.values])
    rank = -sizes * frame["derivative"].abs()
    if goal is not None:
        pairs = zip(named.values, frame["derivative"], strict=True)
        frame["new_value"] = [named.reaching(name, goal, derivative) for name, derivative in pairs]
        frame["change"] = frame["new_value"] - frame["value"]
        rank = frame["change"].abs() / sizes
    return frame.loc[rank.sort_values(kind="stable").index]


def _entry_rows(entries: Entries, halves: Halves, goal: float | None) -> pd.DataFrame:
    values = entries.values
    log_total = halves.log_total
    log_yes, log_no = (half.log_evidence - log_total for half in (halves.yes, halves.no))
    partials = (halves.yes.entries[: len(values)] - log_total, halves.no.entries[: len(values)] - log_total)
    aim = np.nan if goal is None else (goal - halves.low) / halves.span
    aim = aim if 0 <= aim <= 1 else np.nan
    derivatives, new_values = covariation(entries.shapes, values, partials, (log_yes, log_no), aim)
    del partials
    derivatives *= halves.span
    numbers = {"value": values, "derivative": derivatives}
    rank = -np.abs(derivatives)
    if goal is not None:
        if np.allclose(np.exp([log_yes, log_no]), [aim, 1 - aim], rtol=_ROUNDING, atol=0):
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
    return pd.DataFrame(entries.names(order) | numbers, copy=False)
