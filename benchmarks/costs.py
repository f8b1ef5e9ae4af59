"""The costs by which `diffbayes.contraction.paths` chooses, beside what they are on this machine.

    DIFFBAYES_DATA=... python -m benchmarks.costs

All are CPU nanoseconds on one thread, the least of a few runs. Only their ratios steer a choice, and two
paths that are within a factor of two of each other are as good as tied.
"""

import statistics
import time
from functools import partial
from unittest import mock

import numpy as np
from scipy.optimize import nnls

import diffbayes as db
from benchmarks.peers import markdown_header, markdown_row, network_path
from diffbayes.contraction import paths, plain, sums
from diffbayes.contraction.assignments import largest_terms
from diffbayes.contraction.batch import Batch
from diffbayes.contraction.planning import planner
from diffbayes.inference import groups
from diffbayes.inference.evidence import Evidence
from diffbayes.kernels.contraction import particles
from diffbayes.kernels.contraction.terms import evaluate
from diffbayes.runtime.threads import thread_map
from tests.helpers import two_layers

SMALL = ["child", "alarm", "insurance", "win95pts", "hepar2", "hailfinder"]
LARGE = ["pathfinder", "andes", "pigs", "water"]
ROWS = 64


def nanoseconds(function, *arguments, runs=5):
    times = []
    for _ in range(runs + 1):
        start = time.process_time_ns()
        function(*arguments)
        times.append(time.process_time_ns() - start)
    return float(min(times[1:]))


def prices(counts, times):
    """For each kind of work, by least squares on the relative errors."""
    return nnls(np.array(counts) / np.array(times)[:, None], np.ones(len(times)))[0].tolist()


def work_of(problem):
    return problem.tree.multiplies.sum(), problem.tree.entries.sum(), len(problem.tree.pairs)


def no_findings(problem):
    return np.ones(problem.graph.state_starts[-1])


def whole_sweep(problem):
    return nanoseconds(sums.whole_marginals, problem, no_findings(problem), problem.leaves(False, True))


def batch_row(problem, path, rows=ROWS):
    """A row's share of a batch that observes nothing, and is made to take this path."""
    batch = Batch(problem, np.zeros(0, np.int64), np.zeros((rows, 0), int), problem.leaves(False, True), None)
    with mock.patch.object(paths, "for_rows", return_value=path):
        return nanoseconds(batch.sums, runs=2) / rows


def sweeps(small, large):
    found = prices([*map(work_of, small + large)], [*map(whole_sweep, small + large)])
    yield from zip((f"SWEEP.{name}" for name in paths.SWEEP._fields), paths.SWEEP, found, strict=True)
    times = [batch_row(p, paths.in_lanes(p.tree, 1024, 1e9), 1024) for p in small]
    found = prices([*map(work_of, small)], times)
    yield from zip(
        (f"LANE_SWEEP.{name}" for name in paths.SWEEP._fields), paths.LANE_SWEEP, found, strict=True
    )
    times = [batch_row(p, paths.in_lanes(p.tree, 16, 1e9), 16) / p.tree.entries.sum() for p in large[:3]]
    yield "UNCACHED_LANE_ENTRY_COST", paths.UNCACHED_LANE_ENTRY_COST, statistics.median(times)
    logs = [
        nanoseconds(largest_terms, p, no_findings(p), None, None, 1, runs=2) / whole_sweep(p) for p in large
    ]
    yield "LOG_SLOWNESS", paths.LOG_SLOWNESS, statistics.median(logs)


def circuits(small):
    single = []
    in_lanes = []
    for problem in small:
        if circuit := paths.circuit_of(problem.graph, problem.tree, problem.entries, 1e9):
            single.append(
                nanoseconds(lambda c, w: evaluate(*c, w.copy()), circuit, no_findings(problem))
                / len(circuit.terms)
            )
            path = paths.for_rows(1024, 1e9, circuit, True, None, None)
            in_lanes.append(batch_row(problem, path, 1024) / len(circuit.terms))
    yield "TERM_COST", paths.TERM_COST, statistics.median(single)
    yield "LANE_TERM_COST", paths.LANE_TERM_COST, statistics.median(in_lanes)


def planning(tiny, wide):
    for_search = (tiny.graph, tiny.graph.sizes, tiny.all_leaves, 0, 0)
    yield "SEARCH_COST", paths.SEARCH_COST, nanoseconds(planner.search, *for_search)
    moves = 100_000
    annealing = nanoseconds(planner.improve, wide.graph, wide.tree, wide.graph.sizes, wide.all_leaves, moves)
    yield "MOVE_COST", paths.MOVE_COST, annealing / moves


