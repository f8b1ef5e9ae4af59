"""`fit_tables`: the tables of a given structure, from independent rows or from sequences."""

from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any, Literal, TypedDict, Unpack, overload

import pandas as pd
from numpy.typing import ArrayLike

from diffbayes.data.bins import Bins
from diffbayes.data.frames import Frame
from diffbayes.learning.coding import States, coded_table
from diffbayes.learning.dynamic.fitting import fit_dynamic, is_dynamic
from diffbayes.learning.parameters.em import EmOptions
from diffbayes.learning.parameters.fitting import fit_rows, uniform_network
from diffbayes.learning.parameters.priors import Prior
from diffbayes.learning.record import with_weights
from diffbayes.network import DAG, BayesNet, Label, Structure
from diffbayes.temporal import DynamicNet
from diffbayes.temporal.sequences import Sequences


class _Options(TypedDict, total=False):
    bins: Bins
    as_is: Iterable[Label] | Label
    prior: Prior
    weights: ArrayLike | None
    frequency_weights: bool | None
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
    weights: ArrayLike | None = None,
    frequency_weights: bool | None = None,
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
    Variables without `states` keep those of `parents` if that is a BayesNet, or else get their column's
    categories or its values in order. The noisy nodes of such a network stay noisy, and EM fits their own
    parameters.

    Other columns of numbers or dates become what `learn_network` makes of them, with cuts that are learned
    against their neighbours; `bins`, `as_is`, `weights` and `frequency_weights` are as there.

    By default each table is shrunk towards the same table with fewer parents. Any other `prior` is the
    Dirichlet pseudo-count of each entry: a number, or for some variables a number or a table. EM stops when
    its objective gains less than `tolerance` of itself, and keeps the best of `restarts` runs (default: 5
    with hidden variables, else 1). With `return_history`, the result is the network and a frame of the
    objective at each iteration.

    For a `DynamicNet`, or parents such as `(name, -1)`, the result is a `DynamicNet` with tables that are
    tied across time. The rows are then steps, with `id` and `time` as that class describes them.

    >>> rows = pd.DataFrame({"rain": ["no", "no", "yes"], "wet": ["no", "yes", "yes"]})
    >>> fit_tables({"rain": [], "wet": ["rain"]}, rows).tables["rain"]
    array([0.6, 0.4])
    """
    options = EmOptions(restarts, max_iterations, tolerance, seed, progress)
    weighting: dict[str, Any] = {"weights": weights, "frequency_weights": frequency_weights}
    weighting["scale_matters"] = scale_matters = not isinstance(prior, Real) or prior != 0
    net: BayesNet | DynamicNet
    if is_dynamic(parents):
        net, history = fit_dynamic(
            parents, Sequences.of(frame, id, time), states, bins, prior, options, as_is, **weighting
        )
    elif id is not None or time is not None:
        raise ValueError(
            "`id` and `time` are for a structure with parents in earlier slices, such as (name, -1)"
        )
    else:
        assert not isinstance(parents, DynamicNet)
        table = coded_table(parents, frame, states, bins, as_is=as_is, **weighting)
        blank = uniform_network(
            DAG(parents), table.columns, parents if isinstance(parents, BayesNet) else None
        )
        net, history = fit_rows(blank, table.rows, prior, options)
        net = with_weights(net, weights, table.frequency_weights if scale_matters else frequency_weights)
    return (net, pd.DataFrame(history)) if return_history else net
