"""Time loading BIF files beside pyAgrum, and check that time grows in step with the size of a file.

python -m benchmarks.loading [FILE.bif.gz ...]
"""

import gzip
import sys
import tempfile
import timeit
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyagrum

import diffbayes as db


def milliseconds(job: Callable[[], object]) -> float:
    return 1e3 * min(timeit.repeat(job, "gc.enable()", number=1, repeat=3))


def beside_pyagrum(packed: Path, folder: Path) -> None:
    path = folder / packed.stem  # pyAgrum does not read .gz
    path.write_bytes(gzip.decompress(packed.read_bytes()))
    ours = milliseconds(partial(db.load, path))
    theirs = milliseconds(partial(pyagrum.loadBN, str(path)))
    tracemalloc.start()
    db.load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"{path.stem:12} {path.stat().st_size / 1e6:5.2f} MB", end=" ")
    print(f"{ours:6.0f} ms, pyAgrum {theirs:5.0f} ms; peak {peak / 1e6:.1f} MB")


def chain(length: int) -> db.BayesNet:
    rng = np.random.default_rng(0)
    parents = {at: [at - 1] if at else [] for at in range(length)}
    return db.BayesNet(parents, {at: rng.dirichlet([1] * 4, 4 if at else None).T for at in parents})


def main() -> None:
    warnings.simplefilter("ignore", UserWarning)
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:]:
            beside_pyagrum(Path(name), Path(folder))
        chains = chain(1_000), chain(10_000)
        for extension in ("bif", "xmlbif", "net", "xdsl", "uai", "json"):
            path = Path(folder, f"chain.{extension}")
            times = []
            for net in chains:
                db.save(net, path)
                times.append(milliseconds(partial(db.load, path)))
            print(f"{extension:7} 1,000 variables {times[0]:4.0f} ms; 10,000 variables {times[1]:5.0f} ms")


if __name__ == "__main__":
    main()
