"""Where each finding lies among a network's weights, worked out once so that a query only looks it up."""

from array import array
from collections.abc import Container, Mapping

from diffbayes.labels import Label

PlacedState = tuple[Label, Label, slice, array, int]
"""A variable, one of its states, its span in a flat array, as many zeros, and the state's place."""


class FindingIndex:
    def __init__(
        self,
        states: Mapping[Label, tuple[Label, ...]],
        spans: Mapping[Label, slice],
        intervals: Container[Label],
    ) -> None:
        zeros = {size: array("d", bytes(8 * size)) for size in set(map(len, states.values()))}
        self.by_place: list[PlacedState] = [
            (v, state, spans[v], zeros[len(own)], place)
            for v, own in states.items()
            for place, state in enumerate(own, spans[v].start)
        ]
        # An interval variable has only its names here: a number is a value of it.
        self.exact = {
            each[:2]: each for each in self.by_place if isinstance(each[1], str) or each[0] not in intervals
        }
        self.ones = array("d", [1.0]) * len(self.by_place)
