"""Formulas in the files of other tools."""

import math
import warnings
from html import escape

import numpy as np
import pytest
from scipy import stats

import diffbayes as db
from diffbayes.formulas.expression import Input, evaluate
from tests.formats.samples import assert_refused, changed, load_text, save_quietly
from tests.formats.test_json import BEAM

NET = """net { }
node kind { states = ("a" "b"); }
node size { states = (""  "" ""); subtype = number; state_values = (0.5 1 2); }
continuous node x { label = "Ex"; }
continuous node y { }
potential (kind) { data = (0.25 0.75); }
potential (size) { data = (0.2 0.3 0.5); }
potential (x) { data = normal (1e0, 4); }
potential (y | kind x size) {
  data = ((normal (1 + 2 * x, 1) normal (-x, 2) normal (3 + -0.5*x, 0))  % kind = a
          (normal (4, 9) normal (x - 1, 3) normal (.5 * x + 6, 5))); }
"""
XDSL = """<smile><nodes>
<cpt id="zone"><state id="mild"/><state id="dry"/><state id="wet"/>
<probabilities>.5 .3 .2</probabilities></cpt><equation id="in"><definition lower="-9">in=Normal(1,2)
</definition></equation><equation id="y"><parents>zone in</parents>
<definition lower="0" upper="4">y=in+Normal(0,1)</definition>
<discretization><interval label="cold" upper="2"/><interval label="hot" upper="4"/></discretization>
</equation><cpt id="felt"><state id="no"/><state id="yes"/><parents>y</parents>
<probabilities>.9 .1 .2 .8</probabilities></cpt>
</nodes></smile>"""


def with_equation(text):
    return changed(XDSL, "in+Normal(0,1)", escape(text))


def draws(net, v, count=40_000, **given):
    """From one node's expression, with nothing of the engine."""
    rng = np.random.default_rng(0)
    values = {Input(name, isinstance(value, int)): float(value) for name, value in given.items()}
    with np.errstate(all="ignore"):
        drawn = evaluate(net._nodes[v].expression, values, lambda _: rng.standard_normal(count))
    return np.broadcast_to(drawn, count)


@pytest.mark.parametrize("again", [None, "net", "oobn", "xdsl", "json"])
def test_hugins_normal_takes_a_variance_and_its_last_parent_runs_fastest(tmp_path, again):
    net = load_text(tmp_path, "net", NET)
    if again:
        net = db.load(save_quietly(net, tmp_path / f"again.{again}"))
    rows = [(1, 2, 1), (0, -1, 2), (3, -0.5, 0), (4, 0, 9), (-1, 1, 3), (6, 0.5, 5)]
    settings = [(kind, size) for kind in net.states["kind"] for size in net.states["size"]]
    engine = db.Engine(net)
    for (kind, size), (intercept, slope, variance) in zip(settings, rows, strict=True):
        post = engine.query({"kind": kind, "size": size})
        assert (post.mean("y"), post.std("y") ** 2) == pytest.approx(
            (intercept + slope, 4 * slope**2 + variance)
        )
    assert net.annotations["x"].title == "Ex"


@pytest.mark.parametrize(
    ("old", "new", "reason", "line", "variable"),
    [
        ("normal (4, 9)", "", "5 distributions, but needs 6", 10, "y"),
        ("normal (4, 9)", "gamma (4, 9)", "found 'gamma'", 10, "y"),
        ("(4, 9)", "(4, -9)", "negative", 10, "y"),
        ("(4, 9)", "(4, x)", "'x' stands where only a number", 10, "y"),
        ("(4, 9)", "(kind, 9)", "'kind' stands where only a number", 10, "y"),
        ("(4, 9)", "(x * x, 9)", "expected a sum", 10, "y"),
        ("(4, 9)", "(1e999, 9)", "not finite", 10, "y"),
        ("(kind)", "(kind | x)", "its parent 'x' has no intervals", 6, "kind"),
        ("data = normal (1e0, 4);", "", "no 'data'", 8, "x"),
        ("potential (x)", "potential (x | y)", "cycle", None, None),
    ],
)
def test_a_broken_continuous_node_is_refused(tmp_path, old, new, reason, line, variable):
    if line is None:
        with pytest.raises(db.FormatError, match=reason):
            load_text(tmp_path, "net", changed(NET, old, new))
    else:
        assert_refused(tmp_path, "net", changed(NET, old, new), reason, line, variable)


