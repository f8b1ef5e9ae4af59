import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import diffbayes as db
from diffbayes.graph.identification import Plan, plans_of_graph, plans_of_tiers
from tests.helpers import all_dags, enumerate_joint, marginal


def arcs_of(text):
    return [tuple(word) for word in text.split()]


def plans(text, hidden="", undecided=""):
    dag = db.DAG(db.DAG.from_arcs(arcs_of(text), ["t", "y"]), undecided=arcs_of(undecided))
    return plans_of_graph(dag, "t", "y", set(hidden), {})


def with_tables(dag, rng):
    return db.BayesNet(dag, {v: rng.dirichlet([1, 1], [2] * len(dag.parents[v])).T for v in dag})


def by_formula(net, plan, cause, outcome):
    """P(outcome | do(cause)), as (cause, outcome), from the joint of the measured variables."""
    joint = marginal(net, enumerate_joint(net), *plan.adjusted, cause, *plan.mediators, outcome)
    joint = joint.reshape(2 ** len(plan.adjusted), 2, -1, 2)
    given_all = joint / joint.sum(axis=3, keepdims=True)
    if not plan.mediators:
        return np.einsum("c,ctmy->ty", joint.sum(axis=(1, 2, 3)), given_all)
    passed = joint.sum(axis=3) / joint.sum(axis=(2, 3))[:, :, None]
    return np.einsum("ctm,cs,csmy->ty", passed, joint.sum(axis=(2, 3)), given_all)


def by_intervening(net, cause, outcome):
    parents = {v: () if v == cause else own for v, own in net.dag.parents.items()}
    tables = {v: [0.5, 0.5] if v == cause else net.tables[v] for v in parents}
    cut = db.BayesNet(parents, tables)
    return 2 * marginal(cut, enumerate_joint(cut), cause, outcome)


@settings(max_examples=300)
@given(st.integers(0, 10**6))
def test_every_formula_gives_the_effect_and_no_back_door_is_missed(seed):
    rng = np.random.default_rng(seed)
    arcs = [arc for arc in itertools.combinations("uactmny", 2) if rng.random() < 0.35]
    arcs += arcs_of("ut uy tm my") * (seed % 2)
    dag = db.DAG.from_arcs(arcs, list("uactmny"))
    hidden = {"u", *(v for v in "acmn" if rng.random() < 0.2)}
    try:
        (plan,) = plans_of_graph(dag, "t", "y", hidden, {})
    except db.UnidentifiedError as error:
        plan, culprits = None, error.hidden
    assert (plan is not None and not plan.mediators) == bool(dag.adjustment_sets("t", "y", hidden))
    if plan is None:
        assert set() < set(culprits) <= hidden
    else:
        net = with_tables(dag, rng)
        assert hidden.isdisjoint([*plan.adjusted, *plan.mediators])
        np.testing.assert_allclose(by_formula(net, plan, "t", "y"), by_intervening(net, "t", "y"))


def test_one_of_the_answers_is_right_for_each_equivalent_graph():
    rng, several = np.random.default_rng(0), 0
    graphs = list(all_dags(4))
    drawn = {dag.cpdag(): dag for dag in graphs}
    for truth in graphs[::2]:
        cpdag, (cause, outcome) = truth.cpdag(), sorted(truth)[:2]
        dag = db.DAG(drawn[cpdag], undecided=[arc for arc in drawn[cpdag].arcs if arc not in cpdag.arcs])
        if cause in truth.descendants([outcome]):
            continue
        net, found = with_tables(truth, rng), plans_of_graph(dag, cause, outcome, (), {})
        fitting = [plan for plan in found if not plan.is_reversed and {*plan.assuming} <= {*truth.arcs}]
        wanted = by_intervening(net, cause, outcome)
        assert any(np.allclose(by_formula(net, plan, cause, outcome), wanted) for plan in fitting)
        several += len(found) > 1
    assert several > 30


def test_a_missing_arc_leaves_no_confounder_out_and_lets_no_consequence_in():
    assert plans("zt wy yd") == [Plan(("z", "w"))]


def test_a_collider_between_hidden_causes_is_left_alone():
    assert plans("ut uc vc vy ty zt zy", hidden="uv") == [Plan(("z",))]


def test_the_front_door_takes_every_parallel_mediator():
    assert plans("ut uy tm tn my ny", hidden="u") == [Plan((), ("m", "n"))]


@pytest.mark.parametrize(
    ("arcs", "hidden", "reason"),
    [
        ("ut uy ty", "u", "no variable lies between"),
        ("ut uy ty tm my", "u", "also acts directly"),
        ("ut uy tm my", "um", "hidden variables alone"),
        ("ut uy um tm my", "u", "'m', is itself tied"),
    ],
)
def test_it_says_why_there_is_no_formula(arcs, hidden, reason):
    with pytest.raises(db.UnidentifiedError, match=reason) as caught:
        plans(arcs, hidden)
    assert caught.value.hidden == ("u",)


def test_an_undecided_neighbour_is_a_confounder_or_a_mediator():
    assert plans("zt zy ty", undecided="zt") == [
        Plan(("z",), assuming=(("z", "t"),)),
        Plan((), assuming=(("t", "z"),)),
    ]
    assert plans("ty", undecided="ty")[1].is_reversed
    with pytest.raises(ValueError, match="'y' is a cause of 't'"):
        plans("ym mt")


def test_a_neighbour_of_the_outcome_may_be_a_weak_confounder():
    first, second, third = plans("ty yz", undecided="ty yz")
    assert (first.adjusted, second.adjusted, third.is_reversed) == (("z",), (), True)


def test_tiers():
    ranks = {"a": 0, "t": 1, "b": 1, "c": 1, "m": 2, "y": 3}
    found = plans_of_tiers(ranks, "t", "y", ["m"])
    assert ["".join(plan.adjusted) for plan in found] == ["abc", "ab", "ac", "a"]
    with pytest.raises(db.UnidentifiedError, match="'a' is hidden"):
        plans_of_tiers(ranks, "t", "y", ["a"])
    with pytest.raises(ValueError, match="earlier tier"):
        plans_of_tiers(ranks, "y", "t", [])
