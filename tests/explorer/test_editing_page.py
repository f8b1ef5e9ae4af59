"""Editing in a real browser."""

import pytest
from numpy.testing import assert_allclose

import diffbayes as db
from diffbayes.explorer.cases import Case
from tests.explorer import models
from tests.explorer.serving import TICKET

_PASTE = """(cell, text) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", text);
    cell.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true, cancelable: true}));
}"""


def cell(page, row, column):
    return page.page.locator(f'[data-cell="{row} {column}"]')


def paste(page, text, row=0, column=0):
    cell(page, row, column).evaluate(_PASTE, text)
    page.settled()


def drag(page, source, target, by=(0, 0)):
    source.hover()
    page.page.mouse.down()
    box = target.bounding_box()
    page.page.mouse.move(box["x"] + box["width"] / 2 + by[0], box["y"] + box["height"] / 2 + by[1], steps=3)
    page.page.mouse.up()
    page.settled()


def test_a_model_is_built_from_nothing_and_saved(open_page, tmp_path):
    page = open_page(db.BayesNet({}, {}), path=tmp_path / "lawn.json")
    for name in ("rain", "wet"):
        page.press("Add Variable")
        page.page.keyboard.type(name)
        page.keys("Enter")
    drag(page, page.card("rain").locator(".knob"), page.card("wet"))
    page.fill("Name of state 2", "damp")
    page.fill("New state", "soaked")
    paste(page, "90%\t10%\t0\r\n0,1\t0.3\t0.6\r\n")
    page.choose("rain")
    page.fill("yes", "0.2")

    page.press("Add Number")
    page.fill("Name", "growth")
    page.page.get_by_role("button", name="its parameters").click()
    page.fill("New parameter", "gain = 5")
    page.choose("growth")
    page.fill("Formula", "normal(gain if wet == 'soaked' else 0, 1)")
    assert page.number("mean", page.card("growth")) == pytest.approx(0.6)
    page.keys("Control+s")

    net = db.load(tmp_path / "lawn.json")
    assert net.parents == {"rain": (), "wet": ("rain",), "growth": ("wet",)}
    assert net.states["wet"] == ("no", "damp", "soaked")
    assert_allclose(net.tables["wet"].T, [[0.9, 0.1, 0], [0.1, 0.3, 0.6]])
    assert net.tables["rain"].tolist() == [0.8, 0.2]
    assert all(net.annotations[v].position for v in net.variables)
    for card in page.page.locator(".card").all():
        assert card.bounding_box()["y"] > 100  # none was pushed under the buttons


def test_findings_and_places_follow_edits_and_their_undoing(open_page):
    asia = db.examples.asia()
    page = open_page(asia, case=Case(evidence={"smoke": "yes", "dysp": "no"}))
    page.press("Edit")
    start = page.card("smoke").bounding_box()
    heading = page.card("smoke").locator(".heading")
    drag(page, heading, heading, (60, -40))
    page.fill("Name", "smoker")
    page.fill("Name of state 1", "daily")
    assert page.card("smoker").bounding_box()["x"] == pytest.approx(start["x"] + 60, abs=1)
    page.assert_shows(db.Engine(page.client.session.model).query({"smoker": "daily", "dysp": "no"}))
    for _ in range(3):
        page.press("Undo")
    assert page.card("smoke").bounding_box() == start
    page.assert_shows(db.Engine(asia).query({"smoke": "yes", "dysp": "no"}))
    page.keys("Control+y")
    assert page.client.session.model.annotations["smoke"].position

    page.choose("dysp")
    page.keys("Delete")
    assert "retracted 1 finding" in page.text(".notice")
    drag(page, page.card("xray").locator(".knob"), page.card("asia"))
    assert "form a cycle" in page.text(".notice")


def test_a_closed_tab_loses_no_work_not_even_a_row_that_is_half_typed(open_page, browser):
    page = open_page(db.examples.student(), case=Case(evidence={"sat": "high"}))
    page.press("Edit")
    page.choose("grade")
    page.fill("Title", "Final grade")
    with page.page.expect_response(
        lambda reply: "0.9" in (reply.request.post_data or "") and "remember" in reply.url
    ):
        page.fill("A, low, easy", "0.9")
    assert "sums to 1.6, not 1" in page.text(".refusal[role=alert]")
    page.page.goto("about:blank")
    page.page.goto(f"http://127.0.0.1:{page.client.port}/open/{TICKET}")
    assert cell(page.settled(), 0, 0).input_value() == "0.9"
    assert page.text("[data-name=grade] .heading") == "Final grade"
    page.press("Scale to 1")
    net = page.client.session.model
    assert_allclose(net.tables["grade"][:, 0, 0], [9 / 16, 4 / 16, 3 / 16])
    page.assert_shows(db.Engine(net).query({"sat": "high"}))


def test_pasted_headings_place_the_rows_and_a_block_that_does_not_fit_is_refused(open_page):
    page = open_page(db.examples.asia())
    page.press("Edit")
    page.choose("dysp")
    paste(page, "either\tbronc\tno\tyes\nno\tyes\t0.25\t0.75\n")
    paste(page, "0.5\n0.6", row=2)
    assert page.client.session.model.table("dysp")["yes"].tolist() == [0.9, 0.75, 0.5, 0.6]
    paste(page, "0.1\t0.9\n0.2\t0.8", row=3)
    assert "do not fit" in page.text(".refusal[role=alert]")


def test_a_noisy_node_its_role_and_what_a_format_loses(open_page, tmp_path):
    page = open_page(models.pump(), path=tmp_path / "pump.json")
    page.press("Edit")
    page.choose("drip")
    page.page.get_by_label("New parent").select_option("impeller")
    page.press("Add parent")
    page.fill("yes, impeller=damaged alone", "0.4")
    page.fill("Cost of the test", "7")
    page.choose("age")
    page.press("Fault")
    net = page.client.session.model
    assert net.noisy["drip"].causes["impeller"].table[1].tolist() == [0, 0.4]
    assert (net.annotations["drip"].diagnosis.cost, net.annotations["age"].diagnosis.role) == (7, "fault")

    page.press("Save as…")
    page.fill("File name", "pump.bif")
    assert "noisy nodes" in page.text("dialog .note")
    assert not list(tmp_path.iterdir())
    page.press("Save anyway")
    assert_allclose(db.load(tmp_path / "pump.bif").tables["drip"], net.tables["drip"])


def test_a_second_window_catches_up(open_page):
    page = open_page(db.examples.asia())
    page.client.ask("edit", revision=0, label="", actions=[["remove", {"variable": "tub"}]])
    page.click("xray", "yes")
    page.card("tub").wait_for(state="detached")
    page.settled().assert_shows(db.Engine(page.client.session.model).query({"xray": "yes"}))
