"""A small network with every kind of regression, and its joint density on a grid, written with SciPy."""

from functools import cache

import numpy as np
from scipy import stats
from scipy.interpolate import CubicSpline
from scipy.special import expit, softmax

import diffbayes as db
from diffbayes.network.nodes.regression import Regression
from diffbayes.network.regression.laws import Multinomial, Numeric, Ordinal
from diffbayes.network.regression.predictors import Feature, Predictor, Term

KNOTS = (-20.0, 15.0, 30.0, 45.0, 80.0)
HEIGHTS = (1.0, 4.0, 5.0, 5.5)


def line(parent, slope):
    return Term(Feature(parent, (0.0, 1.0)), (slope,))


@cache
def clinic():
    ward = Term(Feature("ward", (0.0, 1.0, 2.0), (0.0, 1.0, 2.0)), (1.0, -1.0))
    parts = {
        "dose": (Numeric(), [Predictor(5.0, (line("age", 0.5),)), Predictor(np.log(4))]),
        "ward": (Multinomial(), [Predictor(-50 * x, (line("age", x),)) for x in (0.0, 0.04, -0.03)]),
        "level": (
            Numeric(0.5, 0.8),
            [
                Predictor(0.0, (Term(Feature("dose", KNOTS), HEIGHTS), ward)),
                Predictor(-1.5, (line("dose", 0.02),)),
            ],
        ),
        "ill": (Ordinal((1.5,)), [Predictor(-4.0, (line("level", 1.2),))]),
    }
    parents = {"age": [], "dose": ["age"], "ward": ["age"], "level": ["dose", "ward"], "ill": ["level"]}
    tables = {v: Regression(v, (), law, tuple(own), 500.0) for v, (law, own) in parts.items()}
    cuts = {
        "age": db.Intervals([40, 60], 20, 80),
        "dose": db.Intervals([25, 35], 5, 55, open_ends="both"),
        "level": db.Intervals([3, 5], -2, 10, open_ends="both"),
    }
    states = {"ward": ["a", "b", "c"], "ill": ["no", "mild", "bad"]}
    return db.BayesNet(parents, {"age": [0.2, 0.5, 0.3], **tables}, states, cuts)


AXES = {
    "age": 20 + (np.arange(30) + 0.5) * 2,
    "dose": -5 + (np.arange(140) + 0.5) / 2,
    "ward": np.arange(3),
    "level": -4 + (np.arange(360) + 0.5) / 20,
    "ill": np.arange(3),
}


def by_quadrature(evidence, do=()):
    """Each variable's values and their posterior, and the log evidence. A finding may be a function."""
    states = clinic().states
    axes = dict(AXES)
    for v, value in evidence.items():
        if not callable(value):
            axes[v] = np.array([states[v].index(value) if isinstance(value, str) else value])
    age, dose, ward, level, ill = np.ix_(*axes.values())
    noise = stats.johnsonsu(-1.6, 2)
    scale = np.exp(-1.5 + 0.02 * dose) / noise.std()
    mean = CubicSpline(KNOTS, [0, *HEIGHTS], bc_type="natural")(dose) + np.array([0, 1, -1])[ward]
    odds = 1.2 * level - 4
    thresholds = np.array([-np.inf, 0, 1.5, np.inf])
    wards = softmax(np.array([0, 0.04, -0.03])[:, None] * (axes["age"] - 50), axis=0)
    steps = {
        v: 1 if v in evidence and not callable(evidence[v]) else own[1] - own[0] for v, own in AXES.items()
    }
    factors = {
        "age": np.array([0.2, 0.5, 0.3])[np.digitize(age, [40, 60])] / min(len(age), 10),
        "dose": stats.norm.pdf(dose, 5 + 0.5 * age, 4) * steps["dose"],
        "ward": wards[ward, np.arange(len(age)).reshape(age.shape)],
        "level": noise.pdf((level - mean) / scale + noise.mean()) / scale * steps["level"],
        "ill": expit(odds - thresholds[ill]) - expit(odds - thresholds[ill + 1]),
    }
    joint = np.ones([len(own) for own in axes.values()])
    for (v, factor), values in zip(factors.items(), (age, dose, ward, level, ill), strict=True):
        joint *= 1 if v in do else factor
        joint *= evidence[v](values) if callable(evidence.get(v)) else 1
    sums = {v: np.einsum(joint, range(5), [at]) for at, v in enumerate(axes)}
    return {v: (axes[v], own / own.sum()) for v, own in sums.items()}, np.log(joint.sum())
