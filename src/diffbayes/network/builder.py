"""Building a Bayesian network by hand, and revising one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike

from diffbayes.errors import NetworkError, brief, counted
from diffbayes.formulas.meaning import Scope, checked_parameter
from diffbayes.graph.dag import DAG
from diffbayes.labels import Label, Labels, distinct_labels, plain
from diffbayes.network.annotations import Annotation, Annotations, Position
from diffbayes.network.assembly import assembled, variables_of
from diffbayes.network.base import Editable, checked_states
from diffbayes.network.bayes import BayesNet, checked_intervals
from diffbayes.network.diagram import InfluenceDiagram, utility_as_parent
from diffbayes.network.family import Family, Row, Rows, Table, distribution, is_keyed
from diffbayes.network.intervals import Intervals
from diffbayes.network.nodes.formula import Formula
from diffbayes.network.nodes.node import Definition, Node
from diffbayes.network.nodes.noisy import NoisyNode
from diffbayes.network.nodes.noisy_table import NoisyTable
from diffbayes.network.nodes.table import needs_cuts
from diffbayes.network.utility import COLUMN, UtilityFamily, checked_amount, utility_node
from diffbayes.network.variable import Variable

if TYPE_CHECKING:
    import pandas as pd


class NetworkBuilder:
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
        own, parent = self._find(variable), self._find(cause)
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
        source, own = self._find(parent), self._find(child)
        if source.name not in own.parents:
            raise NetworkError(f"there is no arc from {source.name!r} to {own.name!r}", own.name)
        self._store([self._cut(source, own, given)])

    def add_state(
        self,
        variable: Label,
        state: Label,
        *,
        probability: float = 0.0,
        like: Label = None,
        before: Label = None,
    ) -> None:
        """Add a state, last or `before` another, with this `probability` in each of the variable's rows.

        Its children get for it a copy of their rows for the state `like`. Without that, `build` insists that
        `set_rows`, `set_table` or `set_cause` give the new rows.
        """
        old = self._with_states(variable)
        if old.intervals is not None:
            raise NetworkError(f"the states of {old.name!r} are intervals; use `add_cut`", old.name)
        *_, state = checked_states([*old.states, state], old.name)
        at = len(old.states) if before is None else old.labels.index(before)
        new = old.with_state(at, state, _share(probability, "probability", old.name))
        self._store(self._with_inserted(new, at, None if like is None else old.labels.index(like)))

    def add_cut(self, variable: Label, cut: object, *, share: float = 0.5) -> None:
        """Split an interval in two, of which the upper gets this `share`. Children treat the two alike."""
        old = self._find(variable)
        if old.intervals is None or (number := old.intervals.number(cut)) is None:
            raise NetworkError(f"{old.name!r} has no intervals that {brief(cut)} could split", old.name)
        at = int(np.searchsorted(old.intervals.cuts, number))
        intervals = _recut(old, old.intervals, np.insert(old.intervals.cuts, at, number))
        new = old.with_state(at + 1, object(), _share(share, "share", old.name), at)
        self._store_recut(self._with_inserted(new, at + 1, at), old, intervals, [at, at + 1])

    def remove_state(self, variable: Label, state: Label, *, into: Label = None) -> None:
        """Remove a state and its children's rows for it. Its probability goes `into` another state, or else
        to all others in proportion. An interval must go into one next to it, which grows.
        """
        old = self._with_states(variable)
        at, heir = old.labels.index(state), None if into is None else old.labels.index(into)
        if len(old.states) == 1 or heir == at:
            raise NetworkError(f"{old.name!r} needs another state to take the place of {state!r}", old.name)
        new, sources = old.without_state(at, heir), [s for s in range(len(old.states)) if s != at]
        changed = [new, *(child.following(new, sources) for child in self._children(old))]
        if old.intervals is None:
            self._store(changed)
        elif heir is not None and abs(heir - at) == 1:
            intervals = _recut(old, old.intervals, np.delete(old.intervals.cuts, min(at, heir)))
            self._store_recut(changed, old, intervals, [min(at, heir)])
        else:
            raise NetworkError(f"an interval of {old.name!r} must go `into` one next to it", old.name)

    def rename_state(self, variable: Label, state: Label, name: Label) -> None:
        """Give a state another name."""
        own = self._with_states(variable)
        names = {own.labels.spelled(state): plain(name)}
        states = checked_states([names.get(each, each) for each in own.states], own.name)
        if own.intervals is not None:
            own.intervals.check_states(states, own.name)
        priced = [each for each in self._variables.values() if each.annotation.diagnosis.cost_given]
        self._store(each.renamed({}, {own.name: names}) for each in (own, *self._children(own), *priced))

    def annotate(
        self,
        variable: Label,
        *,
        title: str | None = None,
        description: str | None = None,
        position: Position | None = None,
        state_titles: Mapping[Label, str] | None = None,
    ) -> None:
        """Set those parts of a variable's `Annotation` that are given."""
        own = self._find(variable)
        if state_titles is not None:
            named = {own.labels.spelled(state): text for state, text in state_titles.items()}
            state_titles = {**own.annotation.state_titles, **named}
        parts = {"title": title, "description": description, "position": position}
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

    def _find(self, name: Label) -> Variable:
        try:
            return self._variables[name]
        except (KeyError, TypeError):
            return self._variables[Labels(self._variables, "variable").spelled(name)]

    def _with_states(self, name: Label) -> Variable:
        if (own := self._find(name)).kind == "utility":
            raise NetworkError(f"{own.name!r} is a utility node, which has no states", own.name)
        if not own.states:
            raise NetworkError(f"{own.name!r} is a number, which has no states", own.name)
        return own

    def _unused(self, name: Label) -> Label:
        if (name := plain(name)) in self._variables:
            raise NetworkError(f"there is already a variable {name!r}", name)
        if name in self._parameters:
            raise NetworkError(f"there is already a parameter {name!r}", name)
        return name

    def _parent_names(self, variable: Label, parents: Iterable[Label]) -> tuple[Label, ...]:
        names = distinct_labels(parents, f"parents of {variable!r}", variable)
        if not all(map(self._variables.__contains__, names)):
            known = Labels(self._variables, "variable")
            known.refuse_others(names, f"{variable!r} has as a parent an", variable)
        if variable in names:
            raise NetworkError(f"{variable!r} cannot be its own parent", variable)
        for name in names:
            if self._variables[name].kind == "utility":
                raise utility_as_parent(name, variable)
        return names

    def _children(self, parent: Variable) -> list[Variable]:
        return [each for each in self._variables.values() if parent.name in each.parents]

    def _family(self, own: Variable) -> Family:
        if own.kind == "decision":
            raise NetworkError(f"{own.name!r} is a decision, which has no table", own.name)
        for member in (own, *map(self._variables.__getitem__, own.parents)):
            if not member.states:
                raise needs_cuts(member.name, own.name)
        family = UtilityFamily if own.kind == "utility" else Family
        labels = [own.labels, *(self._variables[p].labels for p in own.parents)]
        return family(own.name, own.parents, labels, self._parameters)

    def _store(self, changed: Iterable[Variable]) -> None:
        """All of them are worked out before any is stored."""
        self._variables.update({each.name: each for each in changed})

    def _with_table(self, own: Variable, table: Table) -> Variable:
        if isinstance(table, Definition) and own.kind == "chance":
            node = table.bound(own.name, own.parents, self._scope(own))
            return own._replace(node=node.written or node)
        return own.with_table(self._family(own).table(table))

    def _with_formula(self, own: Variable, text: str, parents: tuple[Label, ...] = ()) -> Variable:
        if own.kind == "decision":
            raise NetworkError(f"{own.name!r} is a {own.kind} node, which has no formula", own.name)
        formula = Formula(text, own.name)
        named = formula.parents(self._variables, self._parameters)
        own = own._replace(
            states=own.states or (() if own.name in self._variables else formula.default_states),
            parents=self._parent_names(own.name, dict.fromkeys([*parents, *named]).keys()),
        )
        if own.kind == "utility":
            return own._replace(node=utility_node(text, own.name, own.parents, self._scope(own)))
        return self._with_table(own, formula)

    def _scope(self, own: Variable) -> Scope:
        family = [own, *map(self._variables.__getitem__, own.parents)]
        numbers = {each.name for each in family if each.intervals is not None or not each.states}
        return Scope({each.name: each.states for each in family if each.states}, numbers, self._parameters)

    def _refuse_cycle(self, variable: Label, parents: tuple[Label, ...]) -> None:
        DAG({v: own.parents for v, own in self._variables.items()} | {variable: parents})

    def _linked(self, parent: Variable, child: Variable) -> Variable:
        if parent.kind == "utility":
            raise utility_as_parent(parent.name, child.name)
        if parent.name in child.parents:
            raise NetworkError(f"there is already an arc from {parent.name!r} to {child.name!r}", child.name)
        self._refuse_cycle(child.name, (*child.parents, parent.name))
        if (
            not parent.states
            and child.kind != "decision"
            and not (child.node and child.node.expression is not None)
        ):
            raise needs_cuts(parent.name, child.name)
        return child.with_parent(parent)

    def _cut(self, parent: Variable, child: Variable, given: "Row | None") -> Variable:
        if given is None and not (child.node and child.node.depends_on(parent.name)):
            if not child.node:
                return child.without_parent(parent.name, np.ones(1))
            given = {parent.states[0]: 1}
        elif given is None and not parent.parents and parent.node and parent.node.expression is None:
            given = parent.node.expanded()
        elif given is None:
            raise NetworkError(
                f"the rows of {child.name!r} differ by {parent.name!r}; say with `given` for which of its "
                "states to keep them, or under which distribution to average them",
                child.name,
            )
        what = f"what is `given` for {parent.name!r}"
        weights = distribution(given, parent.labels, what, parent.name, self._parameters)
        return child.without_parent(
            parent.name, weights if weights.dtype == object else weights / weights.sum()
        )

    def _with_inserted(self, new: Variable, at: int, like: int | None) -> list[Variable]:
        sources = [*range(at), like, *range(at, len(new.states) - 1)]
        return [new, *(child.following(new, sources) for child in self._children(new))]

    def _store_recut(
        self, changed: Sequence[Variable], old: Variable, intervals: Intervals, moved: Sequence[int]
    ) -> None:
        """The intervals at `moved` get new names, and so do all others that had named themselves."""
        own, *children = changed
        automatic = old.intervals.labels if old.intervals else ()
        pairs = enumerate(zip(own.states, intervals.labels, strict=True))
        names = {state: label for at, (state, label) in pairs if at in moved or state in automatic}
        checked_states([names.get(state, state) for state in own.states], own.name)
        same = {state: state for at, state in enumerate(own.states) if at not in moved}
        own = own._replace(intervals=intervals, annotation=own.annotation.for_states(same))
        self._store(each.renamed({}, {own.name: names}) for each in (own, *children))

    def _complete(self, own: Variable) -> Node:
        if own.node is None:
            raise NetworkError(f"{own.name!r} has no table; give it one with `set_table`", own.name)
        own.node.refuse_unset(lambda index: self._family(own).row_name(index))
        return own.node


Editable._builder = NetworkBuilder


def _annotated(own: Variable, **parts: Any) -> Variable:
    try:
        annotation: Annotation = replace(own.annotation, **{k: v for k, v in parts.items() if v is not None})
    except NetworkError as error:
        raise NetworkError(f"of {own.name!r}, {error}", own.name) from None
    return own._replace(annotation=annotation)


def _share(value: float, name: str, variable: Label) -> float:
    if not (isinstance(value, Real) and 0 <= value <= 1):
        raise NetworkError(f"for {variable!r}, `{name}` must be from 0 to 1, not {brief(value)}", variable)
    return value


def _recut(own: Variable, intervals: Intervals, cuts: np.ndarray) -> Intervals:
    """Quantiles and means describe the old intervals, so they go."""
    try:
        return replace(intervals, cuts=cuts, quantiles=None, means=None)
    except NetworkError as error:
        raise NetworkError(f"of {own.name!r}, {error}", own.name) from None
