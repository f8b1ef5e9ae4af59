from hypothesis import given
from hypothesis import strategies as st

from diffbayes.plot.layout import neighbourhood
from tests.helpers import random_network


def reachable(neighbours, start, within):
    seen = set(start)
    while more := {u for v in seen for u in neighbours[v] if u in within} - seen:
        seen |= more
    return seen


@given(st.integers(0, 1000), st.integers(1, 3), st.integers(1, 40))
def test_a_neighbourhood_fills_its_room_and_hangs_on_to_the_centres(seed, count, most):
    net = random_network(seed, variables=30, most_parents=2)
    neighbours, centres = net.neighbours, net.variables[:count]
    shown = neighbourhood(neighbours, centres, net.variables[-5:], most)
    assert reachable(neighbours, centres, shown) == shown
    assert len(shown) == min(max(most, count), len(reachable(neighbours, centres, net.variables)))


def test_a_crowd_of_neighbours_leaves_room_for_the_path_to_a_finding():
    neighbours = {at: ["hub"] for at in range(100)} | {"hub": list(range(100))}
    neighbours |= {99: ["hub", "between"], "between": [99, "finding"], "finding": ["between"]}
    assert {"hub", 99, "between", "finding", 0, 1} <= neighbourhood(neighbours, ["hub"], ["finding"], 10)
