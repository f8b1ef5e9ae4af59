"""Filtering many sequences from a file, and many observed series at once.

    python -m benchmarks.following

Times are CPU seconds, the best of three.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import diffbayes as db
from benchmarks.peers import markdown_header, markdown_row
from diffbayes.datafiles import open_table
from diffbayes.streaming import TableStream
from tests.temporal.models import series, umbrella, with_gaps

IDS = 20_000


def cpu_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def best_of_three(function):
    times = []
    for _ in range(3):
        start = cpu_seconds()
        function()
        times.append(cpu_seconds() - start)
    return min(times)


def many_ids(folder, steps):
    """Each day has a row for each id, so every chunk of the file has them all."""
    source, model, out = (str(folder / name) for name in ("steps.csv", "net.json", "out.csv"))
    frame = umbrella().sample(steps, IDS, seed=0).drop(columns="rain")
    frame = frame.assign(sequence="unit " + frame["sequence"].astype(str), day=np.tile(np.arange(steps), IDS))
    frame.sort_values("day", kind="stable").to_csv(source, index=False)
    db.save(umbrella(), model)
    db.save(umbrella().first, first := str(folder / "first.json"))

    def read():
        with open_table(source) as table:
            return sum(map(len, table.chunks()))

    def process(*arguments):
        return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    def follow(output):
        return lambda: TableStream(source, output).filter(umbrella(), "rain", id="sequence", time="day")

    command = "-m", "diffbayes", "filter", model, source, "--id", "sequence", "--time", "day", "-t", "rain"
    times = (
        process("-c", f"import pandas; pandas.read_csv({source!r})"),
        process("-m", "diffbayes", "score", first, source, "-t", "rain", "-o", out),
        process(*command, "-o", out),
        lambda: pd.read_csv(source),
        read,
        follow(out),
        follow(folder / "out.parquet"),
    )
    print(markdown_row(f"{len(frame):,}", *map(best_of_three, times)), flush=True)


def twenty_series():
    frame = series(20, 1).sample(5000, seed=0)
    dbn = db.learn_network(frame, lags=1)
    holed = with_gaps(frame[:500], 0, (0.05,))
    watch = dbn.filter()
    rows = frame[:200].to_dict("records")
    tasks = {
        "`extend`, complete rows": (lambda: watch.extend(frame), len(frame)),
        "`update`, complete rows": (lambda: list(map(watch.update, rows)), len(rows)),
        "`extend`, 5% of the cells empty": (lambda: watch.extend(holed), len(holed)),
        "`predict(20)`": (lambda: watch.predict(20), 20),
    }
    for task, (function, count) in tasks.items():
        print(markdown_row(task, 1000 * best_of_three(function) / count), flush=True)
    ahead = watch.predict(20)
    print(
        f"\n{ahead.exact.sum()} steps are exact; errors up to {max(ahead.error(v).max() for v in frame):.2g}"
    )


if __name__ == "__main__":
    processes = "Process: `read_csv`", "`diffbayes score`", "`diffbayes filter`"
    print(markdown_header("Rows", *processes, "Call: `read_csv`", "`open_table`", "to CSV", "to Parquet"))
    with tempfile.TemporaryDirectory() as scratch:
        for steps in (5, 50):
            many_ids(Path(scratch), steps)
    print()
    print(markdown_header("Twenty series", "ms a step"))
    twenty_series()
