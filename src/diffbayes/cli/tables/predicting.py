"""Classes and their probabilities for a table of rows."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from joblib import effective_n_jobs

from diffbayes.classifiers.base import Classifier
from diffbayes.cli.tables.reader import TableReader
from diffbayes.cli.tables.rowwise import Task
from diffbayes.data.unseen import Unseen
from diffbayes.datafiles import Chunk


class Predictor(Task):
    """Answers with the most probable class, and one column for each class."""

    def __init__(self, model: Classifier, reader: TableReader, kept: Sequence[str]) -> None:
        super().__init__(reader, kept, ["prediction", *(f"{model.target_name_}={c}" for c in model.classes_)])
        self.model = model

    def answer(self, chunk: Chunk, unseen: Unseen) -> list[np.ndarray]:
        values = self.model.schema_.values(self.reader.features(chunk), unseen)
        probabilities = np.exp(
            self.model.ensemble_.log_posteriors(values, effective_n_jobs(self.model.n_jobs))
        )
        return [pa.array(self.model.classes_.tolist()).take(probabilities.argmax(axis=1)), *probabilities.T]
