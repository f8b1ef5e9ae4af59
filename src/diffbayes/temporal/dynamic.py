"""The dynamic Bayesian network. Its methods load pandas and the engine only when they are called."""

import operator
from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, overload

import numpy as np

from diffbayes.errors import TooLargeError, bytes_text, counted
from diffbayes.network import BayesNet, Label
from diffbayes.network.display import MAX_VARIABLES, some, text_table
from diffbayes.network.family import Family
from diffbayes.network.nodes.node import Node
from diffbayes.network.slices import Slices, spelled
from diffbayes.runtime.memory import machine_memory

if TYPE_CHECKING:
    import pandas as pd

    from diffbayes.data.frames import Frame
    from diffbayes.inference import BatchPosterior
    from diffbayes.inference.evidence import Likelihoods, Targets
    from diffbayes.temporal.filtering import Filter
    from diffbayes.temporal.queries import Query

_BYTES_A_VARIABLE = 2000  # of an unrolled network, beside its table
_DRAWN_STEPS = 20_000  # to find the range of a number


class _Limits(TypedDict, total=False):
    memory_limit: float
    time_limit: float
    seed: int


class _Options(_Limits, total=False):
    id: Label
    time: Label
    likelihoods: "Likelihoods"


def _bytes_of(node: Node) -> int:
    return 16 * sum(table.size for _, table in node.parameters) + _BYTES_A_VARIABLE


