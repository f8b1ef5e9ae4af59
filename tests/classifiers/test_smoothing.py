import numpy as np
import pytest

from diffbayes.classifiers.training.families import add_left_out, fit_family
from diffbayes.kernels import smoothing as module
from diffbayes.kernels.classifiers.families import Groups


def counted(states, labels, smoothing, weights=None):
    """Feature 0 given the class and features 1 and 2."""
    groups = Groups(
        labels.astype(np.int32), np.ones(len(labels)) if weights is None else weights, np.arange(2)
    )
    states = np.ascontiguousarray(states, np.int32)
    return fit_family(states[0], 4, (1, 2), states, [4, 3, 3], groups, smoothing)


@pytest.fixture
def sample():
    rng = np.random.default_rng(0)
    labels, parents = rng.integers(0, 2, 90), rng.integers(0, 3, (2, 90))
    child = (labels + parents[0] + (rng.random(90) < 0.3) * parents[1]) % 4
    return np.vstack([child, parents]).astype(np.int32), labels.astype(np.int32)


def test_left_out_scores_are_those_of_refitting_without_the_row(sample):
    states, labels = sample
    scores = np.zeros((90, 2))
    add_left_out(scores, counted(states, labels, 0.5), states[0], states, labels)
    for row, (state, first, second) in enumerate(states.T):
        table = counted(states, labels, 0.5, 1.0 * (np.arange(90) != row)).table
        np.testing.assert_allclose(np.exp(scores[row]), table[first + 3 * second, state])


def test_each_level_backs_off_with_the_strength_that_left_out_rows_like_best(sample):
    states, labels = sample
    counts = np.zeros((3, 3, 4, 2))
    np.add.at(counts, (states[2], states[1], states[0], labels), 1)
    full = reduced = ((np.bincount(states[0]) + 1) / 94)[:, None]
    for level in (counts.sum(axis=(0, 1)), counts.sum(axis=0), counts):
        totals = level.sum(axis=-2, keepdims=True)
        options = {
            m: np.where(level > 0, (level - 1 + m * reduced) / (totals.clip(1) - 1 + m), 1)
            for m in module._STRENGTHS
        }
        m = max(options, key=lambda m, level=level, options=options: (level * np.log(options[m])).sum())
        full, reduced = (level + m * full) / (totals + m), options[m]
    found = counted(states, labels, "backoff")
    np.testing.assert_allclose(found.table, full.reshape(9, 4, 2))
    np.testing.assert_allclose(found.left_out[-9:], reduced.reshape(9, 4, 2))


def test_a_row_with_a_missing_parent_still_counts_in_the_shorter_contexts(sample):
    states, labels = sample
    gapped = states.copy()
    gapped[2] = -1
    whole, partial = counted(states, labels, "backoff"), counted(gapped, labels, "backoff")
    np.testing.assert_allclose(partial.table, np.tile(whole.levels[1:4], (3, 1, 1)))
