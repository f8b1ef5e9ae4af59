"""What every chart shares: its colours, its style, its title and its labels."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from diffbayes.plot.text_layout import FONT, fitted

# Okabe and Ito's blue and orange differ in lightness too. No meaning rests on colour alone.
BLUE = "#0072b2"
ORANGE = "#e69f00"
PALE_BLUE = "#a6d2ee"
PALE_ORANGE = "#fcefd0"
INK = "#1f2933"
GREY = "#66707a"
PALE_GREY = "#e6e9ec"

TEXT_SIZE = 10
LABEL_SIZE = 9.5
CHART_WIDTH = 600
"""Like every length in this package, in points."""

_STYLE = {
    "font.family": "sans-serif",
    "font.sans-serif": [FONT, "Helvetica", "Arial"],
    "font.size": TEXT_SIZE,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "diffbayes",
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
    **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), GREY),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "legend.frameon"), False),
    "date.converter": "concise",
    "axes.axisbelow": True,
    "grid.color": PALE_GREY,
}


@contextmanager
def house_style() -> Iterator[None]:
    """Also a decorator. It holds off the user's settings, under which a name could be taken for TeX."""
    with matplotlib.style.context(["default", _STYLE]):
        yield


def chart(title: str, height: float, width: float = CHART_WIDTH) -> Figure:
    """An empty figure with a title, and `height` points below that."""
    heading = fitted(title, width - 20, TEXT_SIZE + 1, lines=2, bold=True)
    figure = Figure((width / 72, (height + 26 + 14 * heading.count("\n")) / 72), layout="constrained")
    figure.suptitle(heading, x=6 / width, ha="left", size=TEXT_SIZE + 1, weight="bold")
    return figure


def label_beside(axes: Axes, point: tuple[float, float], text: str, to_right: bool, **style: Any) -> None:
    offset, side = ((4, 0), "left") if to_right else ((-4, 0), "right")
    style = {"va": "center", "size": LABEL_SIZE, **style}
    axes.annotate(text, point, offset, textcoords="offset points", ha=side, **style)
