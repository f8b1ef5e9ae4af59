"""The part of a classifier's report on which features matter, and where they are cut."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from diffbayes import plot
from diffbayes.plot.quality import commonest
from diffbayes.plot.wording import percent
from diffbayes.report.page import Html, figure, long_table, name, say, series, share, tag, words
from diffbayes.report.rows import Answers

_IN_DETAIL = 6
_MAX_CATEGORIES = 150
_MAX_CLASS_COLUMNS = 3
_ROUNDING = 1e-6


def features_section(answers: Answers) -> Iterator[Html]:
    features = answers.features
    if empty := [answers.names[at] for at in np.flatnonzero(features.isna().all())]:
        template = "The table has no values for {}, so the model had to do without."
        yield say(template, series(list(map(name, empty))), kind="caution")
    importance = answers.importance().drop(empty)
    used = importance[importance["alone"] + importance["last"] > _ROUNDING]
    if used.empty:
        yield say("No single feature changes the model's probabilities for these rows.")
        return
    strongest, needed = used["alone"].idxmax(), used.sort_values(["changed", "last"]).iloc[-1]
    yield say(
        "{} tells the most on its own. {} is the hardest to spare: without it, {} of the predictions "
        "would change.",
        name(strongest),
        "It" if needed.name == strongest else name(needed.name),
        percent(needed["changed"]),
    )
    rows = [
        [name(feature), *map(share, effects, used.max())] for feature, *effects in importance.itertuples()
    ]
    header = ["Feature", "On its own", "Added to all the others", "Predictions that hang on it"]
    yield from long_table(header, rows, "features")
    sampled = importance.attrs["rows"]
    yield say(
        "The first two figures say how far knowing the feature moves the probabilities, on average{}. "
        "A feature that repeats another is strong on its own and adds little. This shows what the model goes "
        "by, not what causes what.",
        f" over {sampled:,} rows drawn at random" * (sampled < len(features)),
        kind="aside",
    )
    detailed = [answers.names.index(feature) for feature in used.index[:_IN_DETAIL]]
    first_numeric = next((at for at in detailed if answers.model.categories_[at] is None), None)
    for at in detailed:
        column = features.iloc[:, at]
        is_true = (answers.known & column.notna().to_numpy()).any()
        classes = answers.truth if is_true else answers.predicted
        yield tag("h3", words("{}, by {} class", name(answers.names[at]), "true" if is_true else "predicted"))
        if answers.model.categories_[at] is None:
            yield figure(plot.cuts(answers.model, features, classes, at))
        else:
            yield from _categories(column, classes)
        if at == first_numeric:
            yield say(
                "The shapes show which numbers are common in each class. The upright lines are the cuts: the "
                "model treats all numbers between two cuts alike.",
                kind="aside",
            )


def _categories(column: pd.Series, classes: np.ndarray) -> Iterator[Html]:
    """How the rows of each category divide among the classes."""
    pairs = pd.DataFrame({"category": column.to_numpy(object), "class": classes}).dropna()
    labels = commonest(pairs["class"].to_numpy(), _MAX_CLASS_COLUMNS + 1)
    is_few = pairs["class"].nunique() <= _MAX_CLASS_COLUMNS
    groups, rows = pairs.groupby("category", sort=False)["class"], []
    sizes = pairs["category"].value_counts()
    for category, size in sizes.head(_MAX_CATEGORIES).items():
        shares = groups.get_group(category).value_counts(normalize=True)
        cells = [share(shares.get(label, 0)) for label in labels]
        rows.append(
            [
                name(category),
                f"{size:,}",
                *(cells if is_few else [name(shares.index[0]), share(shares.iloc[0])]),
            ]
        )
    header = [
        "Category",
        "Rows",
        *(
            [words("Class {}", name(label)) for label in labels]
            if is_few
            else ["Commonest class", "Its share"]
        ),
    ]
    yield from long_table(header, rows, "categories")
    if len(sizes) > len(rows):
        yield say("Left out: {} rarer categories.", f"{len(sizes) - len(rows):,}", kind="aside")
