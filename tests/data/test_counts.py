import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import mutual_info_score

from diffbayes.data.information import conditional_information, mutual_information
from diffbayes.kernels.counts import family_counts
from diffbayes.kernels.rows import CodedRows


def random_rows(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 5, 4)
    return CodedRows(rng.integers(-1, sizes[:, None], (4, 80)).astype(np.int32), sizes, rng.random(80))


@given(st.integers(0, 10_000), st.permutations(range(4)), st.integers(1, 4))
def test_counts_are_of_the_rows_that_have_the_family_however_rows_are_merged(seed, order, size):
    rows, family = random_rows(seed), order[:size]
    expected = np.zeros(rows.sizes[family])
    for states, weight in zip(rows.states[family].T, rows.weights, strict=True):
        if states.min() >= 0:
            expected[tuple(states)] += weight
    np.testing.assert_allclose(family_counts(rows, family), expected)
    np.testing.assert_allclose(family_counts(rows.distinct(order), family), expected)


@given(st.integers(0, 10_000))
def test_information_agrees_with_scikit_learns(seed):
    rows = random_rows(seed)
    rows = rows.reweighted(np.ones(80))

    def nats(kept):
        kept = kept & (rows.states[:2] >= 0).all(axis=0)
        return mutual_info_score(*rows.states[:2, kept]) * kept.mean() if kept.any() else 0

    np.testing.assert_allclose(mutual_information(rows, np.array([0]), 1), nats(True), atol=1e-10)
    expected = sum(nats(rows.states[2] == state) for state in range(4))
    np.testing.assert_allclose(conditional_information(rows, np.arange(2), 2, 1)[0, 1], expected, atol=1e-10)
