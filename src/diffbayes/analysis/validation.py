"""How well a network predicts each column of rows that it has not seen."""

import numpy as np
import pandas as pd

from diffbayes.data.frames import Frame
from diffbayes.inference import Engine
from diffbayes.inference.cells import Cells
from diffbayes.network import Network

_COLUMNS = ["rows", "log_loss", "marginal_log_loss", "accuracy", "marginal_accuracy"]


def validate(net: Network | Engine, frame: Frame) -> pd.DataFrame:
    """By variable: how well its cells are predicted from the rest of their rows, and from nothing.

    `rows` counts its cells that are not empty. `log_loss`, in nats, and `accuracy` are of the posterior; the
    `marginal_` ones are of the network's distribution without evidence. A number counts as its interval. A
    cell whose row is impossible even without it has an infinite loss.

    >>> import diffbayes as db
    >>> net = db.examples.asia()
    >>> float(validate(net, db.Engine(net).sample(100, seed=0)).loc["either", "accuracy"])
    1.0
    """
    return cell_scores((net if isinstance(net, Engine) else Engine(net))._cells(frame))


def cell_scores(cells: Cells) -> pd.DataFrame:
    marginals, lines = cells.priors(), []
    for v in cells.columns:
        rows, states, probabilities = cells.predictions(v)
        own, marginal = np.nan_to_num(probabilities[np.arange(len(rows)), states]), marginals[v]
        with np.errstate(divide="ignore", invalid="ignore"):
            losses = [0.0 - np.log(own), 0.0 - np.log(marginal[states])]
            hits = [(probabilities.argmax(axis=1) == states) & (own > 0), marginal.argmax() == states]
            lines.append([len(rows), *(np.sum([*losses, *hits], axis=1) / len(rows))])
    return pd.DataFrame(lines, pd.Index(list(cells.columns), name="variable", tupleize_cols=False), _COLUMNS)
