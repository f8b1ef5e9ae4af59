"""The engine: every query on one network."""

import copy
import math
import operator
import time
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from diffbayes.contraction.planning.planner import Plan
from diffbayes.contraction.planning.slicing import checked_limits
from diffbayes.contraction.running import Progress
from diffbayes.errors import TooLargeError, bytes_text
from diffbayes.inference.batch_evidence import BatchEvidence
from diffbayes.inference.batches import expected_counts, query_rows
from diffbayes.inference.compiled import CompiledNetwork
from diffbayes.inference.derivatives import Gradients, LogDerivatives, gradients, log_derivatives
from diffbayes.inference.evidence import Evidence, Findings, Interventions, Likelihoods, Targets
from diffbayes.inference.joint import Joint, joint
from diffbayes.inference.live import LiveCase
from diffbayes.inference.marginals import marginals
from diffbayes.inference.most_probable import Assignment, check_count, likeliest_of_joint, most_probable
from diffbayes.inference.results import BatchPosterior, Posterior
from diffbayes.inference.sampling import frame_of_draws, sample_indices
from diffbayes.inference.shortcut import Shortcut
from diffbayes.inference.wide import Fallback
from diffbayes.kernels.jit import kernels_in
from diffbayes.labels import distinct_labels
from diffbayes.network import BayesNet, Label, Network
from diffbayes.runtime import warmup
from diffbayes.runtime.kernel_groups import QUERY_KERNELS
from diffbayes.runtime.memory import machine_memory

if TYPE_CHECKING:
    import pandas as pd

    from diffbayes.data.frames import Frame
    from diffbayes.data.schema import Schema
    from diffbayes.data.unseen import Unseen
    from diffbayes.inference.anomalies import Anomalies
    from diffbayes.inference.cells import Cells
    from diffbayes.inference.uncertainty.changes import Linearisation
    from diffbayes.kernels.rows import CodedRows


