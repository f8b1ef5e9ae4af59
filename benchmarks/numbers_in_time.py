"""Dynamic networks with formulas: their speed, and whether the particles' errors cover the truth.

    python -m benchmarks.numbers_in_time

The truth is the Kalman filter's. Particles are forced on the same model by writing its sensor's normal noise
as Student's with very many degrees of freedom.
"""

import warnings

import numpy as np
import statsmodels.api as sm

from benchmarks.following import best_of_three
from benchmarks.peers import markdown_header, markdown_row
from tests.temporal.test_numeric import dynamic, local_level, regimes, switching, with_gaps

MODELS = {
    "random walk": ({"x": "normal(0, 10)"}, {"x": "normal(x[-1], 1)"}, 2),
    "slow drift": ({"x": "normal(0, 3)"}, {"x": "normal(x[-1], 0.05)"}, 1),
    "sharp sensor": ({"x": "normal(0, 3)"}, {"x": "normal(0.9 * x[-1], 1)"}, 0.1),
    "two lags": ({"x": "normal(0, 2)"}, {"x": "normal(1.4 * x[-1] - 0.7 * x[-2], 1)"}, 2),
    "position and speed": (
        {"v": "normal(0, 1)", "x": "normal(0, 3)"},
        {"v": "normal(v[-1], 0.2)", "x": "x[-1] + v[-1]"},
        2,
    ),
    "a constant": ({"x": "normal(0, 3)"}, {"x": "x[-1]"}, 1),
}


def coverage(first, transition, noise, call):
    exact = dynamic(first | {"y": f"normal(x, {noise})"}, transition)
    drawn = dynamic(first | {"y": f"student(1e9, x, {noise})"}, transition)
    figures = ["mean", "std", "quantile 0.05", "quantile 0.95"]
    covered = []
    errors = []
    reliable = []
    for seed in range(5):
        frame = exact.sample(100, seed=seed)[["y"]]
        truth = getattr(exact, call)(frame, "x").summary("x")
        with warnings.catch_warnings(action="ignore"):
            found = getattr(drawn, call)(frame, "x", seed=seed)
        table = found.summary("x")
        is_covered = [abs(table[name] - truth[name]) <= table[f"{name} error"] for name in figures]
        covered += list(np.transpose(is_covered)[found.reliable])
        errors += list((table["mean error"] / truth["std"])[found.reliable])
        reliable += list(found.reliable)
    return 100 * np.mean(reliable), 100 * np.mean(covered), np.median(errors)


def twenty_series(noise):
    names = [f"s{at}" for at in range(20)]
    means = {v: f"0.5 * {v}[-1] + 0.3 * {names[at - 7]}[-1]" for at, v in enumerate(names)}
    return dynamic(dict.fromkeys(names, "normal()"), {v: noise.format(mean) for v, mean in means.items()})


def speeds():
    level = local_level()
    hidden = regimes()
    switch = switching()
    series = level.sample(20_000, seed=0)[["y"]]
    peer = sm.tsa.UnobservedComponents(series["y"].to_numpy(), "llevel")
    normal = twenty_series("normal({}, 1)")
    heavy = twenty_series("student(5, {}, 1)")
    wide = heavy.sample(2000, seed=0)
    tasks = {
        "Local level, `filter`": (level.filter, series),
        "Local level, `smooth`": (level.smooth, series),
        "The same in statsmodels": (lambda _: peer.smooth([4, 1]), series),
        "Local level with a tenth of the rows empty, `filter`": (
            level.filter,
            with_gaps(series[:3000], 0.1, 0),
        ),
        "Two hidden states behind a number, `smooth`": (hidden.smooth, hidden.sample(2000, seed=0)[["y"]]),
        "A hidden switch and a hidden number, `filter`": (switch.filter, switch.sample(100, seed=0)[["y"]]),
        "Twenty series, Student's noise, `log_likelihood`": (heavy.log_likelihood, wide),
        "The same, `predict`": (heavy.predict, wide),
        "The same with normal noise, `predict`": (normal.predict, wide),
    }
    for task, (function, frame) in tasks.items():
        seconds = best_of_three(lambda function=function, frame=frame: function(frame))
        print(markdown_row(task, 1e6 * seconds / len(frame)), flush=True)


if __name__ == "__main__":
    print(markdown_header("Task", "µs a step"))
    speeds()
    print()
    columns = ("reliable, %", "covered, %", "error")
    print(
        markdown_header(
            "Model", *(f"`filter`: {name}" for name in columns), *(f"`smooth`: {name}" for name in columns)
        )
    )
    for name, model in MODELS.items():
        print(markdown_row(name, *coverage(*model, "filter"), *coverage(*model, "smooth")), flush=True)