class DynamicNet(Slices):
    """A dynamic Bayesian network: the `BayesNet` of step 0, and tables that repeat at later steps. Immutable.

    `transition` maps variables to `(parents, table)`, where the parent `(name, -1)` is in the slice before.
    A variable may have a formula instead, in which that parent is `name[-1]`. The transition may also be a
    `BayesNet` with such parents as roots. A variable keeps its table of `first` until all its parents exist,
    or for ever if it has no transition. In a list of transitions, the second starts at step 2, and so on.
    `static` variables keep their value of step 0.

    In a frame each row is the next step, and an empty cell is unobserved. `id` names a column that tells
    sequences apart. `time` names one that numbers the steps: rows may then come in any order, and steps that
    have none are unobserved. `likelihoods` weigh the rows as in `Engine.query_batch`, and `memory_limit` and
    `time_limit` are as in `Engine`. `seed` serves the steps of numbers that must be simulated.

    >>> first = BayesNet({"rain": [], "wet": ["rain"]}, {"rain": [0.5, 0.5], "wet": [[0.8, 0.1], [0.2, 0.9]]})
    >>> dbn = DynamicNet(first, {"rain": ([("rain", -1)], [[0.7, 0.3], [0.3, 0.7]])})
    >>> watch = dbn.filter()
    >>> [round(watch.update({"wet": 1})["rain"][1], 3) for _ in range(2)]
    [0.818, 0.883]
    """

    def table(self, variable: Label, step: int | None = None) -> "pd.DataFrame":
        """As `BayesNet.table`, at this step or else once all earlier slices exist."""
        if step is not None and step < 0:
            raise ValueError(f"steps are counted from 0, so there is no step {step}")
        tied = self._tied[self._serving(self.order if step is None else step)[self.first.variable(variable)]]
        labels = [self.first._state_labels(v) for v, _ in tied.family]
        return Family(tied.variable, tuple(map(spelled, tied.parents)), labels).frame(tied.table)

    def unroll(self, steps: int, names: str | None = None) -> BayesNet:
        """The plain network of steps 0 to `steps` - 1, for every other query and analysis.

        Its variables are `(name, step)`, or else text from the format `names`, such as "{}_{}".
        """
        if operator.index(steps) < 1:
            raise ValueError(f"the number of steps must be at least 1, not {steps}")
        size = sum(_bytes_of(self._tied[at].node) for at in self._serving(steps).values())
        if size * steps > machine_memory() / 2:
            raise TooLargeError(f"unrolling {steps:,} steps needs {bytes_text(size * steps)} of memory")

        def name(v: Label, step: int) -> Label:
            return (v, step) if names is None else names.format(v, step)

        first = self.first
        parents = {}
        tables = {}
        states = {}
        cuts = {}
        for step in range(steps):
            for v, at in self._serving(step).items():
                if (own := name(v, step)) in parents:
                    raise ValueError(f"the format {names!r} gives two variables the name {own!r}")
                tied = self._tied[at]
                family = {spelled((u, lag)): name(u, step - lag) for u, lag in tied.family}
                parents[own] = list(family.values())[1:]
                is_plain = tied.node.is_table and not tied.node.regression
                tables[own] = (tied.node if is_plain else tied.node.renamed(family, {})).definition
                if v not in first._self_cut:
                    states[own] = self.states[v]
                    if v in first.intervals:
                        cuts[own] = first.intervals[v]
        return BayesNet(
            parents, tables, states, cuts, notation=first.notation, named_parameters=self.named_parameters
        )

    def with_parameters(self, /, **values: float) -> "DynamicNet":
        """The same network with other values for some of its `named_parameters`."""
        return self._with_first(self.first.with_parameters(**values))

    def discretized(self, steps: int = 100) -> "DynamicNet":
        """The same network with tables in place of its formulas and regressions, for what needs states.

        A number without cuts gets about 20 intervals, over the values that it takes in that many `steps`.
        """
        if not self._has_expressions:
            return self
        from diffbayes.temporal.numeric.discretizing import discretized
        from diffbayes.temporal.numeric.sampling import simulated

        if not 1 <= operator.index(steps) <= _DRAWN_STEPS:
            raise ValueError(f"the number of steps must be from 1 to {_DRAWN_STEPS:,}, not {steps}")
        numbers = simulated(self, steps, max(_DRAWN_STEPS // steps, 20), np.random.default_rng(0))[1]
        return discretized(self, dict(zip(self.variables, numbers.T, strict=True)))

    @overload
    def filter(
        self,
        *,
        state: Mapping[str, Any] | None = None,
        complete: Iterable[Label] = (),
        **limits: Unpack[_Limits],
    ) -> "Filter": ...
    @overload
    def filter(
        self, frame: "Frame", targets: "Targets" = None, **options: Unpack[_Options]
    ) -> "BatchPosterior": ...
    def filter(
        self, frame: "Frame" = None, targets: "Targets" = None, **options: Any
    ) -> "Filter | BatchPosterior":
        """An online `Filter`; or for a frame, each row's posteriors given its sequence up to that row.

        An online filter goes on from a saved `state`. Variables may be promised to be `complete`, or observed
        at every step; a gap in one is then an error.

        A row's `log_evidence` is that of its findings given the earlier ones. Where too many variables are
        unobserved for an exact answer, it is estimated: see the result's `exact` and `error`.
        """
        from diffbayes.temporal.filtering import Filter

        if frame is not None:
            return self._query(frame, options).filter(targets)
        if targets is not None:
            raise TypeError("an online filter takes its `targets` at each update")
        if self._has_expressions:
            from diffbayes.temporal.numeric.queries import NumericFilter

            return NumericFilter(self, **options)
        return Filter(self, **options)

    def predict(
        self, frame: "Frame", targets: "Targets" = None, **options: Unpack[_Options]
    ) -> "BatchPosterior":
        """Each row's posteriors given only the rows before it: the forecasts of one step ahead.

        `log_evidence` is as in `filter`. To look beyond the last row, use an online filter's `predict`.
        """
        return self._query(frame, options).predict(targets)

    def _query(self, frame: "Frame", options: Mapping[str, Any]) -> "Query":
        from diffbayes.temporal.queries import Query

        if self._has_expressions:
            from diffbayes.temporal.numeric.queries import NumericQuery  # which loads SciPy

            return NumericQuery(self, frame, **options)
        return Query(self, frame, **options)

    def smooth(
        self, frame: "Frame", targets: "Targets" = None, **options: Unpack[_Options]
    ) -> "BatchPosterior":
        """Each row's posteriors given its whole sequence. An impossible sequence gets NaN, and a warning."""
        return self._query(frame, options).smooth(targets)

    def most_probable_path(self, frame: "Frame", **options: Unpack[_Options]) -> "pd.DataFrame":
        """The likeliest states of all variables at all steps together (Viterbi), with the frame's index.

        With formulas or regressions it is the path of the discretized network, and a warning says so.
        """
        return self._query(frame, options).path()

    def log_likelihood(self, frame: "Frame", **options: Unpack[_Options]) -> float:
        """The natural logarithm of the probability of all the frame's sequences."""
        return float(self.filter(frame, [], **options).log_evidence.sum())

    def sample(
        self,
        steps: int,
        sequences: int | None = None,
        seed: "int | np.random.Generator | None" = None,
        *,
        numbers: bool = False,
    ) -> "pd.DataFrame":
        """A simulated sequence; or several, with their ids in the column "sequence".

        With `numbers`, an interval variable gets a value from within its interval in place of the name.
        """
        from diffbayes.temporal.sampling import sample

        return sample(self, steps, sequences, np.random.default_rng(seed), numbers)

    def __reduce__(self) -> tuple[Any, ...]:
        rebuilt = partial(DynamicNet, static=list(self.static), experience=dict(self.experience))
        return rebuilt, (self.first, self.transitions)

    def __repr__(self) -> str:
        lags = [lag for at in self._serving(self.order).values() for _, lag in self._tied[at].parents]
        arcs = f"{counted(lags.count(0), 'arc')} within a slice, {len(lags) - lags.count(0):,} between slices"
        return f"<DynamicNet: {counted(len(self.variables), 'variable')}, {arcs}>"

    def __str__(self) -> str:
        shown = self.variables[:MAX_VARIABLES]
        rows = [[str(v), self.first._states_text(v), some(self._parent_names(v))] for v in shown]
        table = text_table(
            repr(self).strip("<>"),
            [["variable", "states", "parents"], *rows],
            len(self.variables) - len(shown),
        )
        nodes = self.regressions
        equations = [line for v in shown if v in nodes for line in str(nodes[v]).splitlines()]
        return table + "\n  ".join(["\nEquations", *equations]) if equations else table

    def _parent_names(self, v: Label) -> list[str]:
        parents = self._tied[self._serving(self.order)[v]].parents
        return [f"{u}[t-{lag}]" if lag else str(u) for u, lag in parents]
