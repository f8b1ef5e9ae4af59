"""Posteriors over time."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator, PercentFormatter

from diffbayes.errors import counted, listed
from diffbayes.inference import BatchPosterior
from diffbayes.inference.figures import Figure
from diffbayes.network import Label, Labels
from diffbayes.plot.picture import Picture
from diffbayes.plot.style import BLUE, GREY, INK, LABEL_SIZE, ORANGE, PALE_BLUE, TEXT_SIZE, chart, house_style
from diffbayes.plot.text_layout import fitted

MAX_PANELS = 12
MAX_POINTS = 1000
_LINES = ((BLUE, "-"), (ORANGE, "--"), (INK, ":"), (GREY, "-."))
_MAX_NAMED_STATES = 12
_NAME_WIDTH = 110
_VAGUE = 20  # times the usual width of a band
BAND = (Figure("mean"), Figure("quantile", 0.05), Figure("quantile", 0.95))


@house_style()
def timeline(
    posteriors: BatchPosterior | pd.DataFrame, variables: Iterable[Label] | Label | None = None
) -> Picture:
    """The posteriors of one sequence, with a panel for each variable: lines, or shades for over 4 states.

    They come from a dynamic network's `filter` or `smooth`, or are some rows of their `to_frame()`. A
    formula's number is its mean within its middle 90%, or dots where it is known. An index of rising numbers
    or dates is the time axis. Of more than 1,000 steps, neighbours are averaged.
    """
    frame = posteriors if not isinstance(posteriors, BatchPosterior) else traced(posteriors, variables)
    if not isinstance(frame, pd.DataFrame) or frame.columns.nlevels != 2:
        raise TypeError("a timeline needs the result of `filter` or `smooth`, or its `to_frame()`")
    known = Labels(dict.fromkeys(v for v, _ in frame.columns), "variable")
    shown = list(known.labels) if variables is None else known.named(variables)
    if not (0 < len(shown) <= MAX_PANELS and len(frame)):
        raise ValueError(
            f"a timeline shows 1 to {MAX_PANELS} variables and at least one step, not {len(shown)} and "
            f"{len(frame)}"
        )
    index = frame.index.tz_localize(None) if isinstance(frame.index, pd.DatetimeIndex) else frame.index
    if not (index.dtype.kind in "iufM" and index.is_monotonic_increasing and index.is_unique):
        index = pd.RangeIndex(len(frame))
    width = -(-len(frame) // MAX_POINTS)
    starts = np.arange(0, len(frame), width)
    means = np.add.reduceat(frame.to_numpy(float), starts) / np.diff(starts, append=len(frame))[:, None]

    figure = chart("Posteriors over time", 40 + 115 * len(shown))
    panels = figure.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
    for v, axes in zip(shown, panels, strict=True):
        own = [at for at, (name, _) in enumerate(frame.columns) if name == v]
        states = [fitted(frame.columns[at][1], _NAME_WIDTH, LABEL_SIZE) for at in own]
        is_number = [frame.columns[at][1] for at in own] == list(BAND)
        draw = _band if is_number else _lines if len(own) <= len(_LINES) else _shades
        draw(axes, index.to_numpy()[starts], means[:, own], states)
        if (
            is_number
            and isinstance(posteriors, BatchPosterior)
            and posteriors.net.intervals[v].kind == "date"
        ):
            axes.yaxis.set_major_formatter(lambda seconds, _: str(np.datetime64(round(seconds), "s"))[:10])
        axes.set_title(fitted(v, 400, TEXT_SIZE), loc="left", size=TEXT_SIZE)
    if index.dtype.kind != "M":
        panels[-1].xaxis.set_major_locator(MaxNLocator(integer=index.dtype.kind != "f"))
    unit = fitted("step" if index.name is None else index.name, 300, TEXT_SIZE)
    panels[-1].set_xlabel(unit if width == 1 else f"{unit} (means of {width:,} rows)")
    return Picture(figure, f"The posteriors of {listed(shown)} over {counted(len(frame), 'step')}")


def traced(posteriors: BatchPosterior, variables: Iterable[Label] | Label | None = None) -> pd.DataFrame:
    """As `to_frame`, with the figures of the `BAND` in place of the states of a formula's number."""
    net = posteriors.net
    columns: dict[tuple[Label, Label], np.ndarray] = {}
    known = Labels(posteriors.targets, "variable")
    for v in posteriors.targets if variables is None else known.named(variables):
        if v in net._numeric:
            columns |= {(v, figure): posteriors._estimates(v, figure)[0] for figure in BAND}
        else:
            columns |= {
                (v, state): own for state, own in zip(net.states[v], posteriors.array(v).T, strict=True)
            }
    labels = [pd.Index([key[level] for key in columns], tupleize_cols=False) for level in (0, 1)]
    values = np.column_stack([np.empty((len(posteriors), 0)), *columns.values()])
    return pd.DataFrame(values, posteriors._index, pd.MultiIndex.from_arrays(labels))


