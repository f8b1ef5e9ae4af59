"""EM beside pyAgrum's, and the cost of sensitivity and MPE.

DIFFBAYES_DATA=... python -m benchmarks.derivatives
"""

import statistics
import tempfile

import numpy as np
import pyagrum

import diffbayes as db
from benchmarks.inference import answer
from benchmarks.peers import Agrum, as_findings, draw_cases, network_path, timed

ROWS = 20_000
PEER_ROWS = 500


def agrum_iteration(frame):
    """Seconds for one iteration: the difference between runs of three and of one."""
    network = Agrum.load(network_path("alarm"))[0]
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        frame.to_csv(file.name, index=False, na_rep="?")
        runs = []
        for iterations in (1, 3):
            learner = pyagrum.BNLearner(file.name, network, ["?"])
            learner.useEM(1e-12)
            learner.useSmoothingPrior(1)
            learner.EMsetMaxIter(iterations)
            runs.append((timed(learner.learnParameters, network.dag())[1], learner.EMnbrIterations()))
    return (runs[1][0] - runs[0][0]) / (runs[1][1] - runs[0][1])


def learning():
    net = db.load(network_path("alarm"))
    engine = db.Engine(net)
    cases = engine.sample(ROWS, seed=0)
    cases = cases.mask(np.random.default_rng(0).random(cases.shape) < 0.2)
    db.fit_tables(net.parents, cases.head(100), net.states)
    (learned, history), seconds = timed(db.fit_tables, net.parents, cases, net.states, return_history=True)
    held_out = engine.sample(100_000, seed=1)
    ours, true = (db.Engine(n).query_batch(held_out, []).log_evidence.mean() for n in (learned, net))
    print(f"EM on {ROWS:,} alarm rows, a fifth missing: {len(history)} iterations in {seconds:.2f} s")
    print(
        f"  held-out log-likelihood {ours:.4f}; the true network's {true:.4f} ({ours / true - 1:.2%} apart)"
    )
    each = seconds / len(history) / ROWS
    theirs = agrum_iteration(cases.head(PEER_ROWS)) / PEER_ROWS
    print(f"  {1e6 * each:.2f} us a row; pyAgrum {1e6 * theirs:,.0f} us ({theirs / each:,.0f} times)")


def analysis():
    net = db.load(network_path("munin"))
    engine = db.Engine(net)
    rng = np.random.default_rng(0)
    times = {"query": [], "sensitivity": [], "explain": [], "rank_observations": [], "mpe": []}
    for findings in as_findings(draw_cases(net, 21)):
        target = rng.choice([v for v in net.variables if v not in findings]).item()
        posterior, seconds = timed(answer, engine, findings)
        state = net.states[target][posterior[target].argmax()]
        times["query"].append(seconds)
        times["sensitivity"].append(timed(db.sensitivity, engine, target, state, findings)[1])
        times["explain"].append(timed(db.explain, engine, target, findings)[1])
        times["rank_observations"].append(timed(db.rank_observations, engine, target, findings)[1])
        times["mpe"].append(timed(engine.mpe, findings)[1])
    print("munin, a fifth observed, a random target; mean of 20 cases after a first:")
    means = {name: statistics.mean(seconds[1:]) for name, seconds in times.items()}
    for name, mean in means.items():
        print(f"  {name}: {1e3 * mean:.1f} ms, {mean / means['query']:.1f} queries")


if __name__ == "__main__":
    learning()
    analysis()
