"""A network of regressions and tables. Empty cells are drawn from the network so far (stochastic EM)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from diffbayes.data.rows import Rows, natural, regimes
from diffbayes.data.table import Table
from diffbayes.data.unseen import Unseen
from diffbayes.formulas.expression import Input
from diffbayes.inference import Engine
from diffbayes.inference.numeric.learned.cases import Cases
from diffbayes.inference.numeric.learned.draws import completed
from diffbayes.inference.numeric.learned.members import Members
from diffbayes.learning.parameters.em import EmOptions, Iteration
from diffbayes.learning.parameters.fitting import fit_rows, uniform_network, update_rows, without_drawn_cells
from diffbayes.learning.parameters.priors import Experience, Prior, worth_of
from diffbayes.learning.readings import Reading
from diffbayes.learning.regression import estimation
from diffbayes.learning.regression.estimation import estimated, with_true_means
from diffbayes.learning.regression.forms import chosen_regression
from diffbayes.learning.regression.sample import sample_of, search_order
from diffbayes.learning.structure.completion import rounds_for
from diffbayes.network import DAG, BayesNet, Label
from diffbayes.network.nodes.regression import Regression
from diffbayes.network.regression.likelihood import Family, information, row_gradients
from diffbayes.runtime.partitions import Partitions

Fitted = tuple[BayesNet, list[Iteration]]
FitTables = Callable[[BayesNet, Partitions, EmOptions], Fitted]
Read = Callable[[Table, list[Label], Rows], Sequence[Reading]]

_ROWS_TO_ITERATE_ON = 20_000
_COPIES = 4  # of each row with gaps in the last round, whose noise would otherwise stay in the result
_ENOUGH_COMPLETE = 0.8  # of a variable's rows that have its parents too, for its form to be final
_EVEN_BINS = 5
_SIMULATED_ROWS = 8192


def fit_structure(dag: DAG, table: Table, prior: Prior, options: EmOptions) -> Fitted:
    """Each family in its best form. With a `prior` of the user's, or a hidden variable, all are tables."""
    if isinstance(prior, str) and prior == "backoff" and (found := fit_forms(dag, table, options)):
        return found
    return fit_rows(uniform_network(dag, table.columns), table.rows, prior, options)


def fit_forms(dag: DAG, table: Table, options: EmOptions, read: Read = Reading.all_of) -> Fitted | None:
    """None if all are best as tables."""
    if not (table.numbers or table.ordered):
        return None
    if (found := _fit_forms(dag, table, search_order(dag), options, read)) is None:
        return None
    return _with_even_cuts(found[0], table).replace(parents=dag, undecided=dag.undecided), found[1]


def _with_even_cuts(net: BayesNet, table: Table) -> BayesNet:
    """A number that no table reads has intervals only to be shown by, and learned cuts may be too few."""
    read = {each.variable for node in net._nodes.values() for each in node.inputs if each.is_state}
    cuts = {}
    for v in (v for v in net._numeric if v not in read and len(net.states[v]) < _EVEN_BINS):
        numbers = table.numeric[v]
        cuts[v] = numbers.described(numbers.atoms(v, _EVEN_BINS), None).intervals
    states = {v: own for v, own in net.states.items() if v not in cuts}
    return net.replace(cuts={**net.intervals, **cuts}, states=states)


def _fit_forms(dag: DAG, table: Table, names: list[Label], options: EmOptions, read: Read) -> Fitted | None:
    """With the variables as `names` has them, so that not even rounding depends on the frame's order."""
    positions = {name: at for at, name in enumerate(table.columns)}
    order = [positions[name] for name in names]
    sample, is_whole = sample_of(table.rows, order)
    if sample.states.max(axis=1, initial=-1).min() < 0:
        return None
    readings = dict(zip(names, read(table, names, sample), strict=True))
    dag = DAG({v: dag.parents[v] for v in names})
    places = {name: at for at, name in enumerate(names)}
    rng = np.random.default_rng(options.seed)
    some = sample.take(slice(_ROWS_TO_ITERATE_ON))
    filled = _filled_at_random(some, rng)
    nodes: dict[Label, Regression | None] = {}
    unsure = []

    def choose(v: Label, rows: Rows) -> None:
        child = readings[v]
        if places[v] in sample.intervened:  # or a value that it was set to would pass for a bound
            own = natural(sample.reordered([places[v]]), 0)
            (child,) = read(table, [v], own.reweighted(own.weights))
        family = Family.of(natural(rows, places[v]), places, Input(v, not child.is_number), dag.parents[v])
        nodes[v] = chosen_regression(child, [readings[u] for u in dag.parents[v]], family, options.is_late())

    def network() -> BayesNet:
        return uniform_network(dag, table.columns, {v: node for v, node in nodes.items() if node})

    for at, v in enumerate(names):
        is_seen = some.states[at] >= 0
        share = np.mean(
            some.states[[places[u] for u in dag.parents[v]]][:, is_seen].min(axis=0, initial=0) >= 0
        )
        unsure += [v] if share < _ENOUGH_COMPLETE else []
        choose(v, some if share * is_seen.sum() > 10 * (len(dag.parents[v]) + 1) else filled.only(is_seen))
        if options.progress:
            options.progress(at, 2 * len(names))
    if not any(nodes.values()):
        return None

    def fit_tables(net: BayesNet, rows: Partitions, options: EmOptions) -> Fitted:
        return fit_rows(net, rows, "backoff", options)

    quiet = replace(options, is_quiet=True, progress=None)
    net = network()
    if some.states.min() < 0:
        net = _with_tables(net, Partitions([filled]), fit_tables, quiet)[0]
        net = _iterated(net, some, fit_tables, quiet, rng)
        if unsure and not options.is_late():
            filled = _completed(some, net, rng)
            for v in unsure:
                choose(v, filled.only(some.states[places[v]] >= 0))
            net = _with_tables(network(), Partitions([filled]), fit_tables, quiet)[0]
    everything = None if is_whole else table.rows.map(Rows.reordered, order)
    return _finished(net, network(), sample, everything, fit_tables, options, {}, rng)


