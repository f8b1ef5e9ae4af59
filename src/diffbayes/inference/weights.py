"""What every weighted sample needs. The draws of one sample lie along the last axis."""

import numpy as np


def effective_size(weights: np.ndarray) -> np.ndarray:
    """How many draws of equal weight the sample is worth (Kish, 1965); 0 if it has no weight at all."""
    return np.nan_to_num(weights.sum(axis=-1) ** 2 / np.square(weights).sum(axis=-1))


def resampled(weights: np.ndarray, count: int, shifts: np.ndarray) -> np.ndarray:
    """The places of `count` draws from each sample, by systematic resampling.

    `shifts` has one uniform random number for each sample, with a last axis of length 1.
    """
    sums = weights.cumsum(axis=-1)
    ends = np.floor(sums / sums[..., -1:] * count + shifts).astype(np.intp).clip(max=count)
    places = np.broadcast_to(np.arange(weights.shape[-1]), weights.shape)
    return places.repeat(np.diff(ends, prepend=0).ravel()).reshape(*weights.shape[:-1], count)
