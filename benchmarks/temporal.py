"""Dynamic networks against hmmlearn, and against pyAgrum on the unrolled network.

    python -m benchmarks.temporal

Times are CPU seconds, the best of three, from the observations to the probabilities. All answers are
compared.
"""

import time

import numpy as np
import pyagrum as gum
from hmmlearn.hmm import CategoricalHMM

import diffbayes as db
from benchmarks.peers import markdown_header, markdown_row
from tests.temporal.models import random_hmm, random_table

HMM_STEPS = 1_000_000
SYMBOLS = 20
CHAINS = 5
COUPLED_STEPS = 100  # at 200 steps pyAgrum underflows, and calls the evidence impossible


def best_of_three(function):
    times = []
    for _ in range(3):
        start = time.process_time()
        result = function()
        times.append(time.process_time() - start)
    return result, min(times)


def report(task, peer, ours, theirs, value=np.asarray):
    (found, own), (expected, other) = best_of_three(ours), best_of_three(theirs)
    assert np.allclose(value(found), value(expected), rtol=1e-9, atol=1e-9), task
    print(markdown_row(task, own, peer, other, other / own), flush=True)


def hidden_markov_model():
    dbn = random_hmm(0, 10, SYMBOLS)
    frame = dbn.sample(HMM_STEPS, seed=0)[["y"]]
    symbols = frame.to_numpy()
    # Scaling is several times as fast as hmmlearn's default, which works in logarithms.
    peer = CategoricalHMM(10, n_features=SYMBOLS, implementation="scaling")
    peer.startprob_ = dbn.first.tables["h"]
    peer.transmat_ = dbn.table("h").to_numpy()
    peer.emissionprob_ = dbn.first.tables["y"].T
    tasks = {
        "filtering": (lambda: dbn.filter(frame, "h").log_evidence.sum(), lambda: peer.score(symbols)),
        "smoothing": (lambda: dbn.smooth(frame, "h").array("h"), lambda: peer.predict_proba(symbols)),
        "path": (lambda: dbn.most_probable_path(frame)["h"], lambda: peer.decode(symbols)[1]),
    }
    for task, sides in tasks.items():
        # Paths can tie, so it is their probabilities that are compared.
        value = (lambda path: dbn.log_likelihood(frame.assign(h=path))) if task == "path" else np.asarray
        report(f"Hidden Markov model, {task}", "hmmlearn", *sides, value)


def coupled_chains(steps):
    """Hidden chains of 3 states that each follow their own and a neighbour's past, and a sensor on each."""
    rng = np.random.default_rng(0)
    hidden, sensors = ([f"{kind}{at}" for at in range(CHAINS)] for kind in "hy")
    parents = {v: [] for v in hidden} | {y: [h] for y, h in zip(sensors, hidden, strict=True)}
    first = db.BayesNet(parents, {v: random_table(rng, [3] * (1 + len(own))) for v, own in parents.items()})
    moves = {
        v: ([(v, -1), (hidden[at - 1], -1)], random_table(rng, (3, 3, 3))) for at, v in enumerate(hidden)
    }
    dbn = db.DynamicNet(first, moves)
    frame = dbn.sample(steps, seed=0)[sensors]
    net = dbn.unroll(steps, "{}_{}")
    peer = gum.BayesNet()
    for v in net.variables:
        peer.add(v, 3)
        for parent in net.parents[v]:
            peer.addArc(parent, v)
        peer.cpt(v).fillWith(net.tables[v].ravel(order="F").tolist())
    evidence = {f"{y}_{step}": int(state) for y in sensors for step, state in enumerate(frame[y])}

    def ours():
        smoothed = dbn.smooth(frame, hidden)
        return [smoothed.array(v) for v in hidden]

    def theirs(kind):
        engine = kind(peer)
        engine.setNumberOfThreads(1)
        engine.setEvidence(evidence)
        engine.makeInference()
        return [[engine.posterior(f"{v}_{step}").tolist() for step in range(steps)] for v in hidden]

    for kind in (gum.LazyPropagation, gum.ShaferShenoyInference):
        report(
            f"10 variables, smoothing {steps:,} steps", kind.__name__, ours, lambda kind=kind: theirs(kind)
        )


if __name__ == "__main__":
    print(markdown_header("Task", "diffbayes", "Peer", "Its time", "Gain"))
    hidden_markov_model()
    coupled_chains(COUPLED_STEPS)
