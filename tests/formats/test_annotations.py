"""Titles, descriptions, positions, notes and intervals, through each format."""

import re
from dataclasses import replace
from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import diffbayes as db
from tests.formats.samples import ANNOTATED, GARDEN, NET, XDSL, changed, load_text, save_quietly
from tests.formats.test_names import AWKWARD
from tests.helpers import run_cli

CAPTIONED = ["xdsl", "net", "oobn", "dne", "json"]


def trip(net, folder, format):
    return db.load(save_quietly(net, folder / "trip", format=format), format=format)


@pytest.mark.parametrize("format", CAPTIONED)
def test_annotations_survive(tmp_path, format):
    notes = () if format in ("net", "oobn") else ANNOTATED.annotations.notes
    copy = trip(ANNOTATED, tmp_path, format)
    assert (copy, copy.intervals) == (ANNOTATED, ANNOTATED.intervals)
    assert copy.annotations == replace(ANNOTATED.annotations, notes=notes)


texts = st.sampled_from([*AWKWARD, "a node b", "\\n", "a\\", "hose", "low"]) | st.text(max_size=8)


@pytest.mark.parametrize("format", CAPTIONED)
@settings(max_examples=30)
@given(title=texts, description=texts, state_title=texts)
def test_any_text_stays_text(tmp_path_factory, format, title, description, state_title):
    b = GARDEN.edit()
    b.rename("hose", "hose!")
    b.rename_state("hose!", "low", "low%")
    b.annotate("hose!", title=title, description=description, state_titles={"low%": state_title})
    net = b.build()
    copy = trip(net, tmp_path_factory.getbasetemp(), format)
    assert (copy, copy.annotations) == (net, net.annotations)


@pytest.mark.parametrize("format", [*CAPTIONED, "bif", "bif-quoted", "xmlbif"])
@pytest.mark.parametrize(
    "intervals",
    [
        db.Intervals([-1e-7, 2.5]),
        db.Intervals([0, 1], 0, 1),
        db.Intervals([3], 0, 9, whole=True, right_closed=True),
        db.Intervals([1.7e9], kind="date"),
        db.Intervals([], 1, 2),
        db.Intervals([1], 0, 2, open_ends="high"),
        db.Intervals([0, 1], 0, 1, right_closed=True),
    ],
)
def test_intervals_survive(tmp_path, format, intervals):
    net = db.BayesNet({"x": []}, {"x": np.full(len(intervals), 1 / len(intervals))}, cuts={"x": intervals})
    copy = trip(net, tmp_path, format)
    assert (copy, copy.intervals, copy.annotations) == (net, {"x": intervals}, db.Annotations())


@pytest.mark.parametrize("extension", ["net", "dne"])
@pytest.mark.parametrize("low", [None, -1])
def test_right_closed_intervals_mean_the_same_to_other_tools(tmp_path, extension, low):
    intervals = db.Intervals([-1, 0, 0.7, 18], low, 30, right_closed=True)
    net = db.BayesNet({"x": []}, {"x": [0.2] * 5}, cuts={"x": intervals})
    text = save_quietly(net, tmp_path / f"a.{extension}").read_text()
    seen = load_text(tmp_path, extension, text.replace("diffbayes_names", "unknown")).intervals["x"]
    assert not seen.right_closed
    assert seen.positions(np.array([-1, -0.5, 0, 1e-9, 0.7, 18, 18.001])).tolist() == [0, 1, 1, 2, 2, 3, 4]


def test_a_note_of_an_earlier_release_keeps_its_meaning(tmp_path):
    note = "intervals.a6c900ad=" + quote('[[1,5],0,9,"number",false,true]')
    declaration = f'(off low high); subtype = interval; state_values = (0 1 5 9); diffbayes_names = "{note}"'
    intervals = load_text(tmp_path, "net", changed(NET, "(off low high)", declaration)).intervals["hose"]
    assert intervals == db.Intervals([1, 5], 0, 9, right_closed=True, open_ends="both")


@pytest.mark.parametrize("format", ["bif", "bif-quoted", "xmlbif"])
def test_bif_keeps_positions(tmp_path, format):
    copy = trip(ANNOTATED, tmp_path, format).annotations
    assert copy.variables == {v: db.Annotation(position=ANNOTATED.annotations[v].position) for v in copy}
    assert len(copy.variables) == 3


def test_an_edit_in_another_tool_wins_over_the_note(tmp_path):
    b = db.NetworkBuilder()
    b.add("x", cuts=db.Intervals([3], whole=True), table=[0.5, 0.5], description='a "node b"')
    text = save_quietly(b.build(), tmp_path / "a.net").read_text()
    net = load_text(tmp_path, "net", changed(changed(text, "a 'Node b'", "new"), "y 3 i", "y 4 i"))
    assert (net.annotations["x"].description, net.cuts["x"]) == ("new", [4])
    text = save_quietly(b.build(), tmp_path / "a.xdsl").read_text()
    with pytest.warns(UserWarning, match="'x' were changed, so they are no longer intervals"):
        assert not load_text(tmp_path, "xdsl", changed(text, '"lt_3"', '"few"')).intervals


