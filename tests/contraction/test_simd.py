import numba
import numpy as np
import pytest

from diffbayes.kernels.contraction.simd import lane_sum, load


def test_vectors_are_checked_when_numba_checks_bounds():
    total = numba.njit(lambda data, at, count: lane_sum(load(data, at, count)), boundscheck=True)
    assert total(np.ones(5), 2, 3) == 3
    for at, count in ((2, 4), (-1, 2)):
        with pytest.raises(IndexError):
            total(np.ones(5), at, count)
