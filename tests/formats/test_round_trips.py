"""Loading and saving in one format keeps a thing, or names it."""

import json
import warnings
from dataclasses import replace
from xml.etree import ElementTree

import pytest

import diffbayes as db
from diffbayes.network.annotations import Diagnosis
from tests.formats import samples
from tests.formats.samples import DIAGNOSIS_XDSL, GARDEN, assert_refused, changed, load_text, save_quietly


def said_on_saving(model, path):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        db.save(model, path)
    return " ".join(str(each.message) for each in caught)


def test_roles_costs_cases_and_properties_are_read(tmp_path):
    about = load_text(tmp_path, "xdsl", DIAGNOSIS_XDSL).annotations
    costs = {(("lid", "on"),): 30, (("lid", "off"),): 12.5}
    assert about["valve"].diagnosis == Diagnosis("fault", ("stuck", "worn"), ranked=True, cost_given=costs)
    assert about["hiss"].diagnosis == Diagnosis("observation", default_state="no", mandatory=True, cost=2)
    assert (about.properties, about["hiss"].properties) == (
        {"author": "R & D"},
        {"from": "Manual, p. <7>\nand 8"},
    )
    assert [about.evidence(case) for case in about.cases] == [{"lid": "on", "hiss": "yes"}, {}]


def facts(path):
    """Each element outside the layout, with its place, its attributes and its words."""

    def within(element, place):
        words = [word.removesuffix(".0") for word in (element.text or "").split()]
        yield (place := (*place, element.tag, *sorted(element.attrib.items()))), tuple(words)
        for child in element:
            yield from within(child, place)

    root = ElementTree.parse(path).getroot()
    return {root.get("id"), *(fact for part in root if part.tag != "extensions" for fact in within(part, ()))}


def test_they_go_back_as_they_came_also_through_json_and_a_builder(tmp_path):
    net = load_text(tmp_path, "xdsl", DIAGNOSIS_XDSL)
    assert not said_on_saving(net, tmp_path / "a.json")
    copy = db.load(tmp_path / "a.json").edit().build()
    assert copy.annotations == net.annotations
    assert not said_on_saving(copy, tmp_path / "a.xdsl")
    assert facts(tmp_path / "a.xdsl") == facts(tmp_path / "network.xdsl")


def test_they_follow_the_builders_changes(tmp_path):
    b = load_text(tmp_path, "xdsl", DIAGNOSIS_XDSL).edit()
    b.rename("lid", "the lid")
    b.rename_state("hiss", "yes", "loud!")
    b.rename_state("hiss", "no", "quiet")
    b.remove_state("valve", "worn")
    b.set_rows("hiss", {"ok": [0.9, 0.1]})
    net = b.build()
    about = net.annotations
    assert about.evidence('May "24') == {"the lid": "on", "hiss": "loud!"}
    assert (about["valve"].diagnosis.fault_states, about["hiss"].diagnosis.default_state) == (
        ("stuck",),
        "quiet",
    )
    copy = db.load(save_quietly(net, tmp_path / "a.xdsl"))
    assert (copy, copy.annotations["valve"]) == (net, about["valve"])
    assert copy.annotations["valve"].diagnosis.cost_given[(("the lid", "off"),)] == 12.5
    assert copy.annotations.evidence('May "24') == about.evidence('May "24')
    b.remove("the lid")
    assert "the cost of 'valve' is lost" in said_on_saving(b.build(), tmp_path / "a.xdsl")


def test_other_formats_name_them(tmp_path):
    said = said_on_saving(load_text(tmp_path, "xdsl", DIAGNOSIS_XDSL), tmp_path / "a.net")
    assert "diagnostic roles and costs, saved cases, properties and deterministic nodes" in said


@pytest.mark.parametrize(
    ("old", "new", "reason", "line", "variable"),
    [
        ("30 12.5", "30", "1 costs, but needs 2", 14, "valve"),
        ("30 12.5", "30 nan", "finite", 14, "valve"),
        ('"target"', '"suspect"', "'suspect' is not supported", 4, "valve"),
    ],
)
def test_broken_costs_and_roles_are_refused(tmp_path, old, new, reason, line, variable):
    assert_refused(tmp_path, "xdsl", changed(DIAGNOSIS_XDSL, old, new), reason, line, variable)


