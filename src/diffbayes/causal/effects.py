"""`effect`: how much a cause changes an outcome, from a table and from what comes before what."""

import logging
import warnings
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from diffbayes.causal.confounding import robustness, strongest
from diffbayes.causal.correction import of_chances
from diffbayes.causal.estimation import Estimator
from diffbayes.causal.result import POOR_OVERLAP, Arm, Effect
from diffbayes.causal.study import Study
from diffbayes.data.experiments import Experiments, learned_column, with_plain_cells
from diffbayes.data.frames import Frame, as_pandas, is_empty
from diffbayes.data.identifiers import is_id
from diffbayes.data.weights import as_learned
from diffbayes.errors import listed
from diffbayes.graph.identification import Plan, plans_of_graph, plans_of_tiers
from diffbayes.graph.tiers import Tiers, tier_ranks
from diffbayes.labels import Label, Labels, distinct_labels
from diffbayes.learning.record import search_options
from diffbayes.network import DAG, BayesNet, Structure

_NO_OVERLAP = 0.9  # the share of unmatched cases from which nothing is left to compare
_log = logging.getLogger(__name__)


def effect(
    frame: Frame,
    cause: Label,
    outcome: Label,
    *,
    tiers: Tiers | None = None,
    graph: "Structure | None" = None,
    adjust: Iterable[Label] | Label | None = None,
    hidden: Iterable[Label] | Label = (),
    values: Iterable[Label] | None = None,
    state: Label = None,
    weights: ArrayLike | None = None,
    frequency_weights: bool | None = None,
    clusters: Label = None,
    as_is: Iterable[Label] | Label = (),
    keep_repeats: bool | None = None,
) -> Effect:
    """How much setting `cause` changes the average of `outcome` over all rows, with a 95% interval.

    One of three options says what to adjust for. `tiers` are lists of columns in the order of time, where
    `...` is all others; a cause in no tier comes after them all. `graph` is a DAG, a mapping to parents or a
    network, given or learned. `adjust` names the columns, and is `[]` for a randomized trial.

    - `hidden` are variables of the graph that were not measured, as are those without a column. If no
      back-door or front-door formula does without them, `UnidentifiedError` says why.
    - `values` are those of the cause to compare, the baseline first. By default they are a category's
      states, and for a number the estimate is the average slope, per unit.
    - `state` is the outcome's state whose probability is meant. Of two, the default is "yes" or the second.
    - `clusters` is the column that groups rows which are not independent. The default is an id that repeats.
    - `weights`, `frequency_weights`, `as_is` and `keep_repeats` are as for `learn_network`.

    >>> rng = np.random.default_rng(0)
    >>> age = rng.normal(50, 10, 2000)
    >>> drug = age + rng.normal(0, 15, 2000) > 50
    >>> rows = pd.DataFrame({"age": age, "drug": drug, "pressure": age - 5 * drug + rng.normal(80, 5, 2000)})
    >>> low, high = effect(rows, "drug", "pressure", tiers=[["age"], ["drug"], ["pressure"]]).interval
    >>> low < -5 < high < -4
    True
    """
    frame = as_pandas(frame)
    columns = Labels(distinct_labels(frame.columns, "columns"), "column")
    cause = columns.spelled(cause)
    outcome = columns.spelled(outcome)
    if cause == outcome:
        raise ValueError(f"{cause!r} cannot be both the cause and the outcome")
    if sum(option is not None for option in (tiers, graph, adjust)) != 1:
        raise ValueError(
            "the rows alone cannot tell what to adjust for. Give exactly one of `tiers` (which columns come "
            "before the cause), `graph` and `adjust` (the columns to adjust for; none in a randomized trial)"
        )
    if isinstance(graph, BayesNet):
        weights, frequency_weights = as_learned(graph, columns.labels, weights, frequency_weights)
        _refuse_other_experiments(frame, learned_column(graph, columns.labels, None), cause)
    weighing = columns.spelled(weights) if isinstance(weights, str) else None
    ids = [name for name, cells in frame.items() if name not in (cause, outcome, weighing) and is_id(cells)]
    clusters = _repeated_id(frame, ids) if clusters is None else columns.spelled(clusters)
    if clusters in (cause, outcome):
        raise ValueError(f"{clusters!r} cannot be the `clusters` too")
    aside = {*ids, clusters, weighing}
    aside |= {name for name, cells in frame.items() if is_empty(cells)}
    hidden = [hidden] if isinstance(hidden, str) or not isinstance(hidden, Iterable) else list(hidden)
    if graph is not None:
        plans = _graph_plans(graph, columns, cause, outcome, hidden, aside)
    elif tiers is not None:
        plans = _tier_plans(tiers, columns, cause, outcome, hidden, aside)
        passed = [name for name in ids if name != clusters and name not in plans[0].adjusted]
        if passed and any(tier is ... for tier in tiers):
            warnings.warn(
                f"left out {listed(passed)}, which look like ids; a tier may name one", stacklevel=2
            )
    else:
        plans = [Plan(tuple(dict.fromkeys(columns.named(adjust))))]
        if hidden:
            raise ValueError("`hidden` needs a `graph`, which says what those variables act on")
        for name in {cause, outcome}.intersection(plans[0].adjusted):
            raise ValueError(f"{name!r} is the cause or the outcome, and cannot be adjusted for")

    used = dict.fromkeys(name for plan in plans for name in (*plan.adjusted, *plan.mediators))
    reading = {"weights": weights, "frequency_weights": frequency_weights, "keep_repeats": keep_repeats}
    study = Study.of(frame, [cause, outcome, *used], clusters, as_is=columns.named(as_is), **reading)
    numbers, state = study.outcome(outcome, state)
    arms = study.arms(cause, values, ~np.isnan(numbers + study.cells[cause]))
    estimator = Estimator(study, cause, numbers, state is not None, arms)
    blank = Effect(
        cause=cause,
        outcome=outcome,
        estimate=0.0,
        interval=(0.0, 0.0),
        standard_error=0.0,
        method="reversed",
        state=state,
        rows=round(study.cases.sum()),
        clusters=clusters,
        is_weighted=bool((study.weights != study.cases).any()),
    )
    found, *others = answers = [_answer(estimator, plan, blank) for plan in plans]
    if others:
        lows, highs = zip(*(answer.interval for answer in answers), strict=True)
        found = replace(found, interval=(min(lows), max(highs)), answers=tuple(answers))
        warnings.warn(
            f"it is not known what comes before {cause!r}, which leaves {len(answers)} answers. The estimate "
            "is the first's, and the interval spans them all; tiers would settle it",
            stacklevel=2,
        )
    if (unmatched := max(answer.unmatched for answer in answers)) > POOR_OVERLAP:
        warnings.warn(
            f"overlap is poor: {unmatched:.0%} of the cases have few like them in one of the arms. None was "
            "left out, so their part of the estimate is extrapolated",
            stacklevel=2,
        )
    return found


