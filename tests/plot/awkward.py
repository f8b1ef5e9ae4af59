"""Names that mean something to HTML, SVG, DOT or Matplotlib, and reading a picture back."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd

import diffbayes as db

NAMES = ["<b>&amp;</b>", "$x^2$ \\frac{", '"a" -> \\N; }', "_hidden", "</svg><i>", "血圧 ضغط", "{0} %s -->"]
LONG = "a very long name " * 60 + "END"


def awkward_network():
    """A chain of `NAMES`, whose states are `NAMES` too, then `LONG` with a hundred states."""
    rng, variables = np.random.default_rng(0), [*NAMES, LONG]
    states = {v: [v, NAMES[at - 1]] for at, v in enumerate(NAMES)}
    states[LONG] = [f"{LONG} {at}" for at in range(100)]
    parents = {v: variables[max(at - 2, 0) : at] for at, v in enumerate(variables)}
    tables = {v: rng.random([len(states[u]) for u in (v, *parents[v])]) ** 2 for v in variables}
    return db.BayesNet(parents, {v: table / table.sum(axis=0) for v, table in tables.items()}, states)


def awkward_table(rows=300):
    """Numbers, categories and dates under awkward names; the classes are the first three `NAMES`."""
    rng = np.random.default_rng(0)
    classes = rng.integers(0, 3, rows)
    noisy = [classes + rng.normal(0, 0.8, rows) for _ in range(4)]
    columns = {
        NAMES[1]: noisy[0],
        NAMES[2]: np.array([*NAMES[2:5], LONG])[noisy[1].round().clip(0, 3).astype(int)],
        NAMES[5]: pd.Timestamp("2020-01-01") + pd.to_timedelta((200 * noisy[2]).round(), unit="D"),
        LONG: noisy[3] * 1e6,
    }
    return pd.DataFrame(columns), pd.Series(np.array(NAMES)[classes], name=NAMES[4])


def texts(picture):
    """Each line of text in the picture's SVG, which must be well-formed."""
    elements = ElementTree.fromstring(picture.svg()).findall(".//{*}text")
    return ["".join(element.itertext()).replace("\xa0", " ") for element in elements]
