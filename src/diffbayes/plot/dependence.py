"""How a variable of a learned network follows each of its parents."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from diffbayes.analysis.dependence import Dependence, Dependences
from diffbayes.inference import Engine
from diffbayes.network import BayesNet, Label
from diffbayes.plot.picture import Picture
from diffbayes.plot.quantities import Quantities
from diffbayes.plot.style import BLUE, PALE_BLUE, house_style
from diffbayes.plot.text_layout import fitted, text_width

_ACROSS = 4
_SIZE = 8.5
_WIDTH = 128
_HEIGHT = 84
_GAP = 18
_LEFT = 62
_TOP = 26
_BELOW = 36
_SLANTED = 40
_MOST_LINES = 6  # states of the child
_MOST_NAMED = 12  # states of a parent
_DASHES = ["-", "--", "-.", ":"]


def curves(net: BayesNet | Engine, variable: Label) -> Picture:
    """For each parent of a learned variable, how the variable follows it while the other parents stay.

    A number has its median within its middle 90%, and any other variable the probability of each state.
    """
    net = net.net if isinstance(net, Engine) else net  # type: ignore[assignment]
    if not (dependences := Dependences.of(net)):
        raise ValueError("curves are drawn for a learned network that has regressions, and no formulas")
    assert isinstance(net, BayesNet)
    if not net.parents[variable := net.variable(variable)]:
        raise ValueError(f"{variable!r} has no parents, so it has no curves")
    return draw_curves(net, dependences, variable)


@house_style()
def draw_curves(net: BayesNet, dependences: Dependences, v: Label) -> Picture:
    found = {parent: dependences(parent, v) for parent in net.parents[v]}
    parents = sorted(found, key=lambda parent: -found[parent].size)
    heights = np.hstack([each.heights for each in found.values()])
    is_number = v in net._numeric or len(heights) < len(net.states[v])
    lines = [] if is_number else [1] if len(heights) == 2 else _liveliest(heights)
    shown = heights[lines] if lines else heights
    margin = 0.06 * np.ptp(shown) or 0.01 * abs(shown.max()) or 1
    low = shown.min() - margin if is_number else 0
    high = shown.max() + margin

    ticks = {u: _ticks(net, u, found[u]) for u in parents}
    step = _HEIGHT + _BELOW + _SLANTED * any(map(_is_crowded, ticks.values()))
    names = [fitted(net.annotations.shown_state(v, net.states[v][at]), 90, _SIZE) for at in lines]
    name = fitted(net.annotations.shown(v), 240, _SIZE)
    title = f"{'Median' if len(heights) > 1 else 'Mean'} of {name}" if is_number else f"Probability of {name}"
    title += f" = {names[0]}" if len(names) == 1 else ", and its middle 90%" if v in net._numeric else ""
    width: float = _LEFT + min(len(parents), _ACROSS) * (_WIDTH + _GAP) + (125 if len(names) > 1 else 0)
    width = max(width, text_width(title, _SIZE + 1, bold=True) + 12)
    height = _TOP + step * -(-len(parents) // _ACROSS)
    figure = Figure((width / 72, height / 72))
    figure.text(4 / width, 1 - 14 / height, title, size=_SIZE + 1, weight="bold")
    for at, parent in enumerate(parents):
        row, column = divmod(at, _ACROSS)
        left = _LEFT + column * (_WIDTH + _GAP)
        bottom = height - _TOP - row * step - _HEIGHT
        axes = figure.add_axes((left / width, bottom / height, _WIDTH / width, _HEIGHT / height))
        _draw(axes, found[parent], lines)
        slant: dict[str, Any] = (
            {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if _is_crowded(ticks[parent]) else {}
        )
        axes.set_xticks(list(ticks[parent]), ticks[parent].values(), **slant)
        axes.set_xlabel(
            fitted(net.annotations.shown(parent), _WIDTH, _SIZE, bold=True), size=_SIZE, weight="bold"
        )
        if is_number:
            levels = Quantities(net.intervals[v], high - low).ticks(low, high, 4)
            axes.set_yticks(list(levels), levels.values())
        else:
            axes.yaxis.set(major_locator=MaxNLocator(4, steps=[1, 2, 5]), major_formatter=PercentFormatter(1))
        axes.set_ylim(low, high)
        axes.grid(axis="y")
        axes.tick_params(labelsize=_SIZE - 1, labelleft=not column, length=2)
    if len(names) > 1:
        figure.legend(figure.axes[0].lines, names, loc="upper right", fontsize=_SIZE, borderaxespad=1.5)
    return Picture(figure, f"How {net.annotations.shown(v)} follows each of its parents")


def _liveliest(heights: np.ndarray) -> list[int]:
    return sorted(np.argsort(-np.ptp(heights, axis=1), kind="stable")[:_MOST_LINES].tolist())


def _ticks(net: BayesNet, parent: Label, found: Dependence) -> dict[float, str]:
    if not found.is_by_state:
        low, high = found.values[[0, -1]]
        return Quantities(net.intervals[parent], high - low).ticks(low, high, 3) if low < high else {}
    named = list(enumerate(net.states[parent]))[:: -(-len(found.values) // _MOST_NAMED)]
    return {at: fitted(net.annotations.shown_state(parent, state), 64, _SIZE - 1) for at, state in named}


def _is_crowded(ticks: dict[float, str]) -> bool:
    return len(ticks) * max((text_width(text, _SIZE - 1) + 2 for text in ticks.values()), default=0) > _WIDTH


def _draw(axes: Axes, found: Dependence, lines: list[int]) -> None:
    """The chances of the states at `lines`; or without any, a number."""
    x = found.values
    heights = found.heights
    if not lines and len(heights) > 1:
        if found.is_by_state:
            axes.vlines(x, *heights[1:], color=PALE_BLUE, linewidth=5)
        else:
            axes.fill_between(x, *heights[1:], color=PALE_BLUE, linewidth=0)
    colours = colormaps["viridis"](np.linspace(0, 0.85, len(lines))) if len(lines) > 1 else [BLUE]
    for at, line in enumerate(lines or [0]):
        dash = "" if found.is_by_state and len(lines) < 2 else _DASHES[at % len(_DASHES)]
        marker = "o" if found.is_by_state else ""
        axes.plot(x, heights[line], color=colours[at], linestyle=dash, marker=marker, markersize=3.5, lw=1.4)
    if found.is_by_state:
        axes.set_xlim(-0.5, len(x) - 0.5)
