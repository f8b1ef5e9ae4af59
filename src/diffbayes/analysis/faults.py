"""What observations tell about so many faults that their joint states cannot be gone through."""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from diffbayes.errors import TooLargeError
from diffbayes.graph.dag import DAG
from diffbayes.graph.walks import bayes_ball
from diffbayes.inference import Engine, Evidence
from diffbayes.inference.sampling import sample_indices
from diffbayes.network import BayesNet, Label
from diffbayes.runtime.cancelling import checkpoint

_MAX_JOINT_STATES = 2**16
_DRAWS = 4000
_ENTROPY_DRAWS = 500  # enough for a few percent, and the order of the rows does not depend on it
_ROUNDING = 1e-12


class Information(NamedTuple):
    bits: np.ndarray
    errors: np.ndarray
    entropy: float


def information_about_many(
    engine: Engine, case: Evidence, faults: list[Label], tests: list[Label]
) -> Information:
    """A test's information about all faults is that about the few which screen the rest off from it.

    So it is exact, from their joint posterior with it. Where even those are too many, it is sampled.
    """
    engine = engine.exact_only()
    engine.query(case, [])  # raises if the evidence is impossible
    bits = np.zeros(len(tests))
    errors = np.zeros(len(tests))
    wide = []
    for at, (test, near) in enumerate(zip(tests, _bearing_on(case, faults, tests), strict=True)):
        checkpoint()
        if near and (joint := _joint(engine, case, near, test)) is None:
            wide.append(at)
        elif near and joint is not None:
            shares = joint.sum(axis=1)
            given = joint[shares > 0] / shares[shares > 0, None]
            bits[at] = _entropy(joint.sum(axis=0)) - shares[shares > 0] @ _entropy(given)
    whole = _joint(engine, case, faults)
    if wide or whole is None:
        bits[wide], errors[wide], entropy = _sampled(engine, case, faults, [tests[at] for at in wide])
    entropy = entropy if whole is None else float(_entropy(whole.ravel()))
    return Information(np.where(bits > _ROUNDING, bits, 0.0), errors, entropy)


def _bearing_on(case: Evidence, faults: list[Label], tests: list[Label]) -> list[list[Label]]:
    if not isinstance(net := case.net, BayesNet):
        return [faults] * len(tests)
    sensors = {object(): [v] for v in case.likelihoods}  # a likelihood acts as an observed child
    dag = DAG({**net.parents, **dict.fromkeys(case.do, ()), **sensors})
    given = {*faults, *case.observed, *sensors}
    reached = (bayes_ball(dag.parents, dag.children, [test], given).visited for test in tests)
    return [[fault for fault in faults if fault in visited] for visited in reached]


def _joint(engine: Engine, case: Evidence, faults: list[Label], *test: Label) -> np.ndarray | None:
    """With a row for each joint state of the faults, unless that is too much."""
    if (count := math.prod(len(case.net.states[v]) for v in faults)) <= _MAX_JOINT_STATES:
        with suppress(TooLargeError):
            return np.asarray(engine.joint([*faults, *test], case)).reshape(count, -1)
    return None


def _sampled(engine: Engine, case: Evidence, faults: list[Label], tests: list[Label]) -> Information:
    net = engine.net
    count = _DRAWS if tests else _ENTROPY_DRAWS
    rng = np.random.default_rng(engine._fallback.seed)
    known = [*faults, *(v for v in case.observed if v not in case.do)]
    draws = sample_indices(engine._compiled.under(case), case, count, rng)
    columns = [net._variable_labels.positions[v] for v in known]
    rows, places = np.unique(draws[:, columns], axis=0, return_inverse=True)
    given = engine.query_indices(known, rows, tests, case.likelihoods, case.do)
    now = engine.query(case, tests)

    entropy = float(now.log_evidence - given.log_evidence[places].mean()) / math.log(2)
    bits = np.zeros(len(tests))
    errors = np.zeros(len(tests))
    for at, test in enumerate(tests):
        posteriors = given.array(test)[places]
        left, error = _mean_entropy(posteriors, now.array(test))
        bits[at] = _entropy(now.array(test)) - left
        errors[at] = error
    return Information(bits, errors, entropy)


def _mean_entropy(posteriors: np.ndarray, mean: np.ndarray) -> tuple[float, float]:
    """With its error at 95%. The posteriors' `mean` is known, which takes out most of the draws' noise."""
    entropies = _entropy(posteriors)
    drawn = posteriors.mean(axis=0)
    centred = (posteriors - drawn).round(12)[:, 1:]
    slopes = np.linalg.lstsq(centred, entropies - entropies.mean())[0]
    noise = (entropies - centred @ slopes).std() / math.sqrt(len(entropies))
    unseen = 3 * math.log2(len(mean)) / len(entropies)  # from faults too rare to have been drawn
    return entropies.mean() + (mean - drawn)[1:] @ slopes, 1.96 * noise + unseen


def _entropy(probabilities: np.ndarray) -> np.ndarray:
    """In bits, along the last axis."""
    return -(probabilities * np.log2(np.where(probabilities > 0, probabilities, 1))).sum(axis=-1)
