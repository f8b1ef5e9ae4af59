"""Models with formulas whose answers are known from closed forms, quadrature or convolution.

Each function gives a network, its evidence, and the true figures. Those in `DESIGN` were used while the
method was worked out, and those in `LATER` were written after it was fixed.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import integrate, signal, stats

import diffbayes as db


class Model(NamedTuple):
    net: db.BayesNet
    evidence: dict
    numbers: dict
    """For a variable: its mean, its standard deviation and its 99th percentile."""
    probabilities: dict
    """For a variable and a state; or for a variable and a value, of lying above that."""


def network(**formulas):
    """A formula for each variable, or a list of states with a table or a formula."""
    b = db.NetworkBuilder()
    for name, given in formulas.items():
        if isinstance(given, str):
            b.add(name, formula=given)
        else:
            b.add(name, given[0], **{"formula" if isinstance(given[1], str) else "table": given[1]})
    return b.build()


def figures(distribution):
    return distribution.mean(), distribution.std(), distribution.ppf(0.99)


def tabulated(points, masses):
    """The figures of masses on a fine, even lattice."""
    masses = masses / masses.sum()
    mean = masses @ points
    below = masses.cumsum() - masses / 2
    return mean, math.sqrt(masses @ (points - mean) ** 2), np.interp(0.99, below, points)


def separate(values, masses):
    """The figures of a number that has only these values."""
    return *tabulated(values, masses)[:2], values[np.searchsorted(masses.cumsum(), 0.99)]


def lattice(distribution, step, count):
    """Its masses, rounded to 0, step, 2 step and so on."""
    return -np.diff(distribution.sf(np.append(-np.inf, (np.arange(count) + 0.5) * step)))


def summed(*masses):
    total = masses[0]
    for each in masses[1:]:
        total = signal.fftconvolve(total, each)[: len(each)].clip(0)
    return total


def rare_failure():
    net = network(load="gumbel(100, 7)", strength="lognormal(log(230), 0.07)", fails="load > strength")
    x = np.linspace(50, 450, 40001)
    fails = integrate.simpson(stats.lognorm.pdf(x, 0.07, scale=230) * stats.gumbel_r.sf(x, 100, 7), x=x)
    return Model(net, {}, {}, {("fails", "yes"): fails})


def given_a_rare_failure():
    x = np.linspace(50, 450, 40001)
    strength = stats.lognorm.pdf(x, 0.07, scale=230) * stats.gumbel_r.sf(x, 100, 7)
    load = stats.lognorm.cdf(x, 0.07, scale=230) * stats.gumbel_r.pdf(x, 100, 7)
    numbers = {"strength": tabulated(x, strength), "load": tabulated(x, load)}
    return Model(rare_failure().net, {"fails": "yes"}, numbers, {})


def sum_of_losses(count=10):
    sigmas = np.linspace(0.5, 1, count)
    losses = {f"loss{at}": f"lognormal(0, {sigma})" for at, sigma in enumerate(sigmas)}
    net = network(**losses, total=" + ".join(losses))
    masses = summed(*(lattice(stats.lognorm(sigma), 0.01, 2**18) for sigma in sigmas))
    return Model(net, {}, {"total": tabulated(0.01 * np.arange(len(masses)), masses)}, {})


def vague_prior_and_sharp_observation():
    net = network(x="laplace(0, 1000)", seen="normal(x, 0.01)")
    return Model(net, {"seen": 123.456}, {"x": figures(stats.norm(123.456 - 1e-7, 0.01))}, {})


def observed_sum():
    net = network(a="gamma(2, 3)", b="gamma(5, 3)", total="a + b")
    return Model(net, {"total": 30}, {"a": figures(stats.beta(2, 5, scale=30))}, {})


def rare_binomial_count():
    net = network(rate="beta(2, 20000)", defects="binomial(1000, rate)", many="defects >= 6")
    law = stats.betabinom(1000, 2, 20000)
    return Model(net, {}, {"defects": figures(law)}, {("many", "yes"): law.pmf(np.arange(6, 60)).sum()})


def two_modes():
    net = network(x="normal(0, 3)", seen="normal(x**2, 0.5)", is_positive="x > 1.9")
    x = np.linspace(-4, 4, 80001)
    density = stats.norm.pdf(x, 0, 3) * stats.norm.pdf(4, x**2, 0.5)
    above = integrate.quad(lambda at: np.interp(at, x, density), 1.9, 4, limit=500)[0] / integrate.simpson(
        density, x=x
    )
    return Model(net, {"seen": 4}, {"x": tabulated(x, density)}, {("is_positive", "yes"): above})


def heavy_tail():
    net = network(log_loss="normal(10, 2)", loss="exp(log_loss)")
    law = stats.lognorm(2, scale=math.exp(10))
    return Model(net, {}, {"loss": figures(law)}, {("loss", law.isf(1e-7)): 1e-7})


def deductible_and_limit():
    net = network(loss="lognormal(3, 1)", paid="min(max(loss - 15, 0), 400)")
    x = (np.arange(400_000) + 0.5) / 100
    masses = np.diff(stats.lognorm.cdf(np.append(x - 0.005, np.inf), 1, scale=math.exp(3)))
    law = stats.lognorm(1, scale=math.exp(3))
    return Model(
        net,
        {},
        {"paid": tabulated((x - 15).clip(0, 400), masses)},
        {("paid", 0): law.sf(15), ("paid", 399.999): law.sf(414.999)},
    )


def unknown_mean_and_spread():
    seen = dict(zip("abcde", [4.1, 5.3, 3.2, 6.0, 4.9], strict=True))
    net = network(mean="normal(0, 10)", spread="gamma(2, 1)", **dict.fromkeys(seen, "normal(mean, spread)"))
    mean = np.linspace(-10, 20, 3001)[:, None]
    spread = np.linspace(0.005, 20, 4000)
    density = stats.norm.pdf(mean, 0, 10) * stats.gamma.pdf(spread, 2)
    density *= np.exp(-sum((value - mean) ** 2 for value in seen.values()) / (2 * spread**2)) / spread**5
    numbers = {
        "mean": tabulated(mean[:, 0], density.sum(axis=1)),
        "spread": tabulated(spread, density.sum(axis=0)),
    }
    return Model(net, seen, numbers, {})


def product_of_five():
    factors = {f"factor{at}": f"lognormal({at / 10}, 0.4)" for at in range(5)}
    law = stats.lognorm(0.4 * math.sqrt(5), scale=math.e)
    net = network(**factors, product=" * ".join(factors), is_huge=f"product > {law.isf(1e-7)}")
    return Model(net, {}, {"product": figures(law)}, {("is_huge", "yes"): 1e-7})


def losses_with_a_common_cause():
    losses = {f"loss{at}": "gamma(2, scale)" for at in range(6)}
    net = network(scale="1 / gamma(9, 0.1)", **losses, total=" + ".join(losses))
    return Model(net, {}, {"total": figures(stats.betaprime(12, 9, scale=10))}, {})


DESIGN = [
    rare_failure,
    given_a_rare_failure,
    sum_of_losses,
    vague_prior_and_sharp_observation,
    observed_sum,
    rare_binomial_count,
    two_modes,
    heavy_tail,
    deductible_and_limit,
    unknown_mean_and_spread,
    product_of_five,
    losses_with_a_common_cause,
]


def vague_scale_and_sharp_assay():
    net = network(level="exp(uniform(-14, 14))", assay="gamma(40000, level / 40000)")
    return Model(net, {"assay": 0.037}, {"level": figures(stats.invgamma(40000, scale=1480))}, {})


def observed_sum_of_unlike_terms():
    net = network(labour="weibull(2, 10)", parts="lognormal(2, 0.5)", bill="labour + parts")
    x = np.linspace(0, 41, 82001)
    density = stats.weibull_min.pdf(x, 2, scale=10) * stats.lognorm.pdf(41 - x, 0.5, scale=math.exp(2))
    numbers = {"labour": tabulated(x, density), "parts": tabulated(41 - x[::-1], density[::-1])}
    return Model(net, {"bill": 41}, numbers, {})


def rare_count_under_logit_noise():
    net = network(logit="normal(-7.5, 0.4)", failed="binomial(400, sigmoid(logit))", recall="failed >= 8")
    z = np.linspace(-10, 10, 4001)
    counts = np.arange(60)
    masses = stats.binom.pmf(counts[:, None], 400, stats.logistic.cdf(-7.5 + 0.4 * z)) @ stats.norm.pdf(z)
    masses /= masses.sum()
    return Model(net, {}, {"failed": separate(counts, masses)}, {("recall", "yes"): masses[8:].sum()})


def two_sides_of_a_beacon():
    net = network(place="logistic(0, 2)", distance="laplace(abs(place - 1), 0.2)", is_east="place > 1")
    x = (np.arange(-200_000, 200_000) + 0.5) / 10_000
    density = stats.logistic.pdf(x, 0, 2) * stats.laplace.pdf(5, abs(x - 1), 0.2)
    east = density[x > 1].sum() / density.sum()
    return Model(net, {"distance": 5}, {"place": tabulated(x, density)}, {("is_east", "yes"): east})


def heavy_tailed_ratio():
    law = stats.betaprime(3, 3.5, scale=20)
    net = network(
        debt="gamma(3, 40)", income="gamma(3.5, 2)", ratio="debt / income", ruin=f"ratio > {law.isf(1e-7)}"
    )
    return Model(net, {}, {"ratio": figures(law)}, {("ruin", "yes"): 1e-7})


def parallel_tasks():
    net = network(
        dig="pert(3, 5, 13)",
        pour="pert(2, 4, 7)",
        permit="gamma(6, 1.5)",
        roof="uniform(4, 9)",
        days="max(dig + pour, permit) + roof",
        is_late="days > 45",
    )
    step = 0.001
    count = 2**17
    both = summed(*(lattice(stats.beta(*own), step, count) for own in [(1.8, 4.2, 3, 10), (2.6, 3.4, 2, 5)]))
    later = np.diff(
        (both.cumsum() / both.sum()) * lattice(stats.gamma(6, scale=1.5), step, count).cumsum(), prepend=0
    )
    masses = summed(later, lattice(stats.uniform(4, 5), step, count))
    late = stats.gamma.sf(45 - np.linspace(4, 9, 2001), 6, scale=1.5)  # the other path ends by day 29
    numbers = {"days": tabulated(step * np.arange(count), masses)}
    return Model(net, {}, numbers, {("is_late", "yes"): integrate.simpson(late, dx=1 / 2000)})


def pump_with_a_spare():
    net = network(
        pump="exponential(1000)",
        spare="exponential(1000)",
        pipe="weibull(3, 3000)",
        life="min(pump + spare, pipe)",
        is_early="life < 0.5",
    )
    edges = np.linspace(0, 12000, 240_001)
    lasts = stats.gamma.sf(edges, 2, scale=1000) * stats.weibull_min.sf(edges, 3, scale=3000)
    numbers = {"life": tabulated(edges[1:] - 0.025, -np.diff(lasts))}
    return Model(net, {}, numbers, {("is_early", "yes"): 1 - lasts[10]})


def lifetimes_with_survivors():
    seen = {"a": 120, "b": 410, "c": 75, "d": db.between(500, None), "e": db.between(800, None)}
    net = network(rate="gamma(1.5, 0.01)", **dict.fromkeys([*seen, "next"], "exponential(1 / rate)"))
    numbers = {
        "rate": figures(stats.gamma(4.5, scale=1 / 2005)),
        "next": figures(stats.lomax(4.5, scale=2005)),
    }
    return Model(net, seen, numbers, {})


def credit_portfolio():
    net = network(
        economy="normal(0, 1)",
        defaults="binomial(2000, sigmoid(-4.5 + 0.7 * economy))",
        loss="0.45 * defaults",
        is_ruin="loss > 250",
    )
    z = np.linspace(-9, 9, 1801)
    counts = np.arange(2001)
    masses = stats.binom.pmf(counts[:, None], 2000, stats.logistic.cdf(-4.5 + 0.7 * z)) @ stats.norm.pdf(z)
    masses /= masses.sum()
    return Model(net, {}, {"loss": separate(0.45 * counts, masses)}, {("is_ruin", "yes"): masses[556:].sum()})


def bar_under_tension():
    net = network(
        force="gumbel(30000, 2000)",
        width="uniform(19, 21)",
        strength="normal(250, 15)",
        snaps="force / (pi * width**2 / 4) > strength",
    )
    area = math.pi * np.linspace(19, 21, 201)[:, None] ** 2 / 4
    x = np.linspace(100, 400, 3001)
    each = integrate.simpson(stats.norm.pdf(x, 250, 15) * stats.gumbel_r.sf(area * x, 30000, 2000), x=x)
    return Model(net, {}, {}, {("snaps", "yes"): integrate.simpson(each, dx=1 / 200)})


def drift_that_ended_high():
    steps = {f"day{at}": f"normal(day{at - 1} + 0.1, 1)" for at in range(1, 61)}
    net = network(day0="0", **steps)
    # Given day 10, the sum of the next 50 steps is normal, and day 40 is a line of it with noise.
    x = np.linspace(0, 80, 4001)
    rest = np.linspace(35, 75, 2001)
    joint = (stats.norm.pdf(at, 2 + 0.6 * (rest - 2), math.sqrt(12)) for at in x)
    density = np.array(
        [integrate.simpson(each * stats.norm.pdf(rest, 7, math.sqrt(50)), x=rest) for each in joint]
    )
    numbers = {
        "day40": tabulated(x, density),
        "day60": figures(stats.truncnorm(28 / 50**0.5, 99, 7, 50**0.5)),
    }
    return Model(net, {"day10": 2, "day60": db.between(35, None)}, numbers, {})


def rounded_readings():
    seen = {"first": 4, "second": 5}
    net = network(
        depth="lognormal(1, 0.8)", **dict.fromkeys(seen, "round(normal(depth, 0.3))"), is_deep="depth > 5.5"
    )
    x = (np.arange(100_000) + 0.5) / 10_000
    density = stats.lognorm.pdf(x, 0.8, scale=math.e)
    for value in seen.values():
        density *= stats.norm.sf(value - 0.5, x, 0.3) - stats.norm.sf(value + 0.5, x, 0.3)
    deep = density[x > 5.5].sum() / density.sum()
    return Model(net, seen, {"depth": tabulated(x, density)}, {("is_deep", "yes"): deep})


LATER = [
    vague_scale_and_sharp_assay,
    observed_sum_of_unlike_terms,
    rare_count_under_logit_noise,
    two_sides_of_a_beacon,
    heavy_tailed_ratio,
    parallel_tasks,
    pump_with_a_spare,
    lifetimes_with_survivors,
    credit_portfolio,
    bar_under_tension,
    drift_that_ended_high,
    rounded_readings,
]


class Check(NamedTuple):
    """The real error and the stated one, in units of what is allowed: 0.5% of a standard deviation for a
    mean, 1% for a 99th percentile, and 2% for a probability.
    """

    figure: str
    real: float
    stated: float


def checks(model, posterior):
    for v, (mean, std, percentile) in model.numbers.items():
        found = posterior.summary(v, [0.99])
        # A percentile near zero, or far from it, is judged by its distance from the mean.
        allowed = {
            "mean": 0.005 * std,
            "quantile 0.99": 0.01 * min(max(abs(percentile), std), abs(percentile - mean)),
        }
        for (name, unit), truth in zip(allowed.items(), (mean, percentile), strict=True):
            yield Check(f"{name} of {v}", abs(found.value[name] - truth) / unit, found.error[name] / unit)
    for (v, at), truth in model.probabilities.items():
        if isinstance(at, str):
            value = posterior[v][at]
            error = posterior.error(v)[at]
        else:
            below, error = posterior.summary(v, [], [at]).iloc[-1]
            value = 1 - below
        yield Check(
            f"P({v}, {at}) = {truth:.2g}", abs(value - truth) / (0.02 * truth), error / (0.02 * truth)
        )
