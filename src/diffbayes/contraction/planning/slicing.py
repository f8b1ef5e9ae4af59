"""Conditioning: one large contraction as the sum of smaller ones, to fit in memory or to fill threads."""

import math
from typing import NamedTuple

import numpy as np

from diffbayes.contraction.paths import MIN_SHARED_COST, SLICE_COST, SWEEP, memory_of
from diffbayes.contraction.planning.planner import improve, restrict
from diffbayes.errors import TooLargeError, bytes_text
from diffbayes.kernels.contraction.domains import Domains
from diffbayes.kernels.contraction.factor_graph import FactorGraph
from diffbayes.kernels.contraction.tree import Tree
from diffbayes.runtime.memory import machine_memory

_SURE_BYTES = 1 << 23  # a quarter of what Python and NumPy already take
_MAX_MOVES = 200_000
_NO_PLACES = np.zeros(0, np.int64)


class Limits(NamedTuple):
    memory_limit: float | None  # bytes; None is half of the machine's
    seconds: float  # of one core, as estimated beforehand
    threads: int

    @property
    def memory(self) -> float:
        return machine_memory() // 2 if self.memory_limit is None else self.memory_limit

    def holds(self, needed: float) -> bool:
        """Asking the system takes longer than a small query, so that is left out where the answer is sure."""
        return (self.memory_limit is None and needed < _SURE_BYTES) or needed <= self.memory

    def too_large(self, what: str, needed: float, advice: str = "") -> TooLargeError:
        limit = bytes_text(self.memory)
        return TooLargeError(f"{what} needs {bytes_text(needed)} of memory (memory_limit is {limit})", advice)

    def check_memory(self, what: str, needed: float, advice: str = "") -> None:
        if needed > self.memory:
            raise self.too_large(what, needed, advice)


def checked_limits(memory_limit: float | None, time_limit: float, threads: int | None) -> Limits:
    if not ((memory_limit is None or memory_limit > 0) and time_limit > 0):
        raise ValueError(f"memory_limit and time_limit must be positive, not {memory_limit} and {time_limit}")
    return Limits(memory_limit, time_limit, threads or 0)


class Job(NamedTuple):
    """A contraction that is ready to run, as `2 ** len(halved)` slices."""

    tree: Tree  # of the largest slice
    domains: Domains
    active: np.ndarray
    halved: tuple[int, ...] = ()  # a slice takes one half of the states of each; a variable may come again
    slices: float = 1  # their work, in multiples of the largest
    threads: int = 1
    log_scale: float = 0.0  # of the leaves that are down to one number, and left out of the tree
    settled: np.ndarray = _NO_PLACES  # the places of those among the weights
    slowness: float = 1.0  # of the kernel that will run it


def slice_domains(graph: FactorGraph, job: Job, number: int) -> Domains | None:
    """The states of slice `number`, or None if it is empty."""
    counts = job.domains.counts.copy()
    states = job.domains.states.copy()
    for bit, v in enumerate(job.halved):
        half = (counts[v] + 1) // 2
        start = graph.state_starts[v]
        if number >> bit & 1:
            states[start : start + counts[v] - half] = states[start + half : start + counts[v]]
            half = counts[v] - half
        if not half:
            return None
        counts[v] = half
    return Domains(counts, states)


def fit_limits(graph: FactorGraph, job: Job, limits: Limits, allowed: np.ndarray | None = None) -> Job:
    """Halve variables until a slice fits in memory, then further while threads gain by it.

    With `allowed`, only those variables are halved and the tree keeps its shape.
    """
    if job.tree.cost < MIN_SHARED_COST and memory_of(job.tree) <= limits.memory:
        return _within_time(job, job, limits)
    whole = job
    counts = job.domains.counts
    while memory_of(job.tree) > limits.memory:
        halved = _halve(graph, _within_time(job, whole, limits), counts, allowed, for_memory=True)
        if halved is None:
            raise TooLargeError(f"{_needs(whole, limits)}, and it cannot be cut into parts that fit")
        job, counts = halved
        if allowed is None:
            moves = int(min(_MAX_MOVES, job.tree.cost * job.slices / 1e4)) + 1
            job = job._replace(tree=improve(graph, job.tree, counts, job.active, moves))

    job = best = _share(_within_time(job, whole, limits), limits)
    for _ in range(limits.threads.bit_length() if best.threads < limits.threads else 0):
        halved = _halve(graph, job, counts, allowed, for_memory=False)
        if halved is None or job.tree.cost < MIN_SHARED_COST:
            break
        job = _share(halved[0], limits)
        counts = halved[1]
        if _elapsed(job) < 0.8 * _elapsed(best):
            best = job
        if best.threads == limits.threads:
            break
    return best


def _share(job: Job, limits: Limits) -> Job:
    fitting = int(min(limits.threads, limits.memory / memory_of(job.tree)))
    return job._replace(threads=min(fitting, 2 ** len(job.halved)))


def _elapsed(job: Job) -> float:
    return (job.tree.cost + SLICE_COST) * math.ceil(job.slices / job.threads)


def _within_time(job: Job, whole: Job, limits: Limits) -> Job:
    seconds = (job.slowness * job.tree.cost + SLICE_COST) * job.slices / 1e9
    if seconds <= limits.seconds:
        return job
    lead = f"this query needs {bytes_text(memory_of(whole.tree))} of memory and"
    if memory_of(whole.tree) > limits.memory:
        lead = f"{_needs(whole, limits)}, and in parts"
    raise TooLargeError(
        f"{lead} it would take {seconds:.3g} s or more (time_limit is {limits.seconds:g} s)",
        "Raise the limits, add findings or ask for fewer targets.",
    )


def _needs(job: Job, limits: Limits) -> str:
    return limits.too_large("this query", memory_of(job.tree)).reason


def _halve(
    graph: FactorGraph, job: Job, counts: np.ndarray, allowed: np.ndarray | None, for_memory: bool
) -> tuple[Job, np.ndarray] | None:
    """Halve the variable that the most work, and memory if that is the aim, depends on."""
    tree = job.tree
    holders, axes = np.nonzero(np.arange(tree.widths.max()) < tree.widths[:, None])
    variables = tree.scopes[holders, axes]
    # A step's variables are those of its operands and its output, each of which is in two of the three
    # or in all; halving the sum is near enough.
    work = np.zeros(len(tree.widths))
    work[tree.pairs] += tree.multiplies[:, None] * SWEEP.multiply / 2
    work[-len(tree.pairs) :] += tree.multiplies * SWEEP.multiply / 2
    work += tree.entries * SWEEP.entry
    merit = np.bincount(variables, work[holders], len(counts)) / tree.cost
    if for_memory:
        merit += np.bincount(variables, tree.entries[holders], len(counts)) / tree.entries.sum()
    merit *= counts // 2 / counts
    if allowed is not None:
        merit *= allowed
    if not merit.any():
        return None
    v = int(merit.argmax())
    counts = counts.copy()
    before = counts[v]
    counts[v] = (counts[v] + 1) // 2
    tree = restrict(graph, tree.pairs, counts, job.active)
    return job._replace(tree=tree, halved=(*job.halved, v), slices=job.slices * before / counts[v]), counts
