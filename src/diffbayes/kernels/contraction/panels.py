"""Small dense matrix products within one workspace. Four rows at a time stay in registers."""

from typing import NamedTuple

import numpy as np

from diffbayes.kernels.contraction.simd import WIDTH, lane_sum, load, multiply_add, splat, spread, store
from diffbayes.kernels.jit import inlined


class Shape(NamedTuple):
    batches: int
    rows: int
    terms: int
    length: int  # of the contiguous axis


class Strided(NamedTuple):
    """Where a matrix starts, and how far it moves for each batch, row and term."""

    at: int
    batch: int
    row: int
    term: int


@inlined
def combine(
    work: np.ndarray, shape: Shape, out: Strided, x: Strided, y: Strided, y_varies: bool, adding: bool
) -> None:
    """`out[b, r, i] = sum over t of x[b, t, i] * y[b, r, t, i]`. Unless `y_varies`, y lacks the axis `i`."""
    for batch in range(shape.batches):
        for i in range(0, shape.length, WIDTH):
            count = shape.length - i
            row = 0
            x_at = x.at + batch * x.batch + i
            y_at = y.at + batch * y.batch + (i if y_varies else 0)
            to = out.at + batch * out.batch + i
            before = count if adding else 0
            while row + 2 < shape.rows:
                last = min(3, shape.rows - row - 1)  # of three rows, the last is computed twice
                a = load(work, to, before)
                b = load(work, to + out.row, before)
                c = load(work, to + 2 * out.row, before)
                d = load(work, to + last * out.row, before)
                for term in range(shape.terms):
                    shared = load(work, x_at + term * x.term, count)
                    at = y_at + term * y.term
                    if y_varies:
                        a = multiply_add(shared, load(work, at, count), a)
                        b = multiply_add(shared, load(work, at + y.row, count), b)
                        c = multiply_add(shared, load(work, at + 2 * y.row, count), c)
                        d = multiply_add(shared, load(work, at + last * y.row, count), d)
                    else:
                        a = multiply_add(shared, spread(work, at), a)
                        b = multiply_add(shared, spread(work, at + y.row), b)
                        c = multiply_add(shared, spread(work, at + 2 * y.row), c)
                        d = multiply_add(shared, spread(work, at + last * y.row), d)
                store(work, to, count, a)
                store(work, to + out.row, count, b)
                store(work, to + 2 * out.row, count, c)
                store(work, to + last * out.row, count, d)
                row += 4
                to = to + 4 * out.row
                y_at = y_at + 4 * y.row
            while row < shape.rows:
                a = load(work, to, before)
                for term in range(shape.terms):
                    at = y_at + term * y.term
                    other = load(work, at, count) if y_varies else spread(work, at)
                    a = multiply_add(load(work, x_at + term * x.term, count), other, a)
                store(work, to, count, a)
                row += 1
                to += out.row
                y_at += y.row


@inlined
def dot_products(work: np.ndarray, shape: Shape, out: int, x: int, y: int, adding: bool) -> None:
    """`out[r, t] = sum over b and i of x[b, r, i] * y[b, t, i]`. All three are dense."""
    batches, rows, terms, length = shape
    for row in range(rows):
        for term in range(0, terms, 4):
            a = b = c = d = splat(0.0)
            taken = min(4, terms - term)
            second = min(1, taken - 1) * length
            third = min(2, taken - 1) * length
            fourth = (taken - 1) * length
            for batch in range(batches):
                x_at = x + (batch * rows + row) * length
                y_at = y + (batch * terms + term) * length
                for i in range(0, length, WIDTH):
                    count = length - i
                    shared = load(work, x_at + i, count)
                    a = multiply_add(shared, load(work, y_at + i, count), a)
                    b = multiply_add(shared, load(work, y_at + second + i, count), b)
                    c = multiply_add(shared, load(work, y_at + third + i, count), c)
                    d = multiply_add(shared, load(work, y_at + fourth + i, count), d)
            to = out + row * terms + term
            for own, vector in ((0, a), (1, b), (2, c), (3, d)):
                if own < taken:
                    work[np.uint64(to + own)] = lane_sum(vector) + (
                        work[np.uint64(to + own)] if adding else 0
                    )