def setting_up(tiny, large):
    """On a network so small that its steps take no time."""
    weights = no_findings(tiny)
    wanted = tiny.leaves(False, True)
    yield "JOB_COST", paths.JOB_COST, nanoseconds(sums.job_marginals, tiny, weights, None, wanted)
    yield "ROW_COST", paths.ROW_COST, batch_row(tiny, paths.RowPath(None, 1, 1.0, 1.0))
    sliced = tiny.job(weights)._replace(halved=(0, 1, 2))
    run = partial(sums._run, tiny, weights, wanted, False)
    yield "SLICE_COST", paths.SLICE_COST, nanoseconds(tiny.fold, sliced, wanted, run, lambda a, _: a) / 8
    few = large.with_units(large.no_leaves)
    part = nanoseconds(sums.log_derivatives, large, no_findings(large), few, large.no_leaves)
    yield "PART_COST", paths.PART_COST, part
    batch = Batch(tiny, np.zeros(0, np.int64), np.zeros((ROWS, 0), int), wanted, lambda _: tiny.all_leaves)
    yield "CHOICE_COST", paths.CHOICE_COST, nanoseconds(lambda: (batch._shared_tree(), batch._own_path(0)))
    yield "THREAD_COST", paths.THREAD_COST, nanoseconds(thread_map, abs, range(2), 2)
    size = 1 << 27
    yield "FRESH_BYTE_COST", paths.FRESH_BYTE_COST, nanoseconds(np.ones, size // 8, runs=2) / size
    noisy = db.Engine(two_layers(300, 2000, 10))._compiled
    case = groups.Case.of(noisy, Evidence(noisy.net, {f"f{at}": int(at < 5) for at in range(50)}))
    yield "GROUP_COST", paths.GROUP_COST, nanoseconds(groups.marginals, noisy, case, ["f99"])


def draws():
    """Each of 50 variables is drawn from some tables, which have some of the variables before it."""
    counts = []
    times = []
    rng = np.random.default_rng(0)
    many = 4096
    for states, tables, axes in [(2, 1, 0), (2, 1, 6), (2, 4, 1), (8, 1, 2), (8, 4, 2)]:
        scopes = [[*range(max(0, row - axes), row), row] for row in range(50)]
        own = [[particles.Table(0, scope, [states] * len(scope))] * tables for scope in scopes]
        steps = particles.make_steps(range(50), own, rng.random(states ** (axes + 1)))
        starts = states * np.arange(51)
        drawn = particles.Particles(
            np.zeros((50, many), np.uint8), np.ones(many), np.zeros(starts[-1]), starts
        )
        counts.append((50, 50 * states * tables, len(steps.axes)))
        times.append(nanoseconds(particles.extend, steps, 0, 50, drawn, False, rng) / many)
    for name, found in zip(
        ["DRAW_COST", "DRAWN_ENTRY_COST", "DRAWN_AXIS_COST"], prices(counts, times), strict=True
    ):
        yield name, getattr(paths, name), found


def in_numpy(problems):
    counts = []
    times = []
    orders = []
    for problem in problems:
        weights = no_findings(problem)
        wanted = problem.leaves(False, True)
        sweep = plain.PlainSweep(problem, weights, problem.all_leaves, weights)
        orders.append(nanoseconds(sweep.plan, None, runs=2) / len(wanted))
        counts.append(
            (*np.sum([(step.multiplies, step.entries) for step in sweep.steps], 0), len(sweep.steps))
        )
        times.append(nanoseconds(both_sweeps, sweep, wanted, weights.copy(), runs=2))
    names = (f"PLAIN_SWEEP.{name}" for name in paths.SWEEP._fields)
    yield from zip(names, paths.PLAIN_SWEEP, prices(counts, times), strict=True)
    yield "PLAIN_ORDER_COST", paths.PLAIN_ORDER_COST, statistics.median(orders)


def both_sweeps(sweep, wanted, states):
    sweep.forward(plain.NUMBERS)
    sweep.write_marginals(wanted, states, np.zeros(0))


def problem_of(name):
    return db.Engine(db.load(network_path(name)), threads=1)._compiled.problem


def main():
    db.Engine(db.examples.asia()).compile()
    tiny = problem_of("asia")
    small = [*map(problem_of, SMALL)]
    large = [*map(problem_of, LARGE)]
    print(markdown_header("Cost", "Assumed", "Measured"))
    for part in (
        sweeps(small, large),
        circuits(small),
        planning(tiny, large[1]),
        setting_up(tiny, large[2]),
        draws(),
        in_numpy([*small, *large, *map(problem_of, ["barley", "munin", "link"])]),
    ):
        for name, assumed, measured in part:
            print(markdown_row(f"`{name}`", assumed, float(measured)), flush=True)


if __name__ == "__main__":
    main()
