"""Posteriors of one case and of many. They hold flat arrays and make labels on demand."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from diffbayes.errors import TooLargeError, UnknownLabelError
from diffbayes.inference.figures import LEVELS, Figure, as_intervals, figure_with_error, usual_figures
from diffbayes.network import Label, Network
from diffbayes.network.display import (
    MAX_STATES,
    MAX_VARIABLES,
    html_cell,
    html_table,
    likeliest,
    text_table,
)

if TYPE_CHECKING:
    import pandas as pd

    from diffbayes.inference.engine import Engine
    from diffbayes.inference.evidence import Evidence


class _Targets:
    """Where the targets' probabilities are."""

    __slots__ = ()
    net: Network
    _spans: Mapping[Label, slice]
    _is_numeric = False
    """Whether it was computed with numbers, and not with tables alone."""

    def _target(self, name: Label) -> Label:
        variable = name if name in self._spans else self.net.variable(name)
        if variable not in self._spans:
            raise UnknownLabelError(f"{variable!r} was not among the targets of this query")
        return variable


def _labelled(net: Network, spans: Mapping[Label, slice]) -> tuple["pd.MultiIndex", list[int]]:
    """Each variable with each of its states, and their places."""
    import pandas as pd

    pairs = [(v, state) for v in spans for state in net.states[v]]
    places = [at for span in spans.values() for at in range(span.start, span.stop)]
    return pd.MultiIndex.from_tuples(pairs, names=["variable", "state"]), places


def _summarised(levels: Iterable[float], values: Iterable[Any]) -> list[Figure]:
    return [*usual_figures(levels).values(), *(Figure("cdf", value) for value in values)]


class Accuracy(NamedTuple):
    """Of one approximate answer."""

    errors: np.ndarray  # laid out as its probabilities
    bounds: tuple[float, float]
    reliable: bool