def test_a_parent_may_have_many_states_or_one(tmp_path):
    b = db.NetworkBuilder()
    b.add("day of year", range(110), table=np.full(110, 1 / 110))
    b.add("only", ["one"], table=[1])
    b.add("y", parents=["only"], formula="normal(`day of year` / 2, 3)")
    for extension in ("net", "xdsl"):
        net = db.load(save_quietly(b.build(), tmp_path / f"a.{extension}"))
        assert (list(net.formulas), net.states["only"]) == (["y"], ("one",))
        assert db.Engine(net).query({"day of year": net.states["day of year"][81]}).mean(
            "y"
        ) == pytest.approx(40.5)


def test_a_table_depends_on_an_equation_by_its_intervals(tmp_path):
    net = load_text(tmp_path, "xdsl", XDSL)
    hot = stats.norm(1, math.sqrt(5)).sf(2)
    assert db.Engine(net).query()["felt"]["yes"] == pytest.approx(0.1 + 0.7 * hot, rel=1e-3)
    assert db.Engine(net).query({"y": 30})["felt"]["yes"] == pytest.approx(0.8)
    again = db.load(save_quietly(net, tmp_path / "again.xdsl"))
    assert (again, again.intervals["y"]) == (net, net.intervals["y"])
    with pytest.warns(UserWarning, match="give those bounds as findings"):
        load_text(tmp_path, "xdsl", changed(XDSL, "<smile", '<smile rejectoutliers="true"'))


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("in>1 ? zone=1 ? 5 : 6 : in<>0.5 ? 7 : 8", lambda z, x: (5 if z == 1 else 6) if x > 1 else 8),
        ('If(zone="dry", 1, 2) - (in - 3) / (2 * in) * -in', lambda z, x: 2 - (z == 1) + (x - 3) / 2),
        ("10 * zone + (-in)^2 - -(in^2)", lambda z, x: 10 * z + 2 * x * x),
        ("Choose(zone, 3, in, 5) / 2 / 4", lambda z, x: (3, x, 5)[z] / 8),
        ('Switch(zone, "wet", 1, 0, 2, in)', lambda z, x: (2, x, 1)[z]),
        ("Switch(in, 0.5, 1, 3, 2, 9) + Choose(in > 1, 10, 20)", lambda z, x: 11 if x < 1 else 22),
        (
            "And(in > 1, zone) + 2 * Or(in > 1, zone = 2)",
            lambda z, x: (x > 1 and z > 0) + 2 * (x > 1 or z == 2),
        ),
        ("Log(Abs(in) + 1, 3) * LOG2(8) + Pi()", lambda z, x: 3 * math.log(x + 1, 3) + math.pi),
        (
            "Trim(in, 1, 2) * Sum(in, -1) + Pow(in + 1, 2)",
            lambda z, x: min(max(x, 1), 2) * (x - 1) + (x + 1) ** 2,
        ),
    ],
)
def test_genies_arithmetic_is_read_and_written(tmp_path, text, function):
    net = load_text(tmp_path, "xdsl", with_equation(text))
    for model in (net, db.load(save_quietly(net, tmp_path / "again.xdsl"))):
        for zone, x in np.ndindex(3, 2):
            found = draws(model, "y", 1, zone=zone, **{"in": (0.5, 3.0)[x]})
            assert found[0] == pytest.approx(function(zone, (0.5, 3.0)[x]))


