import json
import re

import numpy as np
import pytest

import diffbayes as db
from tests.formats.samples import GATES_XDSL, changed, load_text, save_quietly
from tests.helpers import expanded, random_noisy_network, two_layers


@pytest.mark.parametrize("extension", ["xdsl", "json"])
@pytest.mark.parametrize("seed", range(12))
def test_the_form_is_kept(tmp_path, extension, seed):
    net = random_noisy_network(seed)
    assert db.load(save_quietly(net, tmp_path / f"a.{extension}")) == net != expanded(net)


@pytest.mark.parametrize("seed", range(12))
def test_genie_sees_the_same_distribution_without_our_properties(tmp_path, seed):
    net = random_noisy_network(seed)
    text = save_quietly(net, tmp_path / "a.xdsl").read_text()
    seen = load_text(tmp_path, "xdsl", re.sub("<property.*</property>", "", text))
    for v, table in net.tables.items():
        places = ([seen.states[u].index(s) for s in net.states[u]] for u in (v, *net.parents[v]))
        assert np.allclose(seen.tables[v][np.ix_(*places)], table, rtol=0, atol=1e-15)


@pytest.mark.parametrize("extension", ["xdsl", "json"])
def test_awkward_names_and_intervals_are_kept(tmp_path, extension):
    tables = {"a b": [0.5, 0.5], "5 c": db.noisy_max({"a b": [0.2, 0.3, 0.5]}, off={"a b": ">1"})}
    net = db.BayesNet({"a b": [], "5 c": ["a b"]}, tables, {"a b": ["<1", ">1"]}, {"5 c": [1, 2]})
    copy = db.load(save_quietly(net, tmp_path / f"a.{extension}"))
    assert (copy, copy.intervals) == (net, net.intervals)


@pytest.mark.parametrize("extension", ["bif", "net", "dne", "uai"])
def test_other_formats_expand_what_fits_and_name_what_does_not(tmp_path, extension):
    small, path = two_layers(4, 1, 3), tmp_path / f"a.{extension}"
    with pytest.warns(UserWarning, match="holds no names|noisy nodes") as caught:
        db.save(small, path)
    assert any("become plain tables" in str(each.message) for each in caught)
    assert np.array_equal(list(db.load(path).tables.values())[-1], small.tables["f0"])
    for causes in (30, 200):
        with pytest.raises(db.FormatError, match=r"variable 'f0'.* has no noisy nodes.*\.xdsl or \.json"):
            db.save(two_layers(causes, 1, causes), path)


@pytest.mark.parametrize("extension", ["xdsl", "json"])
def test_a_node_with_200_parents(tmp_path, extension):
    net = two_layers(200, 1, 200)
    node = db.load(save_quietly(net, tmp_path / f"a.{extension}")).noisy["f0"]
    for (scope, ours), (same, theirs) in zip(node.parameters, net.noisy["f0"].parameters, strict=True):
        assert (scope, ours.tolist()) == (same, theirs.tolist())


def test_a_genie_node_without_off_states_is_a_plain_table(tmp_path):
    assert list(load_text(tmp_path, "xdsl", GATES_XDSL).noisy) == ["mud"]
    net = load_text(tmp_path, "xdsl", changed(GATES_XDSL, "0.2  0 0 1", "0.2  0 0.5 0.5"))
    assert not net.noisy
    assert net.tables["mud"][2, 1, 2] == pytest.approx(0.5 * 0.1 * 0.95)


@pytest.mark.parametrize(
    ("key", "value", "reason"),
    [
        ("levels", [0, 0], "each of its states once"),
        ("levels", [1, 0], "must be none in its off state"),
        ("leak", {"table": [0.5, 0.2]}, "sums to 0.7"),
        ("leak", [0.5, 0.5], "key 'table'"),
        ("causes", [], "an entry for each parent"),
        ("causes", [{"off": 7, "table": [1, 0, 0, 1]}], "off state, 7"),
    ],
)
def test_a_damaged_json_node_is_refused_by_name(tmp_path, key, value, reason):
    document = json.loads(save_quietly(two_layers(1, 1, 1), tmp_path / "a.json").read_text())
    document["model"]["variables"][1]["noisy"][key] = value
    with pytest.raises(db.FormatError, match=f"variable 'f0'.*{reason}"):
        load_text(tmp_path, "json", json.dumps(document))
