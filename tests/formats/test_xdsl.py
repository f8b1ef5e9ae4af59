import re
from itertools import product

import numpy as np
import pytest

import diffbayes as db
from tests.formats.samples import GARDEN, GATES_XDSL, XDSL, assert_refused, changed, load_text
from tests.helpers import random_network


def test_nodes_are_named_by_id_and_the_first_parent_runs_slowest(tmp_path):
    assert load_text(tmp_path, "xdsl", XDSL) == GARDEN


def test_a_deterministic_node_takes_its_resulting_state(tmp_path):
    table = load_text(tmp_path, "xdsl", GATES_XDSL).tables["sound"]
    assert np.array_equal(table, np.moveaxis(np.eye(3)[[[2, 2, 1], [0, 1, 1]]], -1, 0))


@pytest.mark.parametrize(
    ("strengths", "hose_rows"), [("<strengths>0 1 2 0 1</strengths>", [1, 2, 0]), ("", [0, 1, 2])]
)
def test_a_noisy_max_node_is_the_highest_level_of_its_causes(tmp_path, strengths, hose_rows):
    rain = [[0.5, 0.3, 0.2], [0, 0, 1]]
    hose = np.array([[0.4, 0.5, 0.1], [0.1, 0.3, 0.6], [0, 0, 1]])[hose_rows]
    leak = [0.01, 0.04, 0.95]
    expected = np.zeros((3, 2, 3))
    for r, h, a, b, c in product(range(2), *[range(3)] * 4):
        expected[min(a, b, c), r, h] += rain[r][a] * hose[h][b] * leak[c]  # the first state is the highest
    net = load_text(tmp_path, "xdsl", changed(GATES_XDSL, "<strengths>0 1 2 0 1</strengths>", strengths))
    assert np.allclose(net.tables["mud"], expected, rtol=0, atol=1e-15)


def test_parents_are_written_before_their_children(tmp_path):
    net = random_network(3, 12)
    db.save(net, tmp_path / "a.xdsl")
    order = re.findall(r'<cpt id="(\w+)"', (tmp_path / "a.xdsl").read_text())
    assert order != list(net.variables)
    assert all(order.index(p) < order.index(v) for v in net.variables for p in net.parents[v])


@pytest.mark.parametrize(
    ("old", "new", "reason", "line", "variable"),
    [
        ("<nodes>", '<nodes><noisyadder id="x"/>', "noisyadder nodes are not supported", 3, "x"),
        ("0.7 0.3", "0.7", "11 numbers, but needs 12", 7, "wet"),
        ("rain hose", "rain pipe", "parent 'pipe' is not declared", 7, "wet"),
        ('<state id="low"/>', "<state/>", "<state> has no id", 5, "hose"),
        ("drum drum", "drum", "5 resulting states, but needs 6", 9, "sound"),
        ("drum drum", "drum roll", "'roll' is not one of its states", 9, "sound"),
        ("0 1 2 0 1", "0 1 2 0 0", "each state of each parent once", 11, "mud"),
        ("0 1 2 0 1", "0 1 2 0", "4 strengths", 11, "mud"),
        ("0.04 0.95", "0.04", "17 numbers, but needs 18", 11, "mud"),
        ("0.04 0.95", "0.04 0.5", "not distributions", 11, "mud"),
    ],
)
def test_a_broken_file_is_refused_with_line_and_variable(tmp_path, old, new, reason, line, variable):
    assert_refused(tmp_path, "xdsl", changed(GATES_XDSL, old, new), reason, line, variable)
