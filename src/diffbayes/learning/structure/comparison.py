"""How far a learned graph is from another."""

from dataclasses import dataclass
from typing import TypeAlias

import pandas as pd

from diffbayes.errors import NetworkError, listed
from diffbayes.graph.equivalence import Arc
from diffbayes.network import DAG, Label, Structure

_Marks: TypeAlias = dict[frozenset[Label], Arc | None]


@dataclass(frozen=True)
class Comparison:
    """Of two equivalence classes. An edge is right only if it has the same direction in both, or none."""

    shd: int
    """The structural Hamming distance: how many pairs of variables are joined differently."""
    precision: float
    recall: float
    f1: float
    extra: tuple[Arc, ...]
    """The arcs of the first graph between variables that the second does not join."""
    missing: tuple[Arc, ...]
    """The arcs of the second graph between variables that the first does not join."""
    misoriented: tuple[Arc, ...]
    """The arcs of the first graph that the second's class turns, or where only one class has a direction."""

    def to_frame(self) -> pd.DataFrame:
        """A row for each arc that differs: its `parent`, its `child` and the `difference`."""
        arcs = {"extra": self.extra, "missing": self.missing, "misoriented": self.misoriented}
        lines = [(*arc, difference) for difference, own in arcs.items() for arc in own]
        return pd.DataFrame(lines, columns=["parent", "child", "difference"], dtype=object)


def compare(structure: Structure, truth: Structure) -> Comparison:
    """Compare two graphs of the same variables, as far as data could tell them apart.

    An arc that a graph marks as `undecided` has no direction.

    >>> compare({"a": [], "b": ["a"], "c": []}, {"a": ["b"], "b": [], "c": ["b"]}).missing
    (('b', 'c'),)
    """
    found = DAG(structure)
    true = DAG(truth)
    if lone := [v for v in (*found, *true) if v not in found or v not in true]:
        raise NetworkError(f"only one of the two graphs has {listed(lone)}")
    ours = _marks(found)
    theirs = _marks(true)
    extra = tuple(arc for arc in found.arcs if frozenset(arc) not in theirs)
    missing = tuple(arc for arc in true.arcs if frozenset(arc) not in ours)
    turned = tuple(arc for arc in found.arcs if theirs.get(pair := frozenset(arc), ours[pair]) != ours[pair])
    right = len(ours) - len(extra) - len(turned)
    return Comparison(
        shd=len(extra) + len(missing) + len(turned),
        precision=right / len(ours) if ours else 1.0,
        recall=right / len(theirs) if theirs else 1.0,
        f1=2 * right / (len(ours) + len(theirs)) if ours or theirs else 1.0,
        extra=extra,
        missing=missing,
        misoriented=turned,
    )


def _marks(dag: DAG) -> _Marks:
    directed = {frozenset(arc): arc for arc in dag.cpdag().arcs - dag.undecided}
    return dict.fromkeys(map(frozenset, dag.arcs)) | directed
