"""Networks learned from tables of numbers: their predictions, their graphs, and their speed.

    DIFFBAYES_DATA=... python -m benchmarks.regressions [PART [TABLE ...]]

The parts are prediction, imputation, published, simulated, asking, tables and million; by default all. The
graphs' peers are causal-learn, and bnlearn in `Rscript` or the program named in $RSCRIPT. Times are CPU
seconds on one thread. Prints Markdown.
"""

import contextlib
import io
import os
import random
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from itertools import chain, islice
from pathlib import Path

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
from diffbayes.runtime import warmup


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
    """causal-learn's, with Gaussian BIC. It takes only numbers, so categories go as codes."""
    from causallearn.search.PermutationBased.BOSS import boss as search

    values = frame.apply(lambda own: own.cat.codes if own.dtype == "category" else own).to_numpy(float)
    random.seed(0)
    with contextlib.redirect_stdout(io.StringIO()):
        found, seconds = cpu_timed(search, values, parameters={"lambda_value": 0.5}, verbose=False)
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


def switching_network(count, neighbours, categories, seed):
    """Each joint state of a number's categorical parents has slopes and noise of its own."""
    rng = np.random.default_rng(seed)
    nodes = {}
    for v in range(count):
        parents = np.flatnonzero(rng.random(v) < neighbours / (count - 1))
        switches = parents[parents < categories][:3]
        numbers = parents[parents >= categories]
        states = 2 ** len(switches)
        own = nodes[f"x{v}"] = {"parents": [f"x{u}" for u in (*switches, *numbers)]}
        if v < categories:
            own |= {"states": ["a", "b"], "table": rng.dirichlet([3, 3], states).ravel().tolist()}
            continue
        shape = (states, len(numbers) + 1)
        slopes = rng.uniform(0.3, 1, shape) * rng.choice([-1, 1], shape) / np.sqrt(max(len(numbers), 1))
        own |= {"coefficients": slopes.ravel().tolist(), "sd": rng.uniform(0.4, 1.2, states).tolist()}
    return gaussian_networks.network(nodes)


def simulated_networks(seed=0):
    shapes = [(20, 4, 0), (20, 8, 0), (40, 4, 0), (40, 6, 0), (40, 8, 0), (20, 4, 5), (30, 6, 6)]
    name = "{} variables, {} neighbours, {} categories".format
    found = {name(*shape): dense_network(*shape, seed) for shape in shapes}
    return found | {f"{name(*shape)} that switch": switching_network(*shape, seed) for shape in shapes[-2:]}


def published():
    recovery(published_networks())


def simulated():
    recovery(simulated_networks(seed=100))


def all_sets():
    """Or those that the command names."""
    return (own for own in chain(numeric_sets(), mixed_sets()) if not sys.argv[2:] or own[0] in sys.argv[2:])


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


def command_seconds(*arguments):
    before = os.times()
    command = [sys.executable, "-m", "diffbayes", *map(str, arguments), "--threads", "1"]
    subprocess.run(command, check=True, capture_output=True)
    return sum(os.times()[2:4]) - sum(before[2:4])


def tables(rows=100_000):
    """Rows of which a tenth of the cells are empty, and the times over those with `bins=5`.

    A command goes from one CSV file to another. A call gets a frame, and has the kernels loaded.
    """
    jobs = ["impute", "surprise", "score"]
    print(markdown_header("table: seconds, times", "columns", *jobs, *(f"{job}, call" for job in jobs)))
    ratios = []
    for name, training, _ in all_sets():
        nets = [db.learn_network(training), db.learn_network(training, bins=5)]
        frame = blanked(db.Engine(nets[0]).sample(rows, seed=0, numbers=True), 0.1, 0)
        seconds = [_commands(net, frame) + _calls(net, frame) for net in nets]
        ratios.append(np.divide(*seconds))
        cells = (f"{own:.1f}, {ratio:.1f}" for own, ratio in zip(seconds[0], ratios[-1], strict=True))
        print(markdown_row(name, str(frame.shape[1]), *cells), flush=True)
    print(markdown_row("geometric mean", "", *(f"{ratio:.1f}" for ratio in gmean(ratios))))


