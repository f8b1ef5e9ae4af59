"""Load damaged network files. Each must give a network or a FormatError, within a second.

python -m benchmarks.mutations [--inputs 100000] [--first 0]
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.formats.mutations import damaged_file, originals, outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", type=int, default=100_000)
    parser.add_argument("--first", type=int, default=0, help="the seed of the first input")
    options = parser.parse_args()

    counts = Counter[str]()
    slowest = 0.0
    with tempfile.TemporaryDirectory() as folder:
        files = originals(Path(folder))
        for seed in range(options.first, options.first + options.inputs):
            path = damaged_file(files, seed, Path(folder))
            start = time.perf_counter()
            try:
                counts[outcome(path)] += 1
            except Exception as error:
                counts["failed"] += 1
                print(f"input {seed} ({path.name}): {error!r:.200}")
            slowest = max(slowest, time.perf_counter() - start)
    print(", ".join(f"{counts[kind]:,} {kind}" for kind in ("loaded", "refused", "failed")), end="; ")
    print(f"slowest {slowest * 1e3:.0f} ms")
    sys.exit(counts["failed"] > 0 or slowest > 1)


if __name__ == "__main__":
    main()
