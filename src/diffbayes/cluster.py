"""Scoring and prediction on Dask. For learning, give `fit_tables` a Dask frame.

The functions on frames are lazy, and run on the current Dask client or else on threads. The engine, with its
plan, or the classifier is one task, which each worker fetches once.
"""

from typing import Any

try:
    import dask.dataframe as dd
    from distributed import Client
except ImportError as error:
    raise ImportError('this needs Dask: install the extra "dask", as in pip install ".[dask]"') from error

import numpy as np
import pandas as pd

from diffbayes.inference import Engine
from diffbayes.inference.engine import Targets
from diffbayes.runtime.partitions import as_worker, constant

__all__ = ["predict", "predict_proba", "score"]

_CONNECT_SECONDS = 10


def score(engine: Engine, frame: dd.DataFrame, targets: Targets = None) -> dd.DataFrame:
    """A `variable=state` column for each state of each target, and `log_evidence`; keeps the index."""
    asked = list(engine.net.variables) if targets is None else engine.model.variables(targets)
    return frame.map_partitions(_score, constant((engine, asked)), meta=_score(frame._meta, (engine, asked)))


def predict_proba(model: Any, frame: dd.DataFrame) -> dd.DataFrame:
    """A fitted classifier's probabilities, with a column for each of `model.classes_`."""
    return frame.map_partitions(_probabilities, constant(model), meta=_probabilities(frame._meta, model))


def predict(model: Any, frame: dd.DataFrame) -> dd.Series:
    """A fitted classifier's most probable class for each row."""
    return frame.map_partitions(_classes, constant(model), meta=_classes(frame._meta, model))


def _score(part: pd.DataFrame, question: tuple[Engine, list[Any]]) -> pd.DataFrame:
    engine, targets = question
    batch = as_worker(engine.query_batch, part, targets)
    scores = batch.to_frame()
    scores.columns = [f"{variable}={state}" for variable, state in scores.columns]  # Parquet needs flat names
    return pd.concat([scores, pd.Series(batch.log_evidence, part.index, name="log_evidence")], axis=1)


def _probabilities(part: pd.DataFrame, model: Any) -> pd.DataFrame:
    values = as_worker(model.predict_proba, part) if len(part) else np.empty((0, len(model.classes_)))
    return pd.DataFrame(values, part.index, model.classes_)


def _classes(part: pd.DataFrame, model: Any) -> pd.Series:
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
