"""Answers. They hold flat arrays and make labels on demand."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from diffbayes.errors import UnknownLabelError
from diffbayes.network import Label, Network
from diffbayes.network.display import (
    MAX_STATES,
    MAX_VARIABLES,
    html_cell,
    html_table,
    likeliest,
    text_table,
)
from diffbayes.network.intervals import LEVELS, Intervals
from diffbayes.network.labels import meaning
from diffbayes.network.noisy import NoisyNode

if TYPE_CHECKING:
    import pandas as pd


def _span(net: Network, spans: Mapping[Label, slice], name: Label) -> slice:
    variable = net.variable(name)
    if variable not in spans:
        raise UnknownLabelError(f"{variable!r} was not among the targets of this query")
    return spans[variable]


def _statistic(
    net: Network, name: Label, probabilities: np.ndarray, level: float | None, known: Mapping[Label, float]
) -> np.ndarray:
    """The quantile at `level`, or without one the mean."""
    variable = net.variable(name)
    if level is not None and not 0 <= level <= 1:
        raise ValueError(f"a quantile's level must be from 0 to 1, not {level}")
    if (intervals := net.intervals.get(variable)) is None:
        values = [meaning(state) for state in net.states[variable]]
        if not all(isinstance(value, Decimal) for value in values):
            raise ValueError(f"the states of {variable!r} are neither intervals nor numbers")
        points, order = np.unique(np.array(values, float), return_index=True)
        quantiles = np.repeat(points[:, None], len(LEVELS), axis=1)
        intervals = Intervals(points[1:], points[0], points[-1], quantiles=quantiles, means=points)
        probabilities = probabilities[..., order]
    if variable in known:
        return intervals.typed(np.array(known[variable]))
    found = intervals.mean(probabilities) if level is None else intervals.quantile(probabilities, level)
    return intervals.typed(np.asarray(found))


class Posterior(Mapping[Label, dict[Label, float]]):
    """The targets' distributions given one case: `posterior[variable][state]` is a probability."""

    __slots__ = ("_numbers", "_spans", "_values", "evidence", "log_evidence", "net")

    def __init__(
        self,
        net: Network,
        spans: Mapping[Label, slice],
        values: np.ndarray,
        log_evidence: float,
        evidence: dict[Label, Label],
        numbers: dict[Label, float],
    ) -> None:
        self.net, self._spans, self._values, self._numbers = net, spans, values, numbers
        self.log_evidence = log_evidence
        """The natural logarithm of P(evidence); for a Markov network, of Z with the evidence applied."""
        self.evidence = evidence
        """The states that were observed or set by `do`."""

    def array(self, variable: Label) -> np.ndarray:
        """The probabilities in the order of `net.states[variable]`."""
        return self._values[self._spans.get(variable) or _span(self.net, self._spans, variable)]

    def mean(self, variable: Label) -> Any:
        """The expected value of an interval variable, or of one whose states are numbers."""
        return _statistic(self.net, variable, self.array(variable), None, self._numbers).item()

    def quantile(self, variable: Label, level: float) -> Any:
        """The value below which such a variable lies with probability `level`."""
        return _statistic(self.net, variable, self.array(variable), level, self._numbers).item()

    def __getitem__(self, variable: Label) -> dict[Label, float]:
        states = self.net.states.get(variable) or self.net.states[self.net.variable(variable)]
        return dict(zip(states, self.array(variable).tolist(), strict=True))

    def __contains__(self, variable: object) -> bool:
        return variable in self._spans

    def __iter__(self) -> Iterator[Label]:
        return iter(self._spans)

    def __len__(self) -> int:
        return len(self._spans)

    def __repr__(self) -> str:
        title, shown, left_out = self._overview()
        rows = [
            [
                str(v),
                f"= {self.evidence[v]}"
                if v in self.evidence
                else ", ".join(f"{s} {p:.4g}" for s, p in states),
            ]
            for v, states in shown.items()
        ]
        return text_table(title, rows, left_out)

    def _repr_html_(self) -> str:
        (title, shown, left_out), rows = self._overview(), []
        for v, states in shown.items():
            head = html_cell(f"{v} (given)" if v in self.evidence else v, "th", len(states))
            for state, p in states:
                colour = "#e69f00" if v in self.evidence else "#0072b2"
                bar = f'<div style="width:{8 * p:.2f}em;height:.8em;background:{colour}"></div>'
                rows.append(f"{head}{html_cell(state)}{html_cell(f'{p:.4g}')}<td>{bar}</td>")
                head = ""
        return html_table(title, rows, left_out)

    def _overview(self) -> tuple[str, dict[Label, list[tuple[Label, float]]], int]:
        """A title, the likeliest states of the first variables, and how many variables are left out."""
        shown = {}
        for v in list(self)[:MAX_VARIABLES]:
            named, rest = likeliest({self.evidence[v]: 1.0} if v in self.evidence else self[v], MAX_STATES)
            shown[v] = [*named.items(), (f"({len(rest):,} others)", sum(rest))] if rest else [*named.items()]
        return f"Posterior (log P(evidence) = {self.log_evidence + 0.0:.6g})", shown, len(self) - len(shown)


