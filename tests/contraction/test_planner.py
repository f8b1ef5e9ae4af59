import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffbayes.contraction.planning.planner import Plan, improve, plan_whole, restrict
from diffbayes.errors import bytes_text
from diffbayes.kernels.contraction.elimination import Heuristic, greedy_pairs
from diffbayes.kernels.contraction.factor_graph import make_graph


def lattice(side):
    across = [(v, v + 1) for v in range(side * side) if (v + 1) % side]
    return make_graph([2] * side**2, across + [(v, v + side) for v in range(side * side - side)])


def random_graph(seed, variables=14):
    rng = np.random.default_rng(seed)
    scopes = [rng.permutation(variables)[: rng.integers(0, 4)].tolist() for _ in range(variables + 4)]
    return make_graph(rng.integers(1, 5, variables).tolist(), scopes)


def leaf_scopes(graph):
    return [
        {v for v in graph.members[a:b] if graph.sizes[v] > 1} for a, b in itertools.pairwise(graph.starts)
    ]


@given(st.integers(0, 10_000))
def test_each_step_keeps_just_the_variables_that_other_tensors_have(seed):
    graph = random_graph(seed)
    tree = improve(graph, plan_whole(graph), graph.sizes, np.ones(len(graph.starts) - 1, bool), 2000)
    live = dict(enumerate(leaf_scopes(graph)))
    for node, (left, right) in enumerate(tree.pairs, start=len(live)):
        both = live.pop(left) | live.pop(right)
        live[node] = both & set().union(*live.values())
        assert set(tree.scopes[node, : tree.widths[node]]) == live[node]
        assert tree.multiplies[node - len(tree.widths)] == math.prod(graph.sizes[v] for v in both)
    assert list(live.values()) == [set()]


@given(st.integers(0, 10_000))
def test_min_fill_adds_no_edge_to_a_chordal_graph(seed):
    rng = np.random.default_rng(seed)
    cliques = [[0, 1, 2, 3]]
    for v in range(4, 30):
        cliques.append([v, *rng.permutation(cliques[rng.integers(len(cliques))])[:3].tolist()])
    graph = make_graph([3] * 30, [pair for clique in cliques for pair in itertools.combinations(clique, 2)])
    active = np.ones(len(graph.starts) - 1, bool)
    pairs = greedy_pairs(graph, graph.sizes, active, Heuristic(1.0, 0.0, 0.0), 0, None)
    assert restrict(graph, pairs, graph.sizes, active).multiplies.max() == 3**4


def test_a_lattice_gets_the_same_narrow_plan_every_time():
    first, second = plan_whole(lattice(13)), plan_whole(lattice(13))
    assert np.array_equal(first.pairs, second.pairs)
    assert Plan.of(first).width <= 15  # 13 is the least possible


@pytest.mark.parametrize("neighbour", [lambda v: v - 1, lambda v: 0], ids=["chain", "star"])
def test_twenty_thousand_variables_meet_no_limit(neighbour):
    plan = Plan.of(plan_whole(make_graph([2] * 20_000, [(v, neighbour(v)) for v in range(1, 20_000)])))
    assert plan.width <= 2
    assert plan.multiply_adds < 20 * 20_000


def test_a_factor_may_have_more_than_64_axes():
    assert Plan.of(plan_whole(make_graph([1] * 97 + [2] * 3, [range(100)]))).width <= 3


def test_a_hopeless_graph_says_so():
    plan = Plan.of(plan_whole(make_graph([2] * 90, list(itertools.combinations(range(90), 2)))))
    assert plan.memory == math.inf
    assert "width over 64" in str(plan)


@pytest.mark.parametrize(("count", "text"), [(12, "12 bytes"), (999_999, "1 MB"), (2.5e9, "2.5 GB")])
def test_sizes_read_well(count, text):
    assert bytes_text(count) == text
