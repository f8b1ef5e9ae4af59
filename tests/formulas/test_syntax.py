import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import diffbayes as db
from diffbayes.formulas.distributions import DISTRIBUTIONS


def builder():
    b = db.NetworkBuilder()
    b.add_parameter("rate", 2)
    b.add("x", formula="normal(3, 1)")
    b.add("grade", ["a", "b", "c"], table=[0.5, 0.3, 0.2])
    b.add("wet", ["yes", "no"], table=[0.25, 0.75])
    b.add("die", [1, 2, 6], table=[0.5, 0.25, 0.25])
    b.add("größe in m", formula="uniform(1, 2)")
    return b


CASE = {"x": 3.5, "grade": "b", "wet": "yes", "die": 6, "größe in m": 1.5}


def value(formula):
    b = builder()
    b.add("y", formula=f"0 + ({formula})")
    return db.Engine(b.build()).query(CASE, "y").mean("y")


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("-x ** 2 / rate - 1 - 2", -9.125),
        ("12 / x * 7 / 2", 12),
        ("`größe in m` *\n die", 9),
        ("min(x, 9, die) + max(x, rate) + abs(-pi)", 7 + math.pi),
        ("10 if grade in ('a', 'b') and wet else 20", 10),
        ("(grade != 'b') + (not wet) + 2 * (3 < x <= 3.5) + 4 * (die not in [1, 2])", 6),
        ("log(exp(x)) + sqrt(4) + log10(100) + sigmoid(0)", 8),
        ("normal(scale=3, loc=x)", 3.5),
    ],
)
def test_a_formula_means_what_python_would_mean(formula, expected):
    assert value(formula) == pytest.approx(expected)


_TERMS = st.recursive(
    st.sampled_from(["x", "die", "rate", "0.5", "3"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            [
                "{} + {}",
                "{} - {}",
                "{} * {}",
                "({} - {})",
                "-{} / 7 * {}",
                "max({}, {})",
                "({} if x > {} else 1)",
            ]
        ),
        inner,
        inner,
    ),
    max_leaves=8,
)


@given(_TERMS)
def test_random_arithmetic_agrees_with_python(formula):
    assert value(formula) == pytest.approx(eval(formula, {"x": 3.5, "die": 6, "rate": 2}))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (
            "x + grad",
            r"'grad' is neither.*Did you mean 'grade'.*character 5:\n    x \+ grad\n        \^\^\^\^$",
        ),
        ("`größe in m` + gumble(1)", r"Did you mean 'gumbel'.*character 16"),
        ("x +", "invalid syntax"),
        ("x ^ 2", r"written with \*\*"),
        ("x # and\n + 1", "character 3"),
        ("2 * lambda", "put it in backticks"),
        ("grade + 1", "'grade' is no number"),
        ("1 if grade == 'd' else 0", "unknown state 'd' of 'grade'"),
        ("normal(1, 2, 3)", r"the arguments are \(loc, scale\)"),
        ("beta(1)", r"the arguments are \(a, b\)"),
        ("softmax(1, x)", "needs states"),
        ("__import__('os')", "unknown function"),
        ("x.real", "cannot hold this"),
        ("[x for x in x]", "cannot hold this"),
        ("(lambda: 1)()", "cannot hold this"),
        ("normal(*x)", "cannot hold this"),
        ("1" + "0" * 400, "cannot hold this"),
        ("x" + " + x" * 9000, "limit is 20,000"),
        ("x" + "+x" * 9000, "past the limits"),
        ("x" + "+x" * 2100, "past the limits"),
        ("-" * 101 + "x", "past the limits"),
        ("(" * 900 + "x" + ")" * 900, "past the limits"),
    ],
)
def test_a_bad_formula_is_refused_with_its_place(formula, message):
    b = builder()
    with pytest.raises(db.NetworkError, match=message):
        b.add("y", formula=formula)
    assert "y" not in b.build().variables


@pytest.mark.parametrize(
    "formula", ["log(x - 3)", "normal(0, x - 2)", "1 / 0", "9 ** 9 ** 9", "bernoulli(x)"]
)
def test_a_formula_that_is_often_undefined_is_refused(formula):
    b = builder()
    b.add("y", formula=formula)
    with pytest.raises(db.NetworkError, match="formula of 'y' has no value"):
        b.build()