def _refuse_other_experiments(frame: pd.DataFrame, column: str | None, cause: Label) -> None:
    """A row in which another variable was set does not show what the cause does by itself."""
    if column is not None:
        cells = Experiments.of(*with_plain_cells(frame, column), frame.columns).cells
        if others := [v for v in cells if v != cause]:
            raise ValueError(
                f"by the column {column!r}, experiments set {listed(others)} in some rows, which would "
                f"distort the effect; give only the rows in which nothing or {cause!r} alone was set"
            )


def _repeated_id(frame: pd.DataFrame, ids: Sequence[Label]) -> Label:
    """The id with the fewest values, if its rows come in groups."""
    counts = {name: frame[name].nunique() for name in ids if not frame[name].hasnans}
    name = min(counts, key=lambda name: (counts[name], repr(name)), default=None)
    if name is None or counts[name] == len(frame):
        return None
    warnings.warn(
        f"rows with the same {name!r} count as one cluster; `clusters` names another column. The groups are "
        "adjusted for only if you name that column among the others",
        stacklevel=3,
    )
    return name


def _ranks(names: Sequence[Label], tiers: Tiers) -> dict[Label, float]:
    ranks = tier_ranks(Labels(names, "column"), tiers)
    return {name: rank for name, rank in zip(names, ranks.tolist(), strict=True) if not np.isnan(rank)}


def _tier_plans(
    tiers: Tiers, columns: Labels, cause: Label, outcome: Label, hidden: list[Label], aside: Collection[Label]
) -> list[Plan]:
    """The outcome and the columns that are set `aside` count only where a tier names them."""
    names = list(dict.fromkeys([*columns.labels, *hidden]))
    tiers = tiers if isinstance(tiers, str) else list(tiers)
    ranks = _ranks(names, tiers)
    named = _ranks(names, [() if tier is ... else tier for tier in tiers])
    ranks = {v: rank for v, rank in ranks.items() if v in named or v not in {*aside, outcome}}
    if unplaced := [v for v in hidden if v not in ranks]:
        raise ValueError(f"the hidden {listed(unplaced)} is in no tier; put it in one, or give a `graph`")
    if unused := [v for v in names if v not in ranks and v not in {cause, outcome, *aside}]:
        _log.info(f"In no tier, so not adjusted for: {listed(unused, most=100)}.")
    return plans_of_tiers(ranks, cause, outcome, hidden)


