"""What a model answers for one chunk of rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from diffbayes.data.unseen import Unseen
from diffbayes.datafiles import Chunk
from diffbayes.datafiles.chunks import CHUNK_CELLS
from diffbayes.inference import Engine, Evidence
from diffbayes.inference.batch_evidence import BatchEvidence, frame_numbers
from diffbayes.inference.figures import LEVELS
from diffbayes.inference.scores import score_columns
from diffbayes.network import Label
from diffbayes.streaming.reader import TableReader

if TYPE_CHECKING:
    from diffbayes.classifiers.base import Classifier
    from diffbayes.classifiers.choosing import Costs, Threshold

_WORK_PER_CALL = 1e10  # multiply-adds: some seconds, so that progress shows
_FEWEST_ROWS = 256
_ESTIMATED_AT_ONCE = 20_000  # rows, under regressions; each unknown number keeps its weighted points
_DOUBTED_AT_ONCE = 20_000  # rows; one with gaps may cost a query for each of its cells


class Answer(NamedTuple):
    cells: pa.Table  # without rows, if a worker has written them
    rows: int
    unseen: Unseen
    impossible: list[str]  # the places of such rows


class Task:
    """Gives a chunk's `kept` columns, then the answers called `names`. It holds no file, and pickles."""

    of_impossible = "answered with nan and -inf"
    kept: Sequence[str] = ()

    def __init__(self, reader: TableReader, names: Sequence[str]) -> None:
        self.reader = reader
        self.names = names
        self.max_rows = max(CHUNK_CELLS // max(len(names), 1), 1)

    def pass_through(self, kept: Sequence[str]) -> None:
        self.kept = kept
        name, count = Counter([*kept, *self.names]).most_common(1)[0]
        if count > 1:
            raise ValueError(f"the output would have two columns called {name!r}; rename that of the input")

    def answer(self, chunk: Chunk, unseen: Unseen) -> list[np.ndarray]:
        raise NotImplementedError

    def __call__(self, chunk: Chunk) -> Answer:
        added = self.answer(chunk, unseen := Unseen())
        cells = pa.table([*chunk.cells.select(self.kept).columns, *added], [*self.kept, *self.names])
        impossible = np.flatnonzero(np.isneginf(np.asarray(added[-1])))
        return Answer(cells, len(cells), unseen, list(map(chunk.place, impossible.tolist())))


class Scorer(Task):
    """Answers with the targets' states and figures, and log P(evidence)."""

    def __init__(
        self,
        engine: Engine,
        reader: TableReader,
        targets: Sequence[Label],
        case: Evidence,
        levels: Sequence[float] = LEVELS,
    ) -> None:
        self.engine = engine
        self.targets = targets
        self.case = case
        self.levels = levels
        no_rows = BatchEvidence(engine.net, [], np.empty((0, 0), int))
        super().__init__(reader, [name for name, _ in self._columns(no_rows)])
        if engine._numeric:  # formulas are answered row by row
            affordable = _ESTIMATED_AT_ONCE if engine._numeric.solver.members else 0.0
        else:
            affordable = _WORK_PER_CALL / max(engine.plan.multiply_adds, 1)
        self.max_rows = max(int(min(affordable, self.max_rows)), _FEWEST_ROWS)

    def _columns(self, cases: BatchEvidence) -> Iterator[tuple[str, np.ndarray]]:
        with_errors = self.engine.approximate or bool(self.engine._numeric)
        return score_columns(self.engine._rows(cases, self.targets), with_errors, self.levels)

    def answer(self, chunk: Chunk, unseen: Unseen) -> list[np.ndarray]:
        net = self.engine.net
        schema = self.reader.schema
        frame = self.reader.frame(chunk)
        variables = list(self.reader.columns)
        codes = schema.codes(frame, {v: v for v in variables}, unseen)
        # Tables need no more than a number's interval, unless the number is asked for.
        needed = net.intervals if self.engine._numeric else set(self.targets).difference(self.case.numbers)
        measured = {v: v for v in variables if v in net.intervals and v in needed}
        numbers = frame_numbers(schema, frame, measured)
        cases = BatchEvidence(net, variables, codes.T, None, self.case, numbers)
        return [
            _in_words(column) if column.dtype.kind == "m" else column for _, column in self._columns(cases)
        ]


def _in_words(durations: np.ndarray) -> pa.Array:
    """A file of text would hold bare counts of microseconds."""
    texts = pd.to_timedelta(durations).astype(str).to_numpy(object)
    return pa.array(texts, pa.string(), mask=np.isnat(durations))


class Predictor(Task):
    """Answers with the chosen class, and one column for each class."""

    def __init__(
        self, model: "Classifier", reader: TableReader, threshold: "Threshold", costs: "Costs"
    ) -> None:
        from diffbayes.classifiers.choosing import DecisionRule  # loads scikit-learn

        super().__init__(reader, ["prediction", *(f"{model.target_name_}={c}" for c in model.classes_)])
        self.model = model
        self.rule = DecisionRule.of(model.classes_, threshold, costs)

    def answer(self, chunk: Chunk, unseen: Unseen) -> list[np.ndarray]:
        values = self.model.schema_.values(self.reader.features(chunk), unseen)
        logs = self.model.ensemble_.log_posteriors(values, self.model._threads)
        return [pa.array(self.model.ensemble_.class_labels).take(self.rule.choose(logs)), *np.exp(logs).T]


class Doubter(Task):
    """Answers with each cell's surprise, the strangest variable, the mean, and the row's anomaly score."""

    def __init__(self, engine: Engine, reader: TableReader) -> None:
        of_row = ["strangest", "mean_surprise", "anomaly_score"]
        super().__init__(reader, [*(f"surprise:{v}" for v in reader.columns), *of_row])
        self.engine = engine
        self.max_rows = min(self.max_rows, _DOUBTED_AT_ONCE)

    def answer(self, chunk: Chunk, unseen: Unseen) -> list[np.ndarray]:
        cells = self.engine._cells(self.reader.frame(chunk), None, unseen)
        nats = cells.surprise_with_strays()
        names = np.array(list(map(str, nats.columns)), object)[nats.fillna(-1).to_numpy().argmax(axis=1)]
        strangest = pa.array(names, pa.string(), mask=nats.isna().all(axis=1).to_numpy())
        by_cell = [pa.array(line, from_pandas=True) for line in nats.to_numpy().T]
        return [
            *by_cell,
            strangest,
            pa.array(nats.mean(axis=1)),
            pa.array(self.engine._anomaly_scores(cells, nats)),
        ]
