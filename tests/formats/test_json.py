import datetime
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr

import diffbayes as db
from diffbayes.formats.json.values import decode_label, encode_label
from tests.formats.samples import GARDEN, assert_refused, changed

SAVED = Path(__file__).with_name("garden-version-1.json")
BEAM = SAVED.with_name("beam-version-3.json")
labels = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda parts: st.lists(parts, max_size=3).map(tuple),
    max_leaves=6,
)


@given(labels)
def test_a_label_keeps_its_value_and_type(label):
    assert repr(decode_label(json.loads(json.dumps(encode_label(label), allow_nan=False)))) == repr(label)


def test_numpy_labels_become_plain_and_others_are_refused():
    assert repr(encode_label((np.int8(1), np.str_("a"), np.True_))) == "[1, 'a', True]"
    with pytest.raises(db.FormatError, match=r"datetime\.date"):
        encode_label(datetime.date(2020, 1, 1))


def test_a_network_keeps_the_types_of_its_labels(tmp_path):
    states = {("t", 0): [1, "1", 2.0, None], 5: [False, float("inf")]}
    net = db.BayesNet({("t", 0): [], 5: [("t", 0)]}, {("t", 0): [0.25] * 4, 5: np.full((2, 4), 0.5)}, states)
    db.save(net, tmp_path / "a.json")
    assert repr(db.load(tmp_path / "a.json").states) == repr(net.states)


def test_a_file_of_version_1_still_loads():
    assert db.load(SAVED) == GARDEN


@pytest.mark.parametrize(
    ("old", "new", "reason", "line", "variable"),
    [
        ('"diffbayes"', '"other"', "not saved by diffbayes", None, None),
        ('"version": 1', '"version": 4', "version 4, but this diffbayes reads up to 3", None, None),
        ('"version": 1', '"version": true', "whole number", None, None),
        ('"version": 1', '"version": 1, "version": 1', "duplicate: 'version'", None, None),
        ('"bayesnet"', '"os.system"', '"kind" must be', None, None),
        ('"bayesnet",', '"bayesnet"', "not valid JSON", 5, None),
        ("  }\n}\n", "", "cut short", 11, None),
        ("[0.2, 0.8]", "[NaN, 0.8]", "NaN is not valid JSON", None, None),
        ("[0.2, 0.8]", '["0.2", 0.8]', "flat list of numbers", None, "rain"),
        ("[0.2, 0.8]", "[0.2]", "1 numbers, but needs 2", None, "rain"),
        ("[0.2, 0.8]", "[0.2, 0.2]", "sum to 0.4", None, "rain"),
        ('["rain", "hose"]', '["rain", "pipe"]', "'pipe', which is not declared", None, "wet"),
        ('["rain", "hose"]', '"rain"', "'parents' must be a list", None, "wet"),
        ('["rain", "hose"]', '["wet", "hose"]', "cycle", None, "wet"),
        ('"name": "hose"', '"name": "rain"', "duplicate: 'rain'", None, None),
        ('"off"', '{"call": "exit"}', "a label must be", None, "hose"),
        ('"off"', "[" * 200 + "]" * 200, "nested past the limit", None, "hose"),
    ],
)
def test_a_broken_file_is_refused(tmp_path, old, new, reason, line, variable):
    assert_refused(tmp_path, "json", changed(SAVED.read_text(), old, new), reason, line, variable)


def test_a_learned_network_of_version_2_opens_whole(tmp_path):
    path = SAVED.with_name("ward-version-2.json")
    net = db.load(path)
    assert (net.cuts["age"].tolist(), net.states["seen"][0]) == ([59], "<2020-10-22")
    assert net.undecided == {("age", "seen"), ("seen", "ill")}
    assert (net.experience["seen"].tolist(), net.notation) == ([160, 146], {"separator": ";"})
    assert (list(net.noisy), net.annotations["alert"].title) == (["alert"], "Ward alert")
    posterior = db.Engine(net).query({"alert": "on"})
    assert (posterior["ill"][True], posterior.mean("age")) == pytest.approx((0.98547493825, 69.3634744595))
    assert posterior.quantile("seen", 0.5) == datetime.datetime(2021, 7, 23)
    assert db.Engine(net).query({"age": 120}).evidence == {"age": ">=59"}
    db.save(net, tmp_path / "again.json")
    again = json.loads((tmp_path / "again.json").read_text())["model"]
    assert [entry["intervals"].pop("open_ends") for entry in again["variables"][::2]] == ["both", "both"]
    assert [entry.pop("support", None) is not None for entry in again["variables"]].count(True) == len(
        net.experience
    )
    assert net.support["seen"].sum() == pytest.approx(300, abs=1)  # its rows, without the prior
    assert again == json.loads(path.read_text())["model"]


