"""Edits, their history, and saving, as the page asks for them."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import diffbayes as db
from diffbayes.explorer import saving
from diffbayes.explorer.routes import EXPLORING
from diffbayes.explorer.session import Session
from tests.explorer import models
from tests.helpers import expanded, random_noisy_network

ASIA = db.examples.asia()


class Editing:
    def __init__(self, model, path=None):
        self.session = Session(model, file=path and saving.ModelFile(path))

    def __call__(self, route, **body):
        body = {"revision": self.session.current[0]} | body
        reply = EXPLORING[route](self.session, json.dumps(body))
        return json.loads(reply.body)

    def attempt(self, action, **arguments):
        return self("edit", label=action, actions=[[action, arguments]])

    def make(self, action, **arguments):
        assert "message" not in (reply := self.attempt(action, **arguments)), reply
        return self.session.model

    def save(self, name, accepted=()):
        return self("save", name=name, accepted=accepted)


@settings(max_examples=15)
@given(st.integers(0, 100_000))
def test_a_grid_gives_back_the_node_that_it_came_from(seed):
    net = random_noisy_network(seed)
    editing = Editing(net)
    for v in net.variables:
        rows = editing("definition", variable=v)["rows"]
        assert_allclose(editing.make("set_rows", variable=v, rows=rows).tables[v], net.tables[v], atol=1e-15)
    assert editing.session.model.noisy.keys() == net.noisy.keys()


def test_a_grid_has_the_rows_of_the_tables_frame():
    net = db.examples.student()
    assert Editing(net)("definition", variable="grade")["rows"] == net.table("grade").to_numpy().tolist()


def test_a_table_becomes_the_noisy_node_that_it_was_expanded_from():
    causes = {"a": {"low": [0.1, 0.3, 0.6], "high": [0.5, 0.3, 0.2]}, "b": [0.2, 0.2, 0.6]}
    node = db.noisy_max(causes, [0.01, 0.09, 0.9], off={"x": "none", "a": "off"})
    states = {"a": ["low", "off", "high"], "b": ["yes", "no"], "x": ["severe", "mild", "none"]}
    net = db.BayesNet(
        {"a": [], "b": [], "x": ["a", "b"]}, {"a": [0.2, 0.3, 0.5], "b": [0.5, 0.5], "x": node}, states
    )
    editing = Editing(expanded(net))
    found = editing.make("make_noisy", variable="x", off={"x": "none", "a": "off"})
    for (_, table), (_, expected) in zip(found.parameters, net.parameters, strict=True):
        assert_allclose(table, expected, atol=1e-11)
    assert not editing.make("make_table", variable="x").noisy


def test_cells_keep_the_parameters_that_they_name():
    editing = Editing(models.pump())
    editing.make("set_parameter", name="p", value=0.25)
    editing.make("set_rows", variable="seal", rows=[[0.98, 0.02], ["1 - p", "p"]])
    editing.make("set_rows", variable="drip", rows=[["1 - p / 10", "p / 10"], [0.1, 0.9]])
    assert editing("definition", variable="seal")["rows"] == [[0.98, 0.02], ["1 - p", "p"]]
    net = editing.make("set_parameter", name="p", value=0.5)
    assert (net.tables["seal"][1, 1], net.noisy["drip"].leak[1]) == (0.5, 0.05)
    assert "seal" in editing.attempt("remove_parameter", name="p")["message"]


def test_removing_an_arc_keeps_the_childs_marginal():
    net = Editing(ASIA).make("remove_arc", parent="either", child="xray")
    assert net.tables["xray"] == pytest.approx(db.Engine(ASIA).query().array("xray"))


def test_a_state_that_is_certain_in_some_row_goes_into_its_neighbour():
    editing = Editing(ASIA)
    editing.make("add_state", variable="either", state="unknown")
    net = editing.make("remove_state", variable="either", state="yes")
    assert db.Engine(net).query()["either"] == {"no": 1, "unknown": 0}


def test_unsaved_work_is_kept_elsewhere_if_its_folder_is_gone(tmp_path, monkeypatch):
    monkeypatch.setattr(saving, "mkdtemp", lambda prefix: tmp_path)
    assert db.load(saving.ModelFile(tmp_path / "gone" / "asia.bif").rescue(ASIA)) == ASIA


def test_every_kind_of_node_can_be_added_and_asked():
    editing = Editing(db.BayesNet({}, {}))
    for kind in ("chance", "number", "decision"):
        editing.make("add", variable=kind, kind=kind)
        assert kind in editing("query")["marginals"]
    editing.make("add_intervals", variable="age", cuts=[0])
    editing.make("add_cut", variable="age", cut=65)
    editing.make("remove_state", variable="age", state="<0")
    editing.make("add", variable="gain", kind="utility")
    editing.make("add_arc", parent="decision", child="gain")
    editing.make("set_rows", variable="gain", rows=[[1], [7]])
    assert editing("query")["policy"]["expected_utility"] == pytest.approx(7)
    editing.make("set_formula", variable="gain", formula="number + (3 if decision == 'no' else 0)")
    assert editing("query")["policy"]["expected_utility"] == pytest.approx(3, abs=0.01)
    assert editing.make("make_table", variable="chance").states["age"] == ("<65", ">=65")


@pytest.mark.parametrize(
    ("action", "arguments", "words"),
    [
        ("add_arc", {"parent": "xray", "child": "asia"}, "form a cycle"),
        ("rename", {"variable": "lung", "name": "tub"}, "already a variable 'tub'"),
        ("rename", {"variable": "lung", "name": " "}, "cannot be empty"),
        ("set_rows", {"variable": "lung", "rows": [[0.5, 0.6], [0.5, 0.5]]}, "smoke=yes sums to 1.1"),
        ("set_rows", {"variable": "lung", "rows": [[0.5, 0.5]]}, "needs 2 rows"),
        ("set_rows", {"variable": "lung", "rows": [["", 1], [0, 1]]}, "empty cell"),
        ("set_rows", {"variable": "lung", "rows": [["oops", 1], [0, 1]]}, "oops"),
        ("set_formula", {"variable": "lung", "formula": "__import__('os')"}, "formula"),
        ("remove_state", {"variable": "either", "state": "maybe"}, "unknown state"),
        ("set_cost", {"variable": "xray", "cost": -1}, "negative"),
        ("move", {"positions": {"lung": [1]}}, "positions.lung"),
        ("remove", {}, "variable"),
    ],
)
def test_a_refused_edit_changes_nothing(action, arguments, words):
    editing = Editing(ASIA)
    reply = editing("edit", label="", actions=[["remove", {"variable": "dysp"}], [action, arguments]])
    assert words in reply["message"]
    assert editing.session.current == (0, editing.session.saved)


def test_undo_and_redo_walk_through_the_versions():
    editing = Editing(ASIA)
    first = editing.make("remove", variable="dysp")
    editing.make("rename", variable="lung", name="cancer")
    assert editing("undo")["redo"] == "rename"
    assert editing.session.model is first
    assert (editing("undo")["saved"], editing("undo")["undo"]) == (True, None)
    assert editing("redo")["saved"] is False
    assert editing.attempt("describe", title="Chest")["redo"] is None


def test_a_window_that_has_not_seen_an_edit_is_told():
    editing = Editing(ASIA)
    editing.make("remove", variable="dysp")
    assert {editing(route, revision=0)["cause"] for route in ("undo", "query")} == {"conflict"}


def test_saving_names_the_losses_first(tmp_path):
    path = tmp_path / "pump.json"
    editing = Editing(models.pump(), path)
    losses = editing.save("pump.bif")["losses"]
    assert "diagnostic roles and costs" in losses[0]
    assert not list(tmp_path.iterdir())
    assert editing.save("pump.bif", losses)["opened"]["file"] == "pump.bif"
    assert db.load(tmp_path / "pump.bif").variables == models.pump().variables
    assert editing.save("pump.json")["losses"] == []
    assert db.load(path).annotations["seal"].diagnosis.fault_states == ("failed",)


def test_another_programs_file_is_overwritten_only_by_consent(tmp_path):
    db.save(ASIA, path := tmp_path / "asia.bif.gz")
    editing = Editing(db.load(path), path)
    editing.make("remove", variable="dysp")
    (loss,) = editing.save(path.name)["losses"]
    assert "dysp" in db.load(path).variables
    assert editing.save(path.name, [loss])["opened"]["saved"]
    assert "dysp" not in db.load(path).variables
    assert editing.save(path.name)["losses"] == []


@pytest.mark.parametrize("while_writing", [False, True])
def test_a_file_that_changed_meanwhile_is_kept(tmp_path, monkeypatch, while_writing):
    db.save(ASIA, path := tmp_path / "asia.json")
    editing = Editing(ASIA, path)
    if while_writing:
        monkeypatch.setattr(saving, "save", lambda *given: (db.save(*given), path.write_text("theirs")))
    else:
        path.write_text("theirs")
    assert "has changed since it was opened" in editing.save("asia.json")["message"]
    assert [each.read_text() for each in tmp_path.iterdir()] == ["theirs"]


def test_a_model_that_the_format_cannot_hold_leaves_the_file_whole(tmp_path):
    db.save(ASIA, path := tmp_path / "asia.bif")
    editing = Editing(ASIA, path)
    editing.make("add", variable="treat", kind="decision")
    assert editing.save("asia.bif")["message"].startswith("asia.bif: the bif format has no decisions")
    assert np.array_equal(db.load(path).tables["dysp"], ASIA.tables["dysp"])