def _band(axes: Axes, times: np.ndarray, values: np.ndarray, _: list[str]) -> None:
    means, lows, highs = values.T
    is_known = (lows == highs) & (lows == means)
    is_near = np.convolve(~is_known, np.ones(3))[1:-1] > 0  # a gap's band begins at the value before it
    shown: dict[str, Artist] = {}
    if is_near.any():
        shown["mean"] = axes.plot(times, np.where(is_near, means, np.nan), color=BLUE, linewidth=1.3)[0]
        shown["middle 90%"] = axes.fill_between(times, lows, highs, is_near, color=PALE_BLUE, linewidth=0)
    if is_known.any():
        size = 3 if len(times) <= 200 else 1.5
        shown["known"] = axes.plot(times[is_known], means[is_known], "o", color=INK, markersize=size)[0]
    # A vague start would flatten all the rest.
    widths = highs - lows
    is_vague = widths > _VAGUE * np.nanmedian(widths[~is_known] if is_near.any() else 0)
    if is_vague.any():
        low = np.nanmin(lows[~is_vague])
        high = np.nanmax(highs[~is_vague])
        axes.set_ylim(low - 0.1 * (high - low), high + 0.1 * (high - low))
    axes.legend(shown.values(), shown, loc="center left", bbox_to_anchor=(1, 0.5), fontsize=LABEL_SIZE)
    axes.grid(axis="y")
    axes.margins(x=0.01)


def _lines(axes: Axes, times: np.ndarray, values: np.ndarray, states: list[str]) -> None:
    marker = "o" if len(times) <= 40 else None
    lines = [
        axes.plot(times, column, color=colour, linestyle=style, linewidth=1.3, marker=marker, markersize=3)[0]
        for column, (colour, style) in zip(values.T, _LINES, strict=False)
    ]
    # The names are set afterwards, since older Matplotlib drops one that starts with an underscore.
    legend = axes.legend(
        lines, ["-"] * len(lines), loc="center left", bbox_to_anchor=(1, 0.5), fontsize=LABEL_SIZE
    )
    for text, state in zip(legend.get_texts(), states, strict=True):
        text.set_text(state)
    axes.set(ylim=(-0.04, 1.04), yticks=[0, 0.5, 1])
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")
    axes.margins(x=0.01)


def _shades(axes: Axes, times: np.ndarray, values: np.ndarray, states: list[str]) -> None:
    shades = LinearSegmentedColormap.from_list("probability", ["white", BLUE])
    rows = np.arange(len(states))
    mesh = axes.pcolormesh(
        times, rows, values.T, cmap=shades, vmin=0, vmax=1, shading="nearest", rasterized=True
    )
    every = -(-len(states) // _MAX_NAMED_STATES)
    axes.set_yticks(rows[::every], states[::every], size=LABEL_SIZE if len(states) < 8 else 7)
    assert axes.figure is not None
    axes.figure.colorbar(
        mesh, axes.inset_axes((1.02, 0, 0.02, 1)), ticks=[0, 0.5, 1], format=PercentFormatter(1)
    )
