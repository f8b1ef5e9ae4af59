"""The score of a given graph."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from diffbayes.data.bins import Bins
from diffbayes.data.frames import Frame, as_pandas
from diffbayes.learning.coding import coded_table
from diffbayes.learning.parameters.fitting import refuse_large_tables
from diffbayes.learning.structure.scores import Score, Scorer
from diffbayes.network import DAG, Labels, Structure


def score_structure(
    structure: Structure,
    frame: Frame,
    score: str = "sparse",
    *,
    equivalent_sample_size: float = 1.0,
    bins: Bins = None,
    weights: ArrayLike | None = None,
    frequency_weights: bool | None = None,
    interventions: str | None = None,
) -> float:
    """A graph's "sparse", "qnml", "bic" or "bdeu" score on complete rows, in nats. Higher is better.

    The variables' states, `bins`, the weights and `interventions` are as in `fit_tables`. Only scores on the
    same states compare.
    """
    dag = DAG(structure)
    scoring = Score(score.lower(), equivalent_sample_size)
    weighting: dict[str, Any] = {"weights": weights, "frequency_weights": frequency_weights}
    table = coded_table(structure, as_pandas(frame), None, bins, interventions=interventions, **weighting)
    (rows,) = table.rows.gather(lambda part: part)
    if not len(rows):
        raise ValueError("the table has no rows")
    for at in np.flatnonzero(rows.states.min(axis=1) < 0):
        raise ValueError(f"a score needs complete rows, but {dag.variables[at]!r} has empty cells")
    numbers = Labels(dag, "variable").positions
    families = {v: [numbers[u] for u in (v, *dag.parents[v])] for v in dag}
    refuse_large_tables(shapes := {v: rows.sizes[family].tolist() for v, family in families.items()})
    scorer = Scorer(rows, scoring, max_entries=max(map(math.prod, shapes.values())))
    return sum(scorer.family(v, parents) for v, *parents in families.values())