class Engine:
    """Inference on one network. Plans once; safe to share between threads, and to pickle.

    `memory_limit` bounds a query's working memory, in bytes (default: half of the machine's). A query that
    needs more is answered in parts, unless that is estimated to take more than `time_limit` seconds: then it
    raises `TooLargeError`. `threads` defaults to this process's share of the cores. Long queries and batches
    call `progress(done, total)`.

    With `approximate`, a `query`, a row of a batch or an `mpe` that would be refused takes `time_limit` by
    the clock instead, and says how wrong its answer may be. `seed` seeds its sampling. All else stays exact.
    Formulas that have no closed form are always estimated, with their errors, and by effort that is counted.

    Every query takes three kinds of evidence. `evidence` maps variables to their observed states, numbers or
    ranges; None and NaN are unobserved. In `likelihoods` a variable has a weight for each state, as a
    sequence or by name, or a set of allowed states. `do` cuts a variable from its parents, and sets it to a
    state, a number or a distribution.

    >>> from diffbayes.examples import asia
    >>> round(Engine(asia()).query({"smoke": "yes", "xray": "yes"})["lung"]["yes"], 4)
    0.646
    """

    def __init__(
        self,
        net: Network,
        memory_limit: float | None = None,
        *,
        time_limit: float = 600,
        threads: int | None = None,
        progress: Progress | None = None,
        approximate: bool = False,
        seed: int = 0,
    ) -> None:
        if not isinstance(net, Network):
            raise TypeError(f"an Engine needs a BayesNet or a MarkovNet, not {type(net).__name__}")
        self.limits = checked_limits(memory_limit, time_limit, threads)
        if operator.index(seed) < 0:
            raise ValueError(f"`seed` cannot be negative: {seed}")
        if approximate and time_limit == math.inf:
            raise ValueError("`approximate` needs a finite `time_limit`")
        self.net = net
        self._fallback = Fallback(approximate, int(seed), is_offered=True)
        self._progress = progress
        self._numeric = None
        if isinstance(net, BayesNet) and not net._is_tabled:
            from diffbayes.inference.numeric.questions import Questions  # which loads SciPy

            self._numeric = Questions(net, self.limits, int(seed), progress)
        else:
            _ = self._compiled

    @cached_property
    def _compiled(self) -> CompiledNetwork:
        """Raises for a network with formulas or regressions."""
        return CompiledNetwork(self.net, self.limits, self._progress)

    @cached_property
    def _shortcut(self) -> Shortcut | None:
        circuit = None if self._numeric else self._compiled.circuit
        return Shortcut(self.net, circuit) if circuit else None

    @cached_property
    def _discretized(self) -> "Engine":
        assert isinstance(self.net, BayesNet)
        other = copy.copy(self)
        for cached in ("_schema", "_anomalies", "_linearisation", "_shortcut"):
            vars(other).pop(cached, None)
        other.net = self.net.discretized()
        other._numeric = None
        return other

    @cached_property
    def _linearisation(self) -> "Linearisation":
        from diffbayes.inference.uncertainty.changes import Linearisation

        return Linearisation(self)

    def _bounds(
        self, posterior: Posterior, target: Label, level: float, minus: Posterior | None, *, of_mean: bool
    ) -> np.ndarray:
        from diffbayes.inference.uncertainty.bounds import bounds  # which loads SciPy

        return bounds(self._linearisation, posterior, target, level, minus, of_mean=of_mean)

    def _with_states(self, case: Evidence, query: str) -> tuple["Engine", Evidence]:
        """The engine and the evidence for a `query` that needs states."""
        if self._numeric is None:
            return self, case
        warnings.warn(
            f"`{query}` needs states, so it answers for `net.discretized()`; "
            "an engine of that network does so without this warning",
            stacklevel=3,
        )
        return self._discretized, case.on(self._discretized.net)

    @cached_property
    def plan(self) -> Plan:
        """The cost of the whole network. Findings and targets only lower it.

        With formulas or regressions it is that of `net.discretized()`.
        """
        if self._numeric:
            return self._discretized.plan
        return Plan.of(self._compiled.problem.tree)

    @property
    def approximate(self) -> bool:
        """Whether queries beyond the limits are estimated, and not refused."""
        return self._fallback.approximate

    def compile(self) -> Self:
        """Load the kernels of queries now, and plan, as a service wants before its first request.

        Otherwise a process answers in NumPy until the kernels would pay, and one later query waits for them.
        """
        for each in (each for module in QUERY_KERNELS for each in kernels_in(module)):
            each.load()
        warmup.end()
        if not self._numeric:
            _ = self._compiled.circuit
        return self

    def exact_only(self) -> Self:
        """An engine with the same plan and limits that never approximates."""
        other = copy.copy(self)
        other._fallback = Fallback()
        return other

    def __getstate__(self) -> dict[str, object]:
        plan = {} if self._numeric else {"plan": self.plan}  # planned here, so that no copy has to
        return plan | {name: part for name, part in vars(self).items() if name != "_linearisation"}

    def __repr__(self) -> str:
        cost = "some of them numbers" if self._numeric else self.plan
        return f"<Engine: {len(self.net.variables):,} variables, {cost}>"

    def query(
        self,
        evidence: Findings = None,
        targets: Targets = None,
        likelihoods: Likelihoods = None,
        do: Interventions = None,
    ) -> Posterior:
        """The posterior of each target (default: every variable), and log P(evidence)."""
        if type(evidence) is dict and likelihoods is do is None and warmup.is_over:
            shortcut = self._shortcut
            if shortcut and (found := shortcut.posterior(evidence, targets, self)) is not None:
                return found
        case = Evidence(self.net, evidence, likelihoods, do)
        asked = None if targets is None else self.net._named(targets)
        if case.do:
            case.warn_if_no_path(asked)
        if self._numeric:
            posterior = self._numeric.query(case, asked)
            posterior._engine = self
            return posterior
        compiled = self._compiled.under(case, asked)
        accuracy = None
        started = time.monotonic()
        try:
            log_total, states, _ = marginals(compiled, case, asked)
        except TooLargeError as refusal:
            (log_total, states, _), accuracy = self._fallback.query(compiled, case, asked, refusal, started)
        if log_total == -math.inf:
            raise case.impossible()
        spans = self.net._spans if asked is None else self.net._spans_of(asked)
        return Posterior(
            self.net, spans, states, log_total, case.observed, case.numbers, accuracy, case.ranges, case, self
        )

    def case(
        self,
        evidence: Mapping[Label, Label] | None = None,
        likelihoods: Likelihoods = None,
        do: Interventions = None,
    ) -> LiveCase:
        """A case to `update` and `query` in turn, which keeps its evidence in between."""
        case = LiveCase(self.net, self.query)
        case.update(evidence, likelihoods, do)
        return case

    def query_batch(
        self,
        frame: "Frame",
        targets: Targets = None,
        likelihoods: Likelihoods = None,
        do: Interventions = None,
    ) -> BatchPosterior:
        """`query` for each row of a pandas, polars or Arrow table. An empty cell is unobserved.

        A likelihood may differ by row: a (rows, states) array, or a frame with a column for each state. An
        impossible row gets NaN and -inf, and a warning counts such rows.
        """
        cases = BatchEvidence.of_frame(self.net, self._schema, frame, likelihoods, do)
        if cases.shared.do:
            cases.shared.warn_if_no_path(None if targets is None else self.net._named(targets))
        batch = self._rows(cases, targets)
        if len(impossible := np.flatnonzero(batch.log_evidence == -np.inf)):
            warnings.warn(
                f"{len(impossible)} of {len(batch)} rows have impossible evidence and get NaN; "
                f"the first is at position {impossible[0]}",
                RuntimeWarning,
                stacklevel=2,
            )
        return batch

    def query_indices(
        self,
        variables: Sequence[Label],
        indices: ArrayLike,
        targets: Targets = None,
        likelihoods: Likelihoods = None,
        do: Interventions = None,
    ) -> BatchPosterior:
        """`query_batch`, without its warning, for (rows, variables) positions of states; -1 is unobserved."""
        cases = BatchEvidence(self.net, self._distinct(variables), np.asarray(indices), likelihoods, do)
        return self._rows(cases, targets)

    def _rows(self, cases: BatchEvidence, targets: Targets) -> BatchPosterior:
        if self._numeric:
            return self._numeric.rows(
                cases, self.net.variables if targets is None else self.net._named(targets)
            )
        return query_rows(self._compiled, cases, targets, self._fallback)

    def impute(self, frame: "Frame") -> "pd.DataFrame":
        """The table with each empty cell filled from the rest of its row.

        A cell gets the likeliest state, or for an interval variable the mean, which is whole if its values
        are. Where such guesses for one row do not go together, some give way to states that do.
        """
        return self._cells(frame).imputed()

    def surprise(self, frame: "Frame") -> "pd.DataFrame":
        """For each cell, -log P(its state | the rest of its row), in nats. NaN for an empty cell.

        In an impossible row the cells to blame get infinity, or all do if no single one is. Beside formulas
        or regressions, a number counts as the values near it. One outside the range that was learned gets
        more, the further out it is.
        """
        return self._cells(frame).surprise_with_strays()

    def anomaly_score(self, frame: "Frame") -> "pd.Series":
        """One number for each row: the higher, the stranger. It does not depend on the other rows.

        Over the cells that are not empty, it adds up their mean `surprise`, their mean rarity taken alone,
        and their distance from the nearest rows that the network gives.
        """
        cells = self._cells(frame)
        return self._anomaly_scores(cells, cells.surprise_with_strays())

    def _anomaly_scores(self, cells: "Cells", surprise: "pd.DataFrame") -> "pd.Series":
        scores = surprise.mean(axis=1).rename("anomaly_score")
        if self._anomalies:
            scores[:] = self._anomalies.scores(cells, surprise)
        return scores

    @cached_property
    def _anomalies(self) -> "Anomalies | None":
        """None for a Markov network that is too wide to draw from."""
        from diffbayes.inference.anomalies import DRAWS, Anomalies

        with suppress(TooLargeError):
            return Anomalies(self.net, *self._draws(Evidence(self.net), DRAWS, np.random.default_rng(0)))
        return None

    def joint(
        self,
        variables: Sequence[Label],
        evidence: Findings = None,
        likelihoods: Likelihoods = None,
        do: Interventions = None,
    ) -> Joint:
        """The joint posterior of `variables`, with one axis for each in the order asked.

        With regressions, up to 1,000 joint states are estimated from weighted points, as a query's answer is.
        """
        asked = self._distinct(variables)
        case = Evidence(self.net, evidence, likelihoods, do)
        if not (found := self._numeric and self._numeric.joint(case, asked)):
            engine, case = self._with_states(case, "joint")
            found = joint(engine._compiled, asked, case)
        return Joint(found[0], {v: self.net.states[v] for v in asked})

    @overload
    def mpe(
        self,
        evidence: Findings = None,
        likelihoods: Likelihoods = None,
        do: Interventions = None,
        *,
        k: None = None,
    ) -> Assignment: ...
    @overload
    def mpe(
        self, evidence: Findings = None, likelihoods: Likelihoods = None, do: Interventions = None, *, k: int
    ) -> list[Assignment]: ...
    def mpe(
        self,
        evidence: Findings = None,
        likelihoods: Likelihoods = None,
        do: Interventions = None,
        *,
        k: int | None = None,
    ) -> Assignment | list[Assignment]:
        """The most probable state of all variables together; the findings are among them.

        With `k`, a list of the `k` most probable, best first; it is shorter if fewer are possible.
        """
        engine, case = self._with_states(Evidence(self.net, evidence, likelihoods, do), "mpe")
        return engine._most_probable(None, case, k)

    @overload
    def map(
        self,
        variables: Sequence[Label],
        evidence: Findings = None,
        likelihoods: Likelihoods = None,
        do: Interventions = None,
        *,
        k: None = None,
    ) -> Assignment: ...
    @overload
    def map(
        self,
        variables: Sequence[Label],
        evidence: Findings = None,
        likelihoods: Likelihoods = None,
        do: Interventions = None,
        *,
        k: int,
    ) -> list[Assignment]: ...
    def map(
        self,
        variables: Sequence[Label],
        evidence: Findings = None,
        likelihoods: Likelihoods = None,
        do: Interventions = None,
        *,
        k: int | None = None,
    ) -> Assignment | list[Assignment]:
        """The most probable state of `variables` together, with the others summed out. `k` is as in `mpe`."""
        asked = self.net._named(variables)
        case = Evidence(self.net, evidence, likelihoods, do)
        if found := self._numeric and self._numeric.joint(case, asked):
            check_count(k, len(asked))
            best = likeliest_of_joint(self.net, asked, *found, k or 1)
            return best[0] if k is None else best
        engine, case = self._with_states(case, "map")
        return engine._most_probable(asked, case, k)

    def _most_probable(
        self, asked: list[Label] | None, case: Evidence, k: int | None
    ) -> Assignment | list[Assignment]:
        compiled = self._compiled.under(case, asked)
        started = time.monotonic()
        check_count(k, len(self.net.variables if asked is None else asked))
        try:
            found = most_probable(compiled, case, asked, k or 1)
        except TooLargeError as refusal:
            if asked is None and k is None:
                return self._fallback.mpe(compiled, case, refusal, started)
            found = []
            if asked is not None:  # a joint leaves the planner free to sum these variables out at any step
                with suppress(TooLargeError):
                    found = likeliest_of_joint(self.net, asked, *joint(self._compiled, asked, case), k or 1)
            if not found:
                raise self._fallback.excluding(refusal, "some variables alone, or to the k best") from None
        return found[0] if k is None else found

    def sample(
        self,
        n: int,
        evidence: Findings = None,
        seed: "int | np.random.Generator | None" = None,
        likelihoods: Likelihoods = None,
        do: Interventions = None,
        *,
        numbers: bool = False,
    ) -> "pd.DataFrame":
        """`n` independent draws from the posterior, as a frame with a column for every variable.

        A formula's number is a number. With `numbers`, an interval variable gets a value from within its
        interval too, in place of the name.
        """
        if operator.index(n) < 0:
            raise ValueError(f"the number of draws cannot be negative: {n}")
        if (needed := 12 * n * len(self.net.variables)) > machine_memory():
            raise TooLargeError(f"{n:,} draws need {bytes_text(needed)} of memory; ask for them in parts")
        case = Evidence(self.net, evidence, likelihoods, do)
        rng = np.random.default_rng(seed)
        return frame_of_draws(case, *self._draws(case, n, rng), rng, numbers)

    def _draws(
        self, case: Evidence, count: int, rng: "np.random.Generator"
    ) -> tuple[np.ndarray, dict[Label, np.ndarray]]:
        """(count, variables) positions of states, and the numbers that formulas and regressions use."""
        if self._numeric:
            return self._numeric.sample(case, count, rng)
        return sample_indices(self._compiled.under(case), case, count, rng), {}

    def gradients(
        self, evidence: Findings = None, likelihoods: Likelihoods = None, do: Interventions = None
    ) -> Gradients:
        """The derivatives of log P(evidence) by every indicator and every table entry."""
        engine, case = self._with_states(Evidence(self.net, evidence, likelihoods, do), "gradients")
        return gradients(engine._compiled, case)

    def _log_derivatives(
        self, evidence: Evidence, variables: Sequence[Label], *, tables: bool
    ) -> LogDerivatives:
        """One sweep for the derivatives of P(evidence) by the weights of `variables`, and by the `tables`.

        Only their and the evidence's ancestors take part. A table that an intervention replaces has none.
        """
        return log_derivatives(self._compiled, evidence, variables, tables)

    def _expected_counts(self, rows: "CodedRows", entries: np.ndarray) -> tuple[np.ndarray, float]:
        """Each table entry's expected count in rows over all variables, and their log-likelihood.

        The `entries`, flat as in `net._by_factor`, take the place of the network's own.
        """
        return expected_counts(self._compiled, rows, entries)

    def _cells(
        self, frame: "Frame", columns: dict[Label, Label] | None = None, unseen: "Unseen | None" = None
    ) -> "Cells":
        """Unless given, each variable's column is found by its name, and unknown values are warned of."""
        from diffbayes.inference.cells import StateCells

        if self._numeric and (members := self._numeric.solver.members):
            from diffbayes.inference.numeric.learned.cells import LearnedCells

            return LearnedCells(members, self._schema, frame, columns, unseen)
        if self._numeric:
            from diffbayes.inference.numeric.cells import NumericCells

            return NumericCells(self._numeric.solver, self._schema, frame, columns, unseen)
        return StateCells(self._compiled, self._schema, frame, columns, unseen)

    @cached_property
    def _schema(self) -> "Schema":
        from diffbayes.data.schema import Schema

        return Schema.of_network(self.net)

    def _distinct(self, names: Sequence[Label]) -> list[Label]:
        """Variables that each stand for an axis, so that a repeat is an error."""
        return list(distinct_labels(self.net._variable_labels.named(names), "variables"))
