"""Estimates of a sum and its marginals, within limits on time and memory."""

import math
import threading
import time

import numpy as np

from diffbayes.contraction.approximate.barren import Barren
from diffbayes.contraction.approximate.bound import WeightedMiniBuckets
from diffbayes.contraction.approximate.clock import Clock
from diffbayes.contraction.approximate.gibbs import Averages, Chains
from diffbayes.contraction.approximate.minibuckets import better_buckets
from diffbayes.contraction.approximate.reduced import Reduced, reduce_case
from diffbayes.contraction.approximate.sampler import Sampler
from diffbayes.contraction.approximate.tally import Estimate, Tally
from diffbayes.contraction.planning.slicing import Limits
from diffbayes.contraction.problem import Problem
from diffbayes.runtime.threads import thread_count, thread_map

_ENTRY_BYTES = 40  # a mini-bucket's entry, its part of two messages, and room to work
_ENTRIES_A_SECOND = 4e5  # of the limit, so that a pass takes a few hundredths of it
_MOST_ENTRIES = 3e7
_ORDERING_SHARE, _TUNING_SHARE = 0.08, 0.35  # of the time that is left
_TRIAL_SHARE = 0.25
_FIRST_PASSES, _MOST_PASSES = 2, 50  # the first gain the most
_PROPOSALS = 3
_VARIABLES_A_SECOND = 300  # of the limit, beyond which one proposal needs all the time
_SAFE_GAP = 5.0
_LEAST_GAIN = 0.01
_RUNS = 80  # that are meant to fit in the time
_LONGEST_RUN = 0.5  # seconds, between looks at Ctrl-C and at the progress
_FEWEST_PARTICLES, _MOST_PARTICLES = 16, 1 << 14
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
    barren = Barren(problem, ~core[: problem.factors])
    # All runs of one proposal may miss the same region and agree. Proposals from other orders would show it.
    rounds = _PROPOSALS if len(case.sizes) <= _VARIABLES_A_SECOND * clock.seconds else 1
    tally, upper, seconds = None, math.inf, clock.seconds / max(rounds, 2)
    for variant in range(rounds):
        own = clock.until(1 / (rounds - variant) if rounds > 1 else 0.5)
        bound = _tuned_bound(case, problem.limits.memory, own, seconds, variant)
        if (upper := min(upper, bound.least_bound)) == -math.inf:
            return None
        is_summed, own_upper = not bound.cutset, bound.log_bound
        sampler = Sampler(problem, case, bound, barren)
        del bound
        tally = tally or Tally(sampler.uncertain)
        tally.start_proposal()
        _sample(sampler, tally, problem.limits, own, [seed, variant])
        is_close = variant == 0 and own_upper - tally.log_mean < _SAFE_GAP  # no weight is far above the mean
        if variant == 0 and not (is_close or tally.reliable) and clock.left > 0:
            found = tally.estimate(upper)
            chains = Chains.of(problem, case, barren, unread, found.marginals, [seed, rounds + 1])
            if chains and (averages := _averages(chains, clock, rounds > 1)):
                return found._replace(marginals=averages.marginals, errors=averages.errors, reliable=True)
            del chains
        if (is_close or rounds == 1) and clock.left > 0:
            _sample(sampler, tally, problem.limits, clock, [seed, rounds])
        if is_close or is_summed or clock.left <= 0:
            break
        del sampler
    assert tally is not None
    found = tally.estimate(upper)
    return found._replace(log_total=upper, bounds=(upper, upper)) if is_summed else found


def _averages(chains: Chains, clock: Clock, is_on_trial: bool) -> Averages | None:
    """On trial, chains that do not mix soon leave the rest of the time to other proposals."""
    if is_on_trial and not chains.run(clock.until(_TRIAL_SHARE)):
        return None
    return chains.run(clock)


def _tuned_bound(
    case: Reduced, memory: float, clock: Clock, seconds: float, variant: int
) -> WeightedMiniBuckets:
    sizes = case.sizes
    entries = min(memory / _ENTRY_BYTES, seconds * _ENTRIES_A_SECOND, _MOST_ENTRIES)
    stop, orders = (
        clock.left * (1 - _ORDERING_SHARE),
        better_buckets(sizes, list(case.tables), entries, variant),
    )
    buckets = next(orders)
    while clock.left > stop and (better := next(orders, None)):
        buckets = better
    stop, left = clock.left * (1 - _TUNING_SHARE), clock.left
    bound = WeightedMiniBuckets(case, buckets)
    for done in range(_MOST_PASSES if bound.cutset else 0):
        clock.report()
        took, left = left - clock.left, clock.left
        is_late = left - took < (stop if done >= _FIRST_PASSES else took)
        if is_late or bound.log_bound == -math.inf or abs(bound.tighten()) < _LEAST_GAIN:
            break
    return bound


def _sample(sampler: Sampler, tally: Tally, limits: Limits, clock: Clock, seed: list[int]) -> None:
    """Independent runs of one size, until the time is up or every error is small."""
    room = limits.memory / 2 / sampler.particle_bytes
    in_time = min(clock.seconds / _RUNS, _LONGEST_RUN) / sampler.particle_seconds
    count = int(max(_FEWEST_PARTICLES, min(room, in_time, _MOST_PARTICLES)))
    threads = int(max(1, min(thread_count(limits.threads), room / count)))
    lock, stopped = threading.Lock(), threading.Event()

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
