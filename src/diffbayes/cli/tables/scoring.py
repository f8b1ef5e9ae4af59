"""Posteriors for a table of cases."""

from collections.abc import Iterable, Sequence

import numpy as np

from diffbayes.cli.evidence import Given
from diffbayes.cli.tables.reader import TableReader
from diffbayes.cli.tables.rowwise import Task
from diffbayes.data.unseen import Unseen
from diffbayes.datafiles import Chunk
from diffbayes.inference import Engine, Evidence
from diffbayes.inference.results import accuracy_columns
from diffbayes.labels import Label

_WORK_PER_CALL = 1e10  # multiply-adds: some seconds, so that progress shows
_FEWEST_ROWS = 256


class Scorer(Task):
    """Answers with one column for each state of each target, and log P(evidence)."""

    def __init__(
        self, engine: Engine, reader: TableReader, targets: Iterable[Label], kept: Sequence[str], given: Given
    ) -> None:
        net, self.engine, self.targets, self.do = engine.net, engine, engine.net._named(targets), given.do
        names = [f"{v}={s}" for v in self.targets for s in net.states[v]]
        if engine.approximate:
            names += accuracy_columns(engine.query_indices([], np.empty((0, 0), int), self.targets))
        super().__init__(reader, kept, [*names, "log_evidence"])
        self.max_rows = max(
            int(min(_WORK_PER_CALL / max(engine.plan.multiply_adds, 1), self.max_rows)), _FEWEST_ROWS
        )
        case = Evidence(net, given.findings, given.likelihoods)
        self.likelihoods = {v: case.weights[net._spans[v]] for v in case.variables}

    def answer(self, chunk: Chunk, unseen: Unseen) -> list[np.ndarray]:
        variables = list(self.reader.columns)
        codes = self.reader.schema.codes(self.reader.frame(chunk), {v: v for v in variables}, unseen)
        batch = self.engine.query_indices(variables, codes.T, self.targets, self.likelihoods, self.do)
        columns = [column for target in self.targets for column in batch.array(target).T]
        if self.engine.approximate:
            columns += accuracy_columns(batch).values()
        return [*columns, batch.log_evidence]
