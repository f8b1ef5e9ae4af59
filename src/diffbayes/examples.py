"""Small textbook networks, to try things on. The command line takes their names in place of a file."""

from typing import cast

import numpy as np

from diffbayes.network import BayesNet, InfluenceDiagram, NetworkBuilder


def _yes_or_no(probability_of_yes: object) -> np.ndarray:
    yes = np.array(probability_of_yes, dtype=float)
    return np.stack([yes, np.round(1 - yes, 12)])


def asia() -> BayesNet:
    """The chest clinic of Lauritzen and Spiegelhalter (1988)."""
    families = {
        "asia": ([], 0.01),
        "tub": (["asia"], [0.05, 0.01]),
        "smoke": ([], 0.5),
        "lung": (["smoke"], [0.1, 0.01]),
        "bronc": (["smoke"], [0.6, 0.3]),
        "either": (["lung", "tub"], [[1, 1], [1, 0]]),
        "xray": (["either"], [0.98, 0.05]),
        "dysp": (["bronc", "either"], [[0.9, 0.8], [0.7, 0.1]]),
    }
    return BayesNet(
        {v: parents for v, (parents, _) in families.items()},
        {v: _yes_or_no(yes) for v, (_, yes) in families.items()},
        dict.fromkeys(families, ("yes", "no")),
    )


def sprinkler() -> BayesNet:
    """Why the grass is wet, with the numbers of Russell and Norvig."""
    parents = {"cloudy": [], "sprinkler": ["cloudy"], "rain": ["cloudy"], "wet": ["sprinkler", "rain"]}
    yes = {"cloudy": 0.5, "sprinkler": [0.1, 0.5], "rain": [0.8, 0.2], "wet": [[0.99, 0.9], [0.9, 0]]}
    return BayesNet(parents, {v: _yes_or_no(yes[v]) for v in parents}, dict.fromkeys(parents, ("yes", "no")))


def student() -> BayesNet:
    """The student's grade and letter of recommendation, from Koller and Friedman (2009)."""
    return BayesNet(
        parents={
            "difficulty": [],
            "intelligence": [],
            "grade": ["intelligence", "difficulty"],
            "sat": ["intelligence"],
            "letter": ["grade"],
        },
        tables={
            "difficulty": [0.6, 0.4],
            "intelligence": [0.7, 0.3],
            "grade": [[[0.3, 0.05], [0.9, 0.5]], [[0.4, 0.25], [0.08, 0.3]], [[0.3, 0.7], [0.02, 0.2]]],
            "sat": [[0.95, 0.2], [0.05, 0.8]],
            "letter": [[0.1, 0.4, 0.99], [0.9, 0.6, 0.01]],
        },
        states={
            "difficulty": ["easy", "hard"],
            "intelligence": ["low", "high"],
            "grade": ["A", "B", "C"],
            "sat": ["low", "high"],
            "letter": ["bad", "good"],
        },
    )


def oil_wildcatter() -> InfluenceDiagram:
    """Whether to pay for a seismic test, and then whether to drill (Raiffa, 1968). Its name is `oil`."""
    results = {
        ("yes", "dry"): [0.1, 0.3, 0.6, 0],
        ("yes", "wet"): [0.3, 0.4, 0.3, 0],
        ("yes", "soaking"): [0.5, 0.4, 0.1, 0],
        ("no", ...): "none",
    }
    b = NetworkBuilder()
    b.add("oil", ["dry", "wet", "soaking"], table=[0.5, 0.3, 0.2])
    b.add_decision("test", ["yes", "no"])
    b.add("result", ["closed", "open", "diffuse", "none"], ["test", "oil"], results)
    b.add_decision("drill", ["yes", "no"], ["test", "result"])
    b.add_utility("fee", ["test"], [-10, 0])
    b.add_utility("profit", ["drill", "oil"], [[-70, 50, 200], [0, 0, 0]])
    return cast(InfluenceDiagram, b.build())


DIAGRAMS = {"oil": oil_wildcatter}
EXAMPLES = {"asia": asia, "sprinkler": sprinkler, "student": student}
