"""Members whose tables are trained on the conditional likelihood, P(class | features).

The network is naive Bayes within latent classes. Each table is a common one, tilted by a slope on the
feature's value or by a factor for each category. With one latent class a class that is logistic regression,
and with more its boundaries bend. Features that repeat each other share one say.
"""

import math

import numpy as np

from diffbayes.classifiers.fitted.packed import PackedNetwork
from diffbayes.classifiers.training.fine import FineData
from diffbayes.kernels.classifiers.conditional import Design, Schedule, as_tables, descend
from diffbayes.kernels.classifiers.families import MIN_PROBABILITY
from diffbayes.network import DAG

_LATENT_CLASSES = 8
_MAX_GROUPS = 40
_BATCH = 32
_EPOCHS = 24  # half as many without latent classes, as of the steps
_STEPS = (240, 5000)
_LEARNING_RATE = 0.08
_PRECISION = 1.0  # of the prior on the slope of a feature of typical relevance
_FIRST_SPREAD = 0.5
_MARGINAL_SWEEPS = 10


def fit_conditional(
    fine: FineData, relevance: np.ndarray, rng: np.random.Generator, latent: bool
) -> tuple[PackedNetwork, np.ndarray]:
    """The member, and the log-odds that it loses by taking the common prior.

    The less a feature's `relevance`, the more its tables are held together.
    """
    data = fine.data
    design = _design(fine, relevance)
    each = int(np.clip(_MAX_GROUPS // data.classes, 2, _LATENT_CLASSES)) if latent else 1
    owners = np.repeat(np.arange(data.classes), each)
    lines = design.lines.max(initial=-1) + 2
    spread = _FIRST_SPREAD / math.sqrt(max(len(fine.usable), 1)) if latent else 0.0
    coefficients = rng.normal(0, spread, (lines, len(owners))).astype(np.float32)
    coefficients[-1] = np.log(fine.class_shares[owners])

    steps = int(np.clip(_EPOCHS * len(data) / _BATCH, *_STEPS)) // (1 if latent else 2)
    running = np.cumsum(data.weights)
    picks = np.searchsorted(running, (np.arange(steps * _BATCH) + 0.5) * running[-1] / (steps * _BATCH))
    schedule = Schedule(rng.permutation(picks).reshape(steps, -1), _LEARNING_RATE, _PRECISION / running[-1])
    seed = rng.integers(2**63, size=1, dtype=np.uint64)
    descend(coefficients, np.ascontiguousarray(fine.states.T), data.labels, design, schedule, seed)

    tilted, logs = as_tables(coefficients.astype(np.float64), design, _MARGINAL_SWEEPS)
    logs = logs.reshape(data.classes, each)
    of_classes = np.logaddexp.reduce(logs, axis=1)
    prior = (np.exp(logs - of_classes[:, None]) * fine.prior[:, None]).ravel().clip(MIN_PROBABILITY)
    tables = dict(zip(fine.usable.tolist(), np.split(tilted, design.starts[1:-1]), strict=False))
    for at in set(range(len(fine.nominal))) - set(tables):
        tables[at] = fine.frequencies[fine.span(at)].repeat(
            data.classes if fine.isolated[at] else len(owners)
        )
    structure = DAG(dict.fromkeys(range(len(tables)), ()))
    member = PackedNetwork.pack(fine.bins, structure, tables, fine.isolated, owners, prior)
    return member, of_classes - np.log(fine.class_shares)


def _design(fine: FineData, relevance: np.ndarray) -> Design:
    sizes = fine.bins.sizes[fine.usable]
    nominal = fine.nominal[fine.usable]
    is_kept = np.isin(np.arange(len(fine.nominal)), fine.usable).repeat(fine.bins.sizes)
    reach = np.sqrt(relevance[fine.usable] + 0.01 * relevance.mean() + 1e-12)
    reach /= np.sqrt((reach**2).sum() / max(len(reach), 1))
    starts = np.cumsum([0, *sizes])
    is_category = nominal.repeat(sizes)
    is_new = is_category.copy()
    is_new[starts[:-1]] = True
    factors = np.where(is_category, 1.0, fine.places[is_kept]) * reach.repeat(sizes)
    return Design(starts, np.cumsum(is_new) - 1, factors.astype(np.float32), fine.frequencies[is_kept])
