"""Charts of how well a classifier does. They take predictions, so those of a cross-validation will do."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, PercentFormatter

from diffbayes.data.weights import row_weights
from diffbayes.network import Label
from diffbayes.plot.picture import Picture
from diffbayes.plot.style import BLUE, GREY, INK, PALE_BLUE, chart, house_style
from diffbayes.plot.text_layout import fitted, text_width

_BANDS = 10
_MAX_CLASSES = 26
_NAME_WIDTH = 130


class Reliability(NamedTuple):
    """For each band of confidence that has rows: its middle, and the rows' count, confidence and accuracy."""

    middles: np.ndarray
    rows: np.ndarray
    claimed: np.ndarray
    right: np.ndarray
    low: np.ndarray  # the plausible range of `right`
    high: np.ndarray


def bands_of(probabilities: np.ndarray) -> np.ndarray:
    return np.minimum((probabilities * _BANDS).astype(int), _BANDS - 1)


def reliability(confidence: np.ndarray, is_right: np.ndarray, counts: np.ndarray | int = 1) -> Reliability:
    used, bands = np.unique(bands_of(confidence), return_inverse=True)
    rows = np.bincount(bands, counts * np.ones(len(bands)))
    claimed, right = (np.bincount(bands, counts * values) / rows for values in (confidence, is_right))
    return Reliability((used + 0.5) / _BANDS, rows, claimed, right, *plausible_range(right, rows))


def plausible_range(share: Any, rows: Any) -> tuple[Any, Any]:
    """Wilson's 95% interval for a share seen among so many rows."""
    added = 1.96**2 / rows
    middle = share + added / 2
    half = np.sqrt(added * share * (1 - share) + added**2 / 4)
    return np.clip((middle - half) / (1 + added), 0, share), np.clip((middle + half) / (1 + added), share, 1)


def class_labels(y: Any, rows: int | None = None) -> np.ndarray:
    """One class for each row, as objects; a missing value is None."""
    labels = np.array(y, dtype=object)
    if labels.ndim != 1 or rows not in (None, len(labels)):
        raise ValueError(f"expected one class for each of {rows or 'the'} rows, not shape {labels.shape}")
    labels[pd.isna(labels)] = None
    return labels


def _labelled(y: Any, predicted: np.ndarray, classes: Any, counts: Any) -> tuple[np.ndarray, ...]:
    """The true classes, which rows count, and how much each of those does.

    Labels such as 1 and "1" would look like a model that is never right.
    """
    truth = class_labels(y, len(predicted))
    texts = {str(label): label for label in set(classes)}
    counts = row_weights(pd.DataFrame(index=range(len(truth))), counts)
    if not (known := pd.notna(truth) & (counts > 0)).any():
        raise ValueError("no row has a true class")
    for label in set(truth[known]):
        if (namesake := texts.get(str(label), label)) != label:
            raise ValueError(f"the true class {label!r} and the predicted {namesake!r} differ in type")
    return truth, known, counts[known]


@house_style()
def calibration(y: Any, probabilities: Any, classes: Sequence[Label], *, counts: Any = None) -> Picture:
    """How often the most probable class is right, against the probability that it was given.

    `probabilities` is as from `predict_proba`, with a column for each of `classes`. Rows whose class in `y`
    is missing are left out. The whiskers are 95% intervals. `counts` says how many cases each row stands for.
    """
    probabilities = np.asarray(probabilities, dtype=float)
    is_probability = (probabilities >= 0) & (probabilities < 1.001)
    if probabilities.shape[1:] != (len(classes),) or not is_probability.all():
        raise ValueError(f"expected probabilities of shape (rows, {len(classes)}), as from predict_proba")
    predicted = class_labels(classes)[probabilities.argmax(axis=1)]
    truth, known, counts = _labelled(y, predicted, classes, counts)
    bands = reliability(probabilities.max(axis=1)[known], (truth == predicted)[known], counts)

    title = "Is it right as often as it claims?"
    figure = chart(title, 330, 460)
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[4, 1])
    start = bands.middles[0] - 0.5 / _BANDS
    top.plot([start, 1], [start, 1], "--", color=GREY, linewidth=1, label="just as often as claimed")
    whiskers = [bands.right - bands.low, bands.high - bands.right]
    top.errorbar(bands.claimed, bands.right, whiskers, fmt="o", color=BLUE, clip_on=False, label="these rows")
    top.set(ylabel="Share that was right", ylim=(max(min(start, bands.low.min()) - 0.02, 0), 1))
    top.yaxis.set_major_formatter(PercentFormatter(1, 0))
    top.grid()
    figure.legend(loc="outside lower center", ncols=2)
    bars = bottom.bar(bands.middles, bands.rows, 0.9 / _BANDS, color=PALE_BLUE)
    bottom.bar_label(bars, [f"{rows:,.0f}" for rows in bands.rows], size=8, padding=2)
    bottom.set(xlabel="Probability given to the predicted class", ylabel="Rows", yticks=[], xlim=(start, 1))
    bottom.set_ylim(0, 1.4 * bands.rows.max())
    bottom.xaxis.set_major_locator(MaxNLocator(_BANDS, steps=[1, 10]))
    bottom.xaxis.set_major_formatter(PercentFormatter(1, 0))
    return Picture(figure, title)


