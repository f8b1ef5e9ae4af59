"""The frame of `explain` in sentences, for a network's case and for a classifier's row alike."""

from collections.abc import Iterator

import pandas as pd

from diffbayes import plot
from diffbayes.plot.wording import NEGLIGIBLE_WEIGHT, cell_text, odds_factor, percent
from diffbayes.report.page import Html, figure, folded, joined, setting, share, table, tag, words

HOW_TO_READ = (
    "Each bar shows what one finding adds when all the others are known. The odds are the chance of the "
    "answer over the chance against it: \N{MULTIPLICATION SIGN} 2 takes 50% to 67%, and ÷ 2 takes it to 33%. "
    "Findings that repeat each other get short bars, because either could be spared."
)


def reasons(why: pd.DataFrame, most: int) -> Iterator[Html]:
    """The weightiest finding on each side, a chart of the `most` weightiest, and a table of all."""
    column = f"without:{why.attrs['state']}"
    rests = why.filter(regex="^without:").drop(columns=column).sum(axis=1)
    without = list(zip(why[column], rests, strict=True))
    findings = [setting(variable, cell_text(value)) for variable, value in why["value"].items()]
    weights, sentences = why["weight"].tolist(), {}
    for finding, weight, probability in zip(findings, weights, without, strict=True):
        side = "for" if weight > 0 else "against"
        if abs(weight) >= NEGLIGIBLE_WEIGHT and side not in sentences:
            template = "{} speaks most {} this answer: without it, the probability would be {}."
            sentences[side] = words(template, finding, side, percent(*probability))
    if not sentences:
        yield tag("p", "Leaving out any one finding would hardly change the odds.")
    else:
        yield tag("p", joined(sentences.values(), " "))
        telling = sum(abs(weight) >= NEGLIGIBLE_WEIGHT for weight in weights)
        yield figure(plot.weights(why, most=most if len(why) <= most else min(most, telling)))
    rows = zip(findings, map(odds_factor, weights), (share(p, rest=rest) for p, rest in without), strict=True)
    yield folded("Every finding, as a table", table(["Finding", "Effect on the odds", "Without it"], rows))
