import numba
import numpy as np
import pytest

from diffbayes.kernels.contraction.simd import WIDTH, lane_sum, lane_sums, load, store


def test_four_vectors_are_summed_at_once():
    @numba.njit
    def sums(data, out):
        a, b = load(data, 0, WIDTH), load(data, WIDTH, WIDTH)
        store(out, 0, 5, lane_sums(a, b, load(data, 2 * WIDTH, WIDTH), load(data, 3 * WIDTH, WIDTH)))

    data, out = np.random.default_rng(0).random(4 * WIDTH), np.ones(6)
    sums(data, out)
    np.testing.assert_allclose(out, [*data.reshape(4, -1).sum(axis=1), 0, 1])


def test_vectors_are_checked_when_numba_checks_bounds():
    total = numba.njit(lambda data, at, count: lane_sum(load(data, at, count)), boundscheck=True)
    assert total(np.ones(5), 2, 3) == 3
    for at, count in ((2, 4), (-1, 2)):
        with pytest.raises(IndexError):
            total(np.ones(5), at, count)
