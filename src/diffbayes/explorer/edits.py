"""The changes that the page can make. Each goes through the builder, and leaves a model that can be asked."""

from dataclasses import replace
from typing import Literal

import numpy as np

from diffbayes.explorer.definitions import as_noisy, record_of, with_rows
from diffbayes.explorer.outline import network_of
from diffbayes.explorer.session import Version
from diffbayes.network import Intervals, NetworkBuilder
from diffbayes.network.annotations import Position, Role
from diffbayes.network.nodes.noisy import NoisyNode
from diffbayes.network.variable import Variable


class Edits:
    """Its public methods are the actions, and their annotations say what a request may give them."""

    def __init__(self, builder: NetworkBuilder, version: Version) -> None:
        self._builder = builder
        self._version = version
        self._net = network_of(version.model)
        self._parents = getattr(version.model, "parents", {})

    def add(self, variable: str, kind: Literal["chance", "number", "decision", "utility"]) -> None:
        if kind == "chance":
            self._builder.add(_named(variable), ["no", "yes"], table=[0.5, 0.5])
        elif kind == "number":
            self._builder.add(_named(variable), formula="normal(0, 1)")
        elif kind == "decision":
            self._builder.add_decision(_named(variable), ["no", "yes"])
        else:
            self._builder.add_utility(_named(variable), table=0.0)

    def add_intervals(self, variable: str, cuts: list[float]) -> None:
        intervals = Intervals(cuts)
        self._builder.add(_named(variable), cuts=intervals, table=_uniform(len(intervals)))

    def remove(self, variable: str) -> None:
        name = self._own(variable).name
        # Without children it needs no query, so it can go even if no query about it can be answered.
        has_children = any(name in parents for parents in self._parents.values())
        self._builder.remove(variable, given=self._prior(variable) if has_children else None)

    def rename(self, variable: str, name: str) -> None:
        self._builder.rename(variable, _named(name))

    def move(self, positions: dict[str, Position]) -> None:
        for variable, position in positions.items():
            self._builder.annotate(variable, position=position)

    def annotate(self, variable: str, title: str | None = None, description: str | None = None) -> None:
        self._builder.annotate(variable, title=title, description=description)

    def describe(self, title: str | None = None, description: str | None = None) -> None:
        self._builder.describe(self._net.annotations.title if title is None else title, description)

    def set_role(self, variable: str, role: Role, fault_states: list[str]) -> None:
        own = self._own(variable)
        faults = tuple(map(own.labels.spelled, fault_states)) if role == "fault" else ()
        is_ranked = role != "auxiliary"  # GeNIe leaves the others out of its lists
        changed = replace(own.annotation.diagnosis, role=role, fault_states=faults, ranked=is_ranked)
        self._builder.annotate(variable, diagnosis=changed)

    def set_cost(self, variable: str, cost: float | None) -> None:
        if cost is not None and cost < 0:
            raise ValueError(f"the cost of {variable!r} cannot be negative")
        diagnosis = self._own(variable).annotation.diagnosis
        self._builder.annotate(variable, diagnosis=replace(diagnosis, cost=cost, cost_given={}))

    def add_arc(self, parent: str, child: str) -> None:
        self._builder.add_arc(parent, child)

    def remove_arc(self, parent: str, child: str) -> None:
        self._builder.remove_arc(parent, child, given=self._prior(parent))

    def add_state(self, variable: str, state: str) -> None:
        states = self._own(variable).states
        self._builder.add_state(variable, _named(state), like=states[-1] if states else None)

    def add_cut(self, variable: str, cut: float | str) -> None:
        self._builder.add_cut(variable, cut)

    def remove_state(self, variable: str, state: str) -> None:
        own = self._own(variable)
        at = own.labels.index(state)
        tables = [table for _, table in own.node.parameters] if own.node else []
        into = None
        if len(own.states) > 1 and (own.intervals or any((table[at] == 1).any() for table in tables)):
            into = own.states[at - 1 if at else 1]  # an interval, or a certain state, needs an heir
        self._builder.remove_state(variable, state, into=into)

    def rename_state(self, variable: str, state: str, name: str) -> None:
        self._builder.rename_state(variable, state, _named(name))

    def set_rows(self, variable: str, rows: list[list[float | str]]) -> None:
        self._builder.set_table(variable, with_rows(self._own(variable), rows))

    def set_formula(self, variable: str, formula: str) -> None:
        self._builder.set_formula(variable, formula)

    def make_table(self, variable: str) -> None:
        own = self._own(variable)
        if isinstance(own.node, NoisyNode):
            self._builder.set_table(variable, own.node.expanded())
        else:
            row = 0.0 if own.kind == "utility" else _uniform(len(self._net.states[own.name]))
            self._builder.set_table(variable, {...: row} if own.parents else row)

    def make_noisy(self, variable: str, off: dict[str, str]) -> None:
        net = self._net
        chosen = {(v := net.variable(name)): net._state_labels(v).spelled(s) for name, s in off.items()}
        if not (own := self._own(variable)).states:
            raise ValueError(f"{own.name!r} is a number, which has no states")
        self._builder.set_table(variable, as_noisy(own, dict(net.states), chosen))

    def set_parameter(self, name: str, value: float) -> None:
        self._builder.add_parameter(name, value)

    def remove_parameter(self, name: str) -> None:
        self._builder.remove_parameter(name)

    def _own(self, variable: str) -> Variable:
        return record_of(self._version.model, variable)

    def _prior(self, variable: str) -> np.ndarray | None:
        """The children of a variable that goes average their rows under this."""
        own = self._own(variable)
        if own.kind == "utility" or not own.states:
            return None
        return self._version.engine().query(None, [own.name]).array(own.name)


def _named(text: str) -> str:
    if not text.strip():
        raise ValueError("a name cannot be empty")
    return text.strip()


def _uniform(count: int) -> np.ndarray:
    return np.full(count, 1 / count)