def _graph_plans(
    graph: Structure,
    columns: Labels,
    cause: Label,
    outcome: Label,
    hidden: list[Label],
    aside: Collection[Label],
) -> list[Plan]:
    dag = DAG(graph)
    variables = Labels(dag.variables, "variable", "of the graph")
    cause, outcome, *hidden = variables.named([cause, outcome, *hidden])
    if cause in hidden or outcome in hidden:
        raise ValueError("the cause and the outcome cannot be `hidden`")
    if absent := [v for v in dag if v not in hidden and columns.find(v) is None]:
        warnings.warn(f"the table has no column for {listed(absent)}, which count as hidden", stacklevel=3)
    if unused := [v for v in columns.labels if variables.find(v) is None and v not in aside]:
        _log.info(f"Not in the graph, so not adjusted for: {listed(unused, most=100)}.")
    tiers = search_options(graph, dag.variables)["tiers"] if isinstance(graph, BayesNet) else ()
    return [
        plan._replace(
            adjusted=(*columns.named(list(plan.adjusted)),), mediators=(*columns.named(list(plan.mediators)),)
        )
        for plan in plans_of_graph(dag, cause, outcome, {*hidden, *absent}, _ranks(dag.variables, tiers))
    ]


def _answer(estimator: Estimator, plan: Plan, blank: Effect) -> Effect:
    if plan.is_reversed:
        return replace(blank, assuming=plan.assuming)
    study = estimator.study
    arms = estimator.arms
    cause = estimator.cause
    adjusted = sorted(plan.adjusted, key=repr)
    mediators = sorted(plan.mediators, key=repr)
    estimates, unmatched, exposure, misfit = estimator.estimated(adjusted, mediators)
    values, variances, freedoms = estimates
    if unmatched > _NO_OVERLAP:
        raise ValueError(
            f"{listed([*adjusted, *mediators])} all but decide {cause!r}: {unmatched:.0%} of the cases have "
            "hardly any like them in the other arm, so there is nothing to compare. Look for a column that "
            "restates the cause or follows from it, or compare nearer `values`"
        )
    margins = stdtrit(freedoms, 0.975) * np.sqrt(variances)
    count = len(arms.labels)
    per = arms.moved
    observed = [_observed(estimator, setting) for setting in arms.settings]
    intervals = np.array([values - margins, values + margins]).T
    if estimator.is_binary:
        sizes = np.array([rows or blank.rows for rows, _ in observed])
        values, intervals = of_chances(values[:count], margins, sizes)
    ends = [(low, high) for low, high in intervals.tolist()]
    differences = zip([0.0, *values[count:].tolist()], [(0.0, 0.0), *ends[count:]], strict=True)
    found_arms = {
        label: Arm(float(values[at]), ends[at], *difference, *observed[at])
        for at, (label, difference) in enumerate(zip(arms.labels, differences, strict=True))
    }
    found = replace(
        blank,
        estimate=float(values[-1] / per),
        interval=(ends[-1][0] / per, ends[-1][1] / per),
        standard_error=float(np.sqrt(variances[-1]) / per),
        method="front-door" if mediators else "back-door",
        adjusted_for=plan.adjusted,
        mediators=plan.mediators,
        arms=found_arms,
        step=arms.step,
        unmatched=unmatched,
        misfit=misfit,
        assuming=plan.assuming,
        incomplete={
            name: gaps
            for name in (cause, blank.outcome, *plan.adjusted, *plan.mediators)
            if (gaps := round(study.count(np.isnan(study.cells[name]))))
        },
    )
    if mediators:
        return found
    own = study.cells[cause]
    if cause not in study.numeric:
        is_compared = (own == arms.settings[0]) | (own == arms.settings[-1])
        own = np.where(is_compared, own == arms.settings[-1], np.nan)
    return replace(
        found,
        robustness=robustness(abs(values[-1]), exposure),
        interval_robustness=robustness(max(ends[-1][0], -ends[-1][1]), exposure),
        strongest=strongest(
            own, estimator.outcome, {name: study.block(name) for name in adjusted}, study.weights
        ),
    )


def _observed(estimator: Estimator, setting: np.ndarray) -> tuple[int | None, float | None]:
    """The number of rows that have a state of the cause, and their plain average."""
    study = estimator.study
    outcome = estimator.outcome
    if estimator.cause in study.numeric:
        return None, None
    rows = (study.cells[estimator.cause] == setting) & ~np.isnan(outcome)
    return round(study.count(rows)), float(np.average(outcome[rows], weights=study.weights[rows]))
