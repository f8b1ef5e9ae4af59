"""More rows for tables that exist."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from diffbayes.data.frames import Frame, as_pandas
from diffbayes.data.weights import as_learned
from diffbayes.errors import listed
from diffbayes.learning.coding import coded_table
from diffbayes.learning.parameters.em import EmOptions, Iteration
from diffbayes.learning.parameters.fitting import fitted
from diffbayes.network import BayesNet, Label
from diffbayes.runtime.partitions import Partitions, is_partitioned


def update_tables(
    net: BayesNet,
    frame: Frame,
    *,
    fixed: Iterable[Label] | Label = (),
    experience: float | Mapping[Label, float] | None = None,
    weights: ArrayLike | None = None,
    frequency_weights: bool | None = None,
    progress: Callable[[float, float], None] | None = None,
) -> BayesNet:
    """The network after more rows: its tables are the prior, but those of `fixed` variables stay.

    A learned network knows how many rows each column of its tables is worth. For any other, or to let the new
    rows count for more, `experience` says so: for all variables, or for some. Cuts stay as they are. The
    weights are by default those of the column that it was learned with. The rest is as in `fit_tables`.

    >>> import pandas as pd
    >>> coin = BayesNet({"coin": []}, {"coin": [0.5, 0.5]})
    >>> update_tables(coin, pd.DataFrame({"coin": [1, 1]}), experience=8).tables["coin"]
    array([0.4, 0.6])
    """
    if not isinstance(net, BayesNet):
        raise TypeError(f"only a BayesNet has tables to update, not a {type(net).__name__}")
    options = EmOptions(progress=progress, fixed=net._named(fixed))
    frame = frame if is_partitioned(frame) else as_pandas(frame)
    weights, frequency_weights = as_learned(net, frame.columns, weights, frequency_weights)
    table = coded_table(net, frame, weights=weights, frequency_weights=frequency_weights)
    return updated(net, table.rows, experience, options)[0]


def updated(
    net: BayesNet, rows: Partitions, experience: float | Mapping[Label, float] | None, options: EmOptions
) -> tuple[BayesNet, list[Iteration]]:
    if not isinstance(experience, Mapping):
        experience = {} if experience is None else dict.fromkeys(net.variables, experience)
    for count in experience.values():
        if not (isinstance(count, Real) and 0 < count < math.inf):
            raise ValueError(f"`experience` must be a positive number of rows, not {count!r}")
    worth: dict[Label, ArrayLike] = dict(net.experience)
    worth |= {net.variable(name): count for name, count in experience.items()}
    worth |= dict.fromkeys(options.fixed or (), 1.0)
    if unknown := [v for v in net.variables if v not in worth]:
        raise ValueError(
            f"the network does not say how many rows the tables of {listed(unknown)} are worth; give "
            "`experience`"
        )
    # A column without any experience stays as it is until a row reaches it.
    prior = [(table * np.maximum(worth[scope[0]], 1e-12)).ravel() for scope, table in net.parameters]
    return fitted(net, rows, np.concatenate(prior), replace(options, restarts=1))
