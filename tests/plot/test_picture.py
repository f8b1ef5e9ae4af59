import subprocess
import sys
from itertools import combinations

import matplotlib
import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread

import diffbayes as db
from diffbayes import plot
from diffbayes.plot.style import BLUE, GREY, INK, ORANGE, PALE_BLUE, PALE_GREY, PALE_ORANGE
from tests.plot.awkward import texts

# On linear RGB, from Machado, Oliveira and Fernandes (2009).
EYES = {
    "typical": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


def one_box(name):
    return plot.network(db.BayesNet({name: []}, {name: [0.5, 0.5]}))


def contrast(one, other, eye):
    """The ratio of luminances by which the Web Content Accessibility Guidelines judge."""
    rgb = np.array([to_rgb(one), to_rgb(other)])
    linear = np.where(rgb < 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    luminances = (linear @ np.transpose(eye)).clip(0, 1) @ [0.2126, 0.7152, 0.0722] + 0.05
    return luminances.max() / luminances.min()


@pytest.mark.parametrize("eye", EYES.values(), ids=EYES)
def test_colours_differ_even_in_lightness_to_colour_blind_eyes(eye):
    assert all(contrast(*pair, eye) > 1.6 for pair in combinations([BLUE, ORANGE, PALE_GREY], 2))
    lettering = [("white", BLUE), ("black", ORANGE), (GREY, "white")]
    lettering += [(INK, ground) for ground in (PALE_BLUE, PALE_GREY, PALE_ORANGE)]
    assert all(contrast(*pair, eye) > 4.4 for pair in lettering)


def test_a_picture_is_saved_by_its_extension_and_shows_in_jupyter(tmp_path):
    picture = plot.network(db.examples.asia(), {"xray": "yes"})
    picture.save(tmp_path / "net.PNG")
    picture.save(tmp_path / "net.svg")
    assert np.isclose(imread(tmp_path / "net.PNG")[..., :3], to_rgb(ORANGE), atol=0.01).all(axis=2).any()
    assert (tmp_path / "net.svg").read_text("utf-8") == picture._repr_svg_()
    with pytest.raises(ValueError, match=r"\.svg or \.png"):
        picture.save(tmp_path / "net.gif")
    assert len(list(tmp_path.iterdir())) == 2


def test_the_users_matplotlib_settings_neither_count_nor_change():
    expected = one_box("$a_b$").svg()
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30, "savefig.bbox": "tight"}):
        assert one_box("$a_b$").svg() == expected
        assert matplotlib.rcParams["font.size"] == 30


def test_control_characters_are_spelled_out():
    assert r"a\x00\n\u202e\ud800" in texts(one_box("a\0\n\u202e\ud800"))


@pytest.mark.filterwarnings("error")
def test_a_character_that_no_font_has_is_kept_in_svg_and_warned_of_in_png():
    picture = one_box("\U0010fffd")
    assert "\U0010fffd" in texts(picture)
    with pytest.warns(UserWarning, match="SVG keeps the text") as caught:
        picture.png()
    assert len(caught) == 1


@pytest.mark.parametrize("lacking", ["matplotlib", "pygraphviz"])
def test_without_the_extra_the_command_names_it_in_one_line(lacking, tmp_path):
    script = f"import sys; sys.modules[{lacking!r}] = None; from diffbayes.cli import main; main()"
    command = [sys.executable, "-c", script, "report", "asia", "-t", "lung", "-o", tmp_path / "r.html"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert 'the extra "plot"' in done.stderr
