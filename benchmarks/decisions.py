"""Solve influence diagrams here and in pyAgrum.

    python -m benchmarks.decisions

Both sides start from a loaded diagram, and end with every policy and the expected utility. Times are CPU
milliseconds on one thread, the median of several runs. "First" is for a diagram not seen before, with no plan
kept; "again" solves the same one once more.
"""

import math
import pickle
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pyagrum
import pyagrum.influence_diagram as agrum

import diffbayes as db
from benchmarks.peers import data_folder, markdown_header, markdown_row, network_path
from diffbayes.inference.expectation import quick_plan
from tests.decisions.diagrams import pigs
from tests.formats.samples import save_quietly

FILES = ["oil-wildcatter.xml", "pinball.xml", "asia.xml", "car-buyer.net", "farm.xdsl"]
NETWORKS = ["alarm", "insurance", "hepar2", "hailfinder", "win95pts"]


def treatments(name, stages=3):
    """A standard network. Each decision sees two more leaves, and pays by two inner variables."""
    net = db.load(network_path(name))
    rng = np.random.default_rng(0)
    leaves = rng.permutation([v for v in net.variables if not net.dag.children[v]]).tolist()
    inner = rng.permutation([v for v in net.variables if net.dag.children[v]]).tolist()
    b = net.edit()
    for t in range(stages):
        earlier = [f"act{t - 1}"] if t else []
        b.add_decision(f"act{t}", ["a", "b", "c"], [*leaves[2 * t : 2 * t + 2], *earlier])
        parents = [f"act{t}", *earlier, *inner[2 * t : 2 * t + 2]]
        b.add_utility(f"gain{t}", parents, lambda *_: rng.normal(0, 100))
    return b.build()


def machine(steps, states=10):
    """A machine whose state is seen before each of many decisions."""
    rng = np.random.default_rng(0)
    b = db.NetworkBuilder()
    names = [f"s{at}" for at in range(states)]
    table = rng.dirichlet(np.ones(states), (states, 3))
    b.add("state0", names, table=np.full(states, 1 / states))
    for t in range(steps):
        b.add_decision(f"act{t}", ["run", "service", "replace"], [f"state{t}"])
        b.add(f"state{t + 1}", names, [f"state{t}", f"act{t}"], np.moveaxis(table, -1, 0))
        b.add_utility(f"gain{t}", [f"act{t}", f"state{t + 1}"], rng.normal(0, 100, (3, states)))
    return b.build()


def diagrams():
    """Each with whether decisions remember. pyAgrum is much faster where they need not."""
    for name in FILES:
        yield name, db.load(data_folder() / "formats/decisions" / name), name == "pinball.xml"
    for months in (3, 6):
        yield f"pig, {months} months", pigs(months), True
    yield "machine, 20 steps", machine(20), False
    for name in NETWORKS:
        yield f"{name}, 3 decisions", treatments(name), True


def median_time(function, prepare=lambda: None, seconds=0.5):
    times = []
    while len(times) < 200 and (not times or sum(times) < seconds):
        argument = prepare()
        start = time.process_time()
        result = function(argument)
        times.append(time.process_time() - start)
    return 1e3 * statistics.median(times), result


def compare(diagram, remember, folder):
    def ours(model):
        return db.decide(model, remember=remember, threads=1)

    def unseen():
        quick_plan.cache_clear()
        return pickle.loads(pickle.dumps(diagram))

    def theirs(_):
        inference = agrum.ShaferShenoyLIMIDInference(peer)
        if remember:
            inference.addNoForgettingAssumption(order)
        inference.makeInference()
        return inference.MEU()["mean"]

    order = list(ours(diagram).order)
    peer = agrum.loadID(str(save_quietly(diagram, Path(folder) / "diagram.bifxml")))
    (first, best), (again, _) = median_time(ours, unseen), median_time(ours, lambda: diagram)
    slow, value = median_time(theirs)
    assert math.isclose(value, best.expected_utility, rel_tol=1e-5), (value, best.expected_utility)
    return slow, first, again, slow / first, slow / again


def frames():
    print(markdown_header("Machine, steps", "All frames of `policy`"))
    for steps in (50, 100, 400):
        best = db.decide(machine(steps), threads=1)
        start = time.process_time()
        list(best.policy.values())
        print(markdown_row(str(steps), 1e3 * (time.process_time() - start)))


if __name__ == "__main__":
    pyagrum.setNumberOfThreads(1)
    print(markdown_header("Diagram", "Nodes", "pyAgrum", "First", "Again", "Gain, first", "Gain, again"))
    gains = []
    with tempfile.TemporaryDirectory() as folder:
        for name, diagram, remember in diagrams():
            row = compare(diagram, remember, folder)
            gains.append(row[-2:])
            print(markdown_row(name, len(diagram.variables), *row), flush=True)
    print(
        markdown_row("Geometric mean", *[""] * 4, *map(statistics.geometric_mean, zip(*gains, strict=True)))
    )
    print()
    frames()
