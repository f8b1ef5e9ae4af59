"""The integral of each part, with weighted points that stand for its posterior.

The effort depends on the part alone, so a row gets the same answer whichever rows come with it.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from diffbayes.inference.numeric.answer import averaged
from diffbayes.inference.numeric.learned.annealing import annealed
from diffbayes.inference.numeric.learned.cases import Cases, Parts
from diffbayes.inference.numeric.learned.forwards import Forwards, Pass, with_states
from diffbayes.inference.numeric.learned.proposal import BLOCKS, Proposal, points

_AT_ONCE = 2**17  # points, which keeps most arrays in the cache
_VALUES_AT_ONCE = 2**22
_PASSES = (9, 72)
_MORE_ROUNDS = 6  # of linearisation before annealing, to reach a peak as sharp as that of an exact sum
_MORE_POINTS = 8  # times as many, for a second try; that is cheaper than annealing, and as good
_FEW_DIMENSIONS = 4  # in which more points help
_MANY_DIMENSIONS = 64  # each joint state has its own proposal, whose cost grows with their square
_OVERHEAD = 1000  # points that cost as much as Python does in a pass, unless many parts share that
_SPREADS = (2.0, 6.0)  # nats between blocks: for an answer that is good, and for one whose errors hold


class Effort(NamedTuple):
    points: tuple[int, ...]
    """For 1, 2, 4, ... dimensions; the last is for all others."""
    states: int
    """How many joint states are enumerated beside numbers."""
    rounds: int
    """Of linearisation."""
    effective: int
    """A part with fewer points than this in effect is annealed."""
    annealed: int
    """With so many points."""
    work: float
    """And with so many points times terms in all, which sets the number of its passes."""


ONE_CASE = Effort((2048, 2048, 4096), 16, 3, 128, 1024, 8e7)
MANY_CASES = Effort((64, 64, 128, 256), 6, 2, 12, 128, 4e5)
EACH_GAP = Effort((32, 32, 64, 128, 256), 6, 1, 6, 64, 2e5)
EACH_ROW = Effort(
    (32, 32, 64, 256), 6, 2, 8, 256, 4e6
)  # too low an integral would make all its cells strange
EACH_CELL = Effort((16, 16, 32, 64, 128), 4, 1, 2, 64, 5e4)


@dataclass(frozen=True)
class Weighed:
    """Of some parts. Each has its points for each of its `joint` states in turn."""

    cases: Cases
    places: np.ndarray
    """Among all the parts that were asked for."""
    log_totals: np.ndarray
    log_errors: np.ndarray
    effective: np.ndarray
    """How many independent points each is worth; infinitely many if it is exact."""
    weights: np.ndarray
    """(parts, points), adding up to 1 for each; or to 0 if no point is possible."""
    blocks: np.ndarray
    joint: int
    _parts: Parts
    """As they were asked for."""
    _enumerated: Parts
    _pass: Pass

    @property
    def rows(self) -> np.ndarray:
        return self._parts.rows

    @property
    def is_exact(self) -> bool:
        return len(self.blocks) == self.joint

    @cached_property
    def by_block(self) -> np.ndarray:
        """(points, blocks) flags, as numbers."""
        return np.eye(BLOCKS)[self.blocks]

    @cached_property
    def variables(self) -> list[int]:
        """Those that are unknown in some part, parents first."""
        return self.cases.members.in_order(self._parts.unknown)

    def having(self, v: int) -> np.ndarray:
        """The parts in which `v` is unknown."""
        return np.flatnonzero(self._parts.unknown[v])

    def numbers(self, v: int) -> np.ndarray:
        """(parts `having` it, points)."""
        numbers = self._pass.drawn[v].numbers
        assert numbers is not None
        return np.nan_to_num(numbers).clip(-1e150, 1e150).reshape(-1, len(self.blocks))

    def states(self, v: int) -> np.ndarray:
        """(parts `having` it, points)."""
        is_own = self._parts.unknown[v].repeat(self.joint)
        states = self._enumerated.states[v, is_own, None].repeat(len(self.blocks) // self.joint, axis=1)
        if v in self._pass.drawn:
            drawn = with_states(self.cases.members.each[v], self._pass.drawn[v])
            states[self._enumerated.unknown[v, is_own]] = drawn.states
        return states.reshape(-1, len(self.blocks))

    def masses(self, v: int) -> np.ndarray:
        """(parts `having` it, blocks, states). Without evidence below it, its chances stand for draws."""
        at = self.having(v)
        size = self.cases.members.each[v].size
        cells = (np.arange(len(at))[:, None] * BLOCKS + self.blocks) * size + self.states(v)
        masses = np.bincount(cells.ravel(), self.weights[at].ravel(), len(at) * BLOCKS * size)
        masses = masses.reshape(len(at), BLOCKS, size)
        if v in self._pass.drawn and (chances := self._pass.drawn[v].chances) is not None:
            is_drawn = self._enumerated.unknown[v, :: self.joint]
            is_barren = ~self.cases.is_told[v, self.rows]
            chances = np.broadcast_to(chances, (size, chances.shape[1], len(self.blocks) // self.joint))
            chances = chances.reshape(size, -1, len(self.blocks))[:, is_barren[is_drawn]]
            smooth = (chances * self.weights[is_drawn & is_barren]) @ self.by_block
            masses[(is_drawn & is_barren)[at]] = smooth.transpose(1, 2, 0)
        return masses


def integrated(
    cases: Cases, parts: Parts, effort: Effort, targets: Collection[int], seed: int
) -> Iterator[Weighed]:
    """A part may come more than once, and its last answer holds. The caller silences NumPy's warnings."""
    strides, joints = _enumeration(cases, parts, effort, targets)
    unknowns = (parts.unknown & (strides == 0)).sum(axis=0)
    powers = np.where(unknowns > 0, np.ceil(np.log2(unknowns.clip(1))), -1).astype(int)
    for power, joint in sorted(set(zip(powers.tolist(), joints.tolist(), strict=True))):
        places = np.flatnonzero((powers == power) & (joints == joint))
        count = effort.points[min(power, len(effort.points) - 1)] if power >= 0 else 1
        if power >= 0:  # the joint states share the points
            count = max(
                count >> (joint - 1).bit_length() // 2 + (count * joint > 4096), effort.points[0] // 2, 16
            )
        job = _Job(cases, parts, strides, joint, 2**power if power >= 0 else 0, effort, targets, seed)
        yield from job.run(places, count)