@pytest.mark.parametrize("formula", ["log(z)", "normal(0, z)", "gamma(z, 1) + x", "bernoulli(z / 99) * x"])
def test_so_is_one_that_the_evidence_leaves_undefined(formula):
    b = builder()
    b.add("z", formula="uniform(1, 2)")
    b.add("y", formula=formula)
    with pytest.raises(db.NetworkError, match="formula of 'y' has no value"):
        db.Engine(b.build()).query(do={"z": -1})


ARGUMENTS = {
    "normal": (2, 3),
    "lognormal": (1, 0.5),
    "uniform": (2, 5),
    "triangular": (1, 2, 6),
    "beta": (2, 5),
    "gamma": (2, 3),
    "exponential": (4,),
    "weibull": (1.5,),
    "pareto": (9,),
    "chisquare": (4,),
    "gumbel": (10, 2),
    "laplace": (1, 2),
    "logistic": (1, 2),
    "standard_t": (9,),
    "binomial": (30, 0.2),
    "poisson": (500,),
    "negative_binomial": (4, 0.3),
    "geometric": (0.01,),
}


@pytest.mark.parametrize("name", ARGUMENTS)
def test_distributions_have_numpys_names_and_arguments(name):
    assert DISTRIBUTIONS.keys() - ARGUMENTS.keys() == {"pert", "student", "truncated_normal"}
    draws = getattr(np.random.default_rng(0), name)(*ARGUMENTS[name], size=200_000)
    posterior = db.Engine(db.BayesNet({"x": []}, {"x": f"{name}{ARGUMENTS[name]}"})).query()
    assert posterior.mean("x") == pytest.approx(draws.mean(), abs=0.01 * draws.std())
    assert posterior.std("x") == pytest.approx(draws.std(), rel=0.02)
    assert posterior.quantile("x", 0.9) == pytest.approx(np.quantile(draws, 0.9), abs=0.05 * draws.std())


@pytest.mark.parametrize(
    ("states", "formula", "expected"),
    [
        (["yes", "no"], "x > 3", [1, 0]),
        ([False, True], "bernoulli(x / 100 if x > 0 else 0)", [0.965, 0.035]),
        (["present", "absent"], "bernoulli(0.2) if wet else 'absent'", [0.2, 0.8]),
        (["ok", "failed"], "x > 3", [0, 1]),
        (["p", "q", "r"], "softmax(0, log(3), log(die))", [0.1, 0.3, 0.6]),
        (["c", "b", "a"], "'a' if x < 0 else grade", [0, 1, 0]),
    ],
)
def test_a_formula_may_choose_a_state(states, formula, expected):
    b = builder()
    b.add("y", states, formula=formula)
    posterior = db.Engine(b.build()).query(CASE, "y")
    assert posterior.exact
    assert posterior.array("y") == pytest.approx(expected)


def test_formulas_follow_the_changes_of_a_builder():
    b = builder()
    b.add("y", formula="rate * x if grade == 'a' else normal(x, 1)")
    b = b.build().edit()
    b.rename("x", "new name")
    b.rename_state("grade", "a", "it's best")
    b.add_state("grade", "d", like="c")
    net = b.build()
    assert net.formulas["y"] == 'rate * `new name` if grade == "it\'s best" else normal(`new name`, 1)'
    assert pickle.loads(pickle.dumps(net)) == net != net.with_parameters(rate=3)
    assert db.Engine(net.with_parameters(rate=3)).query(targets="y").mean("y") == pytest.approx(6)
    for change in (
        lambda: b.remove("new name"),
        lambda: b.add_arc("wet", "y"),
        lambda: b.add_state("grade", "e", like="it's best"),
        lambda: b.remove_state("grade", "it's best"),
        lambda: b.set_formula("new name", "y + 1"),
        lambda: b.add("z", ["no", "yes"], ["y"], lambda y: "no"),
        lambda: b.add_parameter("y", 1),
        lambda: net.with_parameters(rat=1),
    ):
        with pytest.raises(db.NetworkError):
            change()
    assert b.build() == net
