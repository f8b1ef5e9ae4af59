"""The regressions of a dynamic network: those of the plain network of its first steps, fitted to windows.

The last slice of a window has the nodes that repeat. The others have those of the first steps, and tell what
a gap in the past may have held.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from diffbayes.data.rows import Rows
from diffbayes.data.schema import Schema
from diffbayes.data.table import Table
from diffbayes.formulas.expression import Input
from diffbayes.graph.walks import reachable
from diffbayes.learning.dynamic.endings import final_states
from diffbayes.learning.dynamic.trends import as_series, in_changes, returns, wanders
from diffbayes.learning.dynamic.windows import Key, Parents, Steps, node_parents, window_table
from diffbayes.learning.parameters.em import EmOptions
from diffbayes.learning.readings import Reading, moments
from diffbayes.learning.regression.fitting import fit_forms, refit, update
from diffbayes.network import DAG, BayesNet, Label
from diffbayes.network.nodes.regression import Regression
from diffbayes.network.regression.laws import Numeric
from diffbayes.network.regression.likelihood import Family
from diffbayes.network.regression.predictors import Predictor
from diffbayes.network.slices import Lagged, spelled
from diffbayes.runtime.partitions import Partitions
from diffbayes.temporal import DynamicNet
from diffbayes.temporal.sampling import drawn_steps
from diffbayes.temporal.sequences import Sequences

Nodes = dict[Key, Regression]
Arc = tuple[Lagged, Label]

_MANY_SEQUENCES = 30  # with fewer, a first step is taken to be like any other
_SIMULATED_STEPS = 8192
_SURE = 1e-3  # of a number's SD: the noise of a value with which all sequences start


class Window:
    """Steps 0 to `order`. Its variables are (name, step), as those of `DynamicNet.unroll`."""

    def __init__(self, families: Mapping[Key, Sequence[Lagged]], steps: Steps) -> None:
        self.families = families
        self.steps = steps
        self.order = max(start for _, start in families)
        latest = dict(sorted(families, key=lambda key: key[1]))
        self.places = {(v, at): (v, self.order if at == latest[v] else at) for v, at in families}
        """The variable that stands for each node."""
        self.early = [(v, start) for v, start in families if start < latest[v]]
        self.every = steps.after(self.order)
        self.firsts = self.every[steps.sequences.steps[self.every] == self.order]

    def parents(self, v: Label, step: int) -> list[Key]:
        start = next(start for start in range(step, -1, -1) if (v, start) in self.families)
        return [(u, step - lag) for u, lag in self.families[v, start]]

    def members(self, names: Collection[Key]) -> dict[Label, Lagged]:
        return {(v, step): (v, self.order - step) for v, step in names}

    def rows(self, names: Collection[Key], last: np.ndarray) -> Rows:
        return self.steps.window(list(self.members(names).values()), last)

    def fitted(
        self, fit: Callable[[list[Key], np.ndarray], BayesNet | None], keys: list[Key], last: np.ndarray
    ) -> Nodes:
        """The regressions that `fit` gives these nodes, from the windows that end at the positions `last`."""
        net = fit([self.places[key] for key in keys], last) if keys and len(last) else None
        return {
            key: net.regressions[self.places[key]]
            for key in keys
            if net and self.places[key] in net.regressions
        }

    def tied(self, nodes: Nodes) -> Nodes:
        """With the names that a transition has."""
        return {
            key: node.renamed(
                {(u, at): spelled((u, self.places[key][1] - at)) for u, at in (node.variable, *node.parents)},
                {},
            )
            for key, node in nodes.items()
        }

    def steadied(self, nodes: Nodes, optional: Callable[[Arc], bool]) -> list[Arc]:
        """Puts `in_changes` the nodes that repeat. Returns the `optional` arcs left without effect."""
        laws = {v: node.law for (v, _), node in nodes.items() if isinstance(node.law, Numeric)}
        wandering = {v for v, law in laws.items() if wanders(self.steps, v, law.log)}
        in_time = self.every[np.argsort(self.steps.sequences.steps[self.every], kind="stable")]
        lost = []
        for key in (key for key in nodes if key[0] in wandering and key not in self.early):
            node = nodes[key]
            members = self.members([node.variable, *node.parents])
            positions = {name: at for at, name in enumerate(members)}
            family = Family.of(self.rows(members, in_time), positions, Input(node.variable), node.parents)
            members = {name: member for name, member in members.items() if member[0] in wandering}
            idle = [name for name, member in members.items() if optional((member, key[0]))]
            with np.errstate(all="ignore"):
                nodes[key], names = in_changes(
                    node, family, members, idle, returns(self.steps, key[0], laws[key[0]].log)
                )
            lost += [(members[name], key[0]) for name in names]
        return lost


def chosen_regressions(
    parents: Parents, table: Table, steps: Steps, options: EmOptions, optional: Callable[[Arc], bool]
) -> tuple[Parents, Nodes]:
    """With the `parents` that are left. A number has a regression at every step, or at none."""
    window = Window(node_parents(parents), steps)
    readings = _readings(parents, table, steps)
    has_gaps = {v for v in parents if steps.states(v).min() < 0}

    def fit(wanted: list[Key], last: np.ndarray) -> BayesNet | None:
        families = {name: window.parents(*name) for name in wanted}
        pending = [parent for own in families.values() for parent in own]
        while pending:  # a parent needs a model only if it has gaps to draw
            if (name := pending.pop()) not in families:
                families[name] = window.parents(*name) if name[0] in has_gaps else []
                pending += families[name]

        def read(_: Table, names: list[Label], rows: Rows) -> list[Reading]:
            is_given = (name not in wanted and name[0] not in has_gaps for name in names)
            return [
                replace(readings[name[0]], name=name, is_plain=flag or readings[name[0]].is_plain)
                for name, flag in zip(names, is_given, strict=True)
            ]

        own = window_table(table, window.members(families), window.rows(families, last))
        found = fit_forms(DAG(families), own, replace(options, is_quiet=True, restarts=1), read)
        return found[0] if found else None

    nodes = window.fitted(fit, list(window.families), window.every)
    if lost := window.steadied(nodes, optional):
        left = {v: [parent for parent in own if (parent, v) not in lost] for v, own in parents.items()}
        return chosen_regressions(left, table, steps, options, optional)
    if len(window.every) > len(window.firsts) >= _MANY_SEQUENCES:
        numbers = {key: _if_constant(node, window) for key, node in nodes.items() if node.gives_number}
        nodes = {key: node for key, node in nodes.items() if key not in window.early}
        nodes = numbers | nodes | window.fitted(fit, window.early, window.firsts)
    tabled = {v for v, start in window.families if readings[v].is_number and (v, start) not in nodes}
    return parents, window.tied({key: node for key, node in nodes.items() if key[0] not in tabled})


def _readings(parents: Parents, table: Table, steps: Steps) -> dict[Label, Reading]:
    graph = {v: [u for u, _ in own] for v, own in parents.items()}
    readings = {}
    for own in Reading.all_of(table, list(table.columns), steps.rows.reweighted(steps.rows.weights)):
        v = own.name
        if own.is_number:
            own = as_series(own, steps, v in reachable([v], graph))
        elif len(final_states(steps.sequences, steps.states(v))):
            own = replace(own, column=None, scores=())  # any state can then be made to last
        readings[v] = own
    return readings


def _if_constant(node: Regression, window: Window) -> Regression:
    """For a number that all sequences start with the same value of, to which nothing can be fitted."""
    values = window.rows([node.variable], window.firsts).numbers[0]
    if len(own := np.unique(values[~np.isnan(values)])) != 1:
        return node
    every = window.steps.rows.numbers[window.steps.variables.positions[node.variable[0]]]
    sd = moments(every[every == every], window.steps.rows.weights[every == every])[1]
    predictors = Predictor(float(own[0])), Predictor(math.log(_SURE * sd))
    return replace(node, law=Numeric(), predictors=predictors, rows=float(len(values)))


def refitted_regressions(net: DynamicNet, steps: Steps, keys: list[Key], options: EmOptions) -> Nodes:
    """They keep their terms."""
    if not keys:
        return {}
    window, plain = _unrolled(net, steps)

    def fit(wanted: list[Key], last: np.ndarray) -> BayesNet:
        rows = Partitions([window.rows(plain.variables, last)])
        return refit(plain, rows, "backoff", _only(wanted, plain, options))[0]

    nodes = _by_stage(window, fit, keys, len(window.firsts) >= _MANY_SEQUENCES)
    window.steadied(nodes, lambda _: False)
    return window.tied(nodes)


def updated_regressions(
    net: DynamicNet, steps: Steps, keys: list[Key], worth: Mapping[Key, float], options: EmOptions
) -> Nodes:
    """Each is its own prior, and counts for as many rows as it is `worth`, if that says."""
    if not keys:
        return {}
    window, plain = _unrolled(net, steps)
    # A sequence had about as many windows as a node that repeats had rows for each row of a first step's.
    firsts = net.first.regressions
    count = round(
        max((own.rows / firsts[v].rows for v, own in net.regressions.items() if v in firsts), default=1)
    )
    length = net.order + min(max(count, 1), _SIMULATED_STEPS)
    copies = max(_SIMULATED_STEPS // length, 1)
    frame = drawn_steps(net, length, copies, np.random.default_rng(0), numbers=True)
    drawn = replace(Sequences.of(frame), steps=np.tile(np.arange(length), copies))
    like = Steps.of(drawn, Schema.of_network(net.first), np.ones(len(drawn.steps)))
    simulated = like.window(list(window.members(plain.variables).values()), like.after(net.order))

    def fit(wanted: list[Key], last: np.ndarray) -> BayesNet:
        rows = Partitions([window.rows(plain.variables, last)])
        known = {window.places[key]: rows for key, rows in worth.items()}
        return update(plain, rows, known, _only(wanted, plain, options), simulated)[0]

    return window.tied(_by_stage(window, fit, keys, count > 1))


def _unrolled(net: DynamicNet, steps: Steps) -> tuple[Window, BayesNet]:
    return Window({tied[:2]: tied.parents for tied in net._tied}, steps), net.unroll(net.order + 1)


def _only(wanted: list[Key], net: BayesNet, options: EmOptions) -> EmOptions:
    return replace(options, fixed=set(net.variables).difference(wanted), is_quiet=True, restarts=1)


def _by_stage(
    window: Window, fit: Callable[[list[Key], np.ndarray], BayesNet], keys: list[Key], is_start_apart: bool
) -> Nodes:
    early = [key for key in keys if is_start_apart and key in window.early]
    others = [key for key in keys if key not in early]
    return window.fitted(fit, others, window.every) | window.fitted(fit, early, window.firsts)
