"""Networks learned from tables of numbers: their predictions, their graphs, and their speed.

    DIFFBAYES_DATA=... python -m benchmarks.regressions [PART ...]

The parts are prediction, imputation, published, simulated, asking and million; by default all. The graphs'
peers need `Rscript`, or the program named in $RSCRIPT, with bnlearn. Times are CPU seconds on one thread.
"""

import contextlib
import io
import random
import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import diffbayes as db
from benchmarks import gaussian_networks
from benchmarks.peers import data_folder, markdown_header, markdown_row
from benchmarks.structure import blanked, cpu_timed, mixed_sets, ours, tabu
from diffbayes.inference.scores import score_columns
from diffbayes.learning.structure.pc import extension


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


def boss(frame):
    """causal-learn's, with its default score. It takes only numbers, so categories go as codes."""
    from causallearn.search.PermutationBased.BOSS import boss as search

    values = frame.apply(lambda own: own.cat.codes if own.dtype == "category" else own).to_numpy(float)
    random.seed(0)
    with contextlib.redirect_stdout(io.StringIO()):
        found, seconds = cpu_timed(search, values, verbose=False)
    marks = found.graph
    directed = [(u, v) for u, v in np.argwhere((marks == -1) & (marks.T == 1)).tolist()]
    parents = extension([set(np.flatnonzero(line).tolist()) for line in marks], directed)
    return db.DAG({frame.columns[v]: list(frame.columns[own]) for v, own in enumerate(parents)}), seconds


def recovery(networks):
    learners = {"diffbayes": ours, "bnlearn tabu": tabu, "BOSS": boss}
    for rows in (500, 5000):
        print(markdown_header(f"{rows:,} rows: F1, seconds", *learners))
        results = []
        for name, net in networks.items():
            frame = db.Engine(net).sample(rows, seed=1).sample(frac=1, axis=1, random_state=1)
            found = (learner(frame) for learner in learners.values())
            results.append([(db.compare(dag, net).f1, seconds) for dag, seconds in found])
            print(
                markdown_row(name, *(f"{f1:.2f}, {seconds:.2f}" for f1, seconds in results[-1])), flush=True
            )
        means = zip(np.mean(results, axis=0)[:, 0], gmean(np.array(results)[:, :, 1]), strict=True)
        print(
            markdown_row("mean, geometric mean", *(f"{f1:.3f}, {seconds:.3f}" for f1, seconds in means)), "\n"
        )


def published_networks():
    studies = gaussian_networks.published(data_folder())
    return {name: gaussian_networks.network(nodes) for name, nodes in studies.items()}


def dense_network(count, neighbours, categories, seed):
    """Its first variables are categories of three states, which shift their children."""
    rng = np.random.default_rng(seed)
    builder = db.NetworkBuilder()
    covariance = np.zeros((count, count))
    for v in range(count):
        parents = np.flatnonzero(rng.random(v) < neighbours / (count - 1))
        if v < categories:
            table = rng.dirichlet([2, 2, 2], 3 ** len(parents)).T.reshape([3] * (len(parents) + 1))
            builder.add(f"x{v}", ["a", "b", "c"], [f"x{u}" for u in parents], table=table)
            covariance[v, v] = 1
            continue
        slopes = np.zeros(count)
        slopes[parents] = rng.uniform(0.3, 1, len(parents)) * rng.choice([-1, 1], len(parents))
        scale = np.sqrt(1 + slopes @ covariance @ slopes)  # so that variances do not give the order away
        covariance[v] = covariance[:, v] = covariance @ slopes / scale
        covariance[v, v] = 1
        values = [
            f"(1.5 if x{u} == 'a' else -1 if x{u} == 'b' else 0)" if u < categories else f"x{u}"
            for u in parents
        ]
        mean = " + ".join(
            ["0", *(f"{slopes[u] / scale} * {x}" for u, x in zip(parents, values, strict=True))]
        )
        builder.add(f"x{v}", formula=f"normal({mean}, {1 / scale})")
    return builder.build()


def simulated_networks(seed=0):
    shapes = [(20, 4, 0), (20, 8, 0), (40, 4, 0), (40, 6, 0), (40, 8, 0), (20, 4, 5), (30, 6, 6)]
    name = "{} variables, {} neighbours, {} categories".format
    return {name(*shape): dense_network(*shape, seed) for shape in shapes}


def published():
    recovery(published_networks())


def simulated():
    recovery(simulated_networks(seed=100))


def all_sets():
    yield from numeric_sets()
    yield from mixed_sets()


def asking():
    """Queries with a random share of a held-out row as evidence, and every variable as a target."""
    print(markdown_header("table", "variables", "seconds to learn", "median ms", "slowest ms", "settled"))
    times = []
    for name, training, test in all_sets():
        net, seconds = cpu_timed(db.learn_network, training, threads=1)
        engine = db.Engine(net, threads=1)
        engine.query()
        rng = np.random.default_rng(0)
        rows = test[list(net.variables)][:20].to_dict("records")
        cases = [
            {v: x for v, x in row.items() if rng.random() < at / len(rows)} for at, row in enumerate(rows)
        ]
        known = [
            {v: x for v, x in case.items() if v in net.intervals or x in net.states[v]} for case in cases
        ]
        answers, own = zip(*(cpu_timed(engine.query, case) for case in known), strict=True)
        times += own
        figures = [f"{seconds:.1f}", f"{1e3 * np.median(own):.1f}", f"{1e3 * max(own):.0f}"]
        settled = f"{np.mean([each.settled for each in answers]):.2f}"
        print(markdown_row(name, str(len(net.variables)), *figures, settled), flush=True)
    print(f"\nAll queries: median {1e3 * np.median(times):.1f} ms, slowest {1e3 * max(times):.0f} ms.")


def last_column(engine, frame):
    return dict(score_columns(engine.query_batch(frame.iloc[:, :-1], frame.columns[-1:]), with_errors=False))


def tables(rows=100_000):
    """The commands, on rows of which a tenth of the cells are empty. Each is over its time with `bins=5`."""
    print(markdown_header("table: seconds, times", "impute", "surprise", "score"))
    ratios = []
    for name, training, _ in all_sets():
        if sys.argv[2:] and name not in sys.argv[2:]:
            continue
        nets = [db.learn_network(training), db.learn_network(training, bins=5)]
        frame = db.Engine(nets[0]).sample(rows, seed=0, numbers=True)
        frame = blanked(frame, 0.1, 0)
        seconds = []
        for engine in (db.Engine(net, threads=1) for net in nets):
            jobs = [engine.impute, engine.surprise, partial(last_column, engine)]
            seconds.append([cpu_timed(job, frame)[1] for job in jobs if job(frame[:2000]) is not None])
        ratios.append(np.divide(*seconds))
        print(
            markdown_row(name, *(f"{s:.1f}, {r:.1f}" for s, r in zip(seconds[0], ratios[-1], strict=True))),
            flush=True,
        )
    print(markdown_row("geometric mean", *(f"{ratio:.1f}" for ratio in gmean(ratios))))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (prediction, published, simulated, asking, tables)}
    db.learn_network(next(numeric_sets())[1][:100])  # loads the kernels
    for part in sys.argv[1:2] or parts:
        parts[part]()
        print()
