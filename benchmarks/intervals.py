"""How often 95% intervals on the answers of learned networks hold the truth, and what they cost.

    python benchmarks/intervals.py [NETWORK ...] [--tables 12] [--queries 40] [--seed 0] [--part PART]

The networks come from DIFFBAYES_DATA. Each is learned anew from its own draws, with its true graph.
"""

import argparse
import os
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import diffbayes as db

NETWORKS = ["child", "insurance", "alarm", "hepar2"]
ROWS = [300, 3000]
MOST_FINDINGS = 5


def loaded(name):
    return db.load(next((Path(os.environ["DIFFBAYES_DATA"]) / "networks").glob(f"{name}.*")))


def questions(engine, count, rng):
    """Each is a target, one of its states, and up to five findings from one of the network's own cases."""
    net = engine.net
    for _, case in engine.sample(count, seed=rng).iterrows():
        target, *known = rng.permutation(net.variables)[: 1 + rng.integers(MOST_FINDINGS + 1)].tolist()
        yield target, net.states[target][rng.integers(len(net.states[target]))], dict(case[known])


def holds(ends, value):
    return ends[0] - 1e-12 <= value <= ends[1] + 1e-12


def coverage(truth, rows, options, rng, gaps=0.0):
    """Of probabilities, and of the differences that setting a parent of the target makes."""
    net = truth.net
    hits = []
    differences = []
    widths = []
    for _ in range(options.tables):
        frame = truth.sample(rows, seed=rng)
        engine = db.Engine(db.fit_tables(net.parents, frame.mask(rng.random(frame.shape) < gaps), net.states))
        for target, state, findings in questions(truth, options.queries, rng):
            ends = engine.query(findings, target).interval(target)[state]
            hits.append(holds(ends, truth.query(findings, target)[target][state]))
            widths.append(ends[1] - ends[0])
            if parents := net.parents[target]:
                cause = parents[rng.integers(len(parents))]
                arms = [{cause: own} for own in net.states[cause][:2]]
                first, second = (engine.query(None, target, do=arm) for arm in arms)
                effect = np.subtract(*(truth.query(None, target, do=arm)[target][state] for arm in arms))
                differences.append(holds(first.interval(target, minus=second)[state], effect))
    return f"{np.mean(hits):.1%} | {np.median(widths):.3f} | {np.mean(differences):.1%}"


def tables(options, rng):
    print("| Network | Rows | Empty cells | Probabilities | Median width | Differences |")
    for name in options.networks:
        truth = db.Engine(loaded(name))
        for rows, gaps in [*((rows, 0) for rows in ROWS), (1000, 0.1)]:
            print(
                f"| {name} | {rows:,} | {gaps:.0%} | {coverage(truth, rows, options, rng, gaps)} |",
                flush=True,
            )


def study(rows, rng, treated=None):
    """A skewed confounder, a group, a treatment, a curved outcome, and an event that follows from that."""
    z = rng.gamma(4, 0.5, rows)
    group = rng.integers(3, size=rows)
    t = rng.random(rows) < expit(z - 2 + 0.4 * group) if treated is None else np.full(rows, treated)
    y = t + 2 * z - 0.15 * z**2 + 0.5 * group + rng.normal(size=rows)
    event = rng.random(rows) < expit(y - 5)
    names = np.array(["a", "b", "c"])
    return pd.DataFrame({"z": z, "group": names[group], "t": t, "y": y, "event": event})


def regressions(options, rng):
    graph = {"z": [], "group": [], "t": ["z", "group"], "y": ["t", "z", "group"], "event": ["y"]}
    world, treated, untreated = (study(2_000_000, rng, arm) for arm in (None, True, False))
    truths = {
        "mean of y": world.y.mean(),
        "mean of z, given the event": world.z[world.event].mean(),
        "P(t), given the event": world.t[world.event].mean(),
        "P(event), given y": expit(-1),
        "effect on y": 1.0,
        "effect on the event": treated.event.mean() - untreated.event.mean(),
    }
    print("| Rows | Empty cells |", " | ".join(truths), "|")
    for rows, gaps in [*((rows, 0) for rows in ROWS), (1000, 0.1)]:
        hits = []
        for _ in range(8 * options.tables):
            frame = study(rows, rng)
            engine = db.Engine(db.fit_tables(graph, frame.mask(rng.random(frame.shape) < gaps)))
            given = engine.query({"event": True})
            first, second = (engine.query(do={"t": arm}) for arm in (True, False))
            found = [
                engine.query().mean_interval("y"),
                given.mean_interval("z"),
                given.interval("t")[True],
                engine.query({"y": 4.0}).interval("event")[True],
                first.mean_interval("y", minus=second),
                first.interval("event", minus=second)[True],
            ]
            hits.append(list(map(holds, found, truths.values())))
        print(
            f"| {rows:,} | {gaps:.0%} |",
            " | ".join(f"{x:.0%}" for x in np.mean(hits, axis=0)),
            "|",
            flush=True,
        )


def seconds(work, cases):
    for _ in range(2):  # the first round plans and loads
        start = time.process_time()
        for case in cases:
            work(*case)
    return (time.process_time() - start) / len(cases)


def cost_row(name, engine, cases):
    asked = [(engine.query(findings, target), target) for target, findings in cases]
    interval = seconds(db.Posterior.interval, asked)
    query = seconds(lambda target, findings: engine.query(findings)[target], cases)
    print(f"| {name} | {1e6 * query:,.0f} | {1e6 * interval:,.0f} | {interval / query:.1f} |", flush=True)


def cost(options, rng):
    print("| Network | A query of all variables (µs) | Intervals on all states of one (µs) | Ratio |")
    for name in [*options.networks, "hailfinder", "andes", "pigs"]:
        truth = db.Engine(net := loaded(name))
        engine = db.Engine(db.fit_tables(net.parents, truth.sample(3000, seed=rng), net.states)).compile()
        cost_row(name, engine, [(target, findings) for target, _, findings in questions(truth, 100, rng)])
    engine = db.Engine(db.learn_network(study(3000, rng)))
    cost_row("regressions", engine, [(v, {"event": True}) for v in ("z", "group", "t", "y")] * 5)


def smoothing(options, rng):
    print("| Network | Rows | Loss in nats a row: default | prior=1 | prior=0.2 |")
    for name in options.networks:
        truth = db.Engine(net := loaded(name))
        held_out = truth.sample(10_000, seed=rng)
        best = truth.query_batch(held_out, []).log_evidence.mean()
        for rows in (100, 1000, 10_000):
            frame = truth.sample(rows, seed=rng)
            nets = (db.fit_tables(net.parents, frame, net.states, prior=own) for own in ("backoff", 1, 0.2))
            losses = (best - db.Engine(own).query_batch(held_out, []).log_evidence.mean() for own in nets)
            print(f"| {name} | {rows:,} |", " | ".join(f"{x:.3f}" for x in losses), "|", flush=True)


def main():
    parts = {each.__name__: each for each in (tables, regressions, cost, smoothing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=NETWORKS)
    parser.add_argument("--tables", type=int, default=12)
    parser.add_argument("--queries", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--part", choices=parts, action="append")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "most of the table")
    for name in options.part or parts:
        parts[name](options, np.random.default_rng(options.seed))
        print()


if __name__ == "__main__":
    main()
