"""A two-layer diagnostic network: 600 diseases, and 4,000 noisy-OR findings with 10 random causes each.

    python -m benchmarks.noisy

Times are CPU seconds on one thread, after a small network has loaded the kernels.
"""

import time

import diffbayes as db
from benchmarks.peers import markdown_header, markdown_row
from tests.helpers import two_layers

POSITIVE = 10
NEGATIVE = 100


def measure(diseases, findings, report):
    def timed(name, function):
        start = time.process_time()
        result = function()
        report(name, time.process_time() - start)
        return result

    net = timed("Build the network", lambda: two_layers(diseases, findings, 10))
    engine = timed("Build its engine", lambda: db.Engine(net, threads=1))
    timed("Plan, which the first query does", lambda: engine.plan)
    causes = net.variables[:diseases]
    signs = net.variables[diseases:]
    case = {v: int(at < POSITIVE) for at, v in enumerate(signs[: POSITIVE + NEGATIVE])}
    suspect = net.parents[signs[0]][0]
    timed("Posteriors of all diseases", lambda: engine.query(case, causes))
    timed("The 10 best diagnoses: `map`", lambda: engine.map(causes, case, k=10))
    timed("`explain` for one disease", lambda: db.explain(engine, suspect, case))
    timed("`sensitivity` for one disease", lambda: db.sensitivity(engine, suspect, 1, case))
    timed("1,000 draws", lambda: engine.sample(1000, case))
    timed("Posteriors of all diseases and all other findings", lambda: engine.query(case))


if __name__ == "__main__":
    measure(100, 450, lambda *_: None)
    print(markdown_header("Task", "Seconds"))
    measure(600, 4000, lambda name, seconds: print(markdown_row(name, f"{seconds:.2g}")))
