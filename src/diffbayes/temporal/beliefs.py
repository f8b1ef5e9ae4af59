"""What filtering keeps of each of many sequences, and how rows move that on."""

import copy
import hashlib
import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np

from diffbayes.errors import ImpossibleEvidenceError
from diffbayes.formats.json.nodes import node_to_document
from diffbayes.inference.chains import NO_LIKELIHOODS, Limits, StepAnswers, Tape, engine_for, interface
from diffbayes.network import Label
from diffbayes.network.slices import Slices
from diffbayes.temporal.abreast import advanced, is_small

State = Mapping[str, Any]


class _Answers(Protocol):
    @property
    def log_evidence(self) -> np.ndarray: ...


_Found = TypeVar("_Found", bound=_Answers)


class Beliefs(ABC, Generic[_Found]):
    """Of sequences that are numbered from 0. The `complete` variables have a value in every row."""

    def __init__(self, net: Slices, complete: frozenset[Label], limits: Limits, lags: int) -> None:
        self.net = net
        self.complete = complete
        self.limits = limits
        self.steps = np.zeros(0, np.int64)
        self.log_likelihoods = np.zeros(0)
        self._recent: np.ndarray = np.zeros((0, lags, len(net.variables)), np.int32)  # the latest row last
        self._sizes = np.array([len(states) for states in net.states.values()])

    def copy(self) -> Self:
        other = copy.copy(self)
        vars(other).update((k, v.copy()) for k, v in vars(self).items() if isinstance(v, np.ndarray | dict))
        return other

    def add(self, count: int) -> None:
        """That many more sequences, which have not begun."""
        self.steps = lengthened(self.steps, count)
        self.log_likelihoods = lengthened(self.log_likelihoods, count)
        self._recent = lengthened(self._recent, count)

    def blank(self, count: int) -> np.ndarray:
        """Rows without findings."""
        return np.full((count, len(self._sizes)), -1, np.int32)

    def advance(
        self,
        owners: np.ndarray,
        indices: np.ndarray,
        targets: Sequence[Label],
        likelihoods: np.ndarray = NO_LIKELIHOODS,
    ) -> _Found:
        """Filter the next rows of the sequences `owners`. Each one's rows are together, and in order."""
        tape = self.tape(owners, indices, likelihoods)
        answers = self._answer(tape, targets)
        lasts = np.flatnonzero(np.diff(owners, append=-1))
        own = owners[lasts]
        lags = self._recent.shape[1]
        self._recent[own] = tape.states[tape.places[lasts, None] + np.arange(1 - lags, 1)]
        self.steps[own] = tape.steps[lasts] + 1
        self.log_likelihoods[own] += np.add.reduceat(answers.log_evidence, np.append(0, lasts + 1)[:-1])
        return answers

    def tape(self, owners: np.ndarray, indices: np.ndarray, likelihoods: np.ndarray) -> Tape:
        """With each sequence's last rows before its new ones."""
        firsts = np.flatnonzero(np.diff(owners, prepend=-1))
        lengths = np.diff(firsts, append=len(owners))
        own = owners[firsts]
        rows = np.arange(len(owners))
        lags = self._recent.shape[1]
        steps = rows + np.repeat(self.steps[own] - firsts, lengths)
        tape = Tape(indices, rows, steps, likelihoods, owners)
        if lags:
            places = rows + np.repeat(lags * np.arange(1, len(own) + 1), lengths)
            before = places[firsts, None] + np.arange(-lags, 0)
            states = np.empty((len(rows) + before.size, indices.shape[1]), self._recent.dtype)
            states[places] = indices
            states[before] = self._recent[own]
            tape = tape._replace(states=states, places=places)
        return tape

    def follow(
        self,
        owners: np.ndarray,
        indices: np.ndarray,
        targets: Sequence[Label],
        place: Callable[[np.ndarray], str],
        likelihoods: np.ndarray = NO_LIKELIHOODS,
    ) -> _Found:
        """As `advance`, but impossible evidence is an error. `place` names the first of the flagged rows."""
        for v, column in zip(self.net.variables, indices.T, strict=False):
            if v in self.complete and (is_empty := ~(column >= 0)).any():
                raise ValueError(f"{v!r} is named in `complete`, but has no value at {place(is_empty)}")
        answers = self.advance(owners, indices, targets, likelihoods)
        if (impossible := answers.log_evidence == -np.inf).any():
            raise impossible_at(place(impossible))
        return answers

    def states(self) -> list[dict[str, Any]]:
        """Plain values for JSON, for each sequence."""
        network = _fingerprint(self.net, self.complete)
        parts = zip(self.steps.tolist(), self.log_likelihoods.tolist(), self._saved(), strict=True)
        return [{"network": network, "steps": n, "log_likelihood": total, **rest} for n, total, rest in parts]

    def resume(self, states: Sequence[State]) -> None:
        """Take these `states` as all sequences."""
        try:
            is_ours = {state["network"] for state in states} <= {_fingerprint(self.net, self.complete)}
            if is_ours:
                self.steps = np.array([operator.index(state["steps"]) for state in states], np.int64)
                self.log_likelihoods = np.array([float(state["log_likelihood"]) for state in states])
                is_loaded = self._load(states)
                recent = self._recent[..., : len(self._sizes)]
                is_sound = (
                    is_loaded
                    and ((self.steps >= 0) & (self.steps < 2**62)).all()
                    and np.isfinite(self.log_likelihoods).all()
                    and not ((recent < -1) | (recent >= self._sizes)).any()
                )
        except (LookupError, TypeError, ValueError, OverflowError):
            is_ours = True
            is_sound = False
        if not is_ours:
            raise ValueError("the filter's state is of another network, or of other `complete` variables")
        if not is_sound:
            raise ValueError("the filter's state is damaged")

    @abstractmethod
    def _answer(self, tape: Tape, targets: Sequence[Label]) -> _Found: ...

    @abstractmethod
    def _saved(self) -> list[dict[str, Any]]: ...

    @abstractmethod
    def _load(self, states: Sequence[State]) -> bool:
        """Returns whether they are sound."""


