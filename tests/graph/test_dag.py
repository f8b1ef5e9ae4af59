import itertools
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import diffbayes as db
from diffbayes.graph.equivalence import equivalence_class
from tests.helpers import all_dags, enumerate_joint, marginal, random_network

seeds = st.integers(0, 100_000)


def subsets(items):
    return itertools.chain.from_iterable(itertools.combinations(items, n) for n in range(len(items) + 1))


def independences(dag):
    graph, variables = dag.to_networkx(), sorted(dag)
    return frozenset(
        (a, b, given)
        for a, b in itertools.combinations(variables, 2)
        for given in subsets([v for v in variables if v not in (a, b)])
        if nx.is_d_separator(graph, a, b, set(given))
    )


@given(seeds)
def test_graph_questions_agree_with_networkx(seed):
    dag, rng = random_network(seed, 9, zeros=0).dag, np.random.default_rng(seed)
    graph = dag.to_networkx()
    assert all(dag.order.index(parent) < dag.order.index(child) for parent, child in dag.arcs)
    for v in dag:
        assert (dag.ancestors(v), dag.descendants(v)) == (nx.ancestors(graph, v), nx.descendants(graph, v))
        assert dag.markov_blanket(v) == set(nx.moral_graph(graph)[v])
    for _ in range(20):
        order = rng.permutation(dag.variables).tolist()
        a, b, given = order[:2], order[2:3], order[3 : rng.integers(3, 9)]
        assert dag.independent(a, b, given) == nx.is_d_separator(graph, set(a), set(b), set(given))


@settings(max_examples=15)
@given(seeds)
def test_d_separation_is_independence_under_random_tables(seed):
    net = random_network(seed, 5, zeros=0)
    joint, varying = enumerate_joint(net), [v for v in net.variables if len(net.states[v]) > 1]
    for a, b in itertools.combinations(net.variables, 2):
        for given_ in subsets([v for v in net.variables if v not in (a, b)]):
            table = marginal(net, joint, a, b, *given_)
            holds = np.allclose(
                table * table.sum((0, 1)), table.sum(1, keepdims=True) * table.sum(0), 1e-11, 0
            )
            separated = net.dag.independent(a, b, given_)
            assert holds == separated or (holds and len(varying) < 5)


def test_a_class_is_exactly_the_graphs_with_the_same_independences():
    classes = {}
    for dag in all_dags(4):
        classes.setdefault(independences(dag), []).append(dag)
    assert (sum(map(len, classes.values())), len(classes)) == (543, 185)  # Robinson; Gillispie and Perlman
    for dags in classes.values():
        (found,) = {dag.cpdag() for dag in dags}
        assert found.arcs == set.intersection(*(set(dag.arcs) for dag in dags))
        assert found.edges == {frozenset(arc) for arc in set(dags[0].arcs) - found.arcs}
        for dag, known in ((d, arcs) for d in dags[:6] for arcs in itertools.combinations(d.arcs, 2)):
            agreeing = (set(other.arcs) for other in dags if set(known) <= set(other.arcs))
            assert equivalence_class(dag.parents, known).arcs == set.intersection(*agreeing)


def pgmpy_graph():
    from pgmpy.models import DiscreteBayesianNetwork

    return DiscreteBayesianNetwork([("smoke", "lung")])


@pytest.mark.parametrize(
    "make",
    [
        lambda: {"smoke": [], "lung": ["smoke"]},
        lambda: db.DAG.from_arcs([("smoke", "lung")]),
        lambda: nx.DiGraph([("smoke", "lung")]),
        lambda: db.BayesNet({"smoke": [], "lung": ["smoke"]}, {"smoke": [1, 0], "lung": np.eye(2)}),
        pgmpy_graph,
    ],
)
def test_every_form_of_structure_keeps_its_arcs_direction(make):
    from diffbayes import autodiff

    cases = pd.DataFrame({"smoke": [0, 0, 0, 0, 1, 1], "lung": [0, 0, 0, 1, 1, 1]})
    net = db.fit_tables(make(), cases, prior=0)
    assert net.dag.arcs == db.DAG(make()).arcs == (("smoke", "lung"),)
    assert db.Engine(net).query(do={"smoke": 0})["lung"][1] == pytest.approx(0.25)
    assert db.BayesNet(make(), net.tables) == net
    assert autodiff.make_einsum_string(make()) == "A,B,A,BA->"


def test_a_graph_is_immutable_and_survives_networkx_and_pickle():
    dag = db.DAG.from_arcs([("b", "c"), ("a", "c")], variables=["alone", "a"])
    for copy in (db.DAG(dag.to_networkx()), pickle.loads(pickle.dumps(dag))):
        assert (copy, hash(copy), copy.variables, copy.parents["c"]) == (
            dag,
            hash(dag),
            dag.variables,
            ("b", "a"),
        )
    assert dag != db.DAG.from_arcs([("b", "c"), ("c", "a")], variables=["alone"])
    with pytest.raises(AttributeError, match="immutable"):
        dag.parents = {}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: db.DAG(nx.Graph([(1, 2)])), "not a Graph"),
        (lambda: db.DAG([("a", "b")]), "from_arcs"),
        (lambda: db.DAG.from_arcs(["ab"]), "pair"),
        (lambda: db.DAG.from_arcs([(1, 2), (2, 1)]), "cycle"),
        (lambda: db.examples.asia().dag.ancestors("lungs"), "Did you mean 'lung'"),
        (lambda: db.examples.asia().dag.independent("lung", "tub", given="lung"), "only one of"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
