"""A network's table entries, flat, and what each is called: its variable, its state and its parents'."""

from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa

from diffbayes.data.frames import labelled
from diffbayes.network import BayesNet, Label


class Entries:
    """The text of a table's column is made once, and copied for its entries."""

    def __init__(self, net: BayesNet) -> None:
        self.values = np.concatenate([np.empty(0), *(table.ravel() for _, table in net.parameters)])
        shapes = [(len(table), table.size // len(table)) for _, table in net.parameters]
        self.shapes = np.array(shapes, np.int64).reshape(-1, 2)
        self.adjustable = net._adjustable()
        heights, widths = self.shapes.T
        sizes = heights * widths
        tables = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        places = (np.arange(len(tables)) - (sizes.cumsum() - sizes)[tables]).astype(np.int32)
        states, columns = np.divmod(places, widths.astype(np.int32)[tables])
        owners = [scope[0] for scope, _ in net.parameters]
        states += np.array([net._spans[v].start for v in owners], np.int32)[tables]
        variables = np.array([net._variable_labels.positions[v] for v in owners], np.int32)[tables]
        codes: dict[Label, int] = {}
        shared = [codes.setdefault(s, len(codes)) for own in net.states.values() for s in own]
        self._variables = labelled(variables, net.variables)
        self._states = labelled(np.array(shared, np.int32)[states], codes)
        self._columns = columns + (widths.cumsum() - widths).astype(np.int32)[tables]
        # Python's strings would take several times the memory of the finished column.
        texts = chain.from_iterable(own for node in net._nodes.values() for own in node.columns(net.states))
        encoded = (text.encode(errors="replace") for text in texts)
        self._given = pa.array(encoded, pa.large_string(), size=int(widths.sum()))

    def names(self, entries: np.ndarray) -> dict[str, object]:
        """The columns `variable`, `state` and `given` for these positions."""
        return {
            "variable": self._variables.take(entries),
            "state": self._states.take(entries),
            "given": pd.arrays.ArrowStringArray(self._given.take(self._columns.take(entries))),
        }
