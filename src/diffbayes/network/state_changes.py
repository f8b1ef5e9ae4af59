"""The changes of a builder that add, split, remove and rename states."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real

import numpy as np

from diffbayes.errors import NetworkError, brief
from diffbayes.labels import Label, plain
from diffbayes.network.base import checked_states
from diffbayes.network.draft import Draft
from diffbayes.network.intervals import LEVELS, Intervals
from diffbayes.network.variable import Variable


class StateChanges(Draft):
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
        """Split an interval in two, of which the upper gets this `share`. Children treat the two alike.

        A regression's number keeps its distribution, whatever the `share`.
        """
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
        at = old.labels.index(state)
        heir = None if into is None else old.labels.index(into)
        if len(old.states) == 1 or heir == at:
            raise NetworkError(f"{old.name!r} needs another state to take the place of {state!r}", old.name)
        new = old.without_state(at, heir)
        sources = [s for s in range(len(old.states)) if s != at]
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

    def _with_states(self, name: Label) -> Variable:
        if (own := self._find(name)).kind == "utility":
            raise NetworkError(f"{own.name!r} is a utility node, which has no states", own.name)
        if not own.states:
            raise NetworkError(f"{own.name!r} is a number, which has no states", own.name)
        return own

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
        regressed = [each.name for each in changed if each.node and each.node.regression]
        if regressed and old.intervals:  # which read the values within the intervals
            intervals = _with_values_of(old.intervals, intervals)
        own = own._replace(intervals=intervals, annotation=own.annotation.for_states(same))
        self._store(each.renamed({}, {own.name: names}) for each in (own, *children))
        self._store([self._with_table(each, each.node) for each in map(self._find, regressed) if each.node])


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


def _with_values_of(old: Intervals, new: Intervals) -> Intervals:
    """With the quantiles and means that follow from the old ones. Two that are joined count alike."""
    if old.quantiles is None:
        return new
    levels = (np.arange(len(old))[:, None] + LEVELS).ravel()
    values = old.quantiles.ravel()
    ends = np.interp(new.edges, values, levels)
    for at in np.flatnonzero(np.isin(new.cuts, old.cuts)):
        ends[at + 1] = np.searchsorted(old.cuts, new.cuts[at]) + 1
    ends[[0, -1]] = 0, len(old)
    within = ends[:-1, None] + np.diff(ends)[:, None] * LEVELS.clip(1e-12, 1 - 1e-12)
    quantiles = old.rounded(np.interp(within, levels, values)).clip(new.edges[:-1, None], new.edges[1:, None])
    return replace(
        new, quantiles=quantiles, means=(quantiles[:, 1:] + quantiles[:, :-1]) @ np.diff(LEVELS) / 2
    )