@house_style()
def confusion(y: Any, predicted: Any, order: Iterable[Label] | None = None, *, counts: Any = None) -> Picture:
    """The number of rows for each true and predicted class, shaded by their share of the true class.

    Rows with a missing `y` are left out. Of more than 26 classes, the rarest share a row and a column.
    The classes are sorted, or come in this `order`. `counts` says how many cases each row stands for.
    """
    predicted = class_labels(predicted)
    truth, known, of_rows = _labelled(y, predicted, predicted, counts)
    labels, codes = commonest(np.concatenate([truth[known], predicted[known]]), _MAX_CLASSES, order)
    counts = np.zeros((codes.max() + 1, codes.max() + 1))
    np.add.at(counts, tuple(codes.reshape(2, -1)), of_rows)
    size = 10 if len(counts) <= 12 else 7.5
    names = [fitted(name, _NAME_WIDTH, size) for name in [*labels, "(others)"][: len(counts)]]

    widest_name = max(text_width(name, size) for name in names)
    cell = max(text_width(f"{counts.max():,.0f}", size) + 8, min(96, 400 / len(names)))
    is_upright = widest_name > cell - 6
    title = "Which classes are taken for which"
    height = len(names) * min(cell * 0.75, 40) + 40 + (widest_name if is_upright else size)
    figure = chart(title, max(height, 130), max(len(names) * cell + widest_name + 44, 280))
    axes = figure.add_subplot()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    shade = LinearSegmentedColormap.from_list("share", ["white", "#005a8e"])
    for (row, column), count in np.ndenumerate(counts):
        is_right = row == column < len(labels)
        if count or is_right:
            depth = shares[row, column] ** 0.6  # so that rare mistakes still show
            square = Rectangle((column - 0.5, row - 0.5), 1, 1, fc=shade(depth), clip_on=False)
            axes.add_artist(square).set(ec=INK if is_right else "none", zorder=2 if is_right else 1)
            ink = "white" if depth > 0.72 else "black"
            axes.text(column, row, f"{count:,.0f}", ha="center", va="center", size=size, color=ink)
    axes.set_xticks(range(len(names)), names, size=size, rotation=90 if is_upright else 0)
    axes.set_yticks(range(len(names)), names, size=size)
    axes.set(xlim=(-0.5, len(names) - 0.5), ylim=(len(names) - 0.5, -0.5))
    axes.set(xlabel="Predicted class", ylabel="True class")
    axes.tick_params(length=0, pad=5)
    axes.spines[:].set(visible=True, color=PALE_BLUE, zorder=0)
    return Picture(figure, title)


def commonest(
    labels: np.ndarray, most: int, order: Iterable[Label] | None = None
) -> tuple[list[Label], np.ndarray]:
    """The distinct labels, sorted, and each row's position. Of more than `most`, the rarest share a last."""
    counts = pd.Series(labels, dtype=object).value_counts()
    frequent = counts.index[: most if len(counts) <= most else most - 1]
    ranks = {label: rank for rank, label in enumerate(() if order is None else order)}
    kept = sorted(frequent, key=lambda label: (ranks.get(label, len(ranks)), isinstance(label, str), label))
    positions = pd.Index(kept, dtype=object).get_indexer(labels)
    return kept, np.where(positions < 0, len(kept), positions)
