"""`fit_tables` and `update_tables`: tables from independent rows, or from sequences."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from numbers import Real
from typing import Any, Literal, TypedDict, TypeVar, Unpack, overload

import pandas as pd
from numpy.typing import ArrayLike

from diffbayes.data.bins import Bins
from diffbayes.data.experiments import learned_column
from diffbayes.data.frames import Frame, as_pandas
from diffbayes.data.weights import as_learned
from diffbayes.learning.coding import States, coded_table
from diffbayes.learning.dynamic.fitting import fit_dynamic, is_dynamic, update_dynamic
from diffbayes.learning.parameters.em import EmOptions
from diffbayes.learning.parameters.fitting import fit_rows, restated, update_rows
from diffbayes.learning.parameters.priors import Experience, Prior
from diffbayes.learning.record import with_interventions, with_weights
from diffbayes.learning.regression.fitting import fit_structure, refit, update
from diffbayes.network import DAG, BayesNet, Label, Structure
from diffbayes.runtime.partitions import is_partitioned
from diffbayes.temporal import DynamicNet
from diffbayes.temporal.sequences import Sequences

_Net = TypeVar("_Net", BayesNet, DynamicNet)


class _Options(TypedDict, total=False):
    bins: Bins
    as_is: Iterable[Label] | Label
    prior: Prior
    fixed: Iterable[Label] | Label
    weights: ArrayLike | None
    frequency_weights: bool | None
    interventions: str | None
    restarts: int | None
    max_iterations: int
    tolerance: float
    seed: int | None
    progress: Callable[[float, float], None] | None
    id: Label
    time: Label


@overload
def fit_tables(
    parents: DynamicNet, frame: Frame, states: None = None, **options: Unpack[_Options]
) -> DynamicNet: ...
@overload
def fit_tables(
    parents: Structure, frame: Frame, states: States | None = None, **options: Unpack[_Options]
) -> BayesNet: ...
@overload
def fit_tables(
    parents: Structure,
    frame: Frame,
    states: States | None = None,
    *,
    return_history: Literal[True],
    **options: Unpack[_Options],
) -> tuple[BayesNet, pd.DataFrame]: ...
def fit_tables(
    parents: "Structure | DynamicNet",
    frame: Frame,
    states: States | None = None,
    *,
    bins: Bins = None,
    as_is: Iterable[Label] | Label = (),
    prior: Prior = "backoff",
    fixed: Iterable[Label] | Label = (),
    weights: ArrayLike | None = None,
    frequency_weights: bool | None = None,
    interventions: str | None = None,
    restarts: int | None = None,
    max_iterations: int = 500,
    tolerance: float = 1e-7,
    seed: int | None = 0,
    progress: Callable[[float, float], None] | None = None,
    return_history: bool = False,
    id: Label = None,
    time: Label = None,
) -> BayesNet | DynamicNet | tuple[BayesNet | DynamicNet, pd.DataFrame]:
    """The `BayesNet` with this structure whose tables fit a pandas, polars, Arrow or Dask frame.

    Complete rows are counted. With empty cells, or a variable with `states` but no column, EM uses all rows.
    Variables without `states` get their column's categories, or its values in order.

    If `parents` is a network, it gives the states, and EM starts from its tables. Its zeros stay unless rows
    contradict them, which a warning then says. A column that no row reaches keeps its numbers, and so do the
    tables of the `fixed` variables. Noisy nodes stay noisy, and EM fits their own parameters.

    Other columns of numbers or dates become what `learn_network` makes of them. Each family gets a table or a
    regression, unless a `prior` is given or a variable is hidden.
    `bins`, `as_is`, `weights`, `frequency_weights` and `interventions` are as there. The last is by default
    the column that a given network was learned with.

    By default each table is shrunk towards the same table with fewer parents. Any other `prior` is the
    Dirichlet pseudo-count of each entry: a number, or for some variables a number or a table. EM stops when
    its objective gains less than `tolerance` of itself, and keeps the best of `restarts` runs (default: 5
    if there are hidden states that no table tells apart yet, else 1). With `return_history`, the result is
    the network and a frame of the objective at each iteration.

    For a `DynamicNet`, or parents such as `(name, -1)`, the result is a `DynamicNet` with tables that are
    tied across time. The rows are then steps, with `id` and `time` as that class describes them. A
    variable stands for all its tables, and `(name, step)` for the one that serves at that step.

    >>> rows = pd.DataFrame({"rain": ["no", "no", "yes"], "wet": ["no", "yes", "yes"]})
    >>> fit_tables({"rain": [], "wet": ["rain"]}, rows).tables["rain"]
    array([0.6, 0.4])
    """
    options = EmOptions(restarts, max_iterations, tolerance, seed, progress)
    weighting: dict[str, Any] = {"weights": weights, "frequency_weights": frequency_weights}
    weighting["scale_matters"] = scale_matters = not isinstance(prior, Real) or prior != 0
    net: BayesNet | DynamicNet
    if not isinstance(parents, BayesNet | DynamicNet) and not (isinstance(fixed, list | tuple) and not fixed):
        raise ValueError("`fixed` keeps tables of a network, but a mere structure has none")
    if is_dynamic(parents):
        _refuse_experiments(interventions)
        sequences = Sequences.of(frame, id, time)
        net, history = fit_dynamic(
            parents, sequences, states, bins, prior, fixed, options, as_is, **weighting
        )
    else:
        assert not isinstance(parents, DynamicNet)
        _refuse_sequences(id, time)
        chooses = isinstance(prior, str) and prior == "backoff"
        if isinstance(parents, BayesNet):
            frame = frame if is_partitioned(frame) else as_pandas(frame)
            interventions = learned_column(parents, frame.columns, interventions)
        reading = weighting | {"as_is": as_is, "interventions": interventions}
        table = coded_table(parents, frame, states, bins, regressions=chooses, **reading)
        if isinstance(parents, BayesNet):
            net = restated(parents, table.columns)
            options = replace(options, fixed=net._named(fixed))
            if lost := [v for v in options.fixed if net._nodes[v] != parents._nodes[v]]:
                raise ValueError(f"{lost[0]!r} is `fixed`, so it and its parents must keep their states")
            net, history = (refit if net.regressions else fit_rows)(net, table.rows, prior, options)
        else:
            net, history = fit_structure(DAG(parents), table, prior, options)
        net = with_interventions(net, interventions)
        net = with_weights(net, weights, table.frequency_weights if scale_matters else frequency_weights)
    return (net, pd.DataFrame(history)) if return_history else net


def update_tables(
    net: _Net,
    frame: Frame,
    *,
    fixed: Iterable[Label] | Label = (),
    experience: Experience = None,
    weights: ArrayLike | None = None,
    frequency_weights: bool | None = None,
    interventions: str | None = None,
    progress: Callable[[float, float], None] | None = None,
    id: Label = None,
    time: Label = None,
) -> _Net:
    """The network after more rows: its tables are the prior, but those of `fixed` variables stay.

    A learned network knows how many rows each column of its tables is worth. For any other, or to let the new
    rows count for more, `experience` says so: for all variables, or for some. Cuts stay as they are. The
    weights and the `interventions` are by default the columns that it was learned with. For a `DynamicNet`
    the rows are new sequences. The rest is as in `fit_tables`.

    >>> coin = BayesNet({"coin": []}, {"coin": [0.5, 0.5]})
    >>> update_tables(coin, pd.DataFrame({"coin": [1, 1]}), experience=8).tables["coin"]
    array([0.4, 0.6])
    """
    if isinstance(net, DynamicNet):
        _refuse_experiments(interventions)
        sequences = Sequences.of(frame, id, time)
        options = EmOptions(progress=progress)
        weighting = as_learned(net.first, sequences.frame.columns, weights, frequency_weights)
        return update_dynamic(net, sequences, experience, fixed, options, *weighting)[0]
    if not isinstance(net, BayesNet):
        raise TypeError(f"only a BayesNet or a DynamicNet has tables to update, not a {type(net).__name__}")
    _refuse_sequences(id, time)
    frame = frame if is_partitioned(frame) else as_pandas(frame)
    weights, frequency_weights = as_learned(net, frame.columns, weights, frequency_weights)
    interventions = learned_column(net, frame.columns, interventions)
    table = coded_table(
        net, frame, weights=weights, frequency_weights=frequency_weights, interventions=interventions
    )
    options = EmOptions(progress=progress, fixed=net._named(fixed))
    net = (update if net.regressions else update_rows)(net, table.rows, experience, options)[0]
    return with_interventions(net, interventions)


def _refuse_experiments(interventions: str | None) -> None:
    if interventions is not None:
        raise ValueError("`interventions` is for independent rows, and not for a dynamic network")


def _refuse_sequences(id: Label, time: Label) -> None:
    if id is not None or time is not None:
        raise ValueError(
            "`id` and `time` are for a structure with parents in earlier slices, such as (name, -1)"
        )
