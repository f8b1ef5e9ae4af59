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


def lattice(distribution, step, count):
    """Its masses, rounded to 0, step, 2 step and so on."""
    return -np.diff(distribution.sf(np.append(-np.inf, (np.arange(count) + 0.5) * step)))


def summed(*masses):
    total = masses[0]
    for each in masses[1:]:
        total = signal.fftconvolve(total, each)[: len(each)].clip(0)
    return total


def load_and_strength():
    net = network(
        load="gumbel(100, 8)",
        grade=(["a", "b"], [0.7, 0.3]),
        strength="lognormal(log(230 if grade == 'a' else 200), 0.08)",
        fails=(["no", "yes"], "load > strength"),
    )
    x = np.linspace(50, 450, 40001)
    strength = sum(p * stats.lognorm.pdf(x, 0.08, scale=m) for p, m in [(0.7, 230), (0.3, 200)])
    fails = integrate.simpson(strength * stats.gumbel_r.sf(x, 100, 8), x=x)
    numbers = {"load": figures(stats.gumbel_r(100, 8)), "strength": tabulated(x, strength)}
    return Model(net, {}, numbers, {("fails", "yes"): fails})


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


def sum_of_50_losses():
    return sum_of_losses(50)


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


DESIGN = [
    load_and_strength,
    rare_failure,
    given_a_rare_failure,
    sum_of_losses,
    sum_of_50_losses,
    vague_prior_and_sharp_observation,
    observed_sum,
    rare_binomial_count,
    two_modes,
    heavy_tail,
    deductible_and_limit,
    unknown_mean_and_spread,
]


def sharp_peak_under_a_vague_scale():
    net = network(level="lognormal(0, 6)", seen="normal(level, 0.002)")
    x = np.linspace(870.98, 871.02, 4001)
    density = stats.lognorm.pdf(x, 6) * stats.norm.pdf(871, x, 0.002)
    return Model(net, {"seen": 871}, {"level": tabulated(x, density)}, {})


def observed_sum_of_three():
    net = network(a="exponential(2)", b="gamma(3, 2)", c="gamma(0.8, 2)", total="a + b + c")
    numbers = {
        v: figures(stats.beta(shape, 4.8 - shape, scale=25)) for v, shape in [("a", 1), ("b", 3), ("c", 0.8)]
    }
    return Model(net, {"total": 25}, numbers, {})


def rare_poisson_count():
    net = network(rate="gamma(3, 0.1)", events="poisson(2 * rate)", disaster="events > 11")
    law = stats.nbinom(3, 1 / 1.2)
    return Model(net, {}, {"events": figures(law)}, {("disaster", "yes"): law.sf(11)})


def mixture_with_a_narrow_mode():
    net = network(
        kind=(["usual", "odd"], [0.97, 0.03]), size="gamma(4, 5) if kind == 'usual' else gumbel(400, 0.5)"
    )
    x = np.linspace(0, 430, 430_001)
    density = 0.97 * stats.gamma.pdf(x, 4, scale=5) + 0.03 * stats.gumbel_r.pdf(x.clip(390), 400, 0.5)
    return Model(
        net, {}, {"size": tabulated(x, density)}, {("size", 406): 0.03 * stats.gumbel_r.sf(406, 400, 0.5)}
    )


def pareto_tail():
    net = network(rate="gamma(3.5, 0.01)", claim="exponential(1 / rate)")
    law = stats.lomax(3.5, scale=100)
    return Model(net, {}, {"claim": figures(law)}, {("claim", law.isf(1e-6)): 1e-6})


def product_of_five():
    factors = {f"factor{at}": f"lognormal({at / 10}, 0.4)" for at in range(5)}
    law = stats.lognorm(0.4 * math.sqrt(5), scale=math.e)
    net = network(**factors, product=" * ".join(factors), is_huge=f"product > {law.isf(1e-7)}")
    return Model(net, {}, {"product": figures(law)}, {("is_huge", "yes"): 1e-7})


