"""Charts of where a numeric feature is cut, and of how the cuts were found."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from diffbayes.errors import counted
from diffbayes.plot.picture import Picture
from diffbayes.plot.quality import class_labels, commonest
from diffbayes.plot.style import (
    BLUE,
    CHART_WIDTH,
    GREY,
    INK,
    ORANGE,
    TEXT_SIZE,
    chart,
    house_style,
    label_beside,
)
from diffbayes.plot.text_layout import fitted
from diffbayes.plot.wording import percent

if TYPE_CHECKING:
    from diffbayes.classifiers import AODELd, KDBLd, SPODELd, TANLd
    from diffbayes.classifiers.base import Classifier
    from diffbayes.discretizers import MDLPDiscretizer, QuantileDiscretizer, UniformDiscretizer

    Model = Classifier | MDLPDiscretizer | QuantileDiscretizer | UniformDiscretizer

_MAX_CLASSES = 8
_MAX_BARS = 100
_SPIKE = 5  # times the next highest bar
_HISTOGRAM_BLUE = "#6fb5e0"
_TAIL = 0.005  # a share of the rows at either end, which may lie outside the chart
_LARGEST = 1e300  # Matplotlib overflows on an axis near the largest float
_NAME_WIDTH = 140
_SECONDS_A_DAY = 86_400
_STOP_REASONS = {
    "two_phases": "one round was asked for",
    "same_cuts": "the cuts stayed the same",
    "same_edges": "the arcs stayed the same",
    "no_gain": "the score gained no more",
    "cycle": "an earlier round came back",
    "max_iterations": "max_iterations was reached",
}


@house_style()
def cuts(model: "Model", X: Any, y: Any, feature: str | int) -> Picture:
    """A numeric feature's cuts over its histogram in each class, for a fitted classifier or discretizer.

    `feature` is a column's name or position. Local discretization shows as two rows of cuts, before and
    after. With `y=None` there is one histogram of all rows.
    """
    name, at, values, is_dated = _column(model, X, feature)
    scale = _SECONDS_A_DAY if is_dated else 1  # Matplotlib counts dates in days
    cut_rows = {label: row.clip(-_LARGEST, _LARGEST) / scale for label, row in _cut_rows(model, at).items()}
    labels = class_labels(["all rows"] * len(values) if y is None else y, len(values))
    known = np.isfinite(values) & pd.notna(labels)
    if not known.any():
        raise ValueError(f"no row has both a number in {name!r} and a class")
    values = values[known].clip(-_LARGEST, _LARGEST) / scale
    labels = labels[known]
    all_cuts = np.concatenate(list(cut_rows.values()))
    edges = _bar_edges(values, all_cuts)
    unit = None
    if not is_dated and _is_crowded_at_zero(values, all_cuts, edges):
        unit = 10 ** np.floor(np.log10(np.quantile(values[values > 0], 0.1)))
        reach = np.arcsinh(max(values.max(), all_cuts.max()) / unit)
        edges = unit * np.sinh(reach * np.linspace(-0.005, 1.01, len(edges)))
    classes, codes = commonest(labels, _MAX_CLASSES)
    groups = [([*classes, "(other classes)"][code], values[codes == code]) for code in np.unique(codes)]

    title = f"Where {name} is cut"
    heights = [20] * len(cut_rows) + [54 if len(groups) <= 3 else 36] * len(groups)
    figure = chart(title, sum(heights) + 44)
    panels = figure.subplots(len(heights), sharex=True, height_ratios=heights, gridspec_kw={"hspace": 0})
    final = [*cut_rows.values()][-1]
    for axes, (label, found) in zip(panels, cut_rows.items(), strict=False):
        axes.vlines(found, 0.1, 0.9, INK if found is final else ORANGE, linewidth=1.4)
        _name_row(axes, f"{label}: {len(found) or 'none'}")
        axes.set_ylim(0, 1)
        axes.spines["bottom"].set_visible(False)
    for axes, (label, members) in zip(panels[len(cut_rows) :], groups, strict=True):
        _histogram(axes, members, edges)
        axes.vlines(final, 0, 1, INK, linewidth=0.5, alpha=0.55, transform=axes.get_xaxis_transform())
        _name_row(axes, f"{fitted(label, _NAME_WIDTH, TEXT_SIZE)}\n{counted(len(members), 'row')}")
    if outside := np.count_nonzero((values < edges[0]) | (values > edges[-1])):
        name += f" (beyond the ends: {outside:,} of {len(values):,} rows)"
    _number_line(panels[-1], edges, fitted(name, CHART_WIDTH - _NAME_WIDTH - 60, TEXT_SIZE), is_dated, unit)
    return Picture(figure, title)


def _column(model: "Model", X: Any, feature: str | int) -> tuple[str, int, np.ndarray, bool]:
    """The feature's name, position and numbers, and whether they are dates, in seconds."""
    # These load scikit-learn, which the pictures of networks need not wait for.
    from sklearn.utils.validation import check_is_fitted

    from diffbayes.discretizers.estimator import as_table, column_position

    check_is_fitted(model)
    at = column_position(feature, model.schema_.names, "feature")
    table = as_table(X).rename(columns=str)
    column = model.schema_.columns[at]
    if column.kind == "category":
        raise ValueError(f"{column.name!r} holds categories, so it has no cuts")
    cells = table[column.name] if column.name in table else model._aligned(X).iloc[:, at]
    return column.name, at, column.numbers(cells), column.kind == "date"


def _cut_rows(model: "Model", at: int) -> dict[str, np.ndarray]:
    if not hasattr(model, "history_"):
        return {"cuts": np.asarray(model.cuts_[at])}
    local = [cuts[at] for cuts in model.member_cuts_]
    after = "local cuts" if len(local) == 1 else "local cuts, in any network"
    return {"class-only cuts": model.class_cuts_[at], after: np.unique(np.concatenate(local))}


