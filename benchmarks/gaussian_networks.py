"""Conditional linear Gaussian networks as plain data, and their posteriors by dense linear algebra.

Each variable, after its parents, has `parents` and either `states` and a flat `table` (the variable fastest),
or `coefficients` (the intercept first) and `sd` for each joint state of its discrete parents (the first of
those fastest).
"""

import gzip
import json
from itertools import product

import numpy as np
from scipy import stats

import diffbayes as db


def published(folder):
    with gzip.open(folder / "published.json.gz") as stream:
        networks = json.load(stream)
    return {name: nodes for name, nodes in networks.items() if any("sd" in own for own in nodes.values())}


def random_nodes(rng, numbers, states=0, window=None, most_parents=3):
    nodes = {}
    for at in range(states):
        parents = [f"d{at - 1}"] if at else []
        table = rng.dirichlet([2, 2], 2 ** len(parents)).ravel().tolist()
        nodes[f"d{at}"] = {"parents": parents, "states": ["a", "b"], "table": table}
    for at in range(numbers):
        near = range(max(at - (window or at), 0), at)
        parents = [
            f"x{near[k]}" for k in rng.choice(len(near), min(at, rng.integers(most_parents + 1)), False)
        ]
        switches = [f"d{k}" for k in range(states) if rng.random() < 0.4]
        rows = 2 ** len(switches)
        nodes[f"x{at}"] = {
            "parents": switches + parents,
            "coefficients": rng.uniform(-0.9, 0.9, rows * (len(parents) + 1)).tolist(),
            "sd": rng.uniform(0.3, 2, rows).tolist(),
        }
    return nodes


def _lines(nodes, v):
    """For each joint state of the discrete parents: those states, the intercept, the slopes and the sd."""
    own = nodes[v]
    switches = [p for p in own["parents"] if "states" in nodes[p]]
    numbers = [p for p in own["parents"] if p not in switches]
    joint = product(*(nodes[p]["states"] for p in reversed(switches)))
    rows = np.reshape(own["coefficients"], (len(own["sd"]), -1)).tolist()
    for states, (intercept, *slopes), sd in zip(joint, rows, own["sd"], strict=True):
        yield (
            dict(zip(switches, states[::-1], strict=True)),
            intercept,
            dict(zip(numbers, slopes, strict=True)),
            sd,
        )


def network(nodes):
    tables = {}
    for v, own in nodes.items():
        if "states" in own:
            shape = [len(nodes[member]["states"]) for member in (v, *own["parents"])]
            tables[v] = np.reshape(own["table"], shape, order="F")
            continue
        for states, intercept, slopes, sd in _lines(nodes, v):
            mean = " + ".join([str(intercept), *(f"{slope} * `{p}`" for p, slope in slopes.items())])
            condition = " and ".join(f"`{p}` == {state!r}" for p, state in states.items())
            line = f"normal({mean}, {sd})"
            tables[v] = f"{line} if {condition} else {tables[v]}" if v in tables else line
    states = {v: own["states"] for v, own in nodes.items() if "states" in own}
    return db.BayesNet({v: own["parents"] for v, own in nodes.items()}, tables, states)


def dense_posterior(nodes, evidence):
    """The log evidence, each number's mean and standard deviation, and each state's probability."""
    discrete = [v for v in nodes if "states" in nodes[v]]
    numbers = {v: at for at, v in enumerate(v for v in nodes if "sd" in nodes[v])}
    seen = [at for v, at in numbers.items() if v in evidence]
    values = np.array([evidence[v] for v in numbers if v in evidence])
    tables = network({v: nodes[v] for v in discrete}).tables
    terms = []
    for joint in product(*([evidence[v]] if v in evidence else nodes[v]["states"] for v in discrete)):
        case = dict(zip(discrete, joint, strict=True))
        families = {
            v: tuple(nodes[u]["states"].index(case[u]) for u in (v, *nodes[v]["parents"])) for v in case
        }
        weight = np.prod([tables[v][index] for v, index in families.items()])
        system = np.eye(len(numbers))
        intercepts, sds = np.zeros((2, len(numbers)))
        for v, at in numbers.items():
            (line,) = (line for line in _lines(nodes, v) if line[0].items() <= case.items())
            _, intercepts[at], slopes, sds[at] = line
            system[at, [numbers[p] for p in slopes]] -= list(slopes.values())
        mean = np.linalg.solve(system, intercepts)
        root = np.linalg.solve(system, np.diag(sds))
        covariance = root @ root.T
        if seen:
            own = covariance[np.ix_(seen, seen)]
            scales = np.sqrt(own.diagonal())
            weight = np.log(weight) - np.log(scales).sum()
            weight += stats.multivariate_normal.logpdf(
                (values - mean[seen]) / scales, cov=own / np.outer(scales, scales)
            )
            gain = np.linalg.solve(own, covariance[seen]).T
            mean = mean + gain @ (values - mean[seen])
            covariance = covariance - gain @ covariance[seen]
        terms.append((weight if seen else np.log(weight), mean, covariance.diagonal(), case))
    logs, means, variances, cases = zip(*terms, strict=True)
    log_evidence = np.logaddexp.reduce(logs)
    weights = np.exp(np.array(logs) - log_evidence)
    mean = weights @ means
    std = np.sqrt((weights @ (variances + (means - mean) ** 2)).clip(0))
    states = {
        (v, s): weights @ [case[v] == s for case in cases] for v in discrete for s in nodes[v]["states"]
    }
    return log_evidence, {v: (mean[at], std[at]) for v, at in numbers.items() if v not in evidence}, states


def worst_difference(nodes, posterior, evidence):
    """From the dense answer; for a number, in units of its standard deviation."""
    log_evidence, numbers, states = dense_posterior(nodes, evidence)
    return max(
        abs(posterior.log_evidence - log_evidence) / max(abs(log_evidence), 1),
        *(
            max(abs(posterior.mean(v) - mean), abs(posterior.std(v) - std)) / std
            for v, (mean, std) in numbers.items()
        ),
        *(abs(posterior[v][state] - p) for (v, state), p in states.items()),
    )


def random_evidence(engine, rng, share=0.3):
    (row,) = engine.sample(1, seed=rng).to_dict("records")
    names = list(row)
    return {
        names[at]: row[names[at]] for at in rng.choice(len(names), max(int(share * len(names)), 1), False)
    }