def refit(net: BayesNet, rows: Partitions, prior: Prior, options: EmOptions) -> Fitted:
    """`fit_rows` for a network that has regressions. They keep their terms."""
    return _continued(net, rows, lambda net, rows, options: fit_rows(net, rows, prior, options), options, {})


def update(
    net: BayesNet, rows: Partitions, experience: Experience, options: EmOptions, simulated: Rows | None = None
) -> Fitted:
    """`update_rows` for a network that has regressions. Each one's prior is its own posterior so far.

    That is judged on `simulated` rows, which are like those that it has learned from.
    """
    worth = {v: node.rows for v, node in net.regressions.items()} | worth_of(net, experience)
    simulated = simulated_rows(net) if simulated is None else simulated
    priors = {}
    for v, node in net.regressions.items():
        with np.errstate(all="ignore"):
            precision = worth[v] * information(node, family_of(simulated, net, v))
        priors[v] = estimation.Prior(node.coefficients, precision), worth[v]

    def fit_tables(net: BayesNet, rows: Partitions, options: EmOptions) -> Fitted:
        known = {v: count for v, count in worth_of(net, experience).items() if v not in priors}
        return update_rows(net, rows, known, options)

    return _continued(net, rows, fit_tables, options, priors)


def simulated_rows(net: BayesNet) -> Rows:
    """The same rows for the same network."""
    frame = Engine(net).sample(_SIMULATED_ROWS, seed=0, numbers=True)
    return Engine(net)._schema.rows(frame, {v: v for v in net.variables}, None, Unseen())


def family_of(rows: Rows, net: BayesNet, v: Label) -> Family:
    positions = net._variable_labels.positions
    return Family.of(natural(rows, positions[v]), positions, Input(v, v not in net._numeric), net.parents[v])


def _continued(
    net: BayesNet, rows: Partitions, fit_tables: FitTables, options: EmOptions, priors: Mapping[Label, Any]
) -> Fitted:
    rng = np.random.default_rng(options.seed)
    sample, is_whole = sample_of(rows, range(len(net.variables)))
    present = net
    if not priors and sample.states.min(initial=0) < 0:
        quiet = replace(options, is_quiet=True, progress=None)
        present = _iterated(net, sample.take(slice(_ROWS_TO_ITERATE_ON)), fit_tables, quiet, rng)
    return _finished(present, net, sample, None if is_whole else rows, fit_tables, options, priors, rng)


def _iterated(
    net: BayesNet, rows: Rows, fit_tables: FitTables, options: EmOptions, rng: np.random.Generator
) -> BayesNet:
    start = net
    for _ in range(rounds_for(rows)):
        if options.is_late():
            break
        filled = _completed(rows, net, rng)
        nodes = _estimates(net, rows, filled, options, {})
        net = _with_tables(
            start.replace(tables=start.definitions | nodes), Partitions([filled]), fit_tables, options
        )[0]
    return net


def _finished(
    present: BayesNet,
    start: BayesNet,
    sample: Rows,
    everything: Partitions | None,
    fit_tables: FitTables,
    options: EmOptions,
    priors: Mapping[Label, Any],
    rng: np.random.Generator,
) -> Fitted:
    """The gaps are drawn from the `present` network, and the tables of `start` are what is fitted."""
    is_incomplete = sample.states.min(axis=0, initial=0) < 0
    if everything is None and 0 < is_incomplete.sum() <= _ROWS_TO_ITERATE_ON:
        repeats = np.where(is_incomplete, _COPIES, 1)
        sample = replace(sample, weights=sample.weights / repeats).take(
            np.arange(len(sample)).repeat(repeats)
        )
    some = sample if everything is None else sample.take(slice(_ROWS_TO_ITERATE_ON))
    filled = _completed(some, present, rng)
    nodes = _estimates(present, some, filled, options, priors)
    all_filled = Partitions([filled])
    if everything is not None:
        all_filled = everything.map(
            _completed, everything.shared(present), np.random.default_rng(options.seed)
        )
        nodes = _stepped(
            present.replace(tables=present.definitions | nodes), filled, all_filled, options, priors
        )
    if not priors:
        filled = filled if everything is None else _completed(sample, present, rng)
        with np.errstate(all="ignore"):
            nodes = {v: with_true_means(node, family_of(filled, present, v)) for v, node in nodes.items()}
    net = start.replace(tables=start.definitions | nodes, experience=start.experience)
    if net._is_tabled:  # which exact EM can fit
        all_filled = everything or Partitions([sample])
    net, history = _with_tables(net, all_filled, fit_tables, options)
    if is_incomplete.any() and not net._is_tabled:
        net = without_drawn_cells(net, all_filled, everything or Partitions([sample]), options.fixed)
    return net, history


