"""Random networks, answers by enumeration, and a way to run the command line."""

import contextlib
import io
import itertools
import signal
import sys
import warnings
from types import SimpleNamespace
from unittest import mock

import numpy as np

import diffbayes as db
from diffbayes.cli import main


def random_network(seed, variables=6, most_states=3, most_parents=3, zeros=0.25):
    """Variables "v0", ... with states "s0", ..., not listed in topological order."""
    rng = np.random.default_rng(seed)
    names = [f"v{i}" for i in rng.permutation(variables)]
    sizes = {v: 1 if rng.random() < 0.1 else int(rng.integers(2, most_states + 1)) for v in names}
    parents, tables = {}, {}
    for at, v in enumerate(names):
        parents[v] = [names[i] for i in rng.permutation(at)[: rng.integers(0, most_parents + 1)]]
        table = rng.random([sizes[u] for u in (v, *parents[v])]) + 0.01
        table[(rng.random(table.shape) < zeros) & (table < table.max(axis=0))] = 0
        tables[v] = table / table.sum(axis=0)
    states = {v: [f"s{i}" for i in range(sizes[v])] for v in names}
    return db.BayesNet(dict(sorted(parents.items())), tables, states)


def random_noisy_network(seed, variables=6):
    """As `random_network`, but most nodes are noisy, with off states anywhere and some certain effects."""
    net, rng = random_network(seed, variables, most_parents=4), np.random.default_rng([seed, 1])

    def distribution(v):
        weights = rng.random(len(net.states[v])) + 0.01
        weights[(rng.random(len(weights)) < 0.2) & (weights < weights.max())] = 0
        return weights / weights.sum()

    tables = dict(net.tables)
    for v in (v for v in net.variables if rng.random() < 0.7):
        off = {p: rng.choice(net.states[p]).item() for p in net.parents[v]}
        causes = {p: {s: distribution(v) for s in net.states[p] if s != off[p]} for p in net.parents[v]}
        tables[v] = db.noisy_max(causes, distribution(v), off=off | {v: net.states[v][-rng.integers(2)]})
    return net.replace(tables=tables)


def as_if_large(engine):
    """The engine, made to cut its plan down to each case."""
    engine._compiled.circuit, engine._compiled.is_quick = None, False
    return engine


def expanded(net):
    return net.replace(tables=dict(net.tables))


def two_layers(diseases, findings, causes, seed=0):
    """Diseases "d0", ... and noisy-OR findings "f0", ..., each with states 0 and 1."""
    rng = np.random.default_rng(seed)
    tables = {f"d{at}": [1 - p, p] for at, p in enumerate(rng.uniform(0.001, 0.05, diseases))}
    parents = dict.fromkeys(tables, ())
    for at in range(findings):
        own = parents[f"f{at}"] = [f"d{d}" for d in rng.choice(diseases, causes, replace=False)]
        tables[f"f{at}"] = db.noisy_or(dict(zip(own, rng.uniform(0.1, 0.9, causes), strict=True)), 0.01)
    return db.BayesNet(parents, tables)


def enumerate_joint(net, evidence=None, likelihoods=None):
    """P(x, e) for every joint state x, with axes in the order of `net.variables`."""
    factors = list(net.factors)
    factors += [((v,), np.array([s == x for s in net.states[v]])) for v, x in (evidence or {}).items()]
    factors += [((v,), np.asarray(weights)) for v, weights in (likelihoods or {}).items()]
    joint = np.ones([len(net.states[v]) for v in net.variables])
    states = dict(zip(net.variables, np.indices(joint.shape, sparse=True), strict=True))
    for scope, table in factors:
        joint = joint * table[tuple(states[v] for v in scope)]
    return joint


def marginal(net, joint, *variables):
    """`joint` summed onto `variables`, in that order; not normalised."""
    return np.einsum(joint, range(joint.ndim), [net.variables.index(v) for v in variables])


def possible_evidence(net, seed, share=0.4):
    """Findings on about `share` of the variables, with probability above zero."""
    rng = np.random.default_rng(seed)
    joint = enumerate_joint(net)
    case = np.unravel_index(rng.choice(joint.size, p=joint.ravel() / joint.sum()), joint.shape)
    return {v: net.states[v][at] for v, at in zip(net.variables, case, strict=True) if rng.random() < share}


def run_cli(*arguments):
    """Run the command in this process; gives `.code`, `.out` and `.err`. A traceback fails the test."""
    out, err, code = io.StringIO(), io.StringIO(), 0
    with (
        mock.patch.object(sys, "argv", ["diffbayes", *map(str, arguments)]),
        mock.patch.object(signal, "signal"),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        warnings.catch_warnings(),
    ):
        try:
            main()
        except SystemExit as stop:
            code = stop.code or 0
    return SimpleNamespace(code=code, out=out.getvalue(), err=err.getvalue())


def naive_bayes(features, accuracy=0.9):
    """A class "c" with states 0 and 1, and features 0, 1, ... that each copy it with that accuracy."""
    noisy = [[accuracy, 1 - accuracy], [1 - accuracy, accuracy]]
    parents = {"c": [], **{at: ["c"] for at in range(features)}}
    return db.BayesNet(parents, {"c": [0.3, 0.7], **dict.fromkeys(range(features), noisy)})


def grid(side, seed=0, states=2):
    """Variable (row, column) depends on those above it and to its left, so the width is about `side`."""
    rng = np.random.default_rng(seed)
    cells = [(row, column) for row in range(side) for column in range(side)]
    parents = {(r, c): [p for p in ((r - 1, c), (r, c - 1)) if min(p) >= 0] for r, c in cells}
    tables = {v: rng.dirichlet(np.ones(states), [states] * len(parents[v])).T for v in cells}
    return db.BayesNet(parents, tables)


def all_dags(count):
    """Every DAG over the variables 0, 1, ..."""
    pairs = list(itertools.combinations(range(count), 2))
    for ways in itertools.product((0, 1, -1), repeat=len(pairs)):
        with contextlib.suppress(ValueError):
            yield db.DAG.from_arcs(
                [pair[::way] for pair, way in zip(pairs, ways, strict=True) if way], range(count)
            )
