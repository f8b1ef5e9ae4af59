"""How an answer depends on each number in the tables."""

import itertools
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from diffbayes.analysis.hypotheses import open_question
from diffbayes.data.frames import labelled
from diffbayes.inference import Engine
from diffbayes.inference.evidence import Findings, Interventions, Likelihoods
from diffbayes.network import BayesNet, Label
from diffbayes.runtime.jit import kernel

_ROUNDING = 1e-9


class _Names(NamedTuple):
    """What each table entry is, in the order of the flat entries."""

    variable: Any
    state: Any
    given: Any


_names: WeakKeyDictionary[Engine, _Names] = WeakKeyDictionary()


def sensitivity(
    engine: Engine,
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
    The rest of the entry's column covaries in proportion; beside an entry of 1, in equal parts.

    With a `goal`, `new_value` is what that entry alone would have to be for the answer to equal the goal, or
    NaN if no probability would do, and `change` is the difference. The smallest change then comes first.

    >>> import diffbayes as db
    >>> top = sensitivity(db.Engine(db.examples.asia()), "lung", "yes", {"smoke": "yes"}, goal=0.3).iloc[0]
    >>> top["variable"], top["given"], round(abs(float(top["change"])), 3)
    ('lung', 'smoke=yes', 0.2)
    """
    target, case = open_question(engine, target, evidence, likelihoods, do)
    net = engine.net
    if not isinstance(net, BayesNet):
        raise ValueError("sensitivity needs a Bayesian network; for a Markov network, use `gradients`")
    if goal is not None and not 0 <= goal <= 1:
        raise ValueError(f"the goal must be a probability, not {goal}")
    position = net.state_labels(target).index(state)
    chosen = np.arange(len(net.states[target])) == position
    halves = [
        engine.log_derivatives(case.within(target, held), [], tables=True) for held in (chosen, ~chosen)
    ]
    values = np.concatenate([table.ravel() for table in net.tables.values()])
    shapes = np.array([(len(table), table.size // len(table)) for table in net.tables.values()])
    log_total = np.logaddexp(halves[0].log_evidence, halves[1].log_evidence)
    if log_total == -np.inf:
        raise case.impossible()

    # Over P(evidence), P(state, evidence) is `yes + yes_slope * change`; for the other states likewise.
    yes, no = (np.exp(half.log_evidence - log_total) for half in halves)
    yes_slope, no_slope = (_column_slopes(shapes, values, half.entries, log_total) for half in halves)
    numbers = {"value": values, "derivative": yes_slope * no - no_slope * yes}
    rank = -np.abs(numbers["derivative"])
    if goal is not None:
        numbers["new_value"] = _values_for(goal, values, yes, yes_slope, no_slope)
        numbers["change"] = numbers["new_value"] - values
        rank = np.where(np.isnan(numbers["change"]), np.inf, np.abs(numbers["change"]))
    # Most entries usually have no effect; those keep the network's order.
    matters = rank != (0 if goal is None else np.inf)
    leading = np.flatnonzero(matters)
    order = np.concatenate([leading[np.argsort(rank[leading], kind="stable")], np.flatnonzero(~matters)])

    if engine not in _names:
        _names[engine] = _entry_names(net)
    columns = {**_names[engine]._asdict(), **numbers}
    frame = pd.DataFrame({name: column.take(order) for name, column in columns.items()}, copy=False)
    frame.attrs.update(target=target, state=net.states[target][position], probability=float(yes))
    return frame


def _values_for(
    goal: float, values: np.ndarray, yes: float, yes_slope: np.ndarray, no_slope: np.ndarray
) -> np.ndarray:
    if abs(goal - yes) <= _ROUNDING * goal:
        return values
    slope = yes_slope + no_slope
    with np.errstate(divide="ignore", invalid="ignore"):
        change = (goal - yes) / (yes_slope - goal * slope)
        # An entry that only scales P(evidence) "solves" the equation by making the evidence impossible.
        possible = (np.abs(values + change - 0.5) <= 0.5 + 1e-12) & (1 + slope * change > _ROUNDING)
    return np.where(possible, np.clip(values + change, 0, 1), np.nan)


@kernel
def _column_slopes(
    shapes: np.ndarray, entries: np.ndarray, log_partials: np.ndarray, log_unit: float
) -> np.ndarray:
    """From partial derivatives to those along which each column keeps its sum."""
    slopes, end = np.zeros(len(entries)), 0
    for states, columns in shapes:
        start, end = end, end + states * columns
        for column in range(start, start + columns if states > 1 else start):
            largest = column
            for at in range(column, end, columns):
                slopes[at] = np.exp(log_partials[at] - log_unit) if log_partials[at] > -np.inf else 0.0
                largest = at if entries[at] > entries[largest] else largest
            # Summed without the largest entry: taking it off again afterwards would cancel the digits.
            mass = weighted = plain = 0.0
            for at in range(column, end, columns):
                if at != largest:
                    mass, weighted, plain = (
                        mass + entries[at],
                        weighted + entries[at] * slopes[at],
                        plain + slopes[at],
                    )
            whole_mass, whole_weighted = (
                mass + entries[largest],
                weighted + entries[largest] * slopes[largest],
            )
            for at in range(column, end, columns):
                if at != largest:
                    slopes[at] -= (whole_weighted - entries[at] * slopes[at]) / (whole_mass - entries[at])
            slopes[largest] -= weighted / mass if mass > 0 else plain / (states - 1)
    return slopes


def _entry_names(net: BayesNet) -> _Names:
    state_codes: dict[Label, int] = {}
    given_codes: dict[str, int] = {}
    states, givens = [], []
    for v in net.variables:
        settings = itertools.product(*([f"{p}={s}" for s in net.states[p]] for p in net.parents[v]))
        columns = [given_codes.setdefault(", ".join(setting), len(given_codes)) for setting in settings]
        states.append(
            np.repeat([state_codes.setdefault(s, len(state_codes)) for s in net.states[v]], len(columns))
        )
        givens.append(np.tile(columns, len(net.states[v])))
    variables = np.repeat(np.arange(len(states)), [len(codes) for codes in states])
    return _Names(
        labelled(variables, net.variables),
        labelled(np.concatenate(states), state_codes),
        labelled(np.concatenate(givens), given_codes),
    )
