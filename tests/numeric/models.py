"""More models with known answers, beside those of the benchmark."""

import math

import numpy as np
from scipy import integrate, stats

import diffbayes as db
from benchmarks.formula_models import Model, figures, lattice, network, summed, tabulated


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


OTHERS = [
    load_and_strength,
    sharp_peak_under_a_vague_scale,
    observed_sum_of_three,
    rare_poisson_count,
    mixture_with_a_narrow_mode,
    pareto_tail,
    weakest_of_six,
    losses_that_may_occur,
    logistic_findings,
    outlier_under_student_noise,
    project_that_ran_late,
]
