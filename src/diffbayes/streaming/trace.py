"""What `filter` keeps of one sequence for its chart. Matplotlib is loaded only once there is a chart."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from diffbayes.network import Label
from diffbayes.temporal import DynamicNet

_MAX_KEPT = 1000


class Trace:
    """The posteriors of one sequence for a chart, in bounded memory: sums over runs of rows that double."""

    def __init__(self, path: Path, net: DynamicNet, targets: Sequence[Label]) -> None:
        from diffbayes.plot.over_time import BAND, MAX_PANELS

        if path.suffix.lower() not in (".svg", ".png"):
            raise ValueError(f"{path}: a picture is saved as .svg or .png")
        if len(targets) > MAX_PANELS:
            raise ValueError(f"a chart shows at most {MAX_PANELS} variables; choose them with `target`")
        self._path = path
        self._columns = [
            (v, own) for v in targets for own in (BAND if v in net.first._numeric else net.states[v])
        ]
        self._sums = np.zeros((_MAX_KEPT, 2 + len(self._columns)))
        self._rows = 0
        self._run = 1

    def add(self, times: np.ndarray, marginals: np.ndarray) -> None:
        while self._rows + len(times) > self._run * _MAX_KEPT:
            halved = self._sums[::2] + self._sums[1::2]
            self._sums = np.vstack([halved, 0 * halved])
            self._run = 2 * self._run
        runs = (self._rows + np.arange(len(times))) // self._run
        np.add.at(self._sums, runs, np.column_stack([np.ones(len(times)), times, marginals]))
        self._rows += len(times)

    def save(self) -> None:
        from diffbayes.plot import timeline

        sums = self._sums[self._sums[:, 0] > 0]
        means = sums[:, 1:] / sums[:, :1]
        name = "step" if self._run == 1 else f"step (means of {self._run:,} rows)"
        index = pd.Index(means[:, 0].round().astype(np.int64), name=name)
        timeline(pd.DataFrame(means[:, 1:], index, pd.MultiIndex.from_tuples(self._columns))).save(self._path)
