"""The report on a classifier and a table: how good it is, what it goes by, and some rows explained."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from diffbayes.network import Label
from diffbayes.report.answers import Answers
from diffbayes.report.features import Features
from diffbayes.report.page import render
from diffbayes.report.quality import Quality

if TYPE_CHECKING:
    from diffbayes.classifiers.base import Classifier


def classifier_report(
    model: "Classifier",
    X: Any,
    y: Any = None,
    *,
    weights: ArrayLike | None = None,
    frequency_weights: bool | None = None,
    rows: Sequence[int] | None = None,
    focus: Label = None,
    source: str = "",
    row_word: str = "row",
) -> str:
    """A page on what a fitted classifier makes of the table `X`; with the true classes `y`, how good it is.

    `rows` are the positions of the rows to explain; by default a few telling ones. They are called by
    `row_word` and their label in the index. `source` names the table. `focus` is the class that matters
    most: the page says how well it is found at each threshold, and weighs each row's cells for it.
    `weights` has one for each row, and with `frequency_weights` means what it does in `learn_network`.
    """
    answers = Answers(model, X, y, focus, weights, frequency_weights)
    if strays := [at for at in ([] if rows is None else rows) if not 0 <= at < len(answers.table)]:
        raise ValueError(f"there is no row at position {strays[0]}: the table has {len(answers.table):,}")
    chosen = answers.telling_rows() if rows is None else dict.fromkeys(rows, "asked")
    quality = Quality(answers) if answers.counts[answers.known].any() else None
    facts = {"answers": answers, "quality": quality, "features": Features(answers), "chosen": chosen}
    return render("classifier.html", model=model, source=source, row_word=row_word, **facts)