@pytest.mark.parametrize(
    ("text", "convention", "mean"),
    [
        ("Exponential(2+2)", "a rate", 0.25),
        ("Weibull(3,1)", "its scale and then", 3),
        ("-2^2", r"-\(a\^b\)", -4),
    ],
)
def test_an_unconfirmed_convention_is_named(tmp_path, text, convention, mean):
    with pytest.warns(UserWarning, match=f"for 'y', .*{convention}"):
        net = load_text(tmp_path, "xdsl", with_equation(text))
    assert draws(net, "y").mean() == pytest.approx(mean, rel=0.02)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("CustomPDF(1, 2, 3, 4)", "the function 'CustomPDF' of 4 arguments is not supported"),
        ("__import__(1)", "'__import__' of 1 argument is not supported"),
        ("in.real", "not supported"),
        ("1 < in < 2", "not supported"),
        ("in ? 1", "not supported"),
        ("(" * 500 + "1" + ")" * 500, "limits"),
        ("Switch(zone,1,0," * 40 + "in" + ")" * 40, "limits"),
        ("out + 1", "'out', which is not one of its parents"),
        ('zone = "damp"', "'damp' is no state"),
        ("Choose(zone, 1, 2)", "no value for the state 'wet'"),
        ("Choose(Binomial(2, 0.5), 1, 2, 3)", "first argument"),
    ],
    ids=lambda value: value[:12],
)
def test_a_broken_equation_is_refused(tmp_path, text, reason):
    assert_refused(tmp_path, "xdsl", with_equation(text), reason, 5, "y")


@pytest.mark.parametrize(
    ("old", "new", "reason", "line", "variable"),
    [
        (">y=", ">2*y=", "must begin with 'y='", 5, "y"),
        ('upper="2"', 'upper="5"', "in order", 4, "y"),
        ('upper="2"', 'upper=""', "expected a number", 4, "y"),
        ("<parents>y<", "<parents>in<", "'in' has no intervals", 7, "felt"),
        ('id="in"', 'id="in" dynamic="plate"', "temporal network", 3, "in"),
        ('<state id="dry"/>', '<state id="dry"/><values/>', "<values> in a discrete parent", 2, "zone"),
        ("Normal(1,2)", "Normal(1,-2)", "has no value", 3, "in"),
    ],
)
def test_a_broken_equation_node_is_refused(tmp_path, old, new, reason, line, variable):
    assert_refused(tmp_path, "xdsl", changed(XDSL, old, new), reason, line, variable)


@pytest.mark.parametrize(
    ("formula", "law"),
    [
        ("lognormal(1, 0.5)", stats.lognorm(0.5, scale=math.e)),
        ("truncated_normal(1, 2, 0)", stats.truncnorm(-0.5, math.inf, 1, 2)),
        ("triangular(-1, 0, 3)", stats.triang(0.25, -1, 4)),
        ("exponential(3)", stats.expon(scale=3)),
        ("weibull(2, 5)", stats.weibull_min(2, scale=5)),
        ("chisquare(3)", stats.chi2(3)),
        ("pareto(3, 2)", stats.lomax(3, scale=2)),
        ("gumbel(-1, 2)", stats.gumbel_r(-1, 2)),
        ("laplace(1, 2)", stats.laplace(1, 2)),
        ("logistic(1, 2)", stats.logistic(1, 2)),
        ("student(3, 1, 2)", stats.t(3, 1, 2)),
        ("sigmoid(logistic())", stats.uniform()),
    ],
    ids=lambda value: value[:8] if isinstance(value, str) else "",
)
def test_a_distribution_is_written_exactly(tmp_path, formula, law):
    db.save(db.BayesNet({"y": []}, {"y": formula}), tmp_path / "a.xdsl")
    assert stats.kstest(draws(db.load(tmp_path / "a.xdsl"), "y", 10_000), law.cdf).pvalue > 0.001


def test_states_from_formulas_and_noisy_parents_keep_their_answers(tmp_path):
    b = db.NetworkBuilder()
    b.add("cause", ["no", "yes"], table=[0.6, 0.4])
    b.add("harm", ["none", "mild", "bad"], ["cause"], db.noisy_max({"cause": [0.1, 0.3, 0.6]}))
    b.add("x", formula="normal(1 + (harm == 'bad') + 3 * (harm in ['bad', 'mild']), 1)", cuts=[0, 2])
    b.add("coin", ["yes", "no"], formula="bernoulli(sigmoid(x - 2))")
    b.add("pick", ["p", "q", "r"], formula="softmax(0, x / 2, 2 * coin)")
    b.add("twin", ["bad", "none", "mild"], formula="harm")
    b.add("both", formula="pick == 'q' and x == '[0, 2)' and not coin")
    net = b.build()
    again = db.load(save_quietly(net, tmp_path / "a.xdsl"))
    assert list(again.formulas) == list(net.formulas)
    one, other = (db.Engine(model).query({"coin": "no"}) for model in (net, again))
    for v in net.variables:
        assert dict(other[v]) == pytest.approx(dict(one[v]), abs=3e-3), v


