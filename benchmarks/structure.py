"""Structure learning beside bnlearn's tabu search and pyAgrum's hill climbing, on the same rows.

    DIFFBAYES_DATA=... python -m benchmarks.structure [PART ...]

The parts are published, graphs, few, missing, skipped, noise, scale, numbers, mixed and imputation; by
default all. Those that have a peer (graphs, few and mixed) need `Rscript`, or the program named in $RSCRIPT,
with bnlearn. Times are CPU seconds on one thread. Prints Markdown.
"""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

import diffbayes as db
from benchmarks.peers import data_folder, markdown_header, markdown_row, network_path
from diffbayes.runtime import warmup

NETWORKS = "child insurance alarm hailfinder hepar2 win95pts barley mildew water pathfinder andes munin1 pigs"
SEEDS = (1, 2, 3)

AT_SCALE = """
import resource, sys, time, diffbayes as db, pandas as pd
frame = pd.read_parquet(sys.argv[1])
db.learn_network(frame.iloc[:200, :12])
start = time.perf_counter()
net = db.learn_network(frame)
print(time.perf_counter() - start, db.compare(net, db.load(sys.argv[2])).f1)
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def drawn(net, rows, seed):
    """With the columns shuffled, and only the states that occur."""
    frame = db.Engine(net).sample(rows, seed=seed).sample(frac=1, axis=1, random_state=seed)
    return frame.apply(lambda column: column.cat.remove_unused_categories())


def sample(name, rows, seed):
    net = db.load(network_path(name))
    return net, drawn(net, rows, seed)


def published_networks():
    """The discrete ones. In the file a table is flat, with the variable fastest."""
    with gzip.open(data_folder() / "published.json.gz") as file:
        studies = json.load(file)
    for name, nodes in studies.items():
        if all("states" in node for node in nodes.values()):
            parents = {v: node["parents"] for v, node in nodes.items()}
            states = {v: node["states"] for v, node in nodes.items()}
            tables = {
                v: np.reshape(node["table"], [len(states[u]) for u in (v, *parents[v])], order="F")
                for v, node in nodes.items()
            }
            yield name, db.BayesNet(parents, {v: t / t.sum(axis=0) for v, t in tables.items()}, states)


def cpu_timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def ours(frame):
    return cpu_timed(db.learn_structure, frame, threads=1)


def with_plain_names(frame):
    """Without the constant columns, which the peers refuse."""
    varying = frame.loc[:, frame.nunique() > 1]
    names = {f"v{at}": name for at, name in enumerate(varying.columns)}
    columns = {v: varying[name] for v, name in names.items()}
    columns |= {v: "s" + own.cat.codes.astype(str) for v, own in columns.items() if own.dtype == "category"}
    return pd.DataFrame(columns), names


def tabu(frame):
    plain, names = with_plain_names(frame)
    with tempfile.TemporaryDirectory() as folder:
        plain.to_csv(path := Path(folder, "rows.csv"), index=False)
        command = [os.environ.get("RSCRIPT", "Rscript"), Path(__file__).with_name("bnlearn_tabu.R"), path]
        seconds, *arcs = subprocess.check_output(command, text=True).splitlines()
    return db.DAG.from_arcs([[names[v] for v in arc.split()] for arc in arcs], frame.columns), float(seconds)


def hill_climbing(frame):
    import pyagrum

    plain, names = with_plain_names(frame)
    learner = pyagrum.BNLearner(plain)
    learner.setNumberOfThreads(1)
    learner.useGreedyHillClimbing().useScoreBIC()
    dag, seconds = cpu_timed(learner.learnDAG)
    arcs = [[names[learner.nameFromId(v)] for v in arc] for arc in dag.arcs()]
    return db.DAG.from_arcs(arcs, frame.columns), seconds


def recovery(rows, learners):
    print(markdown_header(f"{rows:,} rows: F1, seconds", *learners))
    results = []
    for name in NETWORKS.split():
        runs = []
        for net, frame in (sample(name, rows, seed) for seed in SEEDS):
            runs.append(
                [(db.compare(dag, net).f1, s) for dag, s in (each(frame) for each in learners.values())]
            )
        results.append(np.mean(runs, axis=0))
        print(markdown_row(name, *(f"{f1:.2f}, {seconds:.2f}" for f1, seconds in results[-1])), flush=True)
    means = zip(np.mean(results, axis=0)[:, 0], gmean(np.array(results)[:, :, 1]), strict=True)
    print(markdown_row("mean, geometric mean", *(f"{f1:.3f}, {seconds:.3f}" for f1, seconds in means)))


def f1_scores(dag, truth):
    """As `compare` has it, and with an edge that has the wrong mark counted as half right."""
    found = db.compare(dag, truth)
    return found.f1, found.f1 + len(found.misoriented) / (len(dag.arcs) + len(truth.dag.arcs))


def published():
    print(markdown_header("F1, F1 with half credit, seconds", "500 rows", "5,000 rows"))
    results = []

    def cells(figures):
        return (", ".join(f"{x:.3f}" for x in own) for own in figures)

    for name, net in published_networks():
        runs = [[ours(drawn(net, rows, seed)) for seed in SEEDS] for rows in (500, 5000)]
        results.append(np.mean([[(*f1_scores(dag, net), s) for dag, s in own] for own in runs], axis=1))
        print(markdown_row(name, *cells(results[-1])), flush=True)
    print(markdown_row("mean", *cells(np.mean(results, axis=0))))


def graphs():
    recovery(5000, {"diffbayes": ours, "bnlearn tabu": tabu, "pyAgrum": hill_climbing})


def few():
    recovery(1000, {"diffbayes": ours, "bnlearn tabu": tabu})


def blanked(frame, share, seed):
    return frame.mask(np.random.default_rng(seed).random(frame.shape) < share)


def missing():
    print(markdown_header("alarm, share of cells missing", "F1", "seconds"))
    for share in (0, 0.2, 0.4):
        runs = []
        for seed in SEEDS:
            net, frame = sample("alarm", 5000, seed)
            dag, seconds = ours(blanked(frame, share, 100 + seed))
            runs.append((db.compare(dag, net).f1, seconds))
        print(markdown_row(str(share), *(f"{x:.2f}" for x in np.mean(runs, axis=0))), flush=True)


def skipped():
    """500 complete rows, and then more that lack a random half of the columns."""
    more = (0, 500, 5000)
    print(markdown_header("F1, with so many rows that skip a block", *(f"{rows:,}" for rows in more)))
    for name in ("child", "insurance", "alarm"):
        runs = []
        for seed in SEEDS:
            net, frame = sample(name, 500 + more[-1], seed)
            frame.iloc[500:, : frame.shape[1] // 2] = None
            runs.append([db.compare(ours(frame[: 500 + rows])[0], net).f1 for rows in more])
        print(markdown_row(name, *(f"{f1:.2f}" for f1 in np.mean(runs, axis=0))), flush=True)


def noise():
    """The mean number of arcs in 20 tables of 8 independent columns."""
    kinds = {
        "2 states": lambda rng, rows: rng.choice(["a", "b"], (rows, 8)),
        "5 states": lambda rng, rows: rng.choice([*"abcde"], (rows, 8)),
        "a state a row": lambda rng, rows: np.char.add("s", rng.integers(rows, size=(rows, 8)).astype(str)),
        "numbers": lambda rng, rows: rng.normal(size=(rows, 8)),
    }
    print(markdown_header("rows", *kinds))
    for rows in (2, 4, 6, 8, 12, 20, 30, 50, 100):
        rngs = [np.random.default_rng(seed) for seed in range(20)]
        frames = [[pd.DataFrame(draw(rng, rows)) for rng in rngs] for draw in kinds.values()]
        arcs = [np.mean([len(db.learn_structure(f, keep=list(f)).arcs) for f in own]) for own in frames]
        print(markdown_row(str(rows), *(f"{mean:.2f}" for mean in arcs)), flush=True)


def scale():
    """`learn_network` in a process of its own, on all threads."""
    print(markdown_header("network", "rows", "seconds on the clock", "peak MB", "F1"))
    for name, rows in [("link", 5000), ("alarm", 10**4), ("alarm", 10**5), ("alarm", 10**6)]:
        with tempfile.TemporaryDirectory() as folder:
            sample(name, rows, 1)[1].to_parquet(path := Path(folder, "rows.parquet"))
            command = [sys.executable, "-W", "ignore", "-c", AT_SCALE, path, network_path(name)]
            seconds, f1, kilobytes = map(float, subprocess.check_output(command, text=True).split())
        print(
            markdown_row(name, f"{rows:,}", f"{seconds:.1f}", f"{kilobytes / 1e3:.0f}", f"{f1:.2f}"),
            flush=True,
        )


def nonlinear(rows, seed, count=15):
    """A random graph with 1.3 arcs a variable, and rows in which each is a sum of curves and noise."""
    rng = np.random.default_rng(seed)
    shapes = [np.tanh, np.abs, np.square, lambda x: np.sin(2 * x), np.sign]
    parents = {}
    columns = {}
    noise = np.random.default_rng([seed, rows])
    for v in range(count):
        parents[v] = np.flatnonzero(rng.random(v) < 2.6 / (count - 1))[:3].tolist()
        values = noise.normal(size=rows) * rng.uniform(0.5, 1)
        for u in parents[v]:
            effect = shapes[rng.integers(len(shapes))](columns[u])
            values += rng.choice([-1, 1]) * rng.uniform(0.5, 1.2) * effect / effect.std()
        columns[v] = (values - values.mean()) / values.std()
    return db.DAG(parents), pd.DataFrame(columns)


def numbers():
    """Ten networks of 15 numbers. `benchmarks.regressions` has linear ones, beside peers."""
    choices = {"the default": None, "3 quantile bins": 3, "5 quantile bins": 5}
    print(markdown_header("nonlinear networks: F1", *choices))
    for rows in (500, 2000, 10000):
        runs = [
            [db.compare(db.learn_structure(frame, bins=bins), truth).f1 for bins in choices.values()]
            for truth, frame in (nonlinear(rows, seed) for seed in range(10))
        ]
        print(markdown_row(f"{rows:,} rows", *(f"{f1:.2f}" for f1 in np.mean(runs, axis=0))), flush=True)


def mixed_sets():
    """Each set's name, and a split of its rows: four fifths to learn from, and the rest."""
    for name in pd.read_csv(data_folder() / "mixed" / "index.csv")["name"]:
        frame = pd.read_parquet(data_folder() / "mixed" / f"{name}.parquet").sample(frac=1, random_state=0)
        yield name, frame[: len(frame) * 4 // 5], frame[len(frame) * 4 // 5 :]


def in_bins(net, frame):
    """As categories, with the commonest in empty cells: bnlearn's tabu takes no others."""
    columns = {v: frame[v] for v in net.variables}
    for v, cuts in net.cuts.items():
        columns[v] = pd.Series(np.searchsorted(cuts, frame[v], "right"), frame.index).where(frame[v].notna())
    return pd.DataFrame({v: c.fillna(c.mode()[0]).astype(str).astype("category") for v, c in columns.items()})


def mixed():
    """Both graphs get tables on the same five bins, so that their likelihoods compare."""
    print(markdown_header("set", "held-out log-likelihood", "with tabu's arcs"))
    wins = []
    for name, training, test in mixed_sets():
        net = db.learn_network(training, bins=5, threads=1)
        training = training[list(net.variables)]
        test = test[list(net.variables)]
        states = {v: states for v, states in net.states.items() if v not in net.cuts}
        peer = db.fit_tables(tabu(in_bins(net, training))[0], training, states, bins=net.intervals)
        own, other = (db.Engine(n).query_batch(test, targets=[]).log_evidence.mean() for n in (net, peer))
        wins.append(own > other)
        print(markdown_row(name, f"{own:.3f}", f"{other:.3f}"), flush=True)
    print(f"\nBetter than tabu's network on {sum(wins)} of {len(wins)}.")


def imputation():
    """A tenth of the held-out cells is blanked. IterativeImputer gets categories as codes."""
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    errors = []
    for _, training, test in mixed_sets():
        if training.shape[1] > 100:  # IterativeImputer's time grows with the cube of the columns
            continue
        net = db.learn_network(training, threads=1)
        names = list(net.variables)
        numeric = list(net.cuts)
        training = training[names]
        test = test[names]
        gaps = blanked(test, 0.1, 0)

        def coded(frame, net=net):
            codes = {v: pd.Index(s).get_indexer(frame[v]) for v, s in net.states.items() if v not in net.cuts}
            return frame.assign(**{v: np.where(c < 0, np.nan, c) for v, c in codes.items()}).astype(float)

        known, truth, asked = coded(training), coded(test), coded(gaps)
        usual = known.mode().iloc[0].to_dict() | known[numeric].median().to_dict()
        iterative = IterativeImputer(random_state=0).set_output(transform="pandas").fit(known)
        errors.append([])
        for guess in (coded(db.Engine(net).impute(gaps)), asked.fillna(usual), iterative.transform(asked)):
            gap = (guess - truth).where(asked.isna() & truth.notna()).abs()
            wrong = (gap > 0.5).where(gap.notna()).drop(columns=numeric)
            errors[-1].append([(gap[numeric] / known[numeric].std()).mean().mean(), wrong.mean().mean()])
    print(markdown_header(f"{len(errors)} sets", "numbers: mean error in SDs", "categories: share wrong"))
    titles = ["diffbayes", "median or mode", "IterativeImputer"]
    for title, pair in zip(titles, np.nanmean(np.array(errors, float), axis=0), strict=True):
        print(markdown_row(title, *(f"{x:.3f}" for x in pair)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    every = (published, graphs, few, missing, skipped, noise, scale, numbers, mixed, imputation)
    parts = {part.__name__: part for part in every}
    warmup.LOAD_SHARE = 0  # so that no kernel runs as plain Python while it is timed
    db.learn_network(blanked(nonlinear(200, 0)[1], 0.1, 0))  # loads the kernels
    for part in sys.argv[1:] or parts:
        parts[part]()
        print()
