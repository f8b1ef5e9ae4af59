"""`surprise` and `impute` on ever longer chains with gaps. Times are CPU seconds on one thread.

python -m benchmarks.cells
"""

import time

import numpy as np

import diffbayes as db
from benchmarks.peers import markdown_header, markdown_row

ROWS = 100
LENGTHS = [500, 2000, 8000]


def seconds(function, frame):
    function(frame[:2])  # plans, and loads the kernels
    start = time.process_time()
    function(frame)
    return time.process_time() - start


def main():
    print(markdown_header("Variables", "`surprise`", "`impute`"))
    for length in LENGTHS:
        parents = {v: [v - 1] if v else [] for v in range(length)}
        tables = {v: [[0.9, 0.2], [0.1, 0.8]] if v else [0.5, 0.5] for v in parents}
        engine = db.Engine(db.BayesNet(parents, tables), threads=1)
        frame = engine.sample(ROWS, seed=0).mask(np.random.default_rng(0).random((ROWS, length)) < 0.2)
        print(markdown_row(f"{length:,}", seconds(engine.surprise, frame), seconds(engine.impute, frame)))


if __name__ == "__main__":
    main()
