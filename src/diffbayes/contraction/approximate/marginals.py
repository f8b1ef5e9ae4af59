"""Estimates of a sum and its marginals, within limits on time and memory."""

import math
import threading
import time
from typing import NamedTuple

import numpy as np

from diffbayes.contraction.approximate.annealer import Annealer
from diffbayes.contraction.approximate.barren import Barren
from diffbayes.contraction.approximate.bound import WeightedMiniBuckets
from diffbayes.contraction.approximate.clock import Clock
from diffbayes.contraction.approximate.conditionals import Conditionals
from diffbayes.contraction.approximate.gibbs import Averages, Chains
from diffbayes.contraction.approximate.layout import Layout
from diffbayes.contraction.approximate.minibuckets import better_buckets
from diffbayes.contraction.approximate.reduced import Reduced, reduce_case
from diffbayes.contraction.approximate.sampler import Sampler
from diffbayes.contraction.approximate.tally import DISAGREEMENT, Estimate, Tally
from diffbayes.contraction.planning.slicing import Limits
from diffbayes.contraction.problem import Problem
from diffbayes.runtime.threads import thread_count, thread_map

_ENTRY_BYTES = 40  # a mini-bucket's entry, its part of two messages, and room to work
_ENTRIES_A_SECOND = 4e5  # of the limit, so that a pass takes a few hundredths of it
_MOST_ENTRIES = 3e7
_ORDERING_SHARE = 0.08
_TUNING_SHARE = 0.35  # of the time that is left
_STARTING_RUNS = 4  # from which chains take their first states
_TRIAL_SHARE = 0.15  # for chains to show that they mix
_FIRST_PASSES = 2  # which gain the most
_MOST_PASSES = 50
_PROPOSALS = 3
_VARIABLES_A_SECOND = 300  # of the limit, beyond which two proposals need all the time
_SAFE_GAP = 5.0
_LEAST_GAIN = 0.01
_RUNS = 80  # that are meant to fit in the time
_LONGEST_RUN = 0.5  # seconds, between looks at Ctrl-C and at the progress
_FEWEST_PARTICLES = 16
_MOST_PARTICLES = 1 << 14
_SMALL_ERROR = 1e-4
_RUNS_BETWEEN_CHECKS = 32


def estimate(
    problem: Problem, weights: np.ndarray, core: np.ndarray, unread: np.ndarray, clock: Clock, seed: int
) -> Estimate | None:
    """The sum and the marginals of all but the `unread` variables, or None if the sum is proven to be zero.

    Each factor outside the `core` leaves must be a distribution of the first variable in its scope.
    """
    if (case := reduce_case(problem, weights, core)) is None:
        return None
    return _Estimator(
        problem, case, Barren(problem, ~core[: problem.factors]), unread, clock, seed
    ).estimate()


