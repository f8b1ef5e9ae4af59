"""Drawings, reports and `info` use what a network says for people."""

import json

import pytest

import diffbayes as db
from diffbayes import plot
from diffbayes.plot.layout import arrange
from diffbayes.report import case_report
from tests.formats.samples import ANNOTATED
from tests.helpers import run_cli


def test_a_drawing_has_the_titles_in_their_places():
    b = ANNOTATED.edit()
    b.annotate("wet", title="Lawn", position=(200, -100))
    texts = {t.get_text(): t.get_position() for t in plot.network(b.build()).figure.axes[0].texts}
    assert {"Dry", "Rain?", "Lawn"} <= texts.keys()
    assert texts["Rain?"][0] < texts["Lawn"][0] < texts["hose"][0]
    assert texts["Lawn"][1] > texts["Rain?"][1]


@pytest.mark.parametrize("positions", [[(0, 0)] * 3, [(0, 0), (1, 1), (900, 900)], [(0, 0), None, (9, 9)]])
def test_positions_that_are_of_no_use_give_way_to_layers(positions):
    given = [(80, 40)] * 3, [(0, 1), (1, 2)], True
    assert arrange(*given, positions)[:2] == arrange(*given)[:2]


def test_a_report_shows_titles_and_descriptions_as_text():
    b = ANNOTATED.edit()
    b.annotate("wet", title="<b>Lawn</b>", description="<script>x</script>", state_titles={"yes": "Soaked"})
    page = case_report(b.build(), "rain", {"wet": "yes"}, states={"rain": "no"})
    assert "The probability of <bdi>Rain?</bdi> = <bdi>Dry</bdi>" in page
    assert "&lt;b&gt;Lawn&lt;/b&gt;</bdi> = <bdi>Soaked</bdi> speaks most against" in page
    assert "&lt;script&gt;x" in page
    assert "<bdi>The garden</bdi> has 3 variables" in page
    assert not [text for text in ("<script>", "<b>", ">rain<", ">wet<", "wet\xa0=") if text in page]


def test_variables_that_share_a_title_are_told_apart():
    about = db.Annotations(variables={"a": db.Annotation("Same\nthing"), "b": db.Annotation("Same thing")})
    assert [about.shown(v) for v in "abc"] == ["Same thing (a)", "Same thing (b)", "c"]


def test_info_prints_a_table(tmp_path):
    db.save(ANNOTATED, path := tmp_path / "a.json")
    lines = [line.split() for line in run_cli("info", path, "WET").out.splitlines()]
    assert lines[-7] == ["rain", "hose", "yes", "no"]
    assert lines[-2] == ["no", "low", "0.4", "0.6"]
    rows = json.loads(run_cli("info", path, "wet", "--json").out)["rows"]
    assert rows[4] == {"given": {"rain": "no", "hose": "low"}, "probabilities": [0.4, 0.6]}
    assert "Rain?" in run_cli("info", path).out
    result = run_cli("info", path, "wat")
    assert (result.code, "Did you mean 'wet'" in result.err) == (1, True)
