"""Coverage, error and time of `db.effect` on simulated studies, beside DoubleML's if that is installed.

    python benchmarks/effects.py [--tables 300] [--peer-tables 25] [--seed 0] [DESIGN ...]

With DIFFBAYES_DATA set, it also prints the estimates on NHEFS and on LaLonde's trial.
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

ROWS = 1000
POPULATION = 1_000_000


def table(x, t, y, **more):
    return pd.DataFrame(x).add_prefix("x").assign(t=t, y=y, **more)


def treated(rng, odds):
    return (rng.random(len(odds)) < expit(odds)).astype(int)


# Each design gives a table, each row's true effect, and the options that `effect` needs.


def linear(rng, n):
    x = rng.normal(size=(n, 6))
    t = treated(rng, x @ [0.6, -0.5, 0.3, 0, 0.3, 0])
    return table(x, t, t + x @ [1, -1, 0.5, 0.5, 0, 0] + rng.normal(size=n)), 1, {}


def curved(rng, n):
    x = rng.normal(size=(n, 5))
    a, b, c, d, _ = x.T
    t = treated(rng, np.sin(2 * a) + 0.6 * (np.abs(b) - 0.8) + 0.4 * np.tanh(c * d))
    gain = 1 + 0.5 * a + 0.3 * b**2
    return table(x, t, gain * t + 2 * np.sin(2 * a) + b**2 + c * d + rng.normal(size=n)), gain, {}


def poor_overlap(rng, n):
    x = rng.normal(size=(n, 4))
    t = treated(rng, 2.5 * x[:, 0] + x[:, 1])
    gain = 1 + 0.5 * x[:, 0]
    y = gain * t + 2 * x[:, 0] + 0.5 * x[:, 0] ** 2 + np.abs(x[:, 1]) + rng.normal(size=n)
    return table(x, t, y), gain, {}


def binary_outcome(rng, n, base=-1.0):
    x = np.column_stack([rng.normal(size=(n, 3)), rng.random(n) < 0.4, rng.lognormal(size=n)])
    t = treated(rng, 0.7 * x[:, 0] - 0.8 * x[:, 3] + 0.4 * np.log(x[:, 4]))
    odds = base + x[:, 0] - 0.5 * x[:, 1] ** 2 + 0.7 * x[:, 3] + 0.5 * np.log(x[:, 4])
    return table(x, t, treated(rng, odds + 0.8 * t)), expit(odds + 0.8) - expit(odds), {}


def survey_weights(rng, n):
    """People are sampled by a trait that is in no column, and that changes the effect."""
    is_oversampled = rng.random(n) < 0.5
    x = rng.normal(size=(n, 4))
    weights = np.where(is_oversampled, 1, 4) * rng.lognormal(0, 0.3, n)
    t = treated(rng, 0.7 * x[:, 0] - 0.4 * x[:, 1])
    gain = 1 + 2 * is_oversampled + 0.5 * x[:, 1]
    y = gain * t + x[:, 0] + np.exp(x[:, 1] / 2) + rng.normal(size=n)
    return table(x, t, y, w=weights), gain * weights / weights.mean(), {"weights": "w"}


def no_effect(rng, n):
    x = np.column_stack(
        [rng.lognormal(size=n), rng.random((n, 2)), rng.integers(0, 4, n), rng.normal(size=n)]
    )
    t = treated(rng, -0.8 + 0.6 * np.log(x[:, 0]) + (x[:, 1] > 0.5) + 0.5 * (x[:, 3] == 2))
    y = np.log(x[:, 0]) + 1.5 * (x[:, 1] > 0.5) + (x[:, 3] == 2) + (0.5 + x[:, 2]) * rng.standard_t(4, n)
    return table(x, t, y), 0, {}


def few_rows(rng, n):
    return linear(rng, n // 20)


def rare_outcome(rng, n):
    return binary_outcome(rng, n, base=-5.0)


def clusters(rng, n):
    """Thirty schools of unequal size are treated as wholes."""
    school = rng.choice(30, n, p=np.linspace(1, 5, 30) / 90)
    wealth, luck = rng.normal(size=(2, 30))
    t = treated(rng, 0.7 * wealth)[school]
    x = np.column_stack([wealth[school], rng.normal(size=(n, 2))])
    y = t + x[:, 0] + x[:, 1] + 0.7 * luck[school] + rng.normal(size=n)
    return table(x, t, y, school=school), 1, {"clusters": "school"}


def gaps(rng, n):
    """A confounder is missing by the outcome, another by chance, and the outcome by the cause and a third."""
    x = rng.normal(size=(n, 3))
    t = treated(rng, 0.8 * x[:, 0] + 0.5 * np.abs(x[:, 1]) + 0.4 * x[:, 2] - 0.4)
    gain = 1 + 0.5 * x[:, 2]
    frame = table(x, t, gain * t + 1.5 * x[:, 0] + 0.5 * x[:, 1] ** 2 + x[:, 2] + rng.normal(size=n))
    frame.loc[treated(rng, -1.5 + 0.3 * t + 0.5 * x[:, 2]) == 1, "y"] = np.nan
    frame.loc[treated(rng, -1.3 + 0.3 * frame["y"].fillna(0).to_numpy()) == 1, "x0"] = np.nan
    frame.loc[rng.random(n) < 0.2, "x1"] = np.nan
    return frame, gain, {}


def _doses(rng, n):
    x = rng.normal(size=(n, 4))
    t = 0.7 * x[:, 0] + 0.5 * np.abs(x[:, 1]) + rng.normal(size=n)
    y = t + 0.3 * t**2 + 0.3 * t * x[:, 2] + 2 * x[:, 0] + x[:, 1] ** 2 + rng.normal(size=n)
    return table(x, t, y), x, t


def dose_slope(rng, n):
    frame, x, t = _doses(rng, n)
    return frame, 1 + 0.6 * t + 0.3 * x[:, 2], {}


def two_doses(rng, n):
    return _doses(rng, n)[0], 1.5 + 0.3 * 1.5**2, {"values": [0, 1.5]}


def front_door(rng, n):
    x = rng.normal(size=(n, 1))
    hidden = rng.normal(size=n)
    t = treated(rng, hidden + 0.5 * x[:, 0])
    m = t + 0.5 * x[:, 0] + rng.normal(size=n)
    y = m + 0.3 * m**2 + (2 + 0.5 * m) * hidden + x[:, 0] + rng.normal(size=n)
    graph = {"u": [], "x0": [], "t": ["u", "x0"], "m": ["t", "x0"], "y": ["m", "u", "x0"]}
    return table(x, t, y, m=m), 1.3, {"graph": graph, "hidden": "u"}


# The next three were written after the method was settled.


def transformed(rng, n):
    """After Kang and Schafer (2007): only tangled functions of the true confounders are seen."""
    a, b, c, d = rng.normal(size=(4, n))
    t = treated(rng, -a + 0.5 * b - 0.25 * c - 0.1 * d)
    x = np.column_stack([np.exp(a / 2), b / (1 + np.exp(a)) + 10, (a * c / 25 + 0.6) ** 3, (b + d + 20) ** 2])
    return table(x, t, 10 * t + 27.4 * a + 13.7 * (b + c + d) + rng.normal(size=n)), 10, {}


def rules(rng, n):
    """Thresholds on several columns at once, which suit trees."""
    x = rng.random((n, 6))
    is_severe = (x[:, 0] > 0.6) & (x[:, 1] > 0.3)
    is_frail = (x[:, 2] < 0.4) & (x[:, 3] > 0.5)
    t = treated(rng, -0.6 + 1.5 * is_severe + is_frail)
    gain = 1 + is_severe
    return table(x, t, gain * t + 2 * is_severe - 1.5 * is_frail + rng.normal(size=n)), gain, {}


def friedman(rng, n):
    x = rng.random((n, 10))
    level = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
    t = treated(rng, (level - 14) / 5)
    gain = x[:, 0] + x[:, 1]
    return table(x, t, gain * t + level + rng.normal(size=n)), gain, {}


WITH_PEER = [linear, curved, poor_overlap, binary_outcome, survey_weights, no_effect]
WITH_PEER += [transformed, rules, friedman]
WITHOUT_PEER = [few_rows, rare_outcome, clusters, gaps, dose_slope, two_doses, front_door]


def covariates(frame):
    return [name for name in frame if name.startswith("x")]


def ours(frame, options):
    adjustment = {} if "graph" in options else {"adjust": covariates(frame)}
    found = db.effect(frame, "t", "y", **adjustment, **options)
    return found.estimate, *found.interval


def peer(learners):
    """DoubleML's interactive regression model with 5 folds, and its default clipping of propensities."""

    def estimate(frame, options):
        from doubleml import DoubleMLData, DoubleMLIRM

        regressor, classifier = learners()
        weights = frame["w"].to_numpy() / frame["w"].mean() if "weights" in options else None
        outcome = classifier if frame["y"].nunique() == 2 else regressor
        np.random.seed(0)
        model = DoubleMLIRM(
            DoubleMLData(frame, "y", "t", covariates(frame)), outcome, classifier, weights=weights
        )
        return model.fit().coef[0], *model.confint().iloc[0]

    return estimate


