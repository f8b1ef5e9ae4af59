"""How well a network predicts each column of rows that it has not seen."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from diffbayes.data.frames import Frame, as_pandas
from diffbayes.data.weights import WEIGHT, as_learned, weighed
from diffbayes.inference import Engine
from diffbayes.inference.cells import Cells
from diffbayes.network import Network

_COLUMNS = ["rows", "log_loss", "marginal_log_loss", "accuracy", "marginal_accuracy"]


def validate(
    net: Network | Engine,
    frame: Frame,
    *,
    weights: ArrayLike | None = None,
    frequency_weights: bool | None = None,
) -> pd.DataFrame:
    """By variable: how well its cells are predicted from the rest of their rows, and from nothing.

    `rows` counts its cells that are not empty. `log_loss`, in nats, and `accuracy` are of the posterior; the
    `marginal_` ones are of the network's distribution without evidence. A number counts as its interval. In
    an impossible row, the cells to blame have an infinite loss, as in `Engine.surprise`.

    `weights` are by default those of the column that the network was learned with. Whole ones count in
    `rows`, unless `frequency_weights` is False.

    >>> import diffbayes as db
    >>> net = db.examples.asia()
    >>> float(validate(net, db.Engine(net).sample(100, seed=0)).loc["either", "accuracy"])
    1.0
    """
    engine = net if isinstance(net, Engine) else Engine(net)
    frame = as_pandas(frame)
    weights, frequency_weights = as_learned(engine.net, frame.columns, weights, frequency_weights)
    frame = weighed(frame, weights)
    shares = frame.pop(WEIGHT).to_numpy()
    return cell_scores(engine._cells(frame), shares, frequency_weights)


def cell_scores(cells: Cells, weights: np.ndarray, frequency_weights: bool | None) -> pd.DataFrame:
    marginals = cells.priors()
    lines = []
    are_counts = frequency_weights is not False and not (weights % 1).any()
    for v in cells.columns:
        rows, states, probabilities = cells.predictions(v)
        own = np.nan_to_num(probabilities[np.arange(len(rows)), states])
        marginal = marginals[v]
        total = weights[rows].sum()
        with np.errstate(divide="ignore", invalid="ignore"):
            losses = [0.0 - np.log(own), 0.0 - np.log(marginal[states])]
            hits = [(probabilities.argmax(axis=1) == states) & (own > 0), marginal.argmax() == states]
            means = np.sum(np.array([*losses, *hits]) * weights[rows], axis=1) / total
        lines.append([int(total) if are_counts else len(rows), *means])
    return pd.DataFrame(lines, pd.Index(list(cells.columns), name="variable", tupleize_cols=False), _COLUMNS)
