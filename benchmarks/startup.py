"""What comes before the steady state: compiling, the command's start, loading, planning, and peak memory.

    DIFFBAYES_DATA=... python -m benchmarks.startup

Each figure is from a new process. "First answer" is load, plan and all marginals of one case, after the
imports and one query on a tiny network; "process" is the whole process. Memory is its peak resident size.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile

import diffbayes as db
from benchmarks.peers import (
    as_findings,
    draw_cases,
    markdown_header,
    markdown_row,
    network_path,
    timed,
    unpacked,
)

LARGE = ["diabetes", "link", "munin", "munin2", "munin3", "munin4", "pigs"]
REPEATS = 3

# ru_maxrss would count the parent's memory too.
PEAK = "int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) / 1e3"
OURS = f"""
import json, sys, time, diffbayes as db
db.Engine(db.examples.asia()).query(do={{"smoke": "yes"}})
start = time.perf_counter()
net = db.load(sys.argv[1])
posterior = db.Engine(net).query(json.loads(sys.argv[2]))
[posterior.array(v) for v in net.variables]
print(time.perf_counter() - start, {PEAK})
"""
THEIRS = f"""
import json, sys, time, pyagrum
pyagrum.LazyPropagation(pyagrum.fastBN("a->b")).posterior("b")
start = time.perf_counter()
net = pyagrum.loadBN(sys.argv[1])
engine = pyagrum.LazyPropagation(net)
engine.setNumberOfThreads(1)
engine.setEvidence(json.loads(sys.argv[2]))
engine.makeInference()
[engine.posterior(v).toarray() for v in net.nodes()]
print(time.perf_counter() - start, {PEAK})
"""
NUMBA_ALONE = f"import numba; numba.njit(lambda x: x + 1)(1); print(0, {PEAK})"


def run(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return timed(
        subprocess.run, command, env=os.environ | environment, check=True, capture_output=True, text=True
    )


def medians(script, *arguments):
    """Seconds inside, megabytes, and seconds for the whole process."""
    runs = [run("-c", script, *arguments) for _ in range(REPEATS)]
    figures = [(*map(float, result.stdout.split()), seconds) for result, seconds in runs]
    return [statistics.median(column) for column in zip(*figures, strict=True)]


def main():
    query = ["-m", "diffbayes", "query", network_path("alarm"), "-e", "BP=LOW"]
    with tempfile.TemporaryDirectory() as cache:
        first, seconds = run(*query, NUMBA_CACHE_DIR=cache)
        print(f"First `diffbayes query` on alarm: {seconds:.1f} s, saying {first.stderr.strip()!r}")
        later = statistics.median(run(*query, NUMBA_CACHE_DIR=cache)[1] for _ in range(5))
        print(f"Later ones: {later:.2f} s")

    db.Engine(db.load(network_path("alarm"))).query()
    names = range(20_000)
    tables = {v: [[0.9, 0.2], [0.1, 0.8]] if v else [0.5, 0.5] for v in names}
    chain = db.BayesNet({v: [v - 1] if v else [] for v in names}, tables)
    print(f"Planning a chain of 20,000 variables: {timed(lambda: db.Engine(chain).plan)[1]:.2f} s")
    print(f"Numba's own memory, with one function compiled: {medians(NUMBA_ALONE)[1]:.0f} MB\n")

    titles = ["first answer (s)", "pyAgrum", "peak (MB)", "pyAgrum", "process (s)", "pyAgrum"]
    print(markdown_header("network", *titles))
    for name in LARGE:
        case = json.dumps(as_findings(draw_cases(db.load(network_path(name)), 1))[0])
        folder, plain = unpacked(network_path(name))
        with folder:
            pairs = zip(medians(OURS, plain, case), medians(THEIRS, plain, case), strict=True)
        print(markdown_row(name, *(figure for pair in pairs for figure in pair)), flush=True)


if __name__ == "__main__":
    main()