class BatchPosterior:
    """The targets' distributions given each row. An impossible row has NaN, and -inf as its log evidence."""

    def __init__(
        self,
        net: Network,
        spans: Mapping[Label, slice],
        values: np.ndarray,
        log_evidence: np.ndarray,
        index: "pd.Index | None" = None,
    ) -> None:
        self.net, self._spans, self._values, self._index = net, spans, values, index
        self.targets = tuple(spans)
        self.log_evidence = log_evidence

    def array(self, variable: Label) -> np.ndarray:
        """(rows, states), in the order of `net.states[variable]`."""
        return self._values[self._spans.get(variable) or _span(self.net, self._spans, variable)].T

    def mean(self, variable: Label) -> np.ndarray:
        """As `Posterior.mean` for each row. Where the row has a value, it is the mean of its interval."""
        return _statistic(self.net, variable, self.array(variable), None, {})

    def quantile(self, variable: Label, level: float) -> np.ndarray:
        """As `Posterior.quantile` for each row."""
        return _statistic(self.net, variable, self.array(variable), level, {})

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame with the input's index, and a (variable, state) column for each target's states."""
        import pandas as pd

        pairs = [(v, state) for v in self.targets for state in self.net.states[v]]
        places = [at for span in self._spans.values() for at in range(span.start, span.stop)]
        columns = pd.MultiIndex.from_tuples(pairs, names=["variable", "state"])
        return pd.DataFrame(self._values[places].T, index=self._index, columns=columns, copy=False)

    def __len__(self) -> int:
        return len(self.log_evidence)

    def __repr__(self) -> str:
        return f"<BatchPosterior: {len(self):,} rows, {len(self.targets):,} targets>"


@dataclass(frozen=True)
class Assignment:
    """The most probable states of some variables."""

    assignment: dict[Label, Label]
    log_probability: float
    """Of the assignment and the evidence together."""


@dataclass(frozen=True)
class Gradients:
    """The derivatives of log P(evidence), each entry taken as free of the others.

    `tables` is keyed by variable; for a Markov network, by the factor's position. `noisy` is shaped as
    `net.noisy`, with a derivative in place of each parameter. Reading such a node's table expands it.
    """

    log_evidence: float
    indicators: dict[Label, np.ndarray]
    tables: Mapping[Label, np.ndarray]
    noisy: dict[Label, NoisyNode] = field(default_factory=dict)


class LogDerivatives(NamedTuple):
    """Logarithms of P(evidence) and of its derivatives, which may lie far outside the range of a float."""

    log_evidence: float
    states: np.ndarray  # laid out as `net.spans` says
    entries: np.ndarray  # as `net.by_factor` takes them; empty unless asked for
