"""A node's numbers as a grid to edit, and back."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from diffbayes.errors import TooLargeError
from diffbayes.explorer.outline import Message, Model
from diffbayes.explorer.session import Session
from diffbayes.formulas.terms import with_terms
from diffbayes.labels import Labels, false_position
from diffbayes.network import BayesNet, InfluenceDiagram, Label, noisy_max
from diffbayes.network.assembly import variables_of
from diffbayes.network.nodes.node import Node
from diffbayes.network.nodes.noisy import NoisyNode
from diffbayes.network.nodes.noisy_table import NoisyTable
from diffbayes.network.nodes.table import TableNode
from diffbayes.network.variable import Variable

MAX_CELLS = 250_000


@dataclass
class Named(Message):
    variable: str
    revision: int | None = None


@dataclass
class Definition(Message):
    form: Literal["table", "noisy", "formula", "utility", "decision", "other"]
    rows: list[list[float | str]] = field(default_factory=list)
    """Of a table or a utility: one for each joint state of the parents, the last of them changing fastest.

    Text is arithmetic of named parameters.
    """
    labels: list[str] = field(default_factory=list)
    """Of a noisy node's rows."""
    off: dict[str, str] = field(default_factory=dict)
    """Of a noisy node: its own off state, and that of each cause."""
    text: str = ""
    """A formula, or what there is to say of another form."""


def definition(session: Session, asked: Named) -> Definition:
    """How one node is defined."""
    own = record_of(session.version(asked.revision).model, asked.variable, written=True)
    if (node := own.node) is None:
        return Definition("decision")
    if isinstance(node.definition, str):
        return Definition("formula", text=node.definition)
    if not isinstance(node, TableNode | NoisyNode):
        return Definition("other", text=f"{node}\n\nThis was learned. A formula takes its place.")
    if (cells := sum(table.size for _, table in node.parameters)) > MAX_CELLS:
        raise TooLargeError(f"this table has {cells:,} numbers, and the grid takes {MAX_CELLS:,}")
    rows = _columns(node)[_adjustable(node)].tolist()
    if not isinstance(node, NoisyNode):
        weighed = "" if own.weight == 1 else f"It counts {own.weight} times in the total."
        return Definition("utility" if own.kind == "utility" else "table", rows, text=weighed)
    names = [name for part in node.columns({p: c.states for p, c in node.causes.items()}) for name in part]
    off = {own.name: node.levels[0]} | {parent: cause.off for parent, cause in node.causes.items()}
    labels = [name for name, is_shown in zip(names, _adjustable(node), strict=True) if is_shown]
    return Definition("noisy", rows, labels, {str(v): str(state) for v, state in off.items()}, node.summary)


def record_of(model: Model, name: str, *, written: bool = False) -> Variable:
    if not isinstance(model, BayesNet | InfluenceDiagram):
        raise ValueError("only the nodes of a Bayesian network or an influence diagram have definitions")
    return variables_of(model, written=written)[Labels(model.variables, "variable").spelled(name)]


def with_rows(own: Variable, rows: list[list[float | str]]) -> np.ndarray | Node:
    """What `set_table` takes, from the rows of a grid."""
    if not isinstance(node := own.node, TableNode | NoisyNode):
        raise ValueError(f"{own.name!r} has no table")
    columns = _columns(node)
    adjustable = _adjustable(node)
    if list(map(len, rows)) != [len(own.states)] * adjustable.sum():
        raise ValueError(f"{own.name!r} needs {adjustable.sum():,} rows of {len(own.states):,} numbers")
    if any(cell == "" for row in rows for cell in row):
        raise ValueError(f"the table of {own.name!r} has an empty cell")
    given = with_terms(np.array(rows, object))
    columns = columns.astype(float if given is None else object)
    columns[adjustable] = rows if given is None else given
    shapes = [table.shape for _, table in node.parameters]
    parts = np.split(columns, np.cumsum([math.prod(shape[1:]) for shape in shapes])[:-1])
    tables = [part.T.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
    if own.kind == "utility":
        return tables[0][0]
    return tables[0] if isinstance(node, TableNode) else node.with_parameters(tables)


def as_noisy(own: Variable, states: dict[Label, tuple[Label, ...]], off: dict[Label, Label]) -> NoisyTable:
    """The noisy node that agrees with this one, as far as one can, where at most one cause is on."""
    family = (own.name, *own.parents)
    at = {v: states[v].index(off[v]) if v in off else false_position(states[v]) or 0 for v in family}
    rising = np.arange(len(own.states))[:: -1 if at[own.name] else 1]

    def at_most(cause: Label = None, state: int = 0) -> np.ndarray:
        if not isinstance(own.node, TableNode | NoisyNode):
            return np.ones(len(rising))
        given = (np.full(len(rising), state if p == cause else at[p]) for p in own.parents)
        return np.exp(own.node.log_entries([rising, *given])).cumsum()

    def distribution(cumulative: np.ndarray) -> list[float]:
        rounded = np.maximum.accumulate(cumulative.clip(0, 1)).round(12)
        return np.diff(rounded[:-1], prepend=0, append=1)[rising].round(12).tolist()

    leak = at_most()
    causes = {
        p: {
            state: distribution(np.divide(at_most(p, s), leak, out=np.zeros(len(leak)), where=leak > 0))
            for s, state in enumerate(states[p])
            if s != at[p]
        }
        for p in own.parents
    }
    return noisy_max(causes, distribution(leak), off={v: states[v][at[v]] for v in family})


def _columns(node: Node) -> np.ndarray:
    """(distributions, states), over all its parameters."""
    return np.concatenate([table.reshape(len(table), -1).T for _, table in node.parameters])


def _adjustable(node: Node) -> np.ndarray:
    return np.concatenate([flags.ravel() for flags in node.adjustable()])
