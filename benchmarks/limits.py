"""How far the costliest networks are from this machine's limits, and our plans from cotengra's.

    DIFFBAYES_DATA=... python -m benchmarks.limits [--cpu] [--cotengra]

All on one core. A query here has no evidence and no zero removed: both sweeps run the whole plan, and
count as three times its multiply-adds. To time their reordering, they run again with each tile written
where it starts, which gives wrong numbers by the same arithmetic.
"""

import argparse
import time

import numpy as np
from threadpoolctl import threadpool_limits

import diffbayes as db
from benchmarks import peers
from benchmarks.peers import markdown_header, markdown_row, network_path, timed
from diffbayes.contraction.problem import Sweep
from diffbayes.contraction.running import new_control
from diffbayes.contraction.sums import linear_sweep

COSTLIEST = ["munin1", "link", "barley", "munin", "munin4"]
COTENGRA_SECONDS = 20


def quickest(function, *arguments, **options):
    return min(timed(function, *arguments, **options)[1] for _ in range(5))


def cotengra_multiply_adds(net):
    """For the same tensors: the tables and one indicator a variable."""
    import cotengra

    symbols = {v: cotengra.get_symbol(at) for at, v in enumerate(net.variables)}
    inputs = [[symbols[v] for v in scope] for scope, _ in net.factors] + [[s] for s in symbols.values()]
    sizes = {symbols[v]: len(net.states[v]) for v in net.variables}
    optimizer = cotengra.HyperOptimizer(
        methods=["random-greedy", "greedy", "kahypar"],
        minimize="flops",
        max_time=COTENGRA_SECONDS,
        max_repeats=10_000,
        reconf_opts={},
        optlib="random",
        parallel=False,
    )
    tree, seconds = timed(optimizer.search, inputs, [], sizes)
    return tree.contraction_cost(), seconds


def sweep_seconds(problem):
    """With reordering, and without."""
    program = problem.whole_program(problem.tree, problem.leaves(False, True), problem.no_leaves, 1)
    unordered = program._replace(nodes=program.nodes.copy())
    unordered.nodes["in_place"] = 1
    weights = np.ones(problem.graph.state_starts[-1])

    def run(own, work):
        laid_out = Sweep(own, None, work, new_control())
        assert linear_sweep(problem, weights, laid_out, tables=False, derivatives=False), "it ended early"

    with problem.workspaces.borrowed(program.workspace) as work:
        seconds = quickest(run, program, work)
        problem.entries = np.full(len(problem.entries), 0.5)  # so that wrong numbers stay in range
        work[:] = 0.5
        return seconds, quickest(run, unordered, work)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    parser.add_argument("--cotengra", action="store_true", help="also its plans, which take 20 s each")
    options = parser.parse_args()
    peers.clock = time.process_time if options.cpu else peers.clock
    source = np.ones(50_000_000)
    square = np.ones((2000, 2000))
    memory = 2 * source.nbytes / quickest(np.copyto, source.copy(), source)
    blas = len(square) ** 3 / quickest(np.dot, square, square)
    print(f"Memory: {memory / 1e9:.1f} GB/s, read plus written")
    print(f"BLAS: {blas / 1e9:.1f} G multiply-adds/s\n")
    titles = ["multiply-adds (M)", "planned in (s)", "sweeps (ms)", "GB/s", "% of memory's speed"]
    titles += ["ms at memory's speed", "ms at BLAS's", "ms of reordering"]
    print(markdown_header("network", *titles, *["cotengra (M)", "in (s)"] * options.cotengra))
    db.Engine(db.examples.asia()).compile()
    for name in COSTLIEST:
        net = db.load(network_path(name))
        engine = db.Engine(net, threads=1)
        plan, planning = timed(getattr, engine, "plan")
        problem = engine._compiled.problem
        ours = plan.multiply_adds
        seconds, unordered = sweep_seconds(problem)
        # A value is written and read twice; a derivative, once each.
        traffic = float(5 * 8 * problem.tree.entries.sum())
        speed = traffic / seconds
        cells = [ours / 1e6, planning, 1e3 * seconds, speed / 1e9, 100 * speed / memory]
        cells += [1e3 * traffic / memory, 3e3 * ours / blas, 1e3 * (seconds - unordered)]
        if options.cotengra:
            theirs, searching = cotengra_multiply_adds(net)
            cells += [theirs / 1e6, searching]
        print(markdown_row(name, *cells), flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