def test_the_record_of_learning_keeps_its_types(tmp_path):
    learning = {
        "tiers": [["rain", ("t", 0)], [1]],
        "required": (("rain", "wet"),),
        "bins": {5: [0.5]},
        "w": None,
    }
    db.save(GARDEN.replace(learning=learning), tmp_path / "a.json")
    assert repr(db.load(tmp_path / "a.json").learning) == repr(learning)


def test_a_file_of_version_3_opens_whole():
    net = db.load(SAVED.with_name("boiler-version-3.json"))
    about = net.annotations
    assert (net.learning, net.experience["lid"]) == ({"tiers": [["valve"], ["hiss", "bar"]]}, 40)
    assert net.intervals["bar"] == db.Intervals([2], 0, 6, open_ends="high")
    assert (about.name, about.properties, about["hiss"].form) == (
        "Boiler",
        {"author": "R & D"},
        "deterministic",
    )
    assert about["valve"].diagnosis.cost_given == {(("lid", "on"),): 30, (("lid", "off"),): 12.5}
    assert about.evidence('May "24') == {"lid": "on", "hiss": "yes"}
    assert db.Engine(net).query({"bar": 9})["valve"]["stuck"] == pytest.approx(0.028 / (0.028 + 0.096))


def test_formulas_and_named_parameters_are_kept(tmp_path):
    net = db.load(BEAM)
    assert (net.named_parameters, net.formulas["load"]) == ({"spread": 8}, "normal(100, spread)")
    assert db.Engine(net).query()["fails"]["yes"] == pytest.approx(
        0.7 * ndtr(-3) + 0.3 * ndtr(-1.5), rel=0.01
    )
    assert db.Engine(net.with_parameters(spread=3)).query().std("load") == pytest.approx(3, rel=0.01)
    db.save(net, tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == BEAM.read_text()


@pytest.mark.parametrize(
    ("old", "new", "reason", "variable"),
    [
        ("(100, spread)", "(100, spread", "at character", "load"),
        ("(100, spread)", "(100, sprad)", "'sprad' is neither a parent nor a parameter", "load"),
        ("(100, spread)", "(100, -spread)", "has no value", "load"),
        ('"normal(100, spread)"', '"__import__(1)"', "unknown function", "load"),
        ('"normal(100, spread)"', "[1]", "must be text", "load"),
        ('"formula": "normal(100', '"table": [1], "formula": "normal(100', "'states'", "load"),
        ('"formula": "load', '"table": [1], "formula": "load', "just one of the keys", "fails"),
        ('"parents": ["yield strength"]', '"parents": ["load"]', "cuts", "marked"),
        ('"parents": ["grade"]', '"parents": ["grade", "steel"]', "'steel'", "yield strength"),
        ('"spread": 8.0', '"spread": "8"', "'spread' must be a finite number", None),
        ('"spread": 8.0', '"spread": 1' + "0" * 400, "'spread' must be a finite number", None),
        ('"spread": 8.0', '"grade": 8', "names no variable", None),
    ],
)
def test_a_damaged_formula_is_refused(tmp_path, old, new, reason, variable):
    assert_refused(tmp_path, "json", changed(BEAM.read_text(), old, new), reason, None, variable)


def test_named_parameters_in_tables_and_utilities_are_kept(tmp_path):
    b = db.NetworkBuilder()
    b.add_parameter("p", 0.2)
    b.add("ill", ["no", "yes"], table=["1 - p", "p"])
    b.add("sign", ["no", "yes"], ["ill"], db.noisy_or({"ill": "4 * p"}, leak="p / 2"))
    b.add_decision("treat", ["no", "yes"], ["sign"])
    b.add_utility("cost", ["treat"], [0, "-10 * p"], weight="1 + p")
    b.add_utility("health", formula="-50 * p * (ill and not treat)")
    b.add_utility("fee", table="-p")
    diagram = b.build()
    db.save(diagram, tmp_path / "a.json")
    assert db.load(tmp_path / "a.json").with_parameters(p=0.1) == diagram.with_parameters(p=0.1) != diagram
    text = (tmp_path / "a.json").read_text()
    assert_refused(tmp_path, "json", changed(text, "1 - p", "1 - q"), "'q' is no parameter", None, "ill")
    assert_refused(tmp_path, "json", changed(text, "1 - p", "2 - p"), "sum to 2", None, "ill")