class Posterior(_Targets, Mapping[Label, dict[Label, float]]):
    """The targets' distributions given one case: `posterior[variable][state]` is a probability."""

    __slots__ = (
        "_accuracy",
        "_case",
        "_engine",
        "_numbers",
        "_ranges",
        "_spans",
        "_values",
        "evidence",
        "log_evidence",
        "net",
    )

    def __init__(
        self,
        net: Network,
        spans: Mapping[Label, slice],
        values: np.ndarray,
        log_evidence: float,
        evidence: dict[Label, Label],
        numbers: dict[Label, float],
        accuracy: Accuracy | None = None,
        ranges: Mapping[Label, tuple[float, float]] | None = None,
        case: "Evidence | None" = None,
        engine: "Engine | None" = None,
    ) -> None:
        self._case = case
        self._engine: Engine | type[Engine] | None = engine
        self._ranges = ranges
        self._accuracy = accuracy
        self.net = net
        self._spans = spans
        self._values = values
        self._numbers = numbers
        self.log_evidence = log_evidence
        """The natural logarithm of P(evidence); for a Markov network, of Z with the evidence applied."""
        self.evidence = evidence
        """The states, and the values of numeric nodes, that were observed or set by `do`."""

    def array(self, variable: Label) -> np.ndarray:
        """The probabilities in the order of `net.states[variable]`."""
        try:
            return self._values[self._spans[variable]]
        except KeyError:
            pass
        return self._values[self._spans[self._target(variable)]]

    @property
    def exact(self) -> bool:
        """False for estimates, which come from numbers without a closed form, or from `approximate=True`."""
        return self._accuracy is None

    @property
    def reliable(self) -> bool:
        """False if the sample was too poor to estimate the errors, which then span every probability."""
        return self._accuracy is None or self._accuracy.reliable

    @property
    def settled(self) -> bool:
        """False if a formula's errors stayed above 2% of a probability, or 0.5% of a standard deviation."""
        return self.reliable

    @property
    def log_evidence_bounds(self) -> tuple[float, float]:
        """A lower bound that holds with probability 99.9%, and a certain upper one. Equal if exact.

        With formulas or regressions they are the estimate less and plus its error.
        """
        return self._accuracy.bounds if self._accuracy else (self.log_evidence, self.log_evidence)

    def error(self, variable: Label) -> dict[Label, float]:
        """For each state, half the width of a 95% interval around its probability. 0 if exact."""
        states = self.net.states[self._target(variable)]
        return dict(zip(states, self._errors(variable).tolist(), strict=True))

    def _errors(self, variable: Label) -> np.ndarray:
        span = self._spans[self._target(variable)]
        return self._accuracy.errors[span] if self._accuracy else np.zeros(span.stop - span.start)

    def interval(
        self, variable: Label, level: float = 0.95, *, minus: "Posterior | None" = None
    ) -> dict[Label, tuple[float, float]]:
        """For each state, the range of probabilities that the rows behind a learned network allow.

        It takes the graph as given. With `minus`, another posterior of the same network, it is the range of
        this one's probability less that one's, such as between two interventions.
        """
        v = self._target(variable)
        ends = self._bounds(v, level, minus, of_mean=False).tolist()
        return dict(zip(self.net.states[v], map(tuple, ends), strict=True))

    def mean_interval(
        self, variable: Label, level: float = 0.95, *, minus: "Posterior | None" = None
    ) -> tuple[Any, Any]:
        """As `interval`, for the `mean`. Single cases spread more widely, as `quantile` says."""
        v = self._target(variable)
        ends = self._bounds(v, level, minus, of_mean=True)[0]
        low, high = (
            Figure("mean").typed(as_intervals(self.net, v)[0], ends, is_error=minus is not None).tolist()
        )
        return low, high

    def _shown_intervals(self, variable: Label, *, of_mean: bool = False) -> dict[Label, Any]:
        """As `interval`, or by "mean" that of the mean on the scale of the cuts. Empty if there is none."""
        if self.net._has_intervals and not self._accuracy and variable not in self.evidence:
            with suppress(ValueError, TooLargeError):
                ends = self._bounds(variable, 0.95, None, of_mean=of_mean).tolist()
                return dict(zip(["mean"] if of_mean else self.net.states[variable], ends, strict=True))
        return {}

    def _bounds(
        self, variable: Label, level: float, minus: "Posterior | None", *, of_mean: bool
    ) -> np.ndarray:
        if isinstance(self._engine, type):
            self._engine = self._engine(self.net)
        if self._engine is None:
            raise ValueError("only the answers of `Engine.query` have intervals")
        return self._engine._bounds(self, variable, level, minus, of_mean=of_mean)

    def __getstate__(self) -> tuple[Any, dict[str, Any]]:
        """With only the class of the engine, which is large."""
        own = {name: getattr(self, name) for name in Posterior.__slots__}
        if self._engine is not None and not isinstance(self._engine, type):
            own["_engine"] = type(self._engine)
        return getattr(self, "__dict__", None), own

    def mean(self, variable: Label) -> Any:
        """The expected value of a number, of an interval variable, or of one whose states are numbers."""
        return self._figure(variable, Figure("mean"))

    def std(self, variable: Label) -> Any:
        """The standard deviation of such a variable."""
        return self._figure(variable, Figure("std"))

    def quantile(self, variable: Label, level: float) -> Any:
        """The value below which such a variable lies with probability `level`."""
        return self._figure(variable, Figure("quantile", level))

    def cdf(self, variable: Label, value: Any) -> float:
        """The probability that such a variable is at most `value`."""
        return self._figure(variable, Figure("cdf", value))

    def summary(
        self, variable: Label, levels: Iterable[float] = LEVELS, values: Iterable[Any] = ()
    ) -> "pd.DataFrame":
        """Its mean, its `std`, its quantiles at `levels` and its `cdf` at `values`, each with its `error`."""
        import pandas as pd

        v = self._target(variable)
        intervals, _ = as_intervals(self.net, v)
        rows = {}
        for figure in _summarised(levels, values):
            value, error = map(np.array, self._estimate(v, figure, is_quiet=True))
            rows[str(figure)] = (
                figure.typed(intervals, value).item(),
                figure.typed(intervals, error, is_error=True).item(),
            )
        return pd.DataFrame.from_dict(rows, "index", columns=["value", "error"]).rename_axis(v)

    def _figure(self, name: Label, figure: Figure) -> Any:
        v = self._target(name)
        value, _ = self._estimate(v, figure)
        intervals = self.net.intervals.get(v)
        return (
            value
            if intervals is None or intervals.kind == "number"
            else figure.typed(intervals, np.array(value)).item()
        )

    def _estimate(self, variable: Label, figure: Figure, *, is_quiet: bool = False) -> tuple[float, float]:
        """A figure on the scale of the cuts, and its error."""
        probabilities = self.array(variable)[None]
        errors = self._errors(variable)[None]
        known = self._numbers.get(variable, np.nan)
        ends = (self._ranges or {}).get(variable)
        values, reach = figure_with_error(self.net, variable, figure, probabilities, errors, known, ends)
        return float(values[0]), float(reach[0])

    def to_frame(self) -> "pd.DataFrame":
        """A row for each variable and state, with its `probability` and, unless exact, its `error`."""
        import pandas as pd

        columns = {"probability": self.array} | ({} if self.exact else {"error": self._errors})
        found = {name: np.concatenate([np.empty(0), *map(read, self)]) for name, read in columns.items()}
        return pd.DataFrame(found, _labelled(self.net, self._spans)[0])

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
        title, shown, left_out = self._overview()
        rows = []
        for v, states in shown.items():
            head = html_cell(f"{v} (given)" if v in self.evidence else v, "th", len(states))
            for state, p in states:
                colour = "#e69f00" if v in self.evidence else "#0072b2"
                bar = f'<div style="width:{8 * p:.2f}em;height:.8em;background:{colour}"></div>'
                bar = "" if v in self.net._numeric and v not in self.evidence else bar
                rows.append(f"{head}{html_cell(state)}{html_cell(f'{p:.4g}')}<td>{bar}</td>")
                head = ""
        return html_table(title, rows, left_out)

    def _overview(self) -> tuple[str, dict[Label, list[tuple[Label, float]]], int]:
        """A title, the likeliest states of the first variables, and how many variables are left out."""
        shown = {}
        for v in list(self)[:MAX_VARIABLES]:
            if figures := self._shown(v):
                shown[v] = figures
                continue
            named, rest = likeliest({self.evidence[v]: 1.0} if v in self.evidence else self[v], MAX_STATES)
            shown[v] = [*named.items(), (f"({len(rest):,} others)", sum(rest))] if rest else [*named.items()]
        title = f"Posterior (log P(evidence) = {self.log_evidence + 0.0:.6g})"
        if not self.exact:
            worst = max((max(self.error(v).values()) for v in self), default=0.0)
            title += f", approximate: {f'errors up to {worst:.2g}' if self.reliable else 'too poor to trust'}"
        return title, shown, len(self) - len(shown)

    def _shown(self, variable: Label) -> list[tuple[Label, float]] | None:
        """The figures that print in the place of its states, if it is a number."""
        return None


