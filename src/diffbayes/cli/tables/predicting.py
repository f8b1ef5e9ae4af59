"""Classes and their probabilities for a table of rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from diffbayes.cli.tables.features import FeatureReader
from diffbayes.cli.tables.rowwise import Answer, answer_table, refuse_clashes
from diffbayes.datafiles import Chunk
from diffbayes.datafiles.chunks import CHUNK_CELLS


class Predictor:
    """Gives a chunk's `kept` columns, the most probable class, and one column for each class."""

    def __init__(self, model: Any, features: FeatureReader, kept: Sequence[str]) -> None:
        self.model, self.features, self.match, self.kept = model, features, features.match, kept
        self.names = ["prediction", *(f"{model.target_name_}={label}" for label in model.classes_)]
        refuse_clashes(kept, self.names)
        self.most_rows = max(CHUNK_CELLS // len(self.names), 1)

    def __call__(self, chunk: Chunk) -> Answer:
        frame, row_warnings = self.features.read(chunk)
        classes = pa.array(self.model.classes_.tolist())
        probabilities = self.model.predict_proba(frame) if len(chunk) else np.empty((0, len(classes)))
        added = [classes.take(probabilities.argmax(axis=1)), *probabilities.T]
        return Answer(answer_table(chunk, self.kept, self.names, added), row_warnings)
