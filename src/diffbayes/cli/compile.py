"""`diffbayes compile`: small examples of every kind of work, so that their kernels are on disk."""

import time
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import numpy as np
import typer

import diffbayes as db
from diffbayes.cli.terminal import note
from diffbayes.errors import listed

if TYPE_CHECKING:
    import pandas as pd


def compile_kernels(
    parts: Annotated[
        list[str] | None,
        typer.Argument(help="Any of queries, time, learning and classifiers. The default is all."),
    ] = None,
) -> None:
    """Compile the kernels now, so that no later run waits for them."""
    if unknown := [part for part in parts or () if part not in _PARTS]:
        raise ValueError(f"there is no part {listed(unknown)}; the parts are {listed(list(_PARTS))}")
    for part in parts or _PARTS:
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):  # they would be about the examples
            _PARTS[part]()
        note(f"{part}: ready after {time.perf_counter() - start:.1f} s")


def _lattice(side: int) -> db.BayesNet:
    """Each variable depends on two neighbours.

    With a side of 14 it is too wide for the small networks' paths.
    """
    rng = np.random.default_rng(0)
    parents = {v: [p for p in (v - 1 if v % side else -1, v - side) if p >= 0] for v in range(side * side)}
    return db.BayesNet(parents, {v: rng.dirichlet([1, 1], [2] * len(own)).T for v, own in parents.items()})


def _table() -> "pd.DataFrame":
    """Categories and numbers that depend on each other, with some cells empty."""
    rng = np.random.default_rng(0)
    frame = db.Engine(db.examples.student()).sample(400, seed=rng)
    frame["hours"] = rng.normal(frame["grade"].cat.codes)
    frame["score"] = rng.normal(frame["hours"])
    return frame.assign(**{v: frame[v].mask(rng.random(len(frame)) < 0.1) for v in ("sat", "hours")})


def _queries() -> None:
    from diffbayes.inference.wide import compile_samplers

    engine, findings = db.Engine(db.examples.asia()), {"xray": "yes"}
    engine.query(findings)
    engine.query(findings, likelihoods={"smoke": [1e-300, 1], "dysp": [1e-300, 1]})  # in logarithms
    engine.query_batch(engine.sample(20, findings, seed=0))
    engine.query_batch(engine.sample(20, seed=0), likelihoods={"smoke": [1, 2]})
    engine.mpe(findings)
    engine.mpe(findings, k=2)
    engine.map(["lung", "tub"], findings)
    db.sensitivity(engine, "lung", "yes", findings)
    large = db.Engine(_lattice(14))
    large.query_batch(large.sample(20, seed=0).iloc[:, ::3])
    compile_samplers()


def _time() -> None:
    moves = [[0.9, 0.2], [0.1, 0.8]]
    first = db.BayesNet({"hidden": [], "seen": ["hidden"]}, {"hidden": [0.5, 0.5], "seen": moves})
    net = db.DynamicNet(first, {"hidden": ([("hidden", -1)], moves)})
    net.filter().update({"seen": 0})
    for steps in (3, 200):  # rows that repeat take a path of their own
        frame = net.sample(steps, seed=0)[["seen"]]
        net.filter(frame)
        net.smooth(frame)
        net.most_probable_path(frame)


def _learning() -> None:
    frame = _table()
    for method in ("orders", "tabu", "pc"):
        net = db.learn_network(frame, method=method)
    db.score_structure(net, frame.dropna())
    db.fit_tables(net.parents, frame)


def _classifiers() -> None:
    from diffbayes.classifiers import TAN, BayesNetClassifier, KDBLd

    frame = _table()
    classes = frame.pop("grade")
    for model in (BayesNetClassifier(), TAN(), KDBLd()):
        model.fit(frame, classes).predict_proba(frame)
        _ = model.networks_[-1]  # of the first model, a tree


_PARTS: dict[str, Callable[[], None]] = {
    "queries": _queries,
    "time": _time,
    "learning": _learning,
    "classifiers": _classifiers,
}
