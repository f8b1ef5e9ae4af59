"""Classes and their probabilities for a table of rows."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from joblib import effective_n_jobs

from diffbayes.classifiers.base import Classifier
from diffbayes.classifiers.choosing import DecisionRule
from diffbayes.cli.tables.reader import TableReader
from diffbayes.cli.tables.rowwise import Task
from diffbayes.data.unseen import Unseen
from diffbayes.datafiles import Chunk
from diffbayes.network import Label, Labels


class Predictor(Task):
    """Answers with the class that `rule` chooses, and one column for each class."""

    def __init__(
        self, model: Classifier, reader: TableReader, kept: Sequence[str], rule: DecisionRule | None = None
    ) -> None:
        super().__init__(reader, kept, ["prediction", *(f"{model.target_name_}={c}" for c in model.classes_)])
        self.model, self.rule = model, rule or DecisionRule()

    def answer(self, chunk: Chunk, unseen: Unseen) -> list[np.ndarray]:
        values = self.model.schema_.values(self.reader.features(chunk), unseen)
        logs = self.model.ensemble_.log_posteriors(values, effective_n_jobs(self.model.n_jobs))
        return [pa.array(self.model.ensemble_.class_labels).take(self.rule.choose(logs)), *np.exp(logs).T]


def decision_rule(model: Classifier, threshold: str | None, costs: Sequence[str]) -> DecisionRule:
    """From the texts CLASS=P, and CLASS=COST or TRUE:PREDICTED=COST."""
    names = Labels(model.ensemble_.class_labels, "class")

    def setting(text: str, option: str, form: str) -> tuple[Label, float]:
        name, _, number = text.rpartition("=")
        try:
            value = float(number)
        except ValueError:
            name = ""
        if not name:
            raise ValueError(f"{option} takes {form}, not {text!r}")
        if option == "--cost" and names.find(name, loose=True) is None:
            for colon in re.finditer(":", name):  # a class may have a colon in its name
                pair = name[: colon.start()], name[colon.end() :]
                if names.find(pair[0], loose=True) is not None:
                    return tuple(model.classes_[names.index(each, loose=True)] for each in pair), value
        return model.classes_.tolist()[names.index(name, loose=True)], value

    return DecisionRule.of(
        model.classes_,
        None if threshold is None else dict([setting(threshold, "--threshold", "CLASS=PROBABILITY")]),
        dict(setting(text, "--cost", "CLASS=COST or TRUE:PREDICTED=COST") for text in costs) or None,
    )