def test_a_new_variable_goes_below_the_layout(tmp_path):
    b = ANNOTATED.edit()
    b.add("mud", ["no", "yes"], table=[1, 0])
    copy = trip(b.build(), tmp_path, "xdsl").annotations
    assert copy["wet"] == ANNOTATED.annotations["wet"]
    assert copy["mud"].position[1] > max(copy[v].position[1] for v in ANNOTATED.variables)


def test_genies_captions_are_read_also_in_submodels(tmp_path):
    shapes = (
        '<node id="rain"><name>rain</name><position>10 20 31 40</position><comment>a &lt; b</comment></node>'
        '<submodel id="s"><node id="hose"><name>Hose</name><position>1 2 3 4</position></node></submodel>'
        "<textbox><caption>Hello</caption><position>0 0 2 2</position></textbox></genie>"
    )
    text = changed(changed(XDSL, "</genie>", shapes), '"off"/>', '"off" label="Shut"/>')
    about = load_text(tmp_path, "xdsl", changed(text, '"low"/>', '"low" label="F5"/>')).annotations
    assert about.variables == {
        "rain": db.Annotation("", "a < b", (20.5, 30)),
        "hose": db.Annotation("Hose", state_titles={"off": "Shut"}),
        "wet": db.Annotation("Wet grass"),
    }
    assert about.notes == (db.Annotation("Hello", position=(1, 1)),)


def test_hugins_captions_are_read_and_its_y_axis_is_turned(tmp_path):
    text = changed(NET, '"Rain?";', '"Rain?"; HR_Desc = "a\\nb"; HR_State_1 = "Dry"; position = (5 90);')
    about = load_text(tmp_path, "net", text).annotations
    assert about.description == '50% of a "garden"; {more}'
    assert about["rain"] == db.Annotation("Rain?", "a\nb", (5, -2), {"no": "Dry"})
    assert about["hose"].position == (1, 90)


def test_hugins_interval_nodes_take_numbers(tmp_path):
    declaration = '("" "" ""); subtype = interval; state_values = (0 0 5 infinity)'
    net = load_text(tmp_path, "net", changed(NET, "(off low high)", declaration))
    assert [net._state_labels("hose").index(x) for x in (0, 1e-9, 5, 99)] == [0, 1, 2, 2]
    assert "state_values = (0 0 5 infinity);" in save_quietly(net, tmp_path / "a.net").read_text()


@pytest.mark.parametrize(
    ("extension", "lost"),
    [
        ("json", None),
        ("xdsl", "quantiles of intervals and marks on undecided arcs"),
        ("net", "notes, quantiles of intervals and marks"),
        ("bif", "titles, descriptions, titles of states, notes, quantiles"),
        ("uai", "titles, descriptions, titles of states, positions, notes, intervals, quantiles"),
    ],
)
def test_convert_says_what_is_lost(tmp_path, extension, lost):
    cuts = {"hose": replace(ANNOTATED.intervals["hose"], means=[0.5, 2, 7])}
    db.save(ANNOTATED.replace(cuts=cuts, undecided=[("rain", "wet")]), tmp_path / "a.json")
    said = run_cli("convert", tmp_path / "a.json", tmp_path / f"b.{extension}").err
    assert f"the {extension} format loses the network's {lost}" in said if lost else "warning" not in said


@pytest.mark.parametrize(
    ("old", "new"), [('"Rain?"', "7"), ("[100.0, 50.0]", "[1]"), ('[null, "Dry"]', '["Dry"]')]
)
def test_damaged_annotations_in_json_name_their_variable(tmp_path, old, new):
    text = save_quietly(ANNOTATED, tmp_path / "a.json").read_text()
    with pytest.raises(db.FormatError, match="variable 'rain'"):
        load_text(tmp_path, "json", changed(text, old, new))


def test_fitting_the_tables_keeps_the_annotations():
    rows = pd.DataFrame({"rain": ["yes", "no"] * 3, "hose": [0.5, 2, 9] * 2, "wet": "yes"})
    assert db.fit_tables(ANNOTATED, rows).annotations == ANNOTATED.annotations


def captions(about):
    return about.title, about.description, {v: replace(about[v], position=None) for v in about}


def test_other_tools_files_survive_a_round_trip(data, tmp_path):
    paths = [path for folder in ("xdsl", "net", "netica") for path in data.glob(f"formats/{folder}/*")]
    paths = [path for path in paths if not re.match("unsupported|cost-of-testing", path.name)]
    assert len(paths) == 25
    for path in paths:
        net = db.load(path)
        copy = db.load(save_quietly(net, tmp_path / path.name))
        assert (copy, copy.annotations.notes) == (net, net.annotations.notes), path
        has_layout = bool(re.search("position|center", path.read_text("latin-1")))
        assert all(net.annotations[v].position for v in net.variables) == has_layout, path
        assert captions(copy.annotations) == captions(net.annotations), path
        if has_layout:
            before, after = (np.array([n.annotations[v].position for v in n.variables]) for n in (net, copy))
            assert np.array_equal(before, after), path
