"""The UAI 2014 instances against their published marginals and log10 Z.

DIFFBAYES_DATA=... python -m benchmarks.uai [MEMORY_LIMIT_IN_BYTES ...]
"""

import math
import sys

import numpy as np

import diffbayes as db
from benchmarks.peers import data_folder, timed


def published(path):
    """The marginals and log10 Z that lie beside an instance."""
    numbers = iter(path.with_suffix(".uai.MAR").read_text().split()[1:])
    marginals = [[float(next(numbers)) for _ in range(int(next(numbers)))] for _ in range(int(next(numbers)))]
    return marginals, float(path.with_suffix(".uai.PR").read_text().split()[-1])


def solve(path, memory_limit=None):
    engine = db.Engine(db.load(path), memory_limit)
    return engine.plan, engine.query(db.load_evidence(f"{path}.evid"))


def errors(path, posterior):
    """The largest absolute error of a marginal, and the relative error of log10 Z."""
    marginals, log_z = published(path)
    worst = max(np.abs(posterior.array(v) - marginal).max() for v, marginal in enumerate(marginals))
    return worst, abs(posterior.log_evidence / math.log(10) / log_z - 1)


def main():
    limits = [None, *map(float, sys.argv[1:] or [1e9])]
    paths = sorted((data_folder() / "formats" / "uai-competition").glob("*.uai"))
    solve(paths[0])  # loads the kernels
    times = " | ".join("seconds" if limit is None else f"in {limit / 1e6:g} MB" for limit in limits)
    print(f"| instance | plan | {times} | marginals | log10 Z |\n|---|---" + "|--:" * (len(limits) + 2) + "|")
    wrong = []
    for path in paths:
        runs = [timed(solve, path, limit) for limit in limits]
        marginals, log_z = np.max([errors(path, posterior) for (_, posterior), _ in runs], axis=0)
        seconds = " | ".join(f"{seconds:.2f}" for _, seconds in runs)
        print(f"| {path.stem} | {runs[0][0][0]} | {seconds} | {marginals:.0e} | {log_z:.0e} |", flush=True)
        wrong += [path.stem] * (not (marginals <= 2e-6 and log_z <= 1e-5))
    if wrong:
        sys.exit(f"outside the tolerance: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
