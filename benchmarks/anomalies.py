"""How well `Engine.anomaly_score` ranks strange rows, beside scikit-learn's IsolationForest.

    DIFFBAYES_DATA=... python -m benchmarks.anomalies [PART ...]

The parts are minorities and typos; by default both. No model sees a class, or is told which rows are strange.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

import diffbayes as db
from benchmarks.peers import data_folder, markdown_header, markdown_row
from diffbayes.datafiles import read_table

# None of these was used in the design of the score.
TABLES = [
    "iris",
    "kdd_JapaneseVowels",
    "liver-disorders",
    "pendigits",
    "soybean",
    "spambase",
    "vehicle",
    "waveform-5000",
]
MOST_ROWS = 1500
MEASURED = ["age", "smokeintensity", "smokeyrs", "wt71", "wt82_71"]
SHARE = 0.05
DRAWS = 3


def labelled(name):
    entry = pd.read_csv(data_folder() / "tables" / "index.csv", index_col="name").fillna("").loc[name]
    nominal = [entry.target, *filter(None, entry.also_nominal.split("|"))]
    frame = read_table(data_folder() / "tables" / f"{name}.arff.gz", categorical=nominal)
    return frame.drop(columns=entry.target), frame[entry.target]


def thinned(frame, classes, rng):
    """The commonest class, with so few rows of the others that they are 5% of all; and which those are."""
    is_rare = (classes != classes.mode()[0]).to_numpy()
    count = round((~is_rare).sum() * SHARE / (1 - SHARE))
    rows = rng.permutation([*np.flatnonzero(~is_rare), *rng.choice(np.flatnonzero(is_rare), count, False)])
    return frame.iloc[rows[:MOST_ROWS]], is_rare[rows[:MOST_ROWS]]


def forest_score(training, frame):
    columns = pd.get_dummies(pd.concat([training, frame])).astype(float)
    columns = columns.fillna(columns.median())
    return (
        -IsolationForest(random_state=0).fit(columns[: len(training)]).score_samples(columns[-len(frame) :])
    )


def network_score(training, frame, **options):
    return db.Engine(db.learn_network(training, **options)).anomaly_score(frame).to_numpy()


def minorities():
    print(markdown_header("table", "rows", "diffbayes", "with `bins=5`", "IsolationForest"))
    results = []
    for name in TABLES:
        frame, classes = labelled(name)
        areas = []
        for seed in range(DRAWS):
            rows, is_rare = thinned(frame, classes, np.random.default_rng(seed))
            scores = network_score(rows, rows), network_score(rows, rows, bins=5), forest_score(rows, rows)
            areas.append([roc_auc_score(is_rare, each) for each in scores])
        results.append(np.mean(areas, axis=0))
        print(markdown_row(name, f"{len(rows):,}", *(f"{area:.3f}" for area in results[-1])), flush=True)
    print(markdown_row("mean", "", *(f"{area:.3f}" for area in np.mean(results, axis=0))))


def typos():
    """One cell of each measured column is multiplied by 100. It must then be outside the column's range."""
    clean = pd.read_parquet(data_folder() / "causal" / "nhefs.parquet")
    print(markdown_header("learned from", "diffbayes", "with `bins=5`", "IsolationForest"))
    for is_seen in (False, True):
        found = []
        for seed in range(DRAWS):
            rng = np.random.default_rng(seed)
            frame = clean.copy()
            rows = []
            for v in MEASURED:
                shows = (100 * clean[v].abs() > clean[v].abs().max()).to_numpy()
                rows.append(rng.choice(np.setdiff1d(np.flatnonzero(shows), rows)))
                frame.loc[frame.index[rows[-1]], v] *= 100
            training = frame if is_seen else clean
            scores = [network_score(training, frame, **options) for options in ({}, {"bins": 5})]
            scores.append(forest_score(training, frame))
            found.append([np.isin(np.argsort(-each)[: len(rows)], rows).sum() for each in scores])
        counts = (f"{count} of {DRAWS * len(MEASURED)}" for count in np.sum(found, axis=0))
        print(markdown_row("the rows with the typos" if is_seen else "the clean rows", *counts), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or ["minorities", "typos"]:
        {"minorities": minorities, "typos": typos}[part]()
        print()
