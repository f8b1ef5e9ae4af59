"""Noisy nodes as people write them: `noisy_or` and `noisy_max`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from diffbayes.errors import NetworkError, UnknownLabelError, brief, listed
from diffbayes.formulas.meaning import Scope
from diffbayes.formulas.terms import with_terms
from diffbayes.labels import Label, Labels, false_position
from diffbayes.network.base import checked_table
from diffbayes.network.nodes.node import Definition, States
from diffbayes.network.nodes.noisy import Cause, NoisyNode, check_parents
from diffbayes.network.nodes.table import family_states


def noisy_or(
    causes: Mapping[Label, float | str | Mapping[Label, float | str]],
    leak: float | str = 0.0,
    *,
    off: Mapping[Label, Label] | None = None,
) -> "NoisyTable":
    """A table for a variable with two states, which each parent can turn on regardless of the others.

    `causes` has, for each parent, the probability that it alone would do so: one number, or one for each of
    its states but the off state. `leak` is the probability that something else does. A variable's off
    state is the negative one of yes and no, true and false, or present and absent, and otherwise its first.
    `off` may map a variable (a parent, or the child itself) to another. A probability may be text that
    uses named parameters.

    >>> from diffbayes import BayesNet
    >>> tables = {"pump": [0.9, 0.1], "drip": noisy_or({"pump": 0.5}, leak=0.2)}
    >>> BayesNet({"pump": [], "drip": ["pump"]}, tables).tables["drip"].round(3).tolist()
    [[0.8, 0.4], [0.2, 0.6]]
    """
    return NoisyTable(_copied(causes, "causes"), leak, _copied(off or {}, "off"), binary=True)


def noisy_max(
    causes: Mapping[Label, Any], leak: Any = None, *, off: Mapping[Label, Label] | None = None
) -> "NoisyTable":
    """A table for a graded variable, which takes the highest of the levels that its parents bring about.

    `causes` has, for each parent, the distribution of the level that it alone would bring about, or a mapping
    from each of its states but the off state to one. `leak` is that of all other causes. A distribution lists
    the child's states in order, or names some and leaves the rest to the off state. `off` is as in
    `noisy_or`. The child's levels rise from its off state, which must be its first or its last.
    """
    return NoisyTable(_copied(causes, "causes"), leak, _copied(off or {}, "off"), binary=False)


def _copied(given: Mapping[Label, Any], what: str) -> dict[Label, Any]:
    if not isinstance(given, Mapping):
        raise TypeError(f"`{what}` must be a mapping with variables as keys, not {type(given).__name__}")
    return dict(given)


@dataclass(frozen=True)
class NoisyTable(Definition):
    """What `noisy_or` and `noisy_max` were given. It becomes a `NoisyNode` once the states are known."""

    causes: Mapping[Label, Any]
    leak: Any
    off: Mapping[Label, Label]
    binary: bool

    @property
    def default_states(self) -> range:
        given = [self.leak, *self.causes.values()]
        given += [each for cause in given if isinstance(cause, Mapping) for each in cause.values()]
        lengths = (len(each) for each in given if isinstance(each, list | tuple | np.ndarray))
        return range(2 if self.binary else next(lengths, 2))

    def bound(self, variable: Label, parents: Sequence[Label], scope: Scope) -> NoisyNode:
        states = family_states(variable, parents, scope)
        check_parents(variable, parents, self.causes)
        family = Labels([variable, *parents], "variable")
        family.refuse_others(self.off, f"the noisy table of {variable!r} has an off state for an", variable)
        try:
            return self._node(variable, parents, states).bound(variable, parents, scope)
        except UnknownLabelError as error:
            raise NetworkError(f"the noisy table of {variable!r} has an {error}", variable) from None

    def _node(self, variable: Label, parents: Sequence[Label], states: States) -> NoisyNode:
        child = Labels(states[variable], "state", f"of {variable!r}")
        own = child.labels
        lowest = self._off_position(variable, child)
        if self.binary and len(own) != 2:
            raise NetworkError(f"a noisy-OR needs 2 states, but {variable!r} has {len(own)}", variable)
        if 0 < lowest < len(own) - 1:
            raise NetworkError(f"the off state of {variable!r} must be its first or its last", variable)

        def column(given: Any, what: str) -> list[Any]:
            if self.binary:
                if isinstance(given, str) and (term := with_terms(given)) is not None:
                    return [1 - term.item(), term.item()][:: -1 if lowest else 1]
                if not (isinstance(given, Real) and 0 <= float(given) <= 1):
                    raise NetworkError(f"{what} must be a probability, not {brief(given)}", variable)
                return [1 - float(given), float(given)][:: -1 if lowest else 1]
            return _listed_distribution(given, child, lowest, what, variable)

        nothing = [float(at == lowest) for at in range(len(own))]
        causes = {}
        for p in parents:
            labels = Labels(states[p], "state", f"of {p!r}")
            given = self.causes[p]
            what = f"the effect of {p!r} on {variable!r}"
            off = self._off_position(p, labels)
            if isinstance(given, Mapping) and (
                self.binary or not all(isinstance(each, Real | str) for each in given.values())
            ):
                named = {labels.index(s): column(each, f"{what} in {s!r}") for s, each in given.items()}
                if p not in self.off and len(labels.labels) == 2 and list(named) == [1]:
                    off = 0  # even if it is "yes", since only the other state is given an effect
                if absent := [s for at, s in enumerate(labels.labels) if at not in named and at != off]:
                    raise NetworkError(
                        f"{what} is not given for {listed(absent)}; its off state is {labels.labels[off]!r}",
                        variable,
                    )
            else:
                named = dict.fromkeys(set(range(len(labels.labels))) - {off}, column(given, what))
            table = _array([named.get(at, nothing) for at in range(len(labels.labels))]).T
            causes[p] = Cause(labels.labels, labels.labels[off], table)
        leak = nothing if self.leak is None else column(self.leak, f"the leak of {variable!r}")
        return NoisyNode(variable, own, own[::-1] if lowest else own, _array(leak), causes)

    def _off_position(self, variable: Label, states: Labels) -> int:
        return (
            states.index(self.off[variable]) if variable in self.off else false_position(states.labels) or 0
        )


def _array(entries: list[Any]) -> np.ndarray:
    return np.array(entries) if (terms := with_terms(entries)) is None else terms


def _listed_distribution(given: Any, states: Labels, lowest: int, what: str, variable: Label) -> list[Any]:
    named = {states.index(state): p for state, p in given.items()} if isinstance(given, Mapping) else None
    count = len(states.labels)
    entries = given if named is None else [named.get(s, 0) for s in range(count)]
    if (column := with_terms(entries)) is None:
        column = checked_table(entries, what, variable)
    if column.shape != (count,):
        raise NetworkError(f"{what} must be {count} probabilities, not {brief(given)}", variable)
    if named is not None and lowest not in named:
        rest = 1 - column.sum()
        column[lowest] = rest if isinstance(rest, str) else max(0.0, rest)
    return column.tolist()
