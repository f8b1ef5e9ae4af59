"""The evidence of many cases, checked against a network."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import numpy as np

from diffbayes.inference.evidence import Evidence, Interventions, Likelihoods, entries_of, likelihood_weights
from diffbayes.labels import is_missing
from diffbayes.network import Label, Network

if TYPE_CHECKING:
    import pandas as pd

    from diffbayes.data.frames import Frame
    from diffbayes.data.schema import Schema


class BatchEvidence:
    """All that is known of each row. `indices` is (rows, variables) positions of states; -1 is unobserved."""

    def __init__(
        self,
        net: Network,
        variables: Sequence[Label],
        indices: np.ndarray,
        likelihoods: Likelihoods = None,
        do: "Interventions | Evidence" = None,
        numbers: dict[Label, np.ndarray] | None = None,
        index: "pd.Index | None" = None,
    ) -> None:
        self.variables = variables
        self.indices = _checked_indices(net, variables, indices)
        self.index = index
        self.shared = do if isinstance(do, Evidence) else Evidence(net, do=do)
        """What holds for every row: the interventions, or all of an `Evidence` that is given as `do`."""
        self.numbers = numbers or {}
        """By interval variable: each row's plain value, or NaN where it has none."""
        self.weights = [(v, self.shared.weights[net._spans[v]]) for v in self.shared.variables]
        """Of the interventions and likelihoods: a variable with (states,) or (rows, states) weights."""
        for name, likelihood in entries_of({} if likelihoods is None else likelihoods, "likelihoods"):
            if not is_missing(likelihood):
                _refuse_other_index(name, likelihood, index)
                v = net.variable(name)
                self.weights.append((v, likelihood_weights(net, v, likelihood, len(indices))))
        for v, number in self.shared.numbers.items():
            if (seen := self.numbers.get(v)) is not None:  # a row that has another value is impossible
                agrees = np.isnan(seen) | (seen == number)
                self.weights.append((v, np.outer(agrees, np.ones(len(net.states[v])))))
            self.numbers[v] = np.full(len(indices), number)

    def case(self, row: int) -> Evidence:
        net = self.shared.net
        states = zip(self.variables, self.indices[row].tolist(), strict=True)
        findings = {v: net.states[v][at] for v, at in states if at >= 0}
        for v, numbers in self.numbers.items():
            if not np.isnan(numbers[row]):
                findings[v] = net.intervals[v]._plain(numbers[row])
        case = Evidence(net, self.shared)
        case._observe(findings.items())
        for v, weights in self.weights[len(self.shared.variables) :]:
            case = case.within(v, weights if weights.ndim == 1 else weights[row])
        return case

    @classmethod
    def of_states(cls, net: Network, states: np.ndarray, likelihoods: Likelihoods = None) -> Self:
        """From (variables, rows) positions for all of the network's variables."""
        seen = np.flatnonzero(states.max(axis=1, initial=-1) >= 0)
        return cls(net, [net.variables[at] for at in seen], states[seen].T, likelihoods)

    @classmethod
    def of_frame(
        cls, net: Network, schema: "Schema", frame: "Frame", likelihoods: Likelihoods, do: Interventions
    ) -> Self:
        from diffbayes.data.frames import as_list, as_pandas, variable_columns
        from diffbayes.data.unseen import Unseen

        frame = as_pandas(frame)
        unseen = Unseen()
        columns = variable_columns(net._variable_labels, as_list(frame.columns))
        codes = schema.codes(frame, columns, unseen)
        unseen.report()
        numeric = {v: columns[v] for v in net.intervals if v in columns}
        numbers = frame_numbers(schema, frame, numeric) if numeric else None
        return cls(net, list(columns), codes.T, likelihoods, do, numbers, frame.index)


def frame_numbers(
    schema: "Schema", frame: "pd.DataFrame", columns: dict[Label, Label]
) -> dict[Label, np.ndarray]:
    """The plain values in the `columns` of interval variables; NaN where a cell is empty or names a state."""
    from diffbayes.data.frames import factorize

    numbers = {}
    for v, name in columns.items():
        column = schema.by_name[v]
        assert column.intervals is not None
        if column.names_states(frame[name]):
            codes, values = factorize(frame[name])
            found = [None if cell in column.categories else column.intervals.number(cell) for cell in values]
            numbers[v] = np.array([*found, None], float)[codes]
        else:
            numbers[v] = np.array(column.numbers(frame[name]))
    return numbers


def _checked_indices(net: Network, variables: Sequence[Label], indices: np.ndarray) -> np.ndarray:
    if indices.shape[1:] != (len(variables),) or (indices.size and indices.dtype.kind not in "iu"):
        raise ValueError(
            f"need integers of shape (rows, {len(variables)}), not {indices.dtype} {indices.shape}"
        )
    sizes = [len(net.states[v]) for v in variables]
    if indices.size and (indices.min() < -1 or np.count_nonzero(indices.max(axis=0) >= sizes)):
        wrong = (indices.min(axis=0) < -1) | (indices.max(axis=0) >= sizes)
        raise ValueError(f"the column of {variables[wrong.argmax()]!r} has a position that is no state")
    return indices


def _refuse_other_index(name: Label, likelihood: object, index: "pd.Index | None") -> None:
    """Rows are paired by position, which a pandas user would not expect of frames in different orders."""
    if index is not None:
        import pandas as pd

        if isinstance(likelihood, pd.DataFrame) and not index.equals(likelihood.index):
            raise ValueError(f"the likelihoods of {name!r} have another index than the cases; align them")
