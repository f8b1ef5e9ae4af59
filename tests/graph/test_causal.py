import itertools
import pickle
import warnings
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import diffbayes as db
from tests.helpers import all_dags, enumerate_joint, marginal, random_network


@given(st.integers(0, 10**6))
def test_adjustment_sets_are_all_minimal_back_door_sets(seed):
    dag = random_network(seed, 8).dag
    cause, effect, hidden = (
        np.random.default_rng(seed).permutation(dag.order[3:] + dag.order[: seed % 3])[:3].tolist()
    )
    cut = db.DAG({v: [u for u in own if u != cause] for v, own in dag.parents.items()})
    usable = sorted(set(dag) - dag.descendants(cause) - {cause, effect, hidden})
    subsets = (set(each) for size in range(7) for each in itertools.combinations(usable, size))
    blocking = [each for each in subsets if cut.independent(cause, effect, each)]
    minimal = [each for each in blocking if not any(other < each for other in blocking)]
    assert sorted(map(sorted, dag.adjustment_sets(cause, effect, hidden))) == sorted(map(sorted, minimal))


def test_each_back_door_can_be_blocked_at_either_end():
    arcs = [arc for at in "12" for arc in [(f"u{at}", "x"), (f"u{at}", f"w{at}"), (f"w{at}", "y")]]
    dag = db.DAG.from_arcs([*arcs, ("x", "y")])
    assert len(dag.adjustment_sets("x", "y")) == 4
    assert len(dag.adjustment_sets("x", "y", most=3)) == 3
    assert dag.adjustment_sets("x", "y", hidden=["u1", "w1"]) == []


def refitted(dag, net):
    joint = enumerate_joint(net)
    families = {v: marginal(net, joint, v, *dag.parents[v]) for v in dag}
    return db.BayesNet(dag, {v: table / table.sum(axis=0) for v, table in families.items()})


def test_do_warns_exactly_when_equivalent_graphs_disagree():
    classes, rng = {}, np.random.default_rng(0)
    for dag in all_dags(4):
        classes.setdefault(dag.cpdag(), []).append(dag)
    for cpdag, (dag, *others) in list(classes.items())[::3]:
        tables = {v: rng.dirichlet([1, 1], [2] * len(dag.parents[v])).T for v in dag}
        net = db.BayesNet(dag, tables, undecided=[arc for arc in dag.arcs if arc not in cpdag.arcs])
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            own = db.Engine(net).query(targets=[1], do={0: 0}).array(1)
        answers = [db.Engine(refitted(other, net)).query(do={0: 0}).array(1) for other in others]
        assert bool(caught) == any(abs(answer - own).max() > 1e-9 for answer in answers), dag.arcs


@pytest.mark.parametrize(
    "ask",
    [
        lambda engine, do: engine.query(do=do),
        lambda engine, do: engine.joint(["b"], do=do),
        lambda engine, do: engine.mpe(do=do),
        lambda engine, do: engine.map(["b"], do=do),
        lambda engine, do: engine.sample(1, do=do),
        lambda engine, do: engine.query_indices([], np.empty((1, 0), int), do=do),
        lambda engine, do: db.sensitivity(engine, "b", 0, do=do),
    ],
)
def test_every_query_names_the_undecided_arc(ask):
    net = db.BayesNet(
        {"a": [], "b": ["a"]}, {"a": [0.5, 0.5], "b": [[0.9, 0.2], [0.1, 0.8]]}, undecided=[("a", "b")]
    )
    with pytest.warns(UserWarning, match="'a' -> 'b'"):
        ask(db.Engine(net), {"a": 0})


def test_undecided_arcs_stay_with_the_graph():
    dag = db.DAG({"a": [], "b": ["a"], "c": ["b"]}, undecided=[("a", "b")])
    net = db.BayesNet(dag, {"a": [0.5, 0.5], "b": [[0.9, 0.2], [0.1, 0.8]], "c": [[0.9, 0.2], [0.1, 0.8]]})
    copies = [db.DAG(dag), db.DAG(net), pickle.loads(pickle.dumps(dag)), net.edit().build().dag]
    copies += [pickle.loads(pickle.dumps(net)).dag, net.replace(parents=dict(net.parents)).dag]
    assert [each.undecided for each in copies] == [{("a", "b")}] * 6
    assert not net.replace(undecided=()).undecided
    with pytest.raises(ValueError, match=r"undecided arc \('b', 'a'\)"):
        db.DAG(dag, undecided=[("b", "a")])


@pytest.mark.filterwarnings("ignore:no set will do")
@pytest.mark.parametrize("seed", range(40))
def test_adjustment_sets_are_those_that_all_equivalent_graphs_share(seed):
    rng = np.random.default_rng(seed)
    plain = db.DAG.from_arcs(
        [arc for arc in itertools.combinations(range(5), 2) if rng.random() < 0.5], range(5)
    )
    loose = [arc for arc in plain.arcs if frozenset(arc) in plain.cpdag().edges]
    equivalent = []
    for steps in itertools.product((1, -1), repeat=len(loose)):
        turned = [arc[::step] for arc, step in zip(loose, steps, strict=True)]
        with suppress(ValueError):
            other = db.DAG.from_arcs([*set(plain.arcs) - set(loose), *turned], range(5))
            equivalent += [other] if other.cpdag() == plain.cpdag() else []
    for cause, effect in itertools.permutations(range(5), 2):
        each = [set(map(frozenset, other.adjustment_sets(cause, effect))) for other in equivalent]
        found = db.DAG(plain, undecided=loose).adjustment_sets(cause, effect)
        assert set(map(frozenset, found)) == set.intersection(*each)


def test_an_undecided_arc_that_leaves_no_adjustment_set_is_named():
    with pytest.warns(UserWarning, match="direction of 'a' -> 'b'"):
        assert db.DAG({"a": [], "b": ["a"]}, undecided=[("a", "b")]).adjustment_sets("a", "b") == []