def boosting():
    from lightgbm import LGBMClassifier, LGBMRegressor

    shared = {"learning_rate": 0.05, "n_jobs": 1, "verbose": -1}
    return (
        LGBMRegressor(n_estimators=300, num_leaves=6, min_child_samples=10, **shared),
        LGBMClassifier(n_estimators=80, num_leaves=4, min_child_samples=20, **shared),
    )


def splines():
    from sklearn.linear_model import LogisticRegression, RidgeCV
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.preprocessing import PolynomialFeatures, SplineTransformer, StandardScaler

    curves = SplineTransformer(knots="quantile", extrapolation="linear")
    pairs = make_union(curves, PolynomialFeatures(include_bias=False))
    return (
        make_pipeline(StandardScaler(), pairs, RidgeCV(np.logspace(-2, 3, 12))),
        make_pipeline(StandardScaler(), make_union(curves, "passthrough"), LogisticRegression(C=0.5)),
    )


def measured(method, design, tables, seed):
    """(tables, 3) estimates and ends of intervals, and the CPU seconds of one."""
    studies = [design(np.random.default_rng([seed, at]), ROWS) for at in range(tables)]
    method(studies[0][0], studies[0][2])  # imports are not timed
    start = time.process_time()
    results = np.array([method(frame, options) for frame, _, options in studies])
    return results, (time.process_time() - start) / tables