def _enumeration(
    cases: Cases, parts: Parts, effort: Effort, targets: Collection[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Each enumerated variable's stride, else 0; and how many joint states each part has."""
    members = cases.members
    log_sizes = np.where(members.has_number, 1e3, np.log([member.size for member in members.each]))
    is_small = log_sizes @ parts.unknown <= np.log(effort.points[-1] + 0.5)
    is_told = cases.is_told[:, parts.rows]
    is_retracted = parts.unknown & cases.is_known[:, parts.rows] & ~members.has_number[:, None]
    strides = is_retracted.astype(np.int64)  # a cell that is judged by the rest of its row comes first
    joints = (np.array([member.size for member in members.each]) @ strides).clip(1)
    is_offered = parts.unknown.any(axis=1) & ~members.has_number
    most = effort.states * np.minimum(_MANY_DIMENSIONS / parts.unknown.sum(axis=0).clip(1), 1) ** 2
    for v in sorted(filter(is_offered.__getitem__, members.order), key=lambda v: v not in targets):
        size = members.each[v].size
        fits = (joints * size <= most) | ((joints == 1) & (v in targets) & (len(targets) == 1))
        is_taken = parts.unknown[v] & ~is_retracted[v] & (is_small | (is_told[v] & fits))
        strides[v, is_taken] = joints[is_taken]
        joints[is_taken] *= size
    return strides, joints


class _Job(NamedTuple):
    """For the parts that have so many `joint` states, and up to so many other unknowns."""

    cases: Cases
    parts: Parts
    strides: np.ndarray
    joint: int
    dimensions: int
    effort: Effort
    targets: Collection[int]
    seed: int

    def run(self, places: np.ndarray, count: int) -> Iterator[Weighed]:
        tries = [(count, self.effort.rounds)]
        if self.dimensions <= _FEW_DIMENSIONS and count * _MORE_POINTS <= ONE_CASE.points[0]:
            tries.append((count * _MORE_POINTS, self.effort.rounds + _MORE_ROUNDS // 2))
        for own, rounds in tries:
            poor = [places[:0]]
            for some in self._in_turns(places, own):
                found = self._weighed(some, own, rounds)
                poor.append(some[found.effective < min(self.effort.effective, self.effort.annealed / 4)])
                yield found
            places = np.concatenate(poor)
        count = max(self.effort.annealed >> (self.joint - 1).bit_length() // 2, 8 * BLOCKS)
        for some in self._in_turns(places, count):
            yield self._annealed(some, count)

    def _in_turns(self, places: np.ndarray, count: int) -> Iterator[np.ndarray]:
        widest = max(self.dimensions, *(member.size for member in self.cases.members.each))
        step = max(min(_AT_ONCE, _VALUES_AT_ONCE // widest) // (max(count, 16) * self.joint), 1)
        return (places[start : start + step] for start in range(0, len(places), step))

    def _fitted(self, places: np.ndarray, count: int, rounds: int) -> tuple[Parts, Forwards, Proposal]:
        enumerated = self._enumerated(places)
        forwards = Forwards(self.cases, enumerated, self.targets)
        count = max(4 * self.dimensions, min(count // 8, 16 * self.dimensions), 8)
        return (
            enumerated,
            forwards,
            Proposal.fitted(forwards, len(enumerated.rows), self.dimensions, count, rounds),
        )

    def _weighed(self, places: np.ndarray, count: int, rounds: int) -> Weighed:
        enumerated, forwards, proposal = self._fitted(places, count, rounds)
        own = points(self.dimensions, count, self.seed)
        noise, log_weights = proposal.noise(own)
        run = forwards.run(noise)
        weights, log_totals = _normalised((run.log_likelihoods + log_weights).reshape(len(places), -1))
        blocks = np.tile(own.blocks, self.joint)
        effective = np.full(len(places), np.inf)
        errors = np.zeros(len(places))
        if self.dimensions:
            squares = np.einsum("pn,pn->p", weights, weights)
            effective = np.where(squares > 0, 1 / squares, 0)
            errors = _log_errors(BLOCKS * weights @ np.eye(BLOCKS)[blocks])
        sums = (log_totals, errors, effective, weights, blocks)
        return Weighed(self.cases, places, *sums, self.joint, self.parts.take(places), enumerated, run)

    def _annealed(self, places: np.ndarray, count: int) -> Weighed:
        enumerated, forwards, proposal = self._fitted(places, 4 * count, self.effort.rounds + _MORE_ROUNDS)
        work = (
            count * self.joint + _OVERHEAD * (self.effort.annealed > _OVERHEAD)
        ) * self.cases.members.terms
        passes = int(np.clip(self.effort.work / work, *_PASSES))
        found = annealed(forwards, proposal, count, passes, self.seed)
        by_block = found.log_totals.reshape(len(places), self.joint, BLOCKS)
        shares, log_totals = _normalised(by_block.transpose(0, 2, 1).reshape(-1, self.joint))
        shares = shares.reshape(len(places), BLOCKS, self.joint).transpose(0, 2, 1)
        log_totals = log_totals.reshape(len(places), BLOCKS)
        blocks = np.tile(np.arange(BLOCKS).repeat(count // BLOCKS), self.joint)
        is_possible = log_totals.max(axis=1) > -1e100
        # Blocks that disagree on the integral have not found the same posterior either.
        spreads = log_totals.std(axis=1, ddof=1)
        by_total = np.where(spreads[:, None] < _SPREADS[1], 1, BLOCKS * _normalised(log_totals)[0])
        weights = (shares * by_total[:, None]).repeat(count // BLOCKS, axis=2).reshape(
            len(places), -1
        ) / count
        has_arrived = found.has_arrived.reshape(shares.shape[:2]) | (shares.mean(axis=2) < 1e-3)
        is_close = has_arrived.all(axis=1) & (spreads < _SPREADS[0])
        effective = np.where(is_close, 4, 1) * self.effort.annealed / 16
        effective[~(is_possible & (spreads < _SPREADS[1]))] = 1
        log_means = np.where(is_possible, _normalised(log_totals)[1] - np.log(BLOCKS), -np.inf)
        errors = _log_errors(log_totals) + spreads**2 / 2
        sums = (log_means, errors, effective, weights, blocks)
        run = forwards.run(found.noise)
        return Weighed(self.cases, places, *sums, self.joint, self.parts.take(places), enumerated, run)

    def _enumerated(self, places: np.ndarray) -> Parts:
        """With each joint state as a part of its own."""
        parts = self.parts.take(places.repeat(self.joint))
        strides = self.strides[:, places.repeat(self.joint)]
        joints = np.tile(np.arange(self.joint), len(places))
        for v in np.flatnonzero(strides.any(axis=1)):
            at = np.flatnonzero(strides[v])
            parts.states[v, at] = joints[at] // strides[v, at] % self.cases.members.each[v].size
            parts.unknown[v, at] = False
        return parts


def _normalised(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights that add up to 1 in each row, or to 0; and the logarithm of each row's sum."""
    most = logs.max(axis=1, keepdims=True).clip(-1e300)
    weights = np.exp(logs - most)
    totals = weights.sum(axis=1, keepdims=True)
    return weights / totals.clip(1), (most + np.log(totals))[:, 0]


def _log_errors(by_block: np.ndarray) -> np.ndarray:
    return averaged(by_block.T).error
