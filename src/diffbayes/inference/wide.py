"""What an engine does with a query that one exact sweep cannot answer within the limits."""

import math
import time
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from diffbayes.contraction.approximate.clock import Clock
from diffbayes.contraction.batch import Batch, BatchResult
from diffbayes.contraction.sums import ContractionResult
from diffbayes.errors import TooLargeError
from diffbayes.inference import groups
from diffbayes.inference.compiled import CompiledNetwork
from diffbayes.inference.evidence import Evidence
from diffbayes.inference.most_probable import Assignment
from diffbayes.inference.results import Accuracy
from diffbayes.network import BayesNet, Label
from diffbayes.runtime.progress import Stage

if TYPE_CHECKING:
    from diffbayes.contraction.approximate.tally import Estimate

_SEARCHED_ENTRY_BYTES = 100  # on its way to toulbar2, and there
_POOR = "the sample is too poor to trust, so the errors span every probability"
_REMEDY = "raise `time_limit` or `memory_limit`"

Answer = tuple[ContractionResult, Accuracy | None]
"""An exact one has no accuracy."""


class Fallback(NamedTuple):
    approximate: bool = False
    seed: int = 0
    is_offered: bool = False  # whether a refusal should name the option

    def query(
        self,
        compiled: CompiledNetwork,
        case: Evidence,
        asked: Sequence[Label] | None,
        refusal: TooLargeError,
        started: float,
    ) -> Answer:
        problem = compiled.problem
        targets = compiled.net.variables if asked is None else asked
        clock = Clock(started, problem.limits.seconds, problem.progress)
        found, accuracy = self._marginals(compiled, groups.Case.of(compiled, case), targets, refusal, clock)
        if math.isnan(found.log_total):
            raise TooLargeError(
                f"no sample agreed with the evidence, which may be impossible; {_REMEDY}"
            ) from None
        if accuracy and not accuracy.reliable:
            warnings.warn(f"{_POOR}; {_REMEDY}", RuntimeWarning, stacklevel=3)
        return found, accuracy

    def rows(
        self,
        compiled: CompiledNetwork,
        batch: Batch,
        targets: list[Label],
    ) -> tuple[BatchResult, list[Accuracy | None]]:
        """Row by row, each within the limits."""
        problem = compiled.problem
        count = len(batch.indices)
        wanted = np.repeat(compiled.flags(targets), problem.graph.sizes)
        result = BatchResult(np.empty(count), np.empty((wanted.sum(), count)), np.empty(0))
        accuracies = list[Accuracy | None]()
        for row in range(count):
            case = groups.Case(*batch.known(row))
            progress = Stage(problem.progress).part(row / count, (row + 1) / count)
            clock = Clock(time.monotonic(), problem.limits.seconds, partial(_report, progress))
            try:
                found = groups.marginals_together(compiled, case, targets)
                accuracy = None
            except TooLargeError as refusal:
                found, accuracy = self._marginals(compiled, case, targets, refusal, clock)
            result.log_totals[row] = found.log_total
            result.states[:, row] = found.states[wanted] if found.log_total > -math.inf else np.nan
            accuracies.append(accuracy and accuracy._replace(errors=accuracy.errors[wanted]))
            progress(1)
        if poor := sum(not each.reliable for each in accuracies if each):
            warnings.warn(f"in {poor} of {count} rows {_POOR}; {_REMEDY}", RuntimeWarning, stacklevel=4)
        return result, accuracies

    def _marginals(
        self,
        compiled: CompiledNetwork,
        case: groups.Case,
        targets: Sequence[Label],
        refusal: TooLargeError,
        clock: Clock,
    ) -> Answer:
        with suppress(TooLargeError):
            if apart := groups.marginals_apart(compiled, case, targets):
                return apart, None
        if not self.approximate:
            raise self._offering(refusal, "estimates with their errors") from None
        found = estimate_marginals(compiled, case, targets, clock, self.seed)
        is_summed = found.bounds[0] == found.bounds[1] and found.reliable and not found.errors.any()
        accuracy = None if is_summed else Accuracy(found.errors, found.bounds, found.reliable)
        return ContractionResult(found.log_total, found.marginals, np.empty(0)), accuracy

    def mpe(
        self, compiled: CompiledNetwork, case: Evidence, refusal: TooLargeError, started: float
    ) -> Assignment:
        if not self.approximate:
            raise self._offering(refusal, "the best joint state that a search finds") from None
        from diffbayes.contraction.approximate.reduced import reduce_case
        from diffbayes.contraction.approximate.toulbar2 import largest_term

        net = compiled.net
        limits = compiled.problem.limits
        progress = compiled.problem.progress
        # A search cannot sum the auxiliary variables out.
        if isinstance(net, BayesNet) and compiled.has_auxiliaries:
            entries = sum(math.prod(node.shape) for node in net._nodes.values() if not node.is_table)
            if entries * _SEARCHED_ENTRY_BYTES > limits.memory:
                raise TooLargeError(
                    "`approximate` searches noisy nodes as plain tables, and these do not fit in "
                    "`memory_limit`"
                ) from None
            compiled = CompiledNetwork(net.replace(tables=dict(net.tables)), limits, progress).under(case)
        problem = compiled.problem
        reduced = reduce_case(problem, compiled.weights(case), problem.all_leaves)
        found = reduced and largest_term(reduced, Clock(started, limits.seconds, progress), self.seed)
        if found is None:
            raise case.impossible() from None
        states = {v: net.states[v][found.states[at]] for at, v in enumerate(net.variables)}
        return Assignment(states, found.log_term, found.gap)

    def excluding(self, refusal: TooLargeError, what: str) -> TooLargeError:
        """The refusal of a query that has no approximation."""
        note = f"`approximate` does not apply to {what}."
        return _extended(refusal, note) if self.approximate else refusal

    def _offering(self, refusal: TooLargeError, what: str) -> TooLargeError:
        return _extended(refusal, f"The option `approximate` gives {what}.") if self.is_offered else refusal


def estimate_marginals(
    compiled: CompiledNetwork, case: groups.Case, targets: Sequence[Label], clock: Clock, seed: int
) -> "Estimate":
    """By sampling, whatever an exact answer would take."""
    from diffbayes.contraction.approximate.marginals import estimate
    from diffbayes.contraction.approximate.tally import Estimate

    problem = compiled.problem
    marginals, errors = np.zeros((2, len(case.weights)))
    part = problem.part(compiled.relevant(compiled.flags(targets) | case.given))
    core = problem.with_units(compiled.relevant(case.given))[part.leaves]
    auxiliary = np.flatnonzero(part.leaves[problem.factors :]) >= len(compiled.net.variables)
    if (found := estimate(part.problem, case.weights[part.states], core, auxiliary, clock, seed)) is None:
        return Estimate(-math.inf, (-math.inf, -math.inf), marginals, errors, True)
    marginals[part.states] = found.marginals
    errors[part.states] = found.errors
    most = math.inf
    if isinstance(compiled.net, BayesNet):  # its terms add up to 1 before the evidence weighs them
        largest = np.maximum.reduceat(case.weights, problem.graph.state_starts[:-1])
        most = float(np.log(np.maximum(largest, 1)).sum())
    log_total, lower, upper = np.minimum([found.log_total, *found.bounds], most).tolist()
    return Estimate(log_total, (lower, upper), marginals, errors, found.reliable)


def _extended(refusal: TooLargeError, sentence: str) -> TooLargeError:
    return TooLargeError(refusal.reason, f"{refusal.advice} {sentence}".lstrip())


def _report(stage: Stage, done: float, total: float) -> None:
    stage(done / total)