def print_line(design, method, results, seconds, truth):
    estimates, lows, highs = results.T
    covered = np.mean((lows <= truth) & (truth <= highs))
    errors = estimates - truth
    figures = (
        f"{covered:8.1%} {errors.mean():8.4f} {np.sqrt(np.mean(errors**2)):8.4f} {np.mean(highs - lows):8.3f}"
    )
    print(f"{design.__name__:16} {method:20} {len(results):6} {figures} {seconds:8.3f}", flush=True)


def real_studies(folder):
    for name, cause, outcome in (("nhefs", "qsmk", "wt82_71"), ("lalonde", "treat", "re78")):
        frame = pd.read_parquet(folder / f"{name}.parquet")
        print(f"\n{name}: {db.effect(frame, cause, outcome, tiers=[..., cause, outcome])}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*")
    parser.add_argument("--tables", type=int, default=300)
    parser.add_argument(
        "--peer-tables", type=int, default=0, help="the first so many; needs doubleml and lightgbm"
    )
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print(f"{'design':16} {'method':20} tables  covered     bias     RMSE    width  seconds")
    for design in WITH_PEER + WITHOUT_PEER:
        if arguments.designs and design.__name__ not in arguments.designs:
            continue
        truth = np.mean(design(np.random.default_rng(0), POPULATION)[1])
        results, seconds = measured(ours, design, arguments.tables, arguments.seed)
        print_line(design, "diffbayes", results, seconds, truth)
        if arguments.peer_tables and design in WITH_PEER:
            print_line(design, "diffbayes", results[: arguments.peer_tables], seconds, truth)
            for learners in (boosting, splines):
                theirs = measured(peer(learners), design, arguments.peer_tables, arguments.seed)
                print_line(design, f"DoubleML, {learners.__name__}", *theirs, truth)
    if os.environ.get("DIFFBAYES_DATA") and not arguments.designs:
        real_studies(Path(os.environ["DIFFBAYES_DATA"]) / "causal")


if __name__ == "__main__":
    main()
