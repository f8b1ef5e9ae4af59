"""How far the costliest networks are from this machine's limits, and our plans from cotengra's.

    DIFFBAYES_DATA=... python -m benchmarks.limits

All on one core. A query here has no evidence and no zero removed: both sweeps run the whole plan, and
count as three times its multiply-adds.
"""

import cotengra
import numpy as np
from threadpoolctl import threadpool_limits

import diffbayes as db
from benchmarks.peers import markdown_header, markdown_row, network_path, timed
from diffbayes.contraction.sums import whole_marginals

COSTLIEST = ["munin1", "link", "barley", "munin", "munin4"]
COTENGRA_SECONDS = 20


def quickest(function, *arguments, **options):
    return min(timed(function, *arguments, **options)[1] for _ in range(5))


def cotengra_multiply_adds(net):
    """For the same tensors: the tables and one indicator a variable."""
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


def main():
    source, square = np.ones(50_000_000), np.ones((2000, 2000))
    copying, multiplying = quickest(np.copyto, source.copy(), source), quickest(np.dot, square, square)
    print(f"Memory: {2 * source.nbytes / copying / 1e9:.1f} GB/s, read plus written")
    print(f"BLAS: {len(square) ** 3 / multiplying / 1e9:.1f} G multiply-adds/s\n")
    db.Engine(db.load(network_path("barley"))).query()  # loads the kernels
    titles = [
        "multiply-adds (M)",
        "planned in (s)",
        "cotengra (M)",
        "in (s)",
        "sweeps (ms)",
        "G multiply-adds/s",
        "GB/s",
    ]
    print(markdown_header("network", *titles))
    for name in COSTLIEST:
        net = db.load(network_path(name))
        engine = db.Engine(net, threads=1)
        plan, planning = timed(getattr, engine, "plan")
        problem, ours = engine._compiled.problem, plan.multiply_adds
        seconds = quickest(
            whole_marginals, problem, np.ones(engine.net._state_count), problem.leaves(False, True)
        )
        # A value is written and read twice; a derivative, once each.
        traffic = 5 * 8 * problem.tree.entries.sum()
        theirs, searching = cotengra_multiply_adds(net)
        rates = 3 * ours / seconds / 1e9, traffic / seconds / 1e9
        print(
            markdown_row(name, ours / 1e6, planning, theirs / 1e6, searching, 1e3 * seconds, *rates),
            flush=True,
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