def _estimates(
    net: BayesNet, rows: Rows, filled: Rows, options: EmOptions, priors: Mapping[Label, Any]
) -> dict[Label, Regression]:
    """A drawn cell below which nothing is known teaches nothing, and is left out."""
    is_told = rows.states >= 0
    if members := Members.of(net):
        is_told = members.with_ancestors(is_told)
    nodes = {}
    for v, node in net.regressions.items():
        at = net._variable_labels.positions[v]
        if v not in options.fixed and len(family := family_of(filled.only(is_told[at]), net, v)):
            prior, before = priors.get(v, (None, 0.0))
            with np.errstate(all="ignore"):
                node = estimated(node, family, prior)
            seen = float(natural(rows, at).weights @ (rows.states[at] >= 0))
            nodes[v] = replace(node, rows=before + seen or node.rows)
    return nodes


def _stepped(
    net: BayesNet, some: Rows, rows: Partitions, options: EmOptions, priors: Mapping[Label, Any]
) -> dict[Label, Regression]:
    """One Newton step on all rows, from a fit to `some`, is as good as a fit to all (Le Cam)."""
    variables = [v for v in net.regressions if v not in options.fixed]
    sums = rows.gather(_gradients, rows.shared(net), variables)
    nodes = {}
    for v, *parts in zip(variables, *sums, strict=True):
        node = net.regressions[v]
        gradient, total = (np.sum(own, axis=0) for own in zip(*parts, strict=True))
        if not len(family := family_of(some, net, v)):
            continue
        prior, before = priors.get(v) or (estimation.Prior.weak(node, family), 0.0)
        with np.errstate(all="ignore"):
            nodes[v] = replace(
                estimation.stepped(node, family, gradient, total, prior), rows=before + float(total)
            )
    return nodes


def _gradients(rows: Rows, net: BayesNet, variables: list[Label]) -> list[tuple[Any, float]]:
    found = []
    with np.errstate(all="ignore"):
        for v in variables:
            family = family_of(rows, net, v)
            parts = (block.weights @ row_gradients(net.regressions[v], block) for block in family.blocks())
            found.append((sum(parts), float(family.weights.sum())))
    return found


def _with_tables(net: BayesNet, rows: Partitions, fit_tables: FitTables, options: EmOptions) -> Fitted:
    kept = dict(net.regressions)
    if all(v in kept or v in net.formulas for v in net.variables):
        return net, []
    fitted, history = fit_tables(net, rows, replace(options, fixed=[*options.fixed, *kept]))
    return fitted.replace(tables=fitted.definitions | kept, experience=fitted.experience), history


def _completed(rows: Rows, net: BayesNet, rng: np.random.Generator) -> Rows:
    """Beside formulas the gaps stay."""
    lacks_number = any(net._variable_labels.positions[v] not in rows.numbers for v in net._numeric)
    if (rows.states.min(initial=0) >= 0 and not lacks_number) or not (members := Members.of(net)):
        return rows
    parts = []
    for variables, flags in regimes(rows):
        cut = members.under([net.variables[at] for at in variables])
        parts.append((np.flatnonzero(flags), _drawn(rows if flags.all() else rows.take(flags), cut, rng)))
    if len(parts) < 2:
        return parts[0][1] if parts else rows
    places, drawn = zip(*parts, strict=True)
    return Rows.joined(drawn).take(np.argsort(np.concatenate(places)))


def _drawn(rows: Rows, members: Members, rng: np.random.Generator) -> Rows:
    net = members.net
    cases = completed(Cases.of(members, rows.states, rows.numbers), rng)
    numbers = {at: cases.numbers[at] for at in np.flatnonzero(members.has_number).tolist()}
    for at in rows.numbers.keys() - numbers.keys():  # which no regression reads yet
        middles = net.intervals[net.variables[at]].value(cases.states[at], rng.random(len(rows)))
        numbers[at] = np.where(np.isnan(rows.numbers[at]), middles, rows.numbers[at])
    return replace(rows, states=cases.states, numbers=numbers)


def _filled_at_random(rows: Rows, rng: np.random.Generator) -> Rows:
    """Each empty cell from another row."""
    filled = rows.take(np.arange(len(rows)))
    for v, states in enumerate(rows.states):
        if (states < 0).any() and (states >= 0).any():
            sources = rng.choice(np.flatnonzero(states >= 0), np.count_nonzero(states < 0))
            filled.states[v, states < 0] = states[sources]
            if v in rows.numbers:
                filled.numbers[v][states < 0] = rows.numbers[v][sources]
    return filled
