"""Scoring and prediction on Dask. For learning, give `fit_tables` a Dask frame.

The functions on frames are lazy, and run on the current Dask client or else on threads. The engine, with its
plan, or the classifier is one task, which each worker fetches once. They answer for the model as it is when
they are called, even if it is fitted again before the answers are computed.
"""

import copy
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

try:
    import dask.dataframe as dd
    from distributed import Client
except ImportError as error:
    raise ImportError('this needs Dask: install the extra "dask", as in pip install ".[dask]"') from error

import numpy as np
import pandas as pd

from diffbayes.inference import BatchPosterior, Engine
from diffbayes.inference.engine import Targets
from diffbayes.inference.evidence import Interventions, Likelihoods
from diffbayes.inference.scores import score_columns
from diffbayes.runtime.partitions import as_worker, constant

if TYPE_CHECKING:
    from diffbayes.classifiers.base import Classifier

__all__ = ["predict", "predict_proba", "score"]

_CONNECT_SECONDS = 10


def score(
    engine: Engine,
    frame: dd.DataFrame,
    targets: Targets = None,
    likelihoods: Likelihoods = None,
    do: Interventions = None,
) -> dd.DataFrame:
    """A `variable=state` column for each state of each target, and `log_evidence`; keeps the index.

    A number has its mean, its standard deviation and three quantiles. An `approximate` engine, or one with
    numeric nodes, adds the errors, `exact`, `reliable` and the bounds on the log evidence.
    """
    asked = list(engine.net.variables) if targets is None else engine.net._named(targets)
    likelihoods, do = copy.deepcopy((likelihoods, do))
    query = partial(engine.query_batch, targets=asked, likelihoods=likelihoods, do=do)
    score_part = partial(_score, with_errors=engine.approximate or bool(engine._numeric))
    return frame.map_partitions(score_part, constant(query), meta=score_part(frame._meta, query))


def predict_proba(model: "Classifier", frame: dd.DataFrame) -> dd.DataFrame:
    """A fitted classifier's probabilities, with a column for each of `model.classes_`, named as text."""
    model = copy.deepcopy(model)
    return frame.map_partitions(_probabilities, constant(model), meta=_probabilities(frame._meta, model))


def predict(model: "Classifier", frame: dd.DataFrame) -> dd.Series:
    """A fitted classifier's most probable class for each row."""
    model = copy.deepcopy(model)
    return frame.map_partitions(_classes, constant(model), meta=_classes(frame._meta, model))


def _score(
    part: pd.DataFrame, query: Callable[[pd.DataFrame], BatchPosterior], with_errors: bool
) -> pd.DataFrame:
    names, columns = zip(*score_columns(as_worker(query, part), with_errors), strict=True)
    return pd.DataFrame(dict(enumerate(columns)), part.index).set_axis(list(names), axis=1)


def _probabilities(part: pd.DataFrame, model: "Classifier") -> pd.DataFrame:
    values = as_worker(model.predict_proba, part) if len(part) else np.empty((0, len(model.classes_)))
    return pd.DataFrame(values, part.index, map(str, model.classes_))  # Parquet needs text


def _classes(part: pd.DataFrame, model: "Classifier") -> pd.Series:
    positions = _probabilities(part, model).to_numpy().argmax(axis=1)
    return pd.Series(pd.Index(model.classes_).take(positions), part.index, name="prediction")


def connect(address: str) -> Client:
    """A client of the scheduler at `address`, which must have a worker."""
    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise OSError(f"no Dask scheduler answers at {address}: {error}") from None
    try:
        client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
    except TimeoutError:
        client.close()
        raise OSError(f"the Dask scheduler at {address} has no workers") from None
    return client
