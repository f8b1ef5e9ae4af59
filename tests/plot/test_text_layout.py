import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from diffbayes.plot.text_layout import FONT, fitted, fonts_for, text_width


@given(st.text(st.sampled_from("iW _-血é\n"), max_size=120), st.integers(40, 250), st.integers(1, 3))
def test_a_fitted_name_keeps_to_its_room_and_loses_nothing_unmarked(name, width, lines):
    result = fitted(name, width, 10, lines)
    assert text_width(result, 10) <= width + 1e-6
    assert result.count("\n") < lines
    assert "…" in result or "".join(result.split()) == "".join(name.replace("\n", r"\n").split())


@pytest.mark.parametrize("weight", ["normal", "bold"])
def test_widths_are_those_that_matplotlib_draws(weight):
    text, font = "Hypovolemia 12.5% (mild)", FontProperties(family=[FONT], weight=weight, size=10)
    drawn = text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]
    assert text_width(text, 10, weight == "bold") == pytest.approx(drawn, rel=0.03)


def test_another_font_is_found_only_for_what_the_usual_one_lacks():
    assert fonts_for("Привет") == ([], set())
    families, lacking = fonts_for("\N{SCRIPT SMALL G}")  # the STIX fonts come with Matplotlib
    assert (len(families), lacking) == (1, set())