@pytest.mark.parametrize(
    "damage",
    [{"role": "x"}, {"fault_states": ["x"]}, {"cost": "x"}, {"cost_given": {"mapping": [[1, 2]]}}, {"x": 1}],
)
def test_a_damaged_diagnosis_in_json_names_its_variable(tmp_path, damage):
    document = json.loads(save_quietly(GARDEN, tmp_path / "a.json").read_text())
    document["model"]["variables"][0]["diagnosis"] = damage
    with pytest.raises(db.FormatError, match="variable 'rain'"):
        load_text(tmp_path, "json", json.dumps(document))


@pytest.mark.parametrize(
    ("extension", "text", "old", "new", "named"),
    [
        ("bif", samples.BIF, "high };", "high }; property cost = 3;", "the property 'cost'"),
        ("bif", samples.BIF, "garden {", "garden { property by = me;", "the property 'by'"),
        ("bif", samples.BIF, "table 0.2", "property by = me; table 0.2", "the property 'by'"),
        ("xml", samples.XMLBIF, "a = 1", "a = 1", "the property 'a'"),
        ("xml", samples.XMLBIF, "<NAME>rain", "<UNIT>mm</UNIT><NAME>rain", "<unit> in <variable>"),
        ("net", samples.NET, "experience", "fading", "'fading'"),
        (
            "net",
            samples.NET,
            '"Rain?";',
            '"Rain?"; HR_Group = "1"; Cost = "3";',
            "(HR_...) and 'Cost'",
        ),
        ("oobn", f"class c {{ outputs = (); {samples.NET} }}", "()", "(wet)", "'outputs'"),
        ("dne", samples.DNE, "node hose {", "node hose { measure = RATIO;", "'measure'"),
        ("dne", samples.DNE, "node hose {", 'node hose { user U1 { Q = "1"; };', "the user field 'Q'"),
        ("dne", samples.DNE, "ElimOrder", "NodeSet Wet {Nodes = (wet);}; ElimOrder", "the nodeset Wet"),
        (
            "dne",
            samples.DNE,
            "node NOTE1",
            "node Depth { kind = CONSTANT; }; node NOTE1",
            "the names of constant nodes",
        ),
        ("xdsl", samples.XDSL, "</name>", '</name><interior color="ff0000"/>', "the color of <interior>"),
        ("xdsl", samples.XDSL, "</name>", "</name><question>Wet?</question>", "<question> in <node>"),
        ("xdsl", samples.XDSL, "<nodes>", "<algparams/><nodes>", "<algparams> in <smile>"),
        ("xdsl", DIAGNOSIS_XDSL, 'state="on"', 'state="ajar"', "the evidence on 'lid'"),
    ],
    ids=lambda value: value[:12],
)
def test_what_is_not_read_is_named_on_saving(tmp_path, extension, text, old, new, named):
    net = load_text(tmp_path, extension, changed(text, old, new)).edit().build()
    for target in (extension, "json"):
        assert named in said_on_saving(net, tmp_path / f"a.{target}")


@pytest.mark.parametrize("extension", ["bif", "xml", "net", "oobn", "xdsl", "dne"])
def test_our_own_files_have_nothing_unread_and_keep_their_name(tmp_path, extension):
    named = samples.ANNOTATED.replace(annotations=replace(samples.ANNOTATED.annotations, name="Yard"))
    about = db.load(save_quietly(named, tmp_path / f"a.{extension}")).annotations
    assert (about.unread, about.name) == ((), "" if extension == "net" else "Yard")


@pytest.mark.parametrize("extension", ["net", "dne"])
def test_experience_survives_with_padding_and_odd_names(tmp_path, extension):
    parents = {"a b": [], "one": [], "c": ["one", "a b"]}
    tables = {"a b": [0.5, 0.5], "one": [1], "c": [[[0.1, 0.2]], [[0.9, 0.8]]]}
    experience = {"a b": 7, "one": 7, "c": [[3, 4.5]]}
    net = db.BayesNet(
        parents, tables, {"a b": ["x", "y"], "one": ["z"], "c": ["x", "y"]}, experience=experience
    )
    assert "counts of the rows" in said_on_saving(net, tmp_path / "plain.net")
    assert "experience" not in (tmp_path / "plain.net").read_text()
    net = net.replace(
        annotations=db.Annotations(variables=dict.fromkeys(parents, db.Annotation(form="counted")))
    )
    assert "counts" not in said_on_saving(net, tmp_path / f"a.{extension}")
    assert {
        v: rows.tolist() for v, rows in db.load(tmp_path / f"a.{extension}").experience.items()
    } == experience


def test_hugins_experience_goes_back_as_it_came(tmp_path):
    copy = db.load(save_quietly(load_text(tmp_path, "net", samples.NET), tmp_path / "a.net"))
    assert copy.experience == {"hose": 10}