def _commands(net, frame):
    with tempfile.TemporaryDirectory() as folder:
        db.save(net, model := Path(folder, "net.json"))
        frame.to_csv(table := Path(folder, "rows.csv"), index=False)
        frame.iloc[:, :-1].to_csv(cases := Path(folder, "cases.csv"), index=False)
        output = ("-o", Path(folder, "answers.csv"))
        return [
            command_seconds("impute", model, table, *output),
            command_seconds("surprise", model, table, *output),
            command_seconds("score", model, cases, "-t", frame.columns[-1], *output),
        ]


def _calls(net, frame):
    engine = db.Engine(net, threads=1)
    jobs = [engine.impute, engine.surprise, partial(last_column, engine)]
    for job in jobs:
        job(frame[:2000])
    return [cpu_timed(job, frame)[1] for job in jobs]


def imputation():
    """A tenth of the held-out cells is blanked, five times over. The error is in standard deviations."""
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    print(markdown_header("RMSE", "diffbayes", "IterativeImputer"))
    results = []
    for name, training, test in numeric_sets():
        truth = pd.concat([test] * 5, ignore_index=True)
        gaps = blanked(truth, 0.1, 0)
        coded = pd.concat([training, gaps]).apply(lambda own: own if own.dtype.kind in "if" else codes(own))
        peer = IterativeImputer(random_state=0).set_output(transform="pandas").fit(coded[: len(training)])
        guesses = db.Engine(db.learn_network(training)).impute(gaps), peer.transform(coded[len(training) :])
        numbers = measured(training)
        errors = (
            (own[numbers] - truth[numbers]).where(gaps.isna()) / training[numbers].std() for own in guesses
        )
        results.append([np.sqrt((own**2).mean()).mean() for own in errors])
        print(markdown_row(name, *(f"{x:.3f}" for x in results[-1])), flush=True)
    print(markdown_row("mean", *(f"{x:.3f}" for x in np.mean(results, axis=0))))


def codes(column):
    return column.astype("category").cat.codes.where(column.notna())


AT_SCALE = """
import sys, time, diffbayes as db, pandas as pd
frame = pd.read_parquet(sys.argv[1])
db.learn_network(frame[:3000])
start, cpu = time.perf_counter(), time.process_time()
net = db.learn_network(frame)
print(time.perf_counter() - start, time.process_time() - cpu, len(net.dag.arcs))
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def million():
    """30 columns: 8 of categories, 4 rating scales, 4 skewed numbers and 14 others. On all threads."""
    truth = dense_network(30, 4, 8, seed=0)
    frame = db.Engine(truth).sample(10**6, seed=0)
    for v in frame.columns[-8:-4]:
        frame[v] = np.digitize(frame[v], [-1.2, -0.4, 0.4, 1.2]) + 1
    frame[frame.columns[-4:]] = np.exp(frame[frame.columns[-4:]]).round(3)
    with tempfile.TemporaryDirectory() as folder:
        frame.to_parquet(path := Path(folder, "rows.parquet"))
        output = subprocess.check_output([sys.executable, "-W", "ignore", "-c", AT_SCALE, path], text=True)
    seconds, cpu, arcs, kilobytes = map(float, output.split())
    print(markdown_header("seconds on the clock", "CPU seconds", "peak MB", "arcs", "arcs before rounding"))
    print(markdown_row(*(f"{x:.0f}" for x in (seconds, cpu, kilobytes / 1e3, arcs, len(truth.dag.arcs)))))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {
        part.__name__: part
        for part in (prediction, imputation, published, simulated, asking, tables, million)
    }
    warmup.LOAD_SHARE = 0  # so that no kernel runs as plain Python while it is timed
    for _, training, _ in islice(numeric_sets(), 2):  # loads the kernels
        db.learn_network(training)
    for part in sys.argv[1:2] or parts:
        parts[part]()
        print()