def _bar_edges(values: np.ndarray, all_cuts: np.ndarray) -> np.ndarray:
    """Edges that span the cuts and all but outliers, and that do not make a comb of rounded values."""
    low, high = np.quantile(values, [_TAIL, 1 - _TAIL], method="nearest")
    low = all_cuts.min(initial=low)
    high = all_cuts.max(initial=high)
    reach = (high - low) / 4 or np.inf
    inside = np.unique(values[(values >= low - reach) & (values <= high + reach)])
    low = min(low, inside[0])
    high = max(high, inside[-1])
    if low == high:
        return low + np.array([-1.5, -0.5, 0.5, 1.5]) * max(1, abs(low) * 1e-3)
    bars = np.clip(2 * np.sqrt(len(values)), 10, _MAX_BARS)
    span = high - low
    grain = np.diff(inside).min(initial=high - low)
    step = grain * np.ceil(span / bars / grain) if grain > span * 1e-9 else span / bars
    step = min(grain if span / grain <= _MAX_BARS / 3 else step, span / 4)
    start = low - min(grain, step) / 2
    return start + step * np.arange(np.floor((high - start) / step) + 2)


def _is_crowded_at_zero(values: np.ndarray, all_cuts: np.ndarray, edges: np.ndarray) -> bool:
    """Whether an even scale would squeeze most cuts into its left edge, as it does with sums of money."""
    if not len(all_cuts) or min(values.min(), all_cuts.min()) < 0 or values.max() == 0:
        return False
    return bool(np.median(all_cuts) < edges[-1] / 15)


def _histogram(axes: Axes, values: np.ndarray, edges: np.ndarray) -> None:
    """A bar that would flatten all others, as that of the zeros often does, is broken off and labelled."""
    counts = np.histogram(values, edges)[0]
    axes.stairs(counts, edges, fill=True, color=_HISTOGRAM_BLUE)
    second, first = np.sort(counts)[-2:]
    if first > _SPIKE * second > 0 and np.count_nonzero(counts) > _SPIKE:
        axes.set_ylim(0, 1.6 * second)
        at = int(counts.argmax())
        is_left = at < len(counts) / 2
        text = f"{percent(first / len(values))} of them, off the scale"
        text = f"← {text}" if is_left else f"{text} →"
        corner = (edges[at + is_left], 1.56 * second)
        backing = {"facecolor": "white", "linewidth": 0, "pad": 1}
        label_beside(axes, corner, text, is_left, va="top", size=TEXT_SIZE - 2, bbox=backing)


def _name_row(axes: Axes, name: str) -> None:
    axes.set_ylabel(name, rotation=0, ha="right", va="center", size=TEXT_SIZE - 0.5)
    axes.set_yticks([])
    axes.tick_params(bottom=False)
    axes.spines["left"].set_visible(False)


def _number_line(axes: Axes, edges: np.ndarray, name: str, is_dated: bool, unit: float | None) -> None:
    """With a `unit`, the scale is even below it and logarithmic above."""
    axes.set(xlim=(edges[0], edges[-1]), xlabel=name)
    axes.tick_params(bottom=True)
    if unit:
        axes.set_xscale("asinh", linear_width=unit)
        powers = unit * 10.0 ** np.arange(np.log10(edges[-1] / unit))
        ticks = [0, *powers[:: len(powers) // 7 + 1][len(powers) > 6 :]]
        axes.set_xticks(ticks, [f"{tick:,.7g}" for tick in ticks])
        axes.minorticks_off()
    elif is_dated:
        axes.xaxis.set_major_locator(locator := AutoDateLocator(maxticks=7, minticks=3))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    elif 1e4 <= np.abs(edges).max() < 1e9:
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.12g}"))


@house_style()
def convergence(model: "TANLd | KDBLd | SPODELd | AODELd") -> Picture:
    """The score of each round of local discretization, and how much each changed, from `model.history_`."""
    if not hasattr(model, "history_"):
        raise ValueError("only a fitted TANLd, KDBLd, SPODELd or AODELd has rounds to show")
    history = pd.DataFrame(model.history_)
    rounds = history["round"].to_numpy()
    reason = _STOP_REASONS.get(model.stop_reason_, model.stop_reason_)
    title = f"Local discretization stopped after round {rounds[-1]}: {reason}"
    figure = chart(title, 290)
    top, bottom = figure.subplots(2, sharex=True)
    top.plot(rounds, -history["score"], "o-", color=BLUE)
    best = history.loc[history["score"].round(9).idxmax()]
    top.plot(best["round"], -best["score"], "o", ms=13, mfc="none", color=INK, label="best round")
    top.set_ylabel("Held-out Brier score\n(lower is better)")
    top.ticklabel_format(axis="y", useOffset=False)
    top.margins(y=0.2)
    top.grid(axis="y")
    series = (
        (-0.2, "edges_changed", "arcs added or dropped", GREY),
        (0.2, "cuts_changed", "features cut anew", ORANGE),
    )
    for shift, column, name, colour in series:
        bars = bottom.bar(rounds + shift, history[column], 0.38, color=colour, label=name)
        if len(rounds) <= 15:
            bottom.bar_label(bars, size=8, padding=2)
    bottom.set(xlabel="Round", ylabel="Changes", xlim=(0.4, rounds[-1] + 0.6))
    bottom.margins(y=0.2)
    for axis in (bottom.xaxis, bottom.yaxis):
        axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    figure.legend(loc="outside lower center", ncols=3)
    figure.align_ylabels()
    return Picture(figure, title)
