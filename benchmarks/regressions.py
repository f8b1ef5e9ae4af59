"""Networks learned from tables of numbers: their predictions, their graphs, and their speed.

    DIFFBAYES_DATA=... python -m benchmarks.regressions [PART ...]

The parts are prediction, imputation, published, simulated, asking and million; by default all. The graphs'
peers need `Rscript`, or the program named in $RSCRIPT, with bnlearn. Times are CPU seconds on one thread.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import diffbayes as db
from benchmarks.peers import data_folder, markdown_header, markdown_row
from benchmarks.structure import cpu_timed


def numeric_sets():
    """Each table's name, the rows to learn from, and its first fifth."""
    for name in pd.read_csv(data_folder() / "numeric" / "index.csv")["name"]:
        frame = pd.read_parquet(data_folder() / "numeric" / f"{name}.parquet")
        yield name, frame[len(frame) // 5 :], frame[: len(frame) // 5]


def measured(frame):
    return [v for v in frame if frame[v].dtype.kind in "if" and frame[v].nunique() > 12]


def prediction():
    """Each number from the rest of its row. The error is in standard deviations."""
    print(markdown_header("table", "RMSE", "ridge", "90% intervals cover", "seconds to learn"))
    results = []
    for name, training, test in numeric_sets():
        net, seconds = cpu_timed(db.learn_network, training, threads=1)
        engine = db.Engine(net)
        design = pd.get_dummies(pd.concat([training, test])).astype(float)
        columns = []
        for v in measured(training):
            found = engine.query_batch(test[list(net.variables)].drop(columns=v), [v])
            ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 3, 13)))
            others = design.drop(columns=v)
            guesses = ridge.fit(others[: len(training)], training[v]).predict(others[len(training) :])
            errors = [
                np.sqrt(np.mean((x - test[v]) ** 2)) / training[v].std() for x in (found.mean(v), guesses)
            ]
            columns.append(
                [*errors, test[v].between(found.quantile(v, 0.05), found.quantile(v, 0.95)).mean()]
            )
        results.append([*np.mean(columns, axis=0), seconds])
        print(markdown_row(name, *(f"{x:.3f}" for x in results[-1])), flush=True)
    print(markdown_row("mean", *(f"{x:.3f}" for x in np.mean(results, axis=0))))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (prediction,)}
    db.learn_network(next(numeric_sets())[1][:100])  # loads the kernels
    for part in sys.argv[1:] or parts:
        parts[part]()
        print()
