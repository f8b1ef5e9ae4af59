"""Forecasts of real series by a learned dynamic network, beside those of a vector autoregression.

Both learn from the first 70% of the steps with the same lags, and forecast each later step from the steps
before it. The series are those that statsmodels ships. Run with `design`, `unseen` or `trends`, or with
nothing for all three.
"""

import sys
import warnings
from importlib import import_module

import numpy as np
import pandas as pd
from statsmodels.tsa.api import VAR, AutoReg

import diffbayes as db

LEARNED = 0.7
AHEAD = 12


def load(name, columns=None):
    frame = import_module(f"statsmodels.datasets.{name}.data").load_pandas().data
    return frame if columns is None else frame[columns].astype(float).reset_index(drop=True)


def growth(frame):
    return 100 * np.log(frame).diff().dropna().reset_index(drop=True)


def monthly_co2():
    return load("co2").resample("MS").mean().interpolate().reset_index(drop=True)


def sea_temperature():
    return pd.DataFrame({"temperature": load("elnino").drop(columns="YEAR").to_numpy().ravel()})


ACCOUNTS = ["realgdp", "realcons", "realinv"]
SERIES = {
    "design": {
        "US accounts": (lambda: load("macrodata", ACCOUNTS), 2),
        "US accounts, growth": (lambda: growth(load("macrodata", ACCOUNTS)), 2),
        "US rates": (lambda: load("macrodata", ["infl", "unemp", "tbilrate"]), 4),
        "sunspots": (lambda: load("sunspots", ["SUNACTIVITY"]), 9),
        "CO2": (monthly_co2, 13),
    },
    "unseen": {
        "US money and prices": (lambda: load("macrodata", ["m1", "cpi", "realdpi", "realgovt", "pop"]), 4),
        "Danish money": (lambda: load("danish_data", ["lrm", "lry", "lpy", "ibo", "ide"]), 2),
        "German rates": (lambda: load("interest_inflation", ["Dp", "R"]), 4),
        "Nile": (lambda: load("nile", ["volume"]), 2),
        "El Niño": (sea_temperature, 13),
        "electrical equipment": (lambda: load("elec_equip").reset_index(drop=True), 13),
    },
}


def autoregression(past, lags):
    """Its intercepts, its (lags, series, series) slopes, and the SDs of its noise."""
    if past.shape[1] > 1:
        fit = VAR(past.to_numpy()).fit(lags)
        return fit.intercept, fit.coefs, np.sqrt(np.diag(fit.sigma_u))
    fit = AutoReg(past.to_numpy()[:, 0], lags).fit()
    return fit.params[:1], fit.params[1:, None, None], np.sqrt([fit.sigma2])


def compared(frame, lags):
    split = int(LEARNED * len(frame))
    values = frame.to_numpy()
    truth = frame.to_numpy()[split:]
    intercepts, slopes, sds = autoregression(frame[:split], lags)
    theirs = intercepts + sum(values[split - lag : -lag] @ own.T for lag, own in enumerate(slopes, 1))
    found = db.learn_network(frame[:split], lags=lags).predict(frame)
    ours, low, high = (
        np.column_stack([figure(v)[split:] for v in frame])
        for figure in (found.mean, lambda v: found.quantile(v, 0.05), lambda v: found.quantile(v, 0.95))
    )
    ratios = np.sqrt(np.mean((ours - truth) ** 2, axis=0) / np.mean((theirs - truth) ** 2, axis=0))
    return {
        "series": frame.shape[1],
        "steps": len(frame),
        "lags": lags,
        "RMSE / VAR's": np.exp(np.log(ratios).mean()),
        "covered, %": 100 * np.mean((low <= truth) & (truth <= high)),
        "by the VAR, %": 100 * np.mean(abs(theirs - truth) <= 1.645 * sds),
    }


def real(group):
    table = pd.DataFrame({name: compared(make(), lags) for name, (make, lags) in SERIES[group].items()}).T
    print(table.round(2).to_string())
    print(f"{group}: geometric mean of the ratios {np.exp(np.log(table.iloc[:, 3]).mean()):.3f}\n")


TRENDS = {
    "random walk with drift": lambda noise: np.cumsum(0.5 + noise),
    "growth of 2% a step": lambda noise: 100 * np.exp(np.cumsum(0.02 + 0.02 * noise)),
    "line with noise": lambda noise: 0.2 * np.arange(len(noise)) + noise,
    "random walk": np.cumsum,
}


def covered(make, seed, steps=200):
    """The share of 100 forecasts of one step within their 90% intervals, and that of those further ahead."""
    frame = pd.DataFrame({"x": make(np.random.default_rng(seed).standard_normal(steps + 100))})
    net = db.learn_network(frame[:steps], lags=2)
    truth = frame["x"].to_numpy()
    found = net.predict(frame)
    shares = [np.mean(((found.quantile("x", 0.05) <= truth) & (truth <= found.quantile("x", 0.95)))[steps:])]
    watch = net.filter()
    hits = []
    for start, end in zip([0, *range(steps, 260, 20)], range(steps, 280, 20), strict=True):
        watch.extend(frame[start:end], [])
        ahead = watch.predict(AHEAD)
        hits.append(ahead.quantile("x", 0.05)[-1] <= truth[end + AHEAD - 1] <= ahead.quantile("x", 0.95)[-1])
    return [*shares, np.mean(hits)]


def trends():
    rows = {
        name: 100 * np.mean([covered(make, s) for s in range(25)], axis=0) for name, make in TRENDS.items()
    }
    print(pd.DataFrame(rows, ["1 step, %", f"{AHEAD} steps, %"]).T.round().to_string())


if __name__ == "__main__":
    warnings.simplefilter("ignore", FutureWarning)
    for part in sys.argv[1:] or [*SERIES, "trends"]:
        trends() if part == "trends" else real(part)
