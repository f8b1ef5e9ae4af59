from xml.etree import ElementTree

import numpy as np
import pytest

import diffbayes as db


def cells(shown):
    return [[cell.text for cell in row] for row in ElementTree.fromstring(shown._repr_html_()).iter("tr")]


def test_a_network_prints_its_variables_states_and_parents():
    net = db.examples.student()
    assert str(net).splitlines()[0] == "BayesNet: 5 variables, 4 arcs, 26 table entries"
    assert "  grade         A, B, C     intelligence, difficulty" in str(net).splitlines()
    assert cells(net)[3] == ["grade", "A, B, C", "intelligence, difficulty"]


def test_a_markov_network_prints_neighbours():
    net = db.MarkovNet(dict.fromkeys("abc", (0, 1)), [(["a", "b"], np.eye(2)), (["c", "b"], np.eye(2))])
    assert [row[2] for row in cells(net)] == ["neighbours", "b", "a, c", "b"]


def test_a_posterior_prints_findings_and_probabilities():
    posterior = db.Engine(db.examples.asia()).query({"smoke": "yes"}, ["smoke", "lung"])
    assert str(posterior).splitlines()[1:] == ["  smoke  = yes", "  lung   yes 0.1, no 0.9"]
    assert [row[:-1] for row in cells(posterior)] == [
        ["smoke (given)", "yes", "1"],
        ["lung", "yes", "0.1"],
        ["no", "0.9"],
    ]


@pytest.mark.parametrize("show", [lambda net: net, lambda net: db.Engine(net).query()])
def test_names_stay_text_and_long_lists_are_cut_short(show):
    names = ["<i>&amp;\x1b[2J", *range(99)]
    shown = show(db.BayesNet(dict.fromkeys(names, ()), dict.fromkeys(names, np.arange(100) / 4950)))
    assert r"<i>&amp;\x1b[2J" in str(shown)
    assert r"<i>&amp;\x1b[2J" in [row[0] for row in cells(shown)]
    assert str(shown).endswith("... and 60 more")
    assert "and 91 more" in str(shown) or "99 0.02, (91 others) 0.8273" in str(shown)


def test_a_number_is_not_listed_by_the_intervals_that_stand_for_it():
    builder = db.NetworkBuilder()
    builder.add("load", formula="normal(100, 8)")
    builder.add("fails", formula="load > 120")
    rows = [line.split() for line in str(builder.build()).splitlines()[2:]]
    assert rows == [["load", "(a", "number)"], ["fails", "no,", "yes", "load"]]
