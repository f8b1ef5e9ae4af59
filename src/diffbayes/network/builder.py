"""Building a Bayesian network by hand, and revising one."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any, cast

from numpy.typing import ArrayLike

from diffbayes.errors import NetworkError, counted, listed
from diffbayes.formulas.meaning import checked_parameter
from diffbayes.labels import Label, Labels
from diffbayes.network.annotations import Annotation, Annotations, Diagnosis, Position
from diffbayes.network.assembly import assembled, variables_of
from diffbayes.network.base import Editable, checked_states
from diffbayes.network.bayes import BayesNet, checked_intervals
from diffbayes.network.diagram import InfluenceDiagram
from diffbayes.network.family import Row, Rows, Table, is_keyed
from diffbayes.network.intervals import Intervals
from diffbayes.network.nodes.noisy import NoisyNode
from diffbayes.network.nodes.noisy_table import NoisyTable
from diffbayes.network.state_changes import StateChanges
from diffbayes.network.utility import COLUMN, checked_amount
from diffbayes.network.variable import Variable

if TYPE_CHECKING:
    import pandas as pd


class NetworkBuilder(StateChanges):
    """A Bayesian network that can be changed: an empty one, or a copy of `net`. `build` gives the `BayesNet`.

    Each change keeps all tables in step with it. A change that is refused changes nothing. With a
    decision or a utility among its nodes, it builds an `InfluenceDiagram`.

    >>> b = NetworkBuilder()
    >>> b.add("pump", ["ok", "failed"], table=[0.99, 0.01])
    >>> b.add("flow", ["some", "none"], parents=["pump"], table={"ok": [0.9, 0.1], "failed": "none"})
    >>> b.add_state("pump", "worn", probability=0.1, like="ok")
    >>> b.build()
    <BayesNet: 2 variables, 1 arcs, 9 table entries>
    """

    def __init__(self, net: BayesNet | InfluenceDiagram | None = None) -> None:
        if not isinstance(net, BayesNet | InfluenceDiagram | None):
            raise TypeError(f"a builder starts from a BayesNet, not a {type(net).__name__}")
        self._variables = {} if net is None else variables_of(net, written=True)
        self._about = Annotations() if net is None else net.annotations
        self._origin = net if isinstance(net, BayesNet) else BayesNet({}, {})
        self._undecided = set(self._origin.undecided)
        self._parameters = {} if net is None else dict(net.named_parameters)

    def add(
        self,
        variable: Label,
        states: Iterable[Label] | None = None,
        parents: Iterable[Label] = (),
        table: "Table | None" = None,
        *,
        formula: str | None = None,
        cuts: ArrayLike | Intervals | None = None,
        title: str = "",
        description: str = "",
    ) -> None:
        """Add a variable, after its parents. Its `table`, as in `set_table`, may also be given later.

        With `cuts` its states are intervals, which name themselves unless `states` names them.
        A `formula` takes the place of the table, and its names are the parents; see `set_formula`.
        """
        variable = self._unused(variable)
        intervals = None if cuts is None else checked_intervals(cuts, variable)
        if states is None and intervals is not None:
            states = intervals.labels
        if formula is not None and table is not None:
            raise NetworkError(f"{variable!r} can have a table or a formula, but not both", variable)
        labels = (
            ()
            if states is None and formula is not None
            else checked_states(() if states is None else states, variable)
        )
        if intervals is not None:
            intervals.check_states(labels, variable)
        added = Variable(variable, labels, self._parent_names(variable, parents), None, intervals)
        if title or description:
            added = _annotated(added, title=title, description=description)
        if formula is not None:
            added = self._with_formula(added, formula, added.parents)
        self._variables[variable] = added if table is None else self._with_table(added, table)

    def add_parameter(self, name: str, value: float) -> None:
        """Add a named number, which all that use it share, or give one another value."""
        self._parameters[name] = checked_parameter(name, value, self._variables)

    def remove_parameter(self, name: str) -> None:
        """Remove a named parameter that nothing uses."""
        name = Labels(self._parameters, "parameter").spelled(name)
        if users := [v for v, own in self._variables.items() if name in own.uses(self._parameters)]:
            raise NetworkError(f"the parameter {name!r} is used by {listed(users)}", users[0])
        del self._parameters[name]

    def add_decision(
        self,
        variable: Label,
        options: Iterable[Label],
        parents: Iterable[Label] = (),
        *,
        title: str = "",
        description: str = "",
    ) -> None:
        """Add a decision between `options`, which are its states. Its parents are known when it is made."""
        self.add(variable, options, parents, title=title, description=description)
        self._store([self._find(variable)._replace(kind="decision")])

    def add_utility(
        self,
        variable: Label,
        parents: Iterable[Label] = (),
        table: "Table | None" = None,
        *,
        formula: str | None = None,
        weight: float | str = 1.0,
        title: str = "",
        description: str = "",
    ) -> None:
        """Add a gain, or if negative a cost, which counts `weight` times in the total.

        Its `table` has a number for each joint state of the parents: an array with an axis for each parent,
        or a mapping, a frame or a function as in `set_table`. A `formula` takes the place of the table, and
        its names are the parents. The entries and the weight may be text that uses named parameters.
        """
        variable = self._unused(variable)
        checked_amount(weight, f"the weight of {variable!r}", variable, self._parameters)
        if formula is not None and table is not None:
            raise NetworkError(f"{variable!r} can have a table or a formula, but not both", variable)
        own = Variable(
            variable, (COLUMN,), self._parent_names(variable, parents), kind="utility", weight=weight
        )
        own = _annotated(own, title=title, description=description)
        if formula is not None:
            own = self._with_formula(own, formula, own.parents)
        self._variables[variable] = own if table is None else self._with_table(own, table)

    def remove(self, variable: Label, *, given: "Row | None" = None) -> None:
        """Remove a variable. Its children lose their arcs from it as in `remove_arc`."""
        old = self._find(variable)
        self._store(self._cut(old, child, given) for child in self._children(old))
        del self._variables[old.name]

    def rename(self, variable: Label, name: Label) -> None:
        """Give a variable another name."""
        names = {self._find(variable).name: self._unused(name)}
        renamed = (each.renamed(names, {}) for each in self._variables.values())
        self._variables = {each.name: each for each in renamed}
        self._undecided = {(names.get(p, p), names.get(child, child)) for p, child in self._undecided}

    def set_table(self, variable: Label, table: Table, *, parents: Iterable[Label] | None = None) -> None:
        """Give a variable a new table, and new `parents` if any are named. The table is one of these:

        - an array with the variable on axis 0 and then its parents, as in `BayesNet`;
        - a mapping from the parents' states to rows, where `...` stands for any state that no other key has;
        - a frame as `BayesNet.table` gives it, whose parents may also be columns;
        - a function that takes the parents' states, by name or else in order, and gives a row;
        - a `noisy_or` or a `noisy_max`.

        A row is a list of probabilities, a mapping from states to those, or the one state that is certain.
        """
        own = self._find(variable)
        if parents is not None:
            own = own._replace(parents=self._parent_names(own.name, parents))
        self._variables[own.name] = self._with_table(own, table)

    def set_formula(self, variable: Label, formula: str) -> None:
        """Give a variable a formula, such as "normal(2 * dose, spread)". Its names become the parents.

        It gives a number, unless the variable has states and no cuts: then it is a condition, `bernoulli(p)`,
        `softmax` of a score for each state, or a choice of states with `if` and `else`.
        """
        own = self._with_formula(self._find(variable), formula)
        self._refuse_cycle(own.name, own.parents)
        self._store([own])

    def set_rows(self, variable: Label, rows: Rows) -> None:
        """Replace some rows of a table, given as a mapping or a frame. The others stay."""
        own = self._find(variable)
        if isinstance(own.node, NoisyNode):
            raise NetworkError(f"{own.name!r} is a noisy node, which has no rows; use `set_cause`", own.name)
        if not is_keyed(rows):
            raise NetworkError(f"the rows of {own.name!r} must be a mapping or a frame", own.name)
        family = self._family(own)
        table = family.with_rows(family.unset() if own.node is None else own.node.expanded(), rows)
        self._store([own.with_table(table)])

    def set_cause(self, variable: Label, cause: Label, effect: object, *, off: Label = None) -> None:
        """Set the effect of one parent on a noisy node, as `noisy_or` or `noisy_max` takes it.

        A `cause` that is not yet a parent becomes one. `off` names its off state, if that is to change.
        """
        own = self._find(variable)
        parent = self._find(cause)
        if is_new := parent.name not in own.parents:
            own = self._linked(parent, own)
        if not isinstance(node := own.node, NoisyNode):
            raise NetworkError(f"{own.name!r} is not a noisy node; use `set_rows`", own.name)
        offs = {own.name: node.levels[0]}
        if off is not None or not is_new:
            offs[parent.name] = node.causes[parent.name].off if off is None else off
        parts = effect.values() if isinstance(effect, Mapping) else [effect]
        is_or = len(own.states) == 2 and all(isinstance(part, Real | str) for part in parts)
        alone = NoisyTable({parent.name: effect}, 0 if is_or else None, offs, binary=is_or)
        bound = alone.bound(own.name, [parent.name], self._scope(own))
        causes = cast(NoisyNode, bound.definition).causes
        self._store([own._replace(node=replace(node, causes={**node.causes, **causes}))])

    def add_arc(self, parent: Label, child: Label) -> None:
        """Add a last parent. It has no effect until `set_rows`, `set_table` or `set_cause` gives it one."""
        self._store([self._linked(self._find(parent), self._find(child))])

    def remove_arc(self, parent: Label, child: Label, *, given: "Row | None" = None) -> None:
        """Remove an arc. The child keeps its rows for the parent's state `given`, or their average under a
        distribution `given`.

        By default that is the parent's own table, if it has no parents. If it has, and the child's rows
        differ, `given` is needed.
        """
        source = self._find(parent)
        own = self._find(child)
        if source.name not in own.parents:
            raise NetworkError(f"there is no arc from {source.name!r} to {own.name!r}", own.name)
        self._store([self._cut(source, own, given)])

    def annotate(
        self,
        variable: Label,
        *,
        title: str | None = None,
        description: str | None = None,
        position: Position | None = None,
        state_titles: Mapping[Label, str] | None = None,
        diagnosis: Diagnosis | None = None,
    ) -> None:
        """Set those parts of a variable's `Annotation` that are given."""
        own = self._find(variable)
        if state_titles is not None:
            named = {own.labels.spelled(state): text for state, text in state_titles.items()}
            state_titles = {**own.annotation.state_titles, **named}
        parts = {"title": title, "description": description, "position": position, "diagnosis": diagnosis}
        self._store([_annotated(own, **parts, state_titles=state_titles)])

    def describe(self, title: str, description: str | None = None) -> None:
        """Set the title of the network itself, and its description if one is given."""
        description = self._about.description if description is None else description
        self._about = replace(self._about, title=title, description=description)

    def table(self, variable: Label) -> "pd.DataFrame":
        """As `BayesNet.table`. The rows that are still to be given hold NaN."""
        own = self._find(variable)
        family = self._family(own)
        return family.frame(family.unset() if own.node is None else own.node.expanded())

    def build(self) -> BayesNet | InfluenceDiagram:
        """The network or the influence diagram as it stands. The builder can be changed further."""
        variables = self._variables
        origin = self._origin
        nodes = {v: self._complete(own) for v, own in variables.items() if own.kind != "decision"}
        arcs = ((parent, v) for v, own in variables.items() for parent in own.parents)
        return assembled(
            variables.values(),
            self._about,
            self._parameters,
            undecided=self._undecided.intersection(arcs),
            experience={
                v: rows
                for v, rows in origin.experience.items()
                if v in nodes and nodes[v].definition is origin.tables[v]
            },
            support={
                v: rows for v, rows in origin.support.items() if v in nodes and nodes[v] == origin._nodes[v]
            },
            notation=origin.notation,
            learning=origin.learning,
        )

    def build_network(self) -> BayesNet:
        """As `build`, where only a `BayesNet` will do: a decision or a utility is an error."""
        for own in self._variables.values():
            if own.kind != "chance":
                raise NetworkError(
                    f"{own.name!r} is a {own.kind} node, which a BayesNet cannot have", own.name
                )
        return cast(BayesNet, self.build())

    def __repr__(self) -> str:
        return f"<NetworkBuilder: {counted(len(self._variables), 'variable')}>"


Editable._builder = NetworkBuilder


def _annotated(own: Variable, **parts: Any) -> Variable:
    try:
        annotation: Annotation = replace(own.annotation, **{k: v for k, v in parts.items() if v is not None})
    except NetworkError as error:
        raise NetworkError(f"of {own.name!r}, {error}", own.name) from None
    return own._replace(annotation=annotation)