class _Estimator(NamedTuple):
    problem: Problem
    case: Reduced
    barren: Barren
    unread: np.ndarray
    clock: Clock
    seed: int

    def estimate(self) -> Estimate | None:
        problem, case, barren, _, clock, seed = self
        is_small = len(case.sizes) <= _VARIABLES_A_SECOND * clock.seconds
        rounds = _PROPOSALS if is_small else 2
        tally = None
        upper = math.inf
        for variant in range(rounds):
            own = clock.until(1 / (rounds - variant))
            bound = _tuned_bound(case, problem.limits.memory, own, clock.seconds / rounds, variant)
            if (upper := min(upper, bound.least_bound)) == -math.inf:
                return None
            if not bound.cutset:
                return self._summed(bound)
            own_upper = bound.log_bound
            sampler = Sampler(problem, case, bound, barren)
            del bound
            tally = tally or Tally(sampler.uncertain)
            tally.start_proposal()
            _sample(sampler, tally, problem.limits, own, [seed, variant])
            if variant == 0 and own_upper - tally.log_mean < _SAFE_GAP:  # no weight is far above the mean
                if clock.left > 0:
                    _sample(sampler, tally, problem.limits, clock, [seed, rounds])
                return tally.estimate(upper)
            # All runs of one proposal may miss the same region and agree. Another method would show it, or
            # else a proposal from another order.
            if clock.left <= 0:
                break
            is_due = variant == 0 and (is_small or not tally.reliable)
            if is_due and (conditionals := Conditionals.of(case, self.unread, problem.limits.memory)):
                return self._by_local_moves(conditionals, sampler, tally, upper, is_small)
            del sampler
        assert tally is not None
        return tally.estimate(upper, is_doubted=variant == 0)

    def _summed(self, bound: WeightedMiniBuckets) -> Estimate:
        """All that the evidence depends on fits, so only the barren variables are left to sample."""
        exact = bound.marginals()
        log_total = bound.log_bound
        sampler = Sampler(self.problem, self.case, bound, self.barren)
        places = {v: self.problem.graph.state_starts[v] + self.case.states[v] for v in exact}
        for own in places.values():
            sampler.uncertain[own] = False
        tally = Tally(sampler.uncertain)
        if sampler.uncertain.any():
            _sample(sampler, tally, self.problem.limits, self.clock, [self.seed])
        else:
            tally.add(sampler.run(1, np.random.default_rng(self.seed)))
        marginals, errors = tally.marginals()
        for v, own in places.items():
            marginals[own] = exact[v]
        return Estimate(
            log_total, (log_total, log_total), marginals, errors, tally.reliable or not errors.any()
        )

    def _by_local_moves(
        self, conditionals: Conditionals, sampler: Sampler, first: Tally, upper: float, is_small: bool
    ) -> Estimate:
        """By Gibbs sampling or, if the chains do not mix and time is left, by annealing."""
        doubted = first.estimate(upper, is_doubted=True)
        if means := self._by_gibbs(conditionals, sampler, is_small):
            return _reconciled(
                doubted._replace(marginals=means.marginals, errors=means.errors, reliable=True), first
            )
        if (annealer := Annealer.of(conditionals, sampler, self.clock, [self.seed, _PROPOSALS + 2])) is None:
            return doubted
        second = Tally(annealer.uncertain)
        _sample(annealer, second, self.problem.limits, self.clock, [self.seed, _PROPOSALS + 3])
        lead = second.log_mean - first.log_mean  # a sampler that misses a region falls short
        if lead > DISAGREEMENT:
            return second.estimate(upper)
        if lead < -DISAGREEMENT and second.log_mean < doubted.bounds[0]:
            return doubted
        if first.reliable and not second.reliable:
            return first.estimate(upper)
        return _reconciled(second.estimate(upper), first)

    def _by_gibbs(self, conditionals: Conditionals, sampler: Sampler, is_small: bool) -> Averages | None:
        problem, case, barren, unread, clock, seed = self
        rng = np.random.default_rng([seed, _PROPOSALS + 4])
        draws = np.hstack(
            [sampler.draw(conditionals.order, _FEWEST_PARTICLES, rng) for _ in range(_STARTING_RUNS)]
        )
        layout = Layout(problem.graph, case, conditionals.order, barren, unread)
        chains = Chains.of(conditionals.steps, layout, problem.limits, draws, [seed, _PROPOSALS + 1])
        if chains is None or (is_small and not chains.run(clock.until(_TRIAL_SHARE))):
            return None
        return chains.run(clock)


def _reconciled(found: Estimate, other: Tally) -> Estimate:
    """Where two methods that both seem sound are far apart, the error spans the answers of both."""
    if not (found.reliable and other.reliable):
        return found
    marginals, errors = other.marginals()
    apart = np.abs(marginals - found.marginals)
    is_contested = (found.errors > 0) & (apart > 2 * (errors + found.errors))
    return found._replace(errors=np.where(is_contested, apart + errors, found.errors))


def _tuned_bound(
    case: Reduced, memory: float, clock: Clock, seconds: float, variant: int
) -> WeightedMiniBuckets:
    sizes = case.sizes
    entries = min(memory / _ENTRY_BYTES, seconds * _ENTRIES_A_SECOND, _MOST_ENTRIES)
    stop = clock.left * (1 - _ORDERING_SHARE)
    orders = better_buckets(sizes, list(case.tables), entries, variant)
    buckets = next(orders)
    while clock.left > stop and (better := next(orders, None)):
        buckets = better
    stop = clock.left * (1 - _TUNING_SHARE)
    left = clock.left
    bound = WeightedMiniBuckets(case, buckets)
    for done in range(_MOST_PASSES if bound.cutset else 0):
        clock.report()
        took = left - clock.left
        left = clock.left
        is_late = left - took < (stop if done >= _FIRST_PASSES else took)
        if is_late or bound.log_bound == -math.inf or abs(bound.tighten()) < _LEAST_GAIN:
            break
    return bound


def _sample(sampler: Sampler | Annealer, tally: Tally, limits: Limits, clock: Clock, seed: list[int]) -> None:
    """Independent runs of one size, until the time is up or every error is small."""
    room = limits.memory / 2 / sampler.particle_bytes
    in_time = min(clock.seconds / _RUNS, _LONGEST_RUN) / sampler.particle_seconds
    count = int(max(_FEWEST_PARTICLES, min(room, in_time, _MOST_PARTICLES)))
    threads = int(max(1, min(thread_count(limits.threads), room / count)))
    lock = threading.Lock()
    stopped = threading.Event()

    def run_share(thread: int) -> None:
        rng = np.random.default_rng([*seed, thread])
        quickest = math.inf  # the first run may have to load or compile the kernels
        while not stopped.is_set():
            before = time.monotonic()
            run = sampler.run(count, rng)
            quickest = min(quickest, time.monotonic() - before)
            with lock:
                tally.add(run)
                is_due = len(tally.log_totals) % _RUNS_BETWEEN_CHECKS == 0
                if is_due and tally.reliable and tally.marginals()[1].max(initial=0) < _SMALL_ERROR:
                    stopped.set()
                if not thread:
                    clock.report()
            if clock.left < quickest:
                break

    thread_map(run_share, range(threads), threads, stopped)
