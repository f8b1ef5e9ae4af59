import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from diffbayes.classifiers.training.cross_validation import CrossValidation
from diffbayes.classifiers.training.fine import FineData
from diffbayes.classifiers.training.sample import Sample


def run(labels, weights):
    """The held-out rows, and the rows that each fold learned from."""
    values = np.random.default_rng(0).normal(size=(len(labels), 3))
    fine, seen = FineData.of(Sample(values, [None] * 3, labels, labels.max() + 1, weights)), []

    def judge(rows, states, known):
        seen.append(rows)
        return np.zeros((1, len(known), rows.classes))

    return CrossValidation(fine.data, fine.observations).run(judge, np.full(3, 1 / 3), False), seen


@given(st.lists(st.integers(0, 2), min_size=1, max_size=20))
def test_each_row_of_a_small_table_is_judged_once_unless_its_class_has_no_other(rows):
    labels = np.unique(rows, return_inverse=True)[1].astype(np.int32)
    weights = np.ones(len(rows))
    held_out, seen = run(labels, weights)
    sizes = np.bincount(labels, weights)
    spare = sizes * (sizes > 1)
    np.testing.assert_allclose(np.bincount(held_out.labels, held_out.weights, len(sizes)), spare)
    learned = [np.bincount(part.labels, part.weights, len(sizes)) for part in seen]
    assert np.min(learned) > 0
    np.testing.assert_allclose(np.sum(learned, axis=0), len(seen) * sizes - spare)


def test_a_large_class_is_thinned_and_keeps_its_weight():
    labels = (np.arange(20_000) < 50).astype(np.int32)
    held_out, _ = run(labels, np.ones(20_000))
    assert len(held_out.labels) < 10_000
    np.testing.assert_allclose(np.bincount(held_out.labels, held_out.weights), [19_950, 50])
