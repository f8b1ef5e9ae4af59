"""The engine: every exact query on one network."""

import math
import operator
import warnings
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from diffbayes.contraction import sums
from diffbayes.contraction.assignments import maximise
from diffbayes.contraction.batch import Batch
from diffbayes.contraction.planning.planner import Plan, bytes_text
from diffbayes.contraction.planning.slicing import Limits
from diffbayes.contraction.running import Progress
from diffbayes.errors import TooLargeError
from diffbayes.inference.compiled import CompiledNetwork
from diffbayes.inference.evidence import Findings, Likelihoods, make_case
from diffbayes.inference.results import Assignment, BatchPosterior, Gradients, Posterior
from diffbayes.inference.sampling import sample_indices
from diffbayes.network import Label, Network
from diffbayes.runtime.memory import machine_memory

if TYPE_CHECKING:
    import pandas as pd

Targets = Iterable[Label] | Label | None


class Engine:
    """Exact inference on one network. Plans once; safe to share between threads, and to pickle.

    `memory_limit` bounds a query's working memory, in bytes (default: half of the machine's). A query that
    needs more is answered in parts, unless that is estimated to take more than `time_limit` seconds: then it
    raises `TooLargeError`. `threads` defaults to this process's share of the cores. Long queries and batches
    call `progress(done, total)`.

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
    ) -> None:
        if not isinstance(net, Network):
            raise TypeError(f"an Engine needs a BayesNet or a MarkovNet, not {type(net).__name__}")
        memory_limit = machine_memory() // 2 if memory_limit is None else memory_limit
        if not (memory_limit > 0 and time_limit > 0):
            raise ValueError(
                f"memory_limit and time_limit must be positive, not {memory_limit} and {time_limit}"
            )
        self.net = net
        self.model = CompiledNetwork(net, Limits(memory_limit, time_limit, threads or 0), progress)
        self.plan = Plan.of(self.model.problem.tree)
        """The cost of the whole network. Findings and targets only lower it."""
        self._quick = sums.is_quick(self.model.problem)
        self._prior: sums.ContractionResult | None = None

    def __repr__(self) -> str:
        return f"<Engine: {len(self.net.variables):,} variables, {self.plan}>"

    def _prior_marginals(self) -> sums.ContractionResult:
        """The costliest query, since nothing can be sliced out, and always the same."""
        if self._prior is None:
            problem = self.model.problem
            self._prior = sums.marginals(problem, self.model.free_weights, None, problem.leaves(False, True))
        return self._prior._replace(states=self._prior.states.copy())

    def query(
        self,
        evidence: Findings | None = None,
        targets: Targets = None,
        likelihoods: Likelihoods | None = None,
        do: Findings | None = None,
    ) -> Posterior:
        """The posterior of each target (default: every variable), and log P(evidence).

        `evidence` maps variables to their observed states. A likelihood is a weight for each state, as a
        sequence or by name, or a set of allowed states. `do` sets variables by intervention.
        """
        model = self.model
        case = make_case(model, evidence, likelihoods, do)
        asked = None if targets is None else model.variables(targets)
        if self._quick and not case.intervened:
            result = sums.whole_marginals(model.problem, case.weights)
        elif asked is None and not (case.observed or case.weighted):
            result = self._prior_marginals()
        else:
            wanted = model.problem.leaves(False, True if asked is None else model.flags(asked))
            result = sums.marginals(model.problem, case.weights, case.active(model, asked), wanted)
        if result.log_total == -math.inf:
            raise case.impossible()
        spans = model.spans if asked is None else {v: model.spans[v] for v in asked}
        return Posterior(self.net, spans, result.states, result.log_total, case.observed)

    def query_batch(self, frame: Any, targets: Targets = None) -> BatchPosterior:
        """`query` for each row of a pandas, polars or Arrow table. An empty cell is unobserved.

        An impossible row gets NaN and -inf, and a warning counts such rows.
        """
        from diffbayes.inference.frames import column_names, match_columns, state_indices

        columns = match_columns(self.net.variable_labels, column_names(frame))
        indices = state_indices(frame, self.net, columns)
        batch = self._query_rows(list(columns), indices, targets, getattr(frame, "index", None))
        if len(impossible := np.flatnonzero(batch.log_evidence == -np.inf)):
            warnings.warn(
                f"{len(impossible)} of {len(batch)} rows have impossible evidence and get NaN; "
                f"the first is at position {impossible[0]}",
                RuntimeWarning,
                stacklevel=2,
            )
        return batch

    def query_indices(
        self, variables: Sequence[Label], indices: ArrayLike, targets: Targets = None
    ) -> BatchPosterior:
        """`query_batch`, without its warning, for (rows, variables) positions of states; -1 is unobserved."""
        return self._query_rows(variables, indices, targets, None)

    def _query_rows(
        self, variables: Sequence[Label], indices: ArrayLike, targets: Targets, index: Any
    ) -> BatchPosterior:
        model = self.model
        asked = list(self.net.variables) if targets is None else model.variables(targets)
        flags = model.flags(asked)
        result = Batch(
            model.problem,
            *model.checked_rows(variables, indices),
            wanted=model.problem.leaves(False, flags),
            active_for=lambda seen: None if targets is None else model.relevant(seen | flags),
        ).sums()
        ends = dict(
            zip(self.net.variables, np.cumsum(flags * model.problem.graph.sizes).tolist(), strict=True)
        )
        spans = {v: slice(ends[v] - len(self.net.states[v]), ends[v]) for v in asked}
        return BatchPosterior(self.net, spans, result.states, result.log_totals, index)

    def joint(self, variables: Sequence[Label], evidence: Findings | None = None) -> np.ndarray:
        """The joint posterior of `variables`, with one axis for each in the order asked."""
        asked, problem = self.model.distinct(variables), self.model.problem
        shape = [len(self.net.states[v]) for v in asked]
        if (needed := 32 * math.prod(shape)) > problem.limits.memory:
            raise TooLargeError(
                f"the joint of these {len(asked)} variables needs {bytes_text(needed)} of memory "
                f"(memory_limit is {bytes_text(problem.limits.memory)})"
            )
        numbers = [self.net.variable_labels.positions[v] for v in asked]
        model, extra = (
            CompiledNetwork(self.net, problem.limits, problem.progress, numbers),
            len(self.net.factors),
        )
        case = make_case(model, evidence)
        active, wanted = case.active(model, asked), model.problem.no_leaves.copy()
        wanted[extra] = True
        result = sums.marginals(
            model.problem, case.weights, active if active is None else active | wanted, wanted, False
        )
        if result.log_total == -math.inf:
            raise case.impossible()
        start = model.problem.graph.entry_starts[extra]
        table = result.entries[start : start + math.prod(shape)].reshape(shape)
        return np.asarray(table / table.sum())

    def mpe(self, evidence: Findings | None = None, likelihoods: Likelihoods | None = None) -> Assignment:
        """The most probable state of all variables together; the findings are among them."""
        return self._most_probable(None, evidence, likelihoods)

    def map(
        self,
        variables: Sequence[Label],
        evidence: Findings | None = None,
        likelihoods: Likelihoods | None = None,
    ) -> Assignment:
        """The most probable state of `variables` together, with the others summed out."""
        return self._most_probable(self.model.variables(variables), evidence, likelihoods)

    def _most_probable(
        self, asked: list[Label] | None, evidence: Findings | None, likelihoods: Likelihoods | None
    ) -> Assignment:
        model, net = self.model, self.net
        case = make_case(model, evidence, likelihoods)
        over = None if asked is None else model.flags(asked)
        best = maximise(model.problem, case.weights, case.active(model, asked), over)
        if best is None:
            raise case.impossible()
        states = {v: net.states[v][at] for v, at in zip(net.variables, best[1].tolist(), strict=True)}
        return Assignment(states if asked is None else {v: states[v] for v in asked}, best[0])

    def sample(
        self, n: int, evidence: Findings | None = None, seed: int | np.random.Generator | None = None
    ) -> "pd.DataFrame":
        """`n` independent draws from the exact posterior, as a frame with a column for every variable."""
        from diffbayes.inference.frames import state_frame

        if operator.index(n) < 0:
            raise ValueError(f"the number of draws cannot be negative: {n}")
        if (needed := 12 * n * len(self.net.variables)) > machine_memory():
            raise TooLargeError(f"{n:,} draws need {bytes_text(needed)} of memory; ask for them in parts")
        case = make_case(self.model, evidence)
        return state_frame(self.net.states, sample_indices(self.model, case, n, np.random.default_rng(seed)))

    def gradients(
        self, evidence: Findings | None = None, likelihoods: Likelihoods | None = None
    ) -> Gradients:
        """The derivatives of log P(evidence) by every indicator and every table entry."""
        model, problem = self.model, self.model.problem
        case = make_case(model, evidence, likelihoods)
        logs = sums.log_derivatives(problem, case.weights, None, problem.leaves(True, True))
        if logs.log_total == -math.inf:
            raise case.impossible()
        with np.errstate(over="ignore"):
            states, entries = np.exp(logs.states - logs.log_total), np.exp(logs.entries - logs.log_total)
        keys = self.net.variables if model.directed else range(len(self.net.factors))
        return Gradients(
            logs.log_total,
            {v: states[span] for v, span in model.spans.items()},
            dict(zip(keys, model.by_factor(entries), strict=True)),
        )
