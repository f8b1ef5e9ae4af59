"""The report on a classifier and a table: how good it is, what it goes by, and some rows explained."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from diffbayes import plot
from diffbayes.analysis import explain
from diffbayes.errors import counted
from diffbayes.network import Labels
from diffbayes.plot.quality import class_labels, plausible_range, reliability
from diffbayes.plot.wording import percent
from diffbayes.report.features import features_section
from diffbayes.report.page import (
    Html,
    figure,
    joined,
    long_table,
    name,
    page,
    say,
    series,
    share,
    tag,
    words,
)
from diffbayes.report.reasons import HOW_TO_READ, reasons
from diffbayes.report.rows import Answers

_MAX_BARS = 8
_CLOSE_ENOUGH = 0.03  # between claimed and found shares
_TOO_VAGUE = 0.25  # the width of a share's interval


def classifier_report(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    rows: Sequence[int] | None = None,
    source: str = "",
    row_word: str = "row",
) -> str:
    """A page on what a fitted classifier makes of the table `X`; with the true classes `y`, how good it is.

    `rows` are the positions of the rows to explain; by default a few telling ones. They are called by
    `row_word` and their label in the index. `source` names the table.
    """
    answers = _answers(model, X, y)
    index = answers.features.index
    if strays := [at for at in ([] if rows is None else rows) if not 0 <= at < len(index)]:
        raise ValueError(f"there is no row at position {strays[0]}: the table has {len(index):,}")
    chosen = answers.telling_rows() if rows is None else dict.fromkeys(rows, "As asked")
    kind, size = type(model).__name__, counted(model.n_features_in_, "feature")
    parts = [
        tag(
            "h1",
            words("Predicting {}", name(model.target_name_)),
            words(" for {}", name(source)) if source else "",
        ),
        say("{}, judged from {} by a model of the kind {}.", counted(len(index), "row"), size, kind),
        *(_quality(answers) if answers.known.any() else _predictions(answers)),
        tag("h2", "Which features matter"),
        *features_section(answers),
    ]
    if chosen:
        parts += [
            tag("h2", "Some rows explained"),
            say(f"A finding is a cell of the row. {HOW_TO_READ}", kind="aside"),
        ]
    for at, heading in chosen.items():
        parts += [tag("h3", words("{}: {} {}", heading, row_word, name(index[at]))), *_row(answers, at)]
    if len(getattr(model, "history_", ())) > 1:
        parts += [
            tag("h2", "How the cuts were found"),
            say(
                "The model learned which features depend on which, and cut them anew to suit that, "
                "in several rounds."
            ),
            figure(plot.convergence(model)),
        ]
    return page(f"Predicting {model.target_name_}", parts)


def _answers(model: Any, X: Any, y: Any) -> Answers:
    # These load scikit-learn, which the report on a case need not wait for.
    from sklearn.utils.validation import check_is_fitted

    from diffbayes.classifiers.columns import as_table

    check_is_fitted(model)
    features = pd.DataFrame(as_table(X))
    names = [str(column) if hasattr(X, "columns") else f"x{at}" for at, column in enumerate(features)]
    if hasattr(model, "feature_names_in_"):
        names = list(model.feature_names_in_)
    else:
        features = features.set_axis(range(features.shape[1]), axis=1)
    truth = class_labels([None] * len(features) if y is None else y, len(features))
    classes = Labels(model.classes_.tolist(), "class")
    positions = {label: classes.find(label) for label in set(truth) - {None}}
    spelled = {label: classes.labels[at] for label, at in positions.items() if at is not None}
    truth[:] = [spelled.get(label, label) for label in truth]
    return Answers(model, features, names, truth)


def _quality(answers: Answers) -> Iterator[Html]:
    known = answers.known
    truth, predicted, is_right = answers.truth[known], answers.predicted[known], answers.is_right[known]
    sizes, accuracy = pd.Series(truth).value_counts(), is_right.mean()
    yield say(
        "The model gets {} of {} right. Always answering {}, the commonest class here, would get {}.",
        tag("strong", percent(accuracy)),
        "these rows" if known.all() else f"the {counted(len(truth), 'row')} with a known class",
        name(sizes.index[0]),
        percent(sizes.iloc[0] / len(truth)),
        kind="answer",
    )
    yield say(
        "{} The model keeps no record of them, so ask whoever made it. If they are, the figures on this page "
        "flatter it, perhaps greatly. If they are new to it, expect {} to {} right on more rows like them.",
        tag("strong", "These may be the rows that the model learned from."),
        *map(percent, plausible_range(accuracy, len(truth))),
        kind="caution",
    )
    if strangers := [label for label in sizes.index if label not in set(answers.classes)]:
        template = "The model has never seen the class {}, so the {} with it count as mistakes."
        yield say(
            template,
            series(list(map(name, strangers))),
            counted(sizes[strangers].sum(), "row"),
            kind="caution",
        )
    yield tag("h2", "Where it goes wrong")
    yield from _mistakes(truth, predicted)
    yield tag("h2", "Can its probabilities be trusted?")
    confidence = answers.probabilities[known].max(axis=1)
    yield say(
        "{} On average it gives its prediction a probability of {}, and {} of its predictions are right.",
        _verdict(confidence, is_right),
        percent(confidence.mean()),
        percent(accuracy),
    )
    yield figure(plot.calibration(answers.truth, answers.probabilities, answers.classes.tolist()))
    yield say(
        "Rows are grouped by how sure the model was. A dot below the dashed line is a group for which it was "
        "too sure. The whiskers show how far chance alone could move the dot.",
        kind="aside",
    )


def _mistakes(truth: np.ndarray, predicted: np.ndarray) -> Iterator[Html]:
    pairs = pd.DataFrame({"true": truth, "predicted": predicted}, dtype=object)
    wrong = pairs[truth != predicted].value_counts()
    if wrong.empty:
        yield say("It makes no mistake on these rows.")
    else:
        template = "Its commonest mistake is to take {} for {}, in {}."
        yield say(template, *map(name, wrong.index[0]), counted(wrong.iloc[0], "row"))
    yield figure(plot.confusion(truth, predicted))
    sizes, called = pairs["true"].value_counts(), pairs["predicted"].value_counts()
    hits = pairs["true"][truth == predicted].value_counts()
    rows = [
        [
            name(label),
            f"{size:,}",
            share(hits.get(label, 0) / size),
            share(hits.get(label, 0) / called[label]) if label in called else "never predicted",
        ]
        for label, size in sorted(sizes.items(), key=lambda pair: hits.get(pair[0], 0) / pair[1])
    ]
    yield from long_table(
        ["Class", "Rows", "Of those, it finds", "When it says so, it is right"], rows, "classes"
    )


def _verdict(confidence: np.ndarray, is_right: np.ndarray) -> str:
    """Whether the model is right as often as it claims, as far as these rows can tell."""
    bands = reliability(confidence, is_right)
    low, high = plausible_range(bands.right, bands.rows)
    beyond_chance = np.maximum(bands.claimed - high, low - bands.claimed).clip(0)
    if np.average(beyond_chance, weights=bands.rows) <= _CLOSE_ENOUGH:
        is_vague = np.average(high - low, weights=bands.rows) > _TOO_VAGUE
        return "These rows are too few to tell." if is_vague else "On these rows, by and large, yes."
    excess = confidence.mean() - is_right.mean()
    if abs(excess) < _CLOSE_ENOUGH:
        return "No: it is too sure of some rows and too cautious about others."
    return "No: it is too sure of itself." if excess > 0 else "It is more cautious than it need be."


def _predictions(answers: Answers) -> Iterator[Html]:
    confidence = pd.Series(answers.probabilities.max(axis=1))
    sizes, means = pd.Series(answers.predicted).value_counts(), confidence.groupby(answers.predicted).mean()
    yield say(
        "The commonest prediction is {}, for {} of the rows. On average the model is {} sure.",
        name(sizes.index[0]),
        tag("strong", percent(sizes.iloc[0] / len(confidence))),
        percent(confidence.mean()),
        kind="answer",
    )
    yield say(
        "The table has no true values of {}, so this page cannot say how often the model is right.",
        name(answers.model.target_name_),
        kind="caution",
    )
    rows = [
        [name(c), f"{size:,}", share(size / len(confidence)), share(means[c])] for c, size in sizes.items()
    ]
    yield from long_table(
        ["Prediction", "Rows", "Share of the rows", "How sure, on average"], rows, "classes"
    )


def _row(answers: Answers, at: int) -> Iterator[Html]:
    label, row = answers.predicted[at], answers.features.iloc[[at]]
    chance = tag("strong", percent(answers.probabilities[at].max()))
    sentences = [words("The model predicts {}, with a probability of {}.", name(label), chance)]
    if answers.known[at]:
        verdict = "That is right." if answers.is_right[at] else "The true class is {}."
        sentences.append(words(verdict, name(answers.truth[at])))
    yield tag("p", joined(sentences, " "))
    why = explain(answers.model, row, state=label)
    if why.empty:
        yield say("The row holds nothing that the model can use, so it goes by how common each class is.")
    else:
        # A reader knows the cell, not the range that it is in.
        cells = why["value"].to_dict() | dict(zip(answers.names, row.astype(object).iloc[0], strict=True))
        why["value"] = pd.array([cells[feature] for feature in why.index], dtype=object)
        yield from reasons(why, _MAX_BARS)
