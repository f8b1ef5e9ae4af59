"""Time and peak memory of whole `diffbayes score` commands, as the table grows tenfold.

    python -m benchmarks.score NETWORK [--rows 100000 1000000 10000000]

Cases are drawn from the network. Each has an id, and a fresh random fifth of the variables observed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

DRAWN_ROWS = 50_000
MEGABYTE = 1 << 20 if sys.platform == "darwin" else 1 << 10  # in the units of ru_maxrss


def write_cases(network, path, rows):
    """The drawn cases, repeated under new ids up to `rows`."""
    import numpy as np
    import pyarrow as pa

    from diffbayes.cli.options import load_network
    from diffbayes.datafiles import write_table

    net = load_network(network)
    rng = np.random.default_rng(0)
    drawn = {}
    for v in net.dag.order:
        columns = net.tables[v][:, *(drawn[parent] for parent in net.parents[v])].reshape(
            len(net.states[v]), -1
        )
        drawn[v] = (columns.cumsum(axis=0)[:-1] < rng.random(DRAWN_ROWS)).sum(axis=0)
    cases = pa.table(
        {
            str(v): pa.array(net.states[v]).take(pa.array(drawn[v], mask=rng.random(DRAWN_ROWS) > 0.2))
            for v in net.variables
        }
    )
    with write_table(path) as write:
        for start in range(0, rows, DRAWN_ROWS):
            part = cases[: rows - start]
            write(part.add_column(0, "id", pa.array(np.arange(len(part)) + start)))
    return str(net.variables[0])


def measure(*arguments):
    """Seconds and peak megabytes of one command."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "diffbayes", *arguments], stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: diffbayes {' '.join(map(str, arguments))}")
    return time.perf_counter() - start, usage.ru_maxrss / MEGABYTE


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("network", help="a file, or the name of a built-in example")
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000, 10_000_000])
    parser.add_argument("--formats", nargs="+", default=["csv", "parquet"])
    options = parser.parse_args()
    print("| Format | Rows | Seconds | Seconds after start-up | Peak MB |\n|---|---|---|---|---|")
    # A child starts with its parent's peak memory, so the cases are made in another process.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as maker:
        for suffix in options.formats:
            cases = Path(folder, f"cases.{suffix}")
            scores = Path(folder, f"scores.{suffix}")
            start_up = None
            for rows in [1, *options.rows]:
                target = maker.submit(write_cases, options.network, cases, rows).result()
                command = ["score", options.network, cases, "-t", target, "-o", scores]
                if start_up is None:  # the first of these may compile the kernels
                    start_up = min(measure(*command)[0] for _ in range(2))
                    continue
                seconds, megabytes = measure(*command)
                print(f"| {suffix} | {rows:,} | {seconds:.1f} | {seconds - start_up:.2f} | {megabytes:.0f} |")


if __name__ == "__main__":
    main()
