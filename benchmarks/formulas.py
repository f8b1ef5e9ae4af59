"""Networks with formulas: accuracy against known answers, long sums, and Gaussian networks beside pgmpy.

    python -m benchmarks.formulas [accuracy] [sums] [gaussian] [large]

Times are CPU seconds, after a small query has loaded SciPy. Each model of `accuracy` and `sums` is answered
in a process of its own, apart from its reference, so that its peak memory shows.
"""

import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

import diffbayes as db
from benchmarks import formula_models, gaussian_networks
from benchmarks.peers import data_folder, markdown_header, markdown_row


def peak_megabytes():
    """Of this process alone: `getrusage` would count what its parent held when it started."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def measured(model):
    db.Engine(formula_models.observed_sum().net).query({"total": 30})
    start = time.process_time()
    checks = list(formula_models.checks(model, db.Engine(model.net).query(model.evidence)))
    seconds = time.process_time() - start
    return checks, seconds, peak_megabytes()


def print_models(models):
    print(markdown_header("Model", "worst real error", "its stated error", "all covered", "s", "MB"))
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name, (checks, seconds, megabytes) in zip(
            models, pool.map(measured, models.values()), strict=True
        ):
            worst = max(checks, key=lambda check: check.real)
            is_covered = all(check.real <= check.stated for check in checks)
            print(
                markdown_row(
                    name,
                    f"{worst.real:.2g}",
                    f"{worst.stated:.2g}",
                    str(is_covered),
                    f"{seconds:.2f}",
                    f"{megabytes:.0f}",
                )
            )


def accuracy():
    for models in (formula_models.DESIGN, formula_models.LATER):
        print_models({make.__name__.replace("_", " "): make() for make in models})


def sums():
    print_models({f"{count} losses": formula_models.sum_of_losses(count) for count in (50, 500)})


def least_seconds(answer, cases):
    """For one case, in the quickest of several passes."""
    passes = []
    for _ in range(7):
        start = time.process_time()
        for case in cases:
            answer(case)
        passes.append(time.process_time() - start)
    return min(passes) / len(cases)


def pgmpy_seconds(nodes, cases):
    from pgmpy.factors.continuous import LinearGaussianCPD
    from pgmpy.models import LinearGaussianBayesianNetwork

    model = LinearGaussianBayesianNetwork()
    model.add_nodes_from(nodes)
    model.add_edges_from((parent, v) for v, own in nodes.items() for parent in own["parents"])
    model.add_cpds(
        *(LinearGaussianCPD(v, own["coefficients"], own["sd"][0], own["parents"]) for v, own in nodes.items())
    )
    return least_seconds(model.predict_probability, [pd.DataFrame([case]) for case in cases])


def gaussian():
    """Thirty cases of each published network, each with another 30% of its variables observed."""
    print(markdown_header("Network", "variables", "worst difference", "µs", "pgmpy, µs", "ratio"))
    for name, nodes in gaussian_networks.published(data_folder()).items():
        engine = db.Engine(gaussian_networks.network(nodes))
        rng = np.random.default_rng(0)
        cases = [gaussian_networks.random_evidence(engine, rng) for _ in range(30)]
        worst = max(gaussian_networks.worst_difference(nodes, engine.query(case), case) for case in cases)
        ours = least_seconds(engine.query, cases)
        peer = ["", ""]
        if all("sd" in own for own in nodes.values()):
            theirs = pgmpy_seconds(nodes, cases)
            peer = [f"{1e6 * theirs:.0f}", f"{theirs / ours:.1f}"]
        print(markdown_row(name, str(len(nodes)), f"{worst:.1g}", f"{1e6 * ours:.0f}", *peer))


def large():
    """An engine, a query with a tenth of the variables observed, and every mean and standard deviation."""
    print(markdown_header("5,000 numbers, with up to 3 parents among", "building, s", "answering, s"))
    db.Engine(formula_models.observed_sum().net).query({"total": 30})
    for name, window in {"the last 10": 10, "the last 100": 100, "all earlier": None}.items():
        rng = np.random.default_rng(0)
        nodes = gaussian_networks.random_nodes(rng, 5000, window=window)
        start = time.process_time()
        net = gaussian_networks.network(nodes)
        built = time.process_time() - start
        evidence = gaussian_networks.random_evidence(db.Engine(net), rng, 0.1)
        start = time.process_time()
        posterior = db.Engine(net).query(evidence)
        for v in posterior:
            posterior.mean(v)
            posterior.std(v)
        print(markdown_row(name, f"{built:.1f}", f"{time.process_time() - start:.2f}"))


if __name__ == "__main__":
    for part in sys.argv[1:] or ["accuracy", "sums", "gaussian", "large"]:
        {"accuracy": accuracy, "sums": sums, "gaussian": gaussian, "large": large}[part]()
