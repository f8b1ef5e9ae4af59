"""Posteriors for a table of cases."""

from collections.abc import Iterable, Sequence

import numpy as np

from diffbayes.cli.tables.rowwise import Answer, answer_table, refuse_clashes, row_warning
from diffbayes.datafiles import Chunk, Match, state_indices
from diffbayes.datafiles.chunks import CHUNK_CELLS
from diffbayes.inference import Engine
from diffbayes.network.labels import Label

_WORK_PER_CALL = 1e10  # multiply-adds: some seconds, so that progress shows
_FEWEST_ROWS = 256


class Scorer:
    """Gives a chunk's `kept` columns, one column for each state of each target, and log P(evidence)."""

    def __init__(self, engine: Engine, match: Match, targets: Iterable[Label], kept: Sequence[str]) -> None:
        self.engine, self.match, self.kept = engine, match, kept
        self.targets = list(dict.fromkeys(targets))
        self.names = [f"{v}={state}" for v in self.targets for state in engine.net.states[v]]
        self.names.append("log_evidence")
        refuse_clashes(kept, self.names)
        quick_rows = _WORK_PER_CALL / max(engine.plan.multiply_adds, 1)
        self.most_rows = max(int(min(quick_rows, CHUNK_CELLS / len(self.names))), _FEWEST_ROWS)

    def __call__(self, chunk: Chunk) -> Answer:
        indices = state_indices(chunk, self.engine.net, self.match.columns)
        batch = self.engine.query_indices(list(self.match.columns), indices, self.targets)
        posteriors = [column for target in self.targets for column in batch.array(target).T]
        return Answer(
            answer_table(chunk, self.kept, self.names, [*posteriors, batch.log_evidence]),
            row_warning(
                chunk, np.isneginf(batch.log_evidence), "impossible evidence, answered with nan and -inf"
            ),
        )