@pytest.mark.parametrize("extension", ["bif", "xmlbif", "uai", "dne", "net"])
def test_other_formats_get_the_discretized_network_and_say_so(tmp_path, extension):
    net = db.load(BEAM)
    with warnings.catch_warnings(record=True, action="always") as said:
        db.save(net, tmp_path / f"a.{extension}")
    text = " ".join(str(each.message) for each in said)
    assert "named parameters" in text
    assert "discretized network" in text
    tables = db.load(tmp_path / f"a.{extension}").tables.values()
    for one, other in zip(tables, net.discretized().tables.values(), strict=True):
        assert one == pytest.approx(other)


@pytest.mark.parametrize("extension", ["xdsl", "net", "dne", "xmlbif"])
def test_a_diagram_with_formulas_keeps_its_decision(tmp_path, extension):
    b = db.NetworkBuilder()
    b.add_parameter("price", 4)
    b.add_decision("insure", ["no", "yes"])
    b.add("loss", formula="gamma(2, 3)")
    b.add_utility("damage", formula="0 if insure else -loss")
    b.add_utility("premium", ["insure"], [0, "-price"], weight="price / 4")
    again = db.load(save_quietly(b.build(), tmp_path / f"a.{extension}"))
    assert db.decide(again).options["insure"].to_numpy().ravel() == pytest.approx([-6, -4], rel=0.01)


def test_what_genie_cannot_say_is_named(tmp_path):
    with warnings.catch_warnings(record=True, action="always") as said:
        db.save(db.BayesNet({"y": []}, {"y": "geometric(0.5)"}), tmp_path / "a.xdsl")
    assert "cannot hold 'y': GeNIe lacks one of its functions" in str(said[0].message)
    assert not db.load(tmp_path / "a.xdsl").formulas


def test_real_files_give_the_answers_worked_out_by_hand(data):
    folder = data / "formats" / "continuous"
    post = db.Engine(db.load(folder / "hugin-example.net")).query({"E": 14})
    laws = [
        stats.norm(2.5 + 4.2 * mean, math.sqrt(4.2**2 * var + 1.4)) for mean, var in ((3, 0.75), (2, 0.9))
    ]
    weights = np.array([0.1, 0.9]) * [law.pdf(14) for law in laws]
    assert post["A"]["State 1"] == pytest.approx(weights[0] / weights.sum(), rel=1e-9)
    post = db.Engine(db.load(folder / "hugin-mixed.net")).query({"A": "2", "B": "1", "D": 1})
    assert (post.mean("I"), post.std("I") ** 2) == pytest.approx((-0.3, 0.25 * 2.25 + 0.36))
    post = db.Engine(db.load(folder / "sachs.xdsl")).query()
    assert post.std("PKA") == pytest.approx(math.hypot(1.106007934 * 92.86381531, 636.1786533))
    post = db.Engine(db.load(folder / "genie-mixed-1.xdsl")).query()
    found = (post.mean("CurrentAge"), post.mean("DistLongLived"), post.std("DistLongLived"))
    assert found == pytest.approx(((0.7 * 90 + 0.3 * 65) / 2, 700, math.sqrt(210)), rel=2e-3)


def test_a_draw_that_is_read_twice_is_not_written_as_two_draws(tmp_path):
    b = db.NetworkBuilder()
    b.add("is_inside", formula="0 < normal(0, 1) < 1")
    b.add("x", formula="normal(0, 1)")
    with pytest.warns(UserWarning, match="one draw twice"):
        db.save(b.build(), tmp_path / "n.xdsl")
    assert db.Engine(db.load(tmp_path / "n.xdsl")).query()["is_inside"]["yes"] == pytest.approx(
        0.34134, abs=1e-4
    )
