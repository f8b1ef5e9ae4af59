"""The discretizer and the classic classifiers beside fimdlp and pyAgrum, and on large and wide tables.

    DIFFBAYES_DATA=... python -m benchmarks.classifier_speed

Each side keeps its default threads. Times on letter are the best of three runs.
"""

import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
from fimdlp.mdlp import FImdlp
from pyagrum import skbn
from sklearn.model_selection import train_test_split

import diffbayes as db
from benchmarks.accuracy import load
from benchmarks.calibration import load_mixed
from benchmarks.peers import markdown_header, markdown_row, timed
from benchmarks.startup import PEAK
from diffbayes.classifiers import TAN, AODELd, BayesNetClassifier
from diffbayes.classifiers.fitted.lookup import look_up
from diffbayes.discretizers import MDLPDiscretizer

FEATURES = 50
LARGE_FIT = f"""
import sys, time, numpy as np
from diffbayes.classifiers import MODEL as Model
rows, rng = int(sys.argv[1]), np.random.default_rng(0)
y, X = rng.integers(0, 5, rows), np.empty((rows, {FEATURES}))
for at in range({FEATURES}):  # a chain, so that every feature has parents to be cut against
    X[:, at] = rng.normal(size=rows) + 0.5 * rng.normal(size=5)[y] + (0.6 * X[:, at - 1] if at else 0)
Model().fit(X[:500], y[:500])
start = time.perf_counter()
Model().fit(X, y)
print(time.perf_counter() - start)
{PEAK}
"""


def quickest(function, *arguments):
    return min(timed(function, *arguments)[1] for _ in range(3))


def on_letter():
    X, y, _ = load("letter")
    frame = pd.DataFrame(X).add_prefix("x")
    train, test, y_train, y_test = train_test_split(frame, y, test_size=0.2, stratify=y, random_state=0)
    ours = TAN()
    theirs = skbn.createBNClassifier(
        learningMethod="TAN",
        discretizationStrategy="uniform",
        discretizationNbBins=5,
        discretizationThreshold=5,  # or columns of few values would stay uncut
    )
    times = {
        "MDLP, fit": (quickest(MDLPDiscretizer().fit, X, y), quickest(FImdlp().fit, X, y)),
        "TAN, fit": (quickest(ours.fit, train, y_train), quickest(theirs.fit, train, y_train)),
        "TAN, predict": (quickest(ours.predict, test), quickest(theirs.predict, test)),
    }
    print(markdown_header("letter", "diffbayes (ms)", "peer (ms)", "gain"))
    for task, (own, peer) in times.items():
        print(markdown_row(task, 1e3 * own, 1e3 * peer, peer / own))
    own, peer = (np.mean(model.predict(test) == y_test) for model in (ours, theirs))
    print(f"\nAccuracy: ours {own:.3f}, pyAgrum's {peer:.3f}\n")


def with_missing_values():
    """The classifier's own summing out beside the engine, on the same networks and rows."""
    print(markdown_header("30% missing, 2,000 rows", "look-up (ms)", "engine (ms)", "ratio"))
    for name in ("letter", "spambase", "segment", "diabetes"):
        X, y, _ = load(name)
        rows = np.resize(X, (2000, X.shape[1]))
        rows[np.random.default_rng(0).random(rows.shape) < 0.3] = np.nan
        for model in (BayesNetClassifier().fit(X, y), TAN().fit(X, y)):
            own = theirs = 0.0
            for member, net in zip(model.ensemble_.members, model.networks_, strict=False):
                states = member.bins.states(rows)
                engine = db.Engine(net, threads=1)
                own += quickest(look_up, member, states)
                theirs += quickest(engine.query_indices, model.schema_.names, states, model.target_name_)
            print(
                markdown_row(f"{type(model).__name__} on {name}", 1e3 * own, 1e3 * theirs, theirs / own),
                flush=True,
            )
    print()


def on_large_tables(models=("KDBLd", "BayesNetClassifier"), sizes=(10_000, 100_000, 1_000_000)):
    for model in models:
        print(markdown_header(f"{model} on {FEATURES} features, rows", "seconds", "peak MB, with the table"))
        for rows in sizes:
            command = [sys.executable, "-c", LARGE_FIT.replace("MODEL", model), str(rows)]
            figures = subprocess.check_output(command, text=True)
            print(markdown_row(f"{rows:,}", *map(float, figures.split())), flush=True)
        print()


def explaining():
    X, y = load_mixed("wa-churn")
    model = BayesNetClassifier().fit(X[1000:], y[1000:])
    print(f"Explaining 1,000 rows of wa-churn: {quickest(db.explain, model, X[:1000]):.2f} s")


def main():
    warnings.filterwarnings("ignore", "A classifier with too many possible values")
    on_letter()
    with_missing_values()
    on_large_tables()
    explaining()
    X, y, _ = load("mfeat-factors")
    model, seconds = timed(AODELd().fit, X, y)
    print(f"\nAODELd on mfeat-factors: fit {seconds:.1f} s, predict {timed(model.predict, X)[1]:.1f} s")


if __name__ == "__main__":
    main()
