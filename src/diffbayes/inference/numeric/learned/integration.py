"""The integral of each part, with weighted points that stand for its posterior.

The effort depends on the part alone, so a row gets the same answer whichever rows come with it.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from diffbayes.inference.numeric.answer import replicated
from diffbayes.inference.numeric.learned.cases import Cases, Parts
from diffbayes.inference.numeric.learned.forwards import Forwards, Pass, with_states
from diffbayes.inference.numeric.learned.proposal import BLOCKS, Proposal, points

_AT_ONCE = 2**17  # points, which keeps most arrays in the cache
_VALUES_AT_ONCE = 2**22


class Effort(NamedTuple):
    points: tuple[int, ...]
    """For 1, 2, 4, ... dimensions; the last is for all others."""
    states: int
    """How many joint states are enumerated beside numbers."""
    rounds: int
    """Of linearisation."""
    effective: int
    """Fewer points than this in effect are tried again, with more."""
    work: float
    """The most points times terms of any try."""


ONE_CASE = Effort((512, 2048, 4096), 16, 3, 600, 1.2e7)
MANY_CASES = Effort((64, 64, 128, 256), 6, 2, 16, 4e5)
EACH_GAP = Effort((32, 32, 64, 128, 256), 6, 1, 12, 4e5)
EACH_CELL = Effort((16, 16, 32, 64, 128), 4, 1, 3, 5e4)


@dataclass(frozen=True)
class Weighed:
    """Of some parts. Each has its points for each of its `joint` states in turn."""

    cases: Cases
    places: np.ndarray
    """Among all the parts that were asked for."""
    log_totals: np.ndarray
    weights: np.ndarray
    """(parts, points), adding up to 1 for each; or to 0 if no point is possible."""
    blocks: np.ndarray
    is_exact: bool
    joint: int
    _parts: Parts
    """As they were asked for."""
    _enumerated: Parts
    _pass: Pass

    @property
    def rows(self) -> np.ndarray:
        return self._parts.rows

    @cached_property
    def effective(self) -> np.ndarray:
        """Kish's number of points."""
        squares = np.einsum("pn,pn->p", self.weights, self.weights)
        return np.full(len(squares), np.inf) if self.is_exact else np.where(squares > 0, 1 / squares, 0)

    @cached_property
    def by_block(self) -> np.ndarray:
        """(points, blocks) flags, as numbers."""
        return np.eye(BLOCKS)[self.blocks]

    @cached_property
    def log_errors(self) -> np.ndarray:
        if self.is_exact:
            return np.zeros(len(self.places))
        shares = (self.weights @ self.by_block).T
        return replicated(BLOCKS * np.vstack([shares[:1], shares])).error

    @cached_property
    def variables(self) -> list[int]:
        """Those that are unknown in some part, parents first."""
        return list(filter(self._parts.unknown.any(axis=1).__getitem__, self.cases.members.order))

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
        yield from job.run(places, count, None)


def _enumeration(
    cases: Cases, parts: Parts, effort: Effort, targets: Collection[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Each enumerated variable's stride, else 0; and how many joint states each part has."""
    members = cases.members
    log_sizes = np.where(members.has_number, 1e3, np.log([member.size for member in members.each]))
    is_small = log_sizes @ parts.unknown <= np.log(effort.points[-1] + 0.5)
    is_told = cases.is_told[:, parts.rows]
    strides = np.zeros(parts.unknown.shape, np.int64)
    joints = np.ones(len(parts.rows), np.int64)
    is_offered = parts.unknown.any(axis=1) & ~members.has_number
    for v in sorted(filter(is_offered.__getitem__, members.order), key=lambda v: v not in targets):
        size = members.each[v].size
        fits = (joints * size <= effort.states) | ((joints == 1) & (v in targets) & (len(targets) == 1))
        is_taken = parts.unknown[v] & (is_small | (is_told[v] & fits))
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

    def run(self, places: np.ndarray, count: int, proposal: Proposal | None) -> Iterator[Weighed]:
        members = self.cases.members
        widest = max(self.dimensions, *(member.size for member in members.each))
        step = max(min(_AT_ONCE, _VALUES_AT_ONCE // widest) // (max(count, 16) * self.joint), 1)
        poor = []
        proposals = []
        for start in range(0, len(places), step):
            own = np.arange(start * self.joint, min(start + step, len(places)) * self.joint)
            found, better = self._try(places[start : start + step], count, proposal and proposal.take(own))
            yield found
            if better is not None:
                poor.append(found.places[found.effective < self.effort.effective])
                proposals.append(better)
        if poor:
            joined = Proposal(*map(np.concatenate, zip(*proposals, strict=True)))
            yield from self.run(np.concatenate(poor), 2 * count, joined)

    def _try(
        self, places: np.ndarray, count: int, proposal: Proposal | None
    ) -> tuple[Weighed, Proposal | None]:
        """With a better proposal for the parts that deserve another try."""
        cases = self.cases
        parts = self.parts.take(places)
        enumerated = self._enumerated(places)
        forwards = Forwards(cases, enumerated, self.targets)
        if proposal is None:
            for_fitting = max(4 * self.dimensions, min(count // 8, 16 * self.dimensions), 8)
            proposal = Proposal.fitted(
                forwards, len(enumerated.rows), self.dimensions, for_fitting, self.effort.rounds
            )
        own = points(self.dimensions, count, self.seed)
        noise, log_weights = proposal.noise(own)
        run = forwards.run(noise)
        logs = (run.log_likelihoods + log_weights).reshape(len(places), -1)
        most = logs.max(axis=1, keepdims=True).clip(-1e300)
        weights = np.exp(logs - most)
        totals = weights.sum(axis=1, keepdims=True)
        weights /= totals.clip(1)
        log_totals = (most + np.log(totals))[:, 0]
        blocks = np.tile(own.blocks, self.joint)
        found = Weighed(
            cases,
            places,
            log_totals,
            weights,
            blocks,
            not self.dimensions,
            self.joint,
            parts,
            enumerated,
            run,
        )
        is_poor = (found.effective < self.effort.effective).repeat(self.joint)
        if not is_poor.any() or 2 * count * self.joint * cases.members.terms > self.effort.work:
            return found, None
        return found, proposal.take(is_poor).refitted(noise[is_poor], logs.reshape(len(noise), -1)[is_poor])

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
