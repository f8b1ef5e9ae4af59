"""Random products of factors, with their dense product as the oracle."""

import math

import numpy as np

from diffbayes.contraction.planning.slicing import Limits
from diffbayes.contraction.problem import Problem


class Dense:
    """A random product of factors, with each table scaled by up to 10 ** `spread`."""

    def __init__(self, seed, spread=0, least_size=4000, widest=4):
        self.rng = rng = np.random.default_rng(seed)
        self.sizes = []
        while math.prod(self.sizes) < least_size:
            self.sizes.append(int(rng.choice([1, 2, 2, 3, 5, 9, 19, 37])))
        count = len(self.sizes)
        self.scopes = [
            rng.permutation(count)[: rng.integers(0, widest + 1)].tolist() for _ in range(rng.integers(1, 7))
        ]
        self.leaves = [*self.scopes, *([v] for v in range(count))]
        shapes = [[self.sizes[v] for v in scope] for scope in self.leaves]
        self.values = [np.array(rng.random(shape) * (rng.random(shape) > 0.15)) for shape in shapes]
        self.powers = rng.integers(-spread, spread + 1, len(self.scopes))
        self.log_scale = self.powers.sum() * math.log(10)
        self.weights = np.concatenate(self.values[len(self.scopes) :])

    def problem(self, memory=1e9, threads=1):
        tables = [table * 10.0**power for table, power in zip(self.values, self.powers, strict=False)]
        return Problem(self.sizes, self.scopes, tables, Limits(memory, 600, threads))

    def product(self, without=None):
        states, product = np.indices(self.sizes, sparse=True), np.ones(self.sizes)
        for at, (scope, table) in enumerate(zip(self.leaves, self.values, strict=True)):
            product = product if at == without else product * table[tuple(states[v] for v in scope)]
        return product

    def onto(self, leaf, product):
        return np.einsum(product, range(product.ndim), self.leaves[leaf]).ravel()

    def check(self, result, expected):
        factors = len(self.scopes)
        entries = np.concatenate(expected[:factors])
        np.testing.assert_allclose(result.entries[: len(entries)], entries, rtol=1e-10)
        np.testing.assert_allclose(result.states, np.concatenate(expected[factors:]), rtol=1e-10)
