import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import diffbayes as db
from tests.formats.samples import BIF, GARDEN, NET, changed, load_text, numbered, save_quietly
from tests.helpers import random_network

AWKWARD = [
    *["", " ", " a", "a b", "a_b", "a,b", "a_b_2", "[2.45, 4.75)", '"', "'", "\\", "é", "e\u0301", "日本"],
    *["0", "1e5", "//", "/*", "%", "%41", "#", "a;", "{}", "(", "|", "a=b&c", "<x>", "]]>", "\n", "\r", "\0"],
    *[
        "\ud800",
        "\xa0",
        "table",
        "property",
        "variable",
        "node",
        "class",
        "data",
        "diffbayes_names",
        "v_",
        "s_",
    ],
]
names = st.sampled_from(AWKWARD) | st.text(max_size=6)


@st.composite
def awkward_networks(draw):
    net = random_network(draw(st.integers(0, 10**6)), draw(st.integers(1, 5)))

    def distinct(count):
        return draw(st.lists(names, min_size=count, max_size=count, unique=True))

    name = dict(zip(net.variables, distinct(len(net.variables)), strict=True))
    power = draw(st.sampled_from([1, 150]))  # reaches the smallest floats
    tables = {v: (net.tables[v] / net.tables[v].max(axis=0)) ** power for v in name}
    return db.BayesNet(
        {name[v]: [name[p] for p in net.parents[v]] for v in name},
        {name[v]: table / table.sum(axis=0) for v, table in tables.items()},
        {name[v]: distinct(len(net.states[v])) for v in name},
    )


@pytest.mark.parametrize(
    "format", ["bif", "bif-quoted", "xmlbif", "net", "oobn", "xdsl", "dne", "uai", "json"]
)
@given(net=awkward_networks(), packed=st.sampled_from(["", ".gz"]))
def test_a_round_trip_keeps_every_name_and_bit(tmp_path_factory, format, net, packed):
    path = tmp_path_factory.getbasetemp() / f"trip.{format.split('-')[0]}{packed}"
    assert db.load(save_quietly(net, path, format=format)) == (numbered(net) if format == "uai" else net)


@pytest.mark.parametrize("format", ["bif", "bif-quoted", "xmlbif", "net", "xdsl", "dne", "json"])
def test_all_the_awkward_names_can_stand_side_by_side(tmp_path, format):
    even = np.full(len(AWKWARD), 1 / len(AWKWARD))
    net = db.BayesNet(*(dict.fromkeys(AWKWARD, value) for value in ([], even, AWKWARD)))
    assert db.load(save_quietly(net, tmp_path / "a", format=format), format=format) == net


def one_variable(name, states):
    return db.BayesNet({name: []}, {name: np.arange(len(states)) / sum(range(len(states)))}, {name: states})


def test_stand_ins_are_announced_and_keep_their_signs(tmp_path):
    with pytest.warns(UserWarning, match=r"XDSL cannot hold 5 .*'Lange_cm' for 'Länge \(cm\)'"):
        db.save(one_variable("Länge (cm)", ["< -1", "[-1, 2)", "[1, 2)", ">= 2", "ok"]), tmp_path / "a.xdsl")
    text = (tmp_path / "a.xdsl").read_text("utf-8")
    assert re.findall(r'<state id="(\w+)"', text) == ["lt_minus_1", "minus_1_2", "s_1_2", "ge_2", "ok"]
    assert "<name>Länge (cm)</name>" in text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("extension", ["bif", "xmlbif", "net", "xdsl"])
def test_plain_names_need_neither_note_nor_warning(tmp_path, extension):
    db.save(GARDEN, tmp_path / f"a.{extension}")
    assert "diffbayes_names" not in (tmp_path / f"a.{extension}").read_text()


def test_edits_in_another_tool_do_not_mislabel_states(tmp_path):
    path = save_quietly(one_variable("x", ["a 1", "b 2", "c 3"]), tmp_path / "a.xdsl")
    edits = {'"a_1"': '"b_2"', '"b_2"': '"a_1"', '"c_3"': '"new"'}
    path.write_text(re.sub("|".join(edits), lambda found: edits[found[0]], path.read_text()))
    assert db.load(path).states["x"] == ("b 2", "a 1", "new")


@pytest.mark.parametrize("extension", ["bif", "xmlbif", "net", "xdsl"])
def test_labels_become_text_unless_two_would_merge(tmp_path, extension):
    path = save_quietly(one_variable(7, [1, 2.5, False]), tmp_path / f"a.{extension}")
    assert db.load(path).states == {"7": ("1", "2.5", "False")}
    with pytest.raises(db.FormatError, match="1 and '1' are the same as text"):
        db.save(one_variable("x", [1, "1"]), path)
    assert db.load(path).variables == ("7",)


@pytest.mark.parametrize("names", [("on(a,b)", "f(x)", "g(1, 2)"), ("rain[0]", "h(a)(b)", "wet(t-1)_x")])
@pytest.mark.parametrize(("extension", "text"), [("bif", BIF), ("net", NET)], ids=["bif", "net"])
def test_bare_names_may_hold_brackets(tmp_path, extension, text, names):
    for old, new in zip((*GARDEN.variables, "low"), (*names, "low(1)"), strict=True):
        text = text.replace(old, new if old != "low" or extension == "bif" else f'"{new}"')
    net = load_text(tmp_path, extension, text)
    assert net.parents[names[2]] == names[:2]
    assert net.states[names[1]] == ("off", "low(1)", "high")
    assert numbered(net) == numbered(GARDEN)


def test_the_brackets_of_bare_intervals_do_not_join_them(tmp_path):
    text = "variable x { type discrete [2] { (0-5], [6-9) }; } probability (x) { table 0.5, 0.5; }"
    assert load_text(tmp_path, "bif", text).states["x"] == ("(0-5]", "[6-9)")


def test_net_stand_ins_stay_readable(tmp_path):
    path = save_quietly(one_variable("x", ["[1, 2.5)", "low (mild)", "<10%", "{a}"]), tmp_path / "a.net")
    assert 'states = ("[1, 2.5[" "low [mild]" "<10 percent" "a");' in path.read_text()


def test_padding_that_another_tool_has_put_to_use_stays(tmp_path):
    with pytest.warns(UserWarning, match="two states in BIF.*'impossible' for 'x'"):
        db.save(db.BayesNet({"x": []}, {"x": [1]}, {"x": ["any"]}), path := tmp_path / "a.bif")
    assert db.load(path).states["x"] == ("any",)
    path.write_text(changed(path.read_text(), "1.0, 0.0", "0.9, 0.1"))
    assert db.load(path).states["x"] == ("any", "impossible")