class BatchPosterior(_Targets):
    """The targets' distributions given each row. An impossible row has NaN, and -inf as its log evidence."""

    def __init__(
        self,
        net: Network,
        spans: Mapping[Label, slice],
        values: np.ndarray,
        log_evidence: np.ndarray,
        index: "pd.Index | None" = None,
        accuracies: Sequence[Accuracy | None] = (),
        numbers: Mapping[Label, np.ndarray] | None = None,
        ranges: Mapping[Label, tuple[float, float]] | None = None,
    ) -> None:
        self._ranges = ranges or {}
        self._numbers = numbers or {}
        self._accuracies = {row: each for row, each in enumerate(accuracies) if each}
        self.net = net
        self._spans = spans
        self._values = values
        self._index = index
        self.targets = tuple(spans)
        self.log_evidence = log_evidence

    def array(self, variable: Label) -> np.ndarray:
        """(rows, states), in the order of `net.states[variable]`."""
        return self._values[self._spans.get(variable) or self._spans[self._target(variable)]].T

    @property
    def exact(self) -> np.ndarray:
        """As `Posterior.exact` for each row."""
        return ~np.isin(np.arange(len(self)), list(self._accuracies))

    @property
    def reliable(self) -> np.ndarray:
        """As `Posterior.reliable` for each row."""
        poor = [row for row, each in self._accuracies.items() if not each.reliable]
        return ~np.isin(np.arange(len(self)), poor)

    @property
    def settled(self) -> np.ndarray:
        """As `Posterior.settled` for each row."""
        return self.reliable

    @property
    def log_evidence_bounds(self) -> np.ndarray:
        """(rows, 2), as `Posterior.log_evidence_bounds`."""
        bounds = np.column_stack([self.log_evidence, self.log_evidence])
        for row, each in self._accuracies.items():
            bounds[row] = each.bounds
        return bounds

    def error(self, variable: Label) -> np.ndarray:
        """(rows, states), as `Posterior.error`."""
        errors = np.zeros(self.array(variable).shape)
        span = self._spans[self._target(variable)]
        for row, each in self._accuracies.items():
            errors[row] = each.errors[span]
        return errors

    def mean(self, variable: Label) -> np.ndarray:
        """As `Posterior.mean` for each row."""
        return self._figure(variable, Figure("mean"))

    def std(self, variable: Label) -> np.ndarray:
        """As `Posterior.std` for each row."""
        return self._figure(variable, Figure("std"))

    def quantile(self, variable: Label, level: float) -> np.ndarray:
        """As `Posterior.quantile` for each row."""
        return self._figure(variable, Figure("quantile", level))

    def cdf(self, variable: Label, value: Any) -> np.ndarray:
        """As `Posterior.cdf` for each row."""
        return self._figure(variable, Figure("cdf", value))

    def summary(
        self, variable: Label, levels: Iterable[float] = LEVELS, values: Iterable[Any] = ()
    ) -> "pd.DataFrame":
        """The figures of `Posterior.summary` as columns, and then their errors, such as "mean error"."""
        import pandas as pd

        v = self._target(variable)
        intervals, _ = as_intervals(self.net, v)
        found = {}
        errors = {}
        for figure in _summarised(levels, values):
            value, error = self._estimates(v, figure)
            found[str(figure)] = figure.typed(intervals, value)
            errors[f"{figure} error"] = figure.typed(intervals, error, is_error=True)
        return pd.DataFrame(found | errors, self._index)

    def _figure(self, name: Label, figure: Figure) -> np.ndarray:
        v = self._target(name)
        return figure.typed(as_intervals(self.net, v)[0], self._estimates(v, figure)[0])

    def _estimates(self, variable: Label, figure: Figure) -> tuple[np.ndarray, np.ndarray]:
        """Each row's figure on the scale of the cuts, and its error."""
        known = self._numbers.get(variable, np.nan)
        ends = self._ranges.get(variable)
        return figure_with_error(
            self.net, variable, figure, self.array(variable), self.error(variable), known, ends
        )

    def _flat(self, places: list[int]) -> np.ndarray:
        return self._values[places].T

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame with the input's index, and a (variable, state) column for each target's states."""
        import pandas as pd

        columns, places = _labelled(self.net, self._spans)
        return pd.DataFrame(self._flat(places), index=self._index, columns=columns, copy=False)

    def __len__(self) -> int:
        return len(self.log_evidence)

    def __repr__(self) -> str:
        estimated = f" ({count:,} approximate)" if (count := np.count_nonzero(~self.exact)) else ""
        return f"<BatchPosterior: {len(self):,} rows{estimated}, {len(self.targets):,} targets>"


class ComputedBatch(BatchPosterior):
    """A batch that keeps no flat array. Its subclass works out `array` and `error` when they are read."""

    def __init__(
        self,
        net: Network,
        targets: Iterable[Label],
        log_evidence: np.ndarray,
        index: "pd.Index | None",
        numbers: Mapping[Label, np.ndarray] | None = None,
    ) -> None:
        spans = net._spans_of(targets)
        super().__init__(net, spans, np.empty(0), log_evidence, index, numbers=numbers)

    def _flat(self, places: list[int]) -> np.ndarray:
        return np.hstack([np.empty((len(self), 0)), *map(self.array, self.targets)])
