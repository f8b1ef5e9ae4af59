"""How much each feature of a network says about the class."""

import numpy as np
from scipy.special import rel_entr

from diffbayes.classifiers.fitted.ensemble import FittedEnsemble
from diffbayes.inference import Engine


def information_shares(fitted: FittedEnsemble) -> np.ndarray:
    """Each feature's mutual information with the class in the first network, as a share of the sum."""
    engine = Engine(fitted.network(0), threads=1)
    names = list(fitted.schema.names)
    prior = fitted.members[0].class_prior
    given = engine.query_indices([fitted.target], np.arange(len(prior))[:, None], names)
    nats = np.array([prior @ rel_entr(t, prior @ t).sum(axis=1) for t in map(given.array, names)])
    nats[nats < 1e-12] = 0
    return nats / (nats.sum() or 1)