class TabledBeliefs(Beliefs[StepAnswers]):
    """Each is the joint distribution of all that later steps depend on, but for the complete variables."""

    def __init__(self, net: Slices, complete: frozenset[Label], limits: Limits) -> None:
        lags = (lag for tied in net._tied for v, lag in tied.parents if v in complete)
        super().__init__(net, complete, limits, max(lags, default=0))
        self._values = np.zeros((0, joint_states(net, complete)))
        self._is_small = not complete and is_small(net)
        self._in_logs = np.zeros(0, bool)

    def add(self, count: int) -> None:
        super().add(count)
        self._values = lengthened(self._values, count)
        self._in_logs = lengthened(self._in_logs, count)

    def _answer(self, tape: Tape, targets: Sequence[Label]) -> StepAnswers:
        is_plain = self._is_small and not self._in_logs.any()
        if is_plain and (answers := advanced(self.net, tape, targets, self._values)):
            return answers
        engine = engine_for(self.net, self.complete, self.limits)
        return engine.advance(tape, targets, self._values, self._in_logs)

    def _saved(self) -> list[dict[str, Any]]:
        parts = zip(self._in_logs.tolist(), for_json(self._values), self._recent.tolist(), strict=True)
        return [{"in_logs": in_logs, "belief": belief, "recent": recent} for in_logs, belief, recent in parts]

    def _load(self, states: Sequence[State]) -> bool:
        self._values = from_json(stacked(states, "belief", self._values))
        self._recent = stacked(states, "recent", self._recent)
        self._in_logs = stacked(states, "in_logs", self._in_logs)
        with np.errstate(over="ignore"):
            plain = np.where(self._in_logs[:, None], np.exp(self._values), self._values)
        return bool((plain >= 0).all() and np.allclose(plain[self.steps > 0].sum(axis=1), 1, 0, 1e-6))


def joint_states(net: Slices, complete: frozenset[Label]) -> int:
    """Of what a belief is about."""
    return math.prod(len(net.states[net.variables[v]]) for v, _ in interface(net, complete))


def stretches(is_start: np.ndarray, is_wanted: np.ndarray) -> list[list[int]]:
    """The start and the end of each run of rows up to the next start, if its first row `is_wanted`."""
    starts = np.flatnonzero(is_start)
    ends = np.append(starts[1:], len(is_start))[: len(starts)]
    return np.column_stack([starts, ends])[is_wanted[starts]].tolist()


def impossible_at(place: str) -> ImpossibleEvidenceError:
    return ImpossibleEvidenceError(f"the evidence is impossible (it has probability zero) at {place}")


def lengthened(array: np.ndarray, count: int) -> np.ndarray:
    return np.concatenate([array, np.zeros((count, *array.shape[1:]), array.dtype)])


def stacked(states: Sequence[State], key: str, like: np.ndarray) -> np.ndarray:
    return np.array([state[key] for state in states], like.dtype).reshape(len(states), *like.shape[1:])


def for_json(values: np.ndarray) -> Any:
    """JSON has no number for the logarithm of 0."""
    return np.where(values == -math.inf, np.array(None), values).tolist()


def from_json(values: Any) -> np.ndarray:
    return np.nan_to_num(np.array(values, float), nan=-math.inf, posinf=math.inf, neginf=-math.inf)


@lru_cache(maxsize=4)
def _fingerprint(net: Slices, complete: frozenset[Label]) -> str:
    shape = list(net.states.items()), [tied[:3] for tied in net._tied], [v in complete for v in net.variables]
    digest = hashlib.sha256(repr(shape).encode(errors="backslashreplace"))
    for tied in net._tied:
        if tied.node.expression is None:
            digest.update(tied.table.astype("<f8").tobytes())
        else:
            digest.update(ascii([node_to_document(tied.node), sorted(net.named_parameters.items())]).encode())
    return digest.hexdigest()[:16]