def weakest_of_six():
    links = {f"link{at}": "weibull(5, 100)" for at in range(6)}
    law = stats.weibull_min(5, scale=100 / 6**0.2)
    net = network(**links, chain=f"min({', '.join(links)})", breaks="chain < 3")
    return Model(net, {}, {"chain": figures(law)}, {("breaks", "yes"): law.cdf(3)})


def losses_that_may_occur():
    risks = [(0.3, 1.0), (0.1, 2.0), (0.05, 2.5), (0.5, 0.5), (0.02, 3.0)]
    net = network(total=" + ".join(f"bernoulli({p}) * lognormal({mean}, 0.6)" for p, mean in risks))
    own = [p * lattice(stats.lognorm(0.6, scale=math.exp(mean)), 0.005, 2**18) for p, mean in risks]
    masses = summed(
        *(each + (1 - p) * (np.arange(2**18) == 0) for each, (p, _) in zip(own, risks, strict=True))
    )
    some = 1 - math.prod(1 - p for p, _ in risks)
    return Model(net, {}, {"total": tabulated(0.005 * np.arange(2**18), masses)}, {("total", 0): some})


def losses_with_a_common_cause():
    losses = {f"loss{at}": "gamma(2, scale)" for at in range(6)}
    net = network(scale="1 / gamma(9, 0.1)", **losses, total=" + ".join(losses))
    return Model(net, {}, {"total": figures(stats.betaprime(12, 9, scale=10))}, {})


def logistic_findings():
    trials = {f"died{at}": (["no", "yes"], f"bernoulli(sigmoid(base + slope * {at - 2}))") for at in range(6)}
    seen = dict(zip(trials, ["no", "no", "yes", "no", "yes", "yes"], strict=True))
    net = network(base="normal(0, 2)", slope="truncated_normal(0, 3, 0)", **trials)
    base = np.linspace(-12, 12, 2401)[:, None]
    slope = np.arange(4000) / 200 + 1 / 400
    density = stats.norm.pdf(base, 0, 2) * stats.norm.pdf(slope, 0, 3)
    for at, state in enumerate(seen.values()):
        density *= stats.logistic.cdf((base + slope * (at - 2)) * (1 if state == "yes" else -1))
    numbers = {
        "base": tabulated(base[:, 0], density.sum(axis=1)),
        "slope": tabulated(slope, density.sum(axis=0)),
    }
    return Model(net, seen, numbers, {})


def outlier_under_student_noise():
    seen = {"a": 1.2, "b": 0.7, "c": 9.0}
    net = network(x="uniform(-20, 20)", **dict.fromkeys(seen, "student(3, x, 0.5)"))
    x = np.linspace(-20, 20, 80001)
    density = math.prod(stats.t.pdf(value, 3, x, 0.5) for value in seen.values())
    return Model(net, seen, {"x": tabulated(x, density)}, {})


def project_that_ran_late():
    net = network(design="triangular(2, 3, 8)", build="triangular(4, 5, 12)", days="design + build")
    x = np.linspace(2, 8, 60001)
    density = stats.triang.pdf(x, 1 / 6, 2, 6) * stats.triang.sf(17 - x, 1 / 8, 4, 8)
    return Model(net, {"days": db.between(17, None)}, {"design": tabulated(x, density)}, {})


LATER = [
    sharp_peak_under_a_vague_scale,
    observed_sum_of_three,
    rare_poisson_count,
    mixture_with_a_narrow_mode,
    pareto_tail,
    product_of_five,
    weakest_of_six,
    losses_that_may_occur,
    losses_with_a_common_cause,
    logistic_findings,
    outlier_under_student_noise,
    project_that_ran_late,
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
            value, error = posterior[v][at], posterior.error(v)[at]
        else:
            below, error = posterior.summary(v, [], [at]).iloc[-1]
            value = 1 - below
        yield Check(
            f"P({v}, {at}) = {truth:.2g}", abs(value - truth) / (0.02 * truth), error / (0.02 * truth)
        )
