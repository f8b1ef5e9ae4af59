"""Reading DNET files, and the findings that were saved in them."""

import math
import re
import warnings
from collections.abc import Container, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from diffbayes.errors import FormatError, brief, listed
from diffbayes.formats.common.blocks import Block, parse_blocks
from diffbayes.formats.common.builder import SAVED_POLICIES, FileBuilder, certain
from diffbayes.formats.common.layout import position_in
from diffbayes.formats.common.levels import intervals_between, number_text, state_numbers
from diffbayes.formats.common.limits import refuse_many_states
from diffbayes.formats.common.notes import NOTE_KEY
from diffbayes.formats.common.text import C_COMMENT, MaskedText, decode, parse_numbers
from diffbayes.formats.netica.equations import constant_in, sealed, words_of
from diffbayes.formats.netica.writing import DISPLAY, UNNAMED
from diffbayes.network import Annotation, Annotations, BayesNet, InfluenceDiagram, Intervals, Label
from diffbayes.network.annotations import Form
from diffbayes.network.variable import Kind

_KINDS: dict[str, Kind] = {
    "NATURE": "chance",
    "DECISION": "decision",
    "UTILITY": "utility",
    "DISCONNECTED": "chance",
}
_NOTE_KINDS = ("CONSTANT", "ASSUME")
_UNKNOWN = ("@imposs", "@undef", "*")
_READ = {
    *("kind", "discrete", "chance", "states", "numstates", "statetitles", "levels", "parents", "delays"),
    *("probs", "functable", "numcases", "equation", "title", "comment"),
}
_NOTE_NAME = re.compile(r"NOTE\d+")
_POSITION = re.compile(r"#(\d{1,9})")


class _States(NamedTuple):
    """In the file's order."""

    labels: list[Label]
    levels: list[float]
    intervals: Intervals | None
    order: slice
    """From the file's order to the network's, and back: levels may fall, but intervals rise."""

    def position(self, word: str) -> int:
        """Of a state given by name, as #position or as a value."""
        if (numbered := _POSITION.fullmatch(word)) and int(numbered[1]) < len(self.labels):
            return int(numbered[1])
        if word in self.labels:
            return self.labels.index(word)
        if self.intervals and (number := self.intervals.number(word)) is not None:
            return range(len(self.labels))[self.order][int(self.intervals.positions(np.array(number)))]
        try:
            return self.levels.index(float(word))
        except ValueError:
            raise FormatError(f"{brief(word)} is not one of its states") from None


def read(content: bytes, encoding: str | None) -> BayesNet | InfluenceDiagram:
    reader = _Reader(content, encoding)
    net = reader.network()
    if observed := [node.header for node in reader.nodes if _has_finding(node)]:
        warnings.warn(
            f"the file holds findings for {listed(observed, 3)}, which are no part of the network; to use "
            "them, read the same file as evidence",
            stacklevel=2,
        )
    return net


def read_evidence(content: bytes, encoding: str | None) -> dict[Label, Label]:
    """The findings that were entered when the file was saved."""
    reader = _Reader(content, encoding)
    net = reader.network()
    findings = {}
    with reader.builder as builder:
        for v, node in zip(net.variables, reader.nodes, strict=True):
            builder.at(node.place, node.header)
            if "likelihood" in node.fields:
                raise FormatError("its finding is a likelihood, which evidence files cannot give")
            if _has_finding(node):
                states = reader.states[node.header]
                position = states.position(node.word("evidence") or node.word("value"))
                findings[v] = net.states[v][states.order][position]
    return findings


def _has_finding(node: Block) -> bool:
    if node.word("kind").upper() == "UTILITY":
        return False
    return any(node.word(name) not in ("", *_UNKNOWN) for name in ("evidence", "value", "likelihood"))


class _Reader:
    def __init__(self, content: bytes, encoding: str | None) -> None:
        self.source = MaskedText(decode(content, encoding), C_COMMENT, "/")
        self.builder = FileBuilder(self.source.line)
        self.nodes: list[Block] = []
        self.states: dict[str, _States] = {}
        self.notes: dict[str, Annotation] = {}

    def network(self) -> BayesNet | InfluenceDiagram:
        file = parse_blocks(
            self.source, lambda block: block.header if block.kind in ("node", "param") else None
        )
        with self.builder as builder:
            if len(nets := file.all("bnet")) != 1:
                builder.at(nets[1].place if nets else None)
                raise FormatError("the file holds a second network" if nets else "expected a 'bnet' block")
            for definition in (*file.all("define"), *nets[0].all("define")):
                builder.at(definition.place)
                raise FormatError("inheritance ('define') is not supported; save the file anew in Netica")
            self.pass_over(nets[0], {"title", "comment"})
            for node in nets[0].blocks:
                if node.kind in ("node", "param"):
                    self.declare(node)
            for node in self.nodes:
                self.table(node)
                self.equation(node)
            title, comment = (self.source.prose(nets[0].word(name)) for name in ("title", "comment"))
            name = "" if nets[0].header == UNNAMED else nets[0].header
            about = Annotations(title, comment, notes=tuple(self.notes.values()), name=name)
            return sealed(builder.model(about))

    def pass_over(self, block: Block, read: Container[str]) -> None:
        unread = self.builder.unread
        unread += map(brief, block.others(read))
        for inner in block.blocks:
            if inner.kind == "user":
                unread += [f"the user field {brief(name)}" for name in inner.others([NOTE_KEY])]
            elif inner.kind == "visual":
                usual = ["center", *(name for name, value in DISPLAY.items() if inner.word(name) == value)]
                unread += ["the appearance (visual)"] if inner.blocks or inner.others(usual) else []
            elif inner.kind not in ("node", "param"):
                unread.append(f"the {inner.kind} {inner.header}".rstrip())

    def declare(self, node: Block) -> None:
        name = node.header
        kind = node.word("kind").upper() or "NATURE"
        prose = self.source.prose
        self.builder.at(node.place, name)
        if not re.fullmatch(r"\w+", name):
            raise FormatError("expected 'node NAME {'")
        position = position_in(node.inner("visual", "center"))
        annotation = Annotation(prose(node.word("title")), prose(node.word("comment")), position)
        if kind in _NOTE_KINDS:
            value = f"{name} = {node.word('value')}" if node.word("value") else ""
            description = "\n".join(filter(None, [annotation.description, value]))
            self.notes[name] = replace(annotation, description=description)
            has_number = bool(value and constant_in(self.notes[name]))
            self.pass_over(
                node, {"kind", "discrete", "chance", "title", "comment", "value" if has_number else ""}
            )
            if not (has_number or _NOTE_NAME.fullmatch(name)):
                self.builder.unread.append("the names of constant nodes")
            return
        if kind not in _KINDS:
            raise FormatError(f"{kind.lower()[:60]} nodes are not supported")
        if any(delay not in ("", "0") for delay in node.entries("delays")):
            raise FormatError("temporal networks (links with delays) are not supported")
        note = prose(node.inner("user", NOTE_KEY))
        self.nodes.append(node)
        self.pass_over(node, _READ)
        if kind == "UTILITY":
            if node.word("states") or node.word("probs"):
                raise FormatError("a utility node with states or probabilities is not supported")
            self.builder.declare(name, (), node.place, note, annotation, kind="utility")
            return
        titles = list(map(prose, node.entries("statetitles")))
        states = self.states[name] = self.read_states(node, titles)
        named = states.intervals is None and states.labels != states.levels
        annotation = replace(
            annotation,
            state_titles=dict(zip(states.labels, titles, strict=False)),
            state_values=dict(zip(states.labels, states.levels, strict=False)) if named else {},
            form=_form(node, kind),
        )
        self.builder.declare(
            name, states.labels, node.place, note, annotation, states.intervals, _KINDS[kind]
        )
        if states.order.step:
            self.builder.state_orders[name] = tuple(states.labels[states.order])

    def read_states(self, node: Block, titles: list[str]) -> _States:
        names = node.entries("states")
        words = node.entries("levels")
        if not all(re.fullmatch(r'[^\s"]+', name) for name in names):
            raise FormatError("its states must be names with commas between them")
        unnamed: Sequence[Label]
        levels: list[float] = []
        intervals = None
        order = slice(None)
        if node.word("discrete").upper() == "FALSE":
            if not words:
                raise FormatError(
                    "continuous nodes without levels are not supported; discretize it in Netica"
                )
            edges = list(parse_numbers(" ".join(words)))
            falling = len(edges) > 1 and edges[0] > edges[-1]
            order = slice(None, None, -1 if falling else None)
            intervals = intervals_between(edges[order])
            bounds = (sorted(pair) for pair in pairwise(edges))
            unnamed = [" to ".join(number_text(bound, "inf") for bound in pair) for pair in bounds]
        elif words:
            unnamed = levels = state_numbers(words)
        else:
            unnamed = names or (titles if titles and all(titles) else self.counted_states(node, len(titles)))
        if names and len(names) != len(unnamed):
            raise FormatError(f"it has {len(names):,} states, but levels for {len(unnamed):,}")
        return _States(list(names or unnamed), levels, intervals, order)

    def counted_states(self, node: Block, default: int) -> list[str]:
        word = node.word("numstates") or str(default)
        if not re.fullmatch(r"[0-9]{1,18}", word):
            raise FormatError(f"expected a number of states, found {brief(word)}")
        refuse_many_states(int(word) + sum(len(own.labels) for own in self.states.values()))
        return [f"state{at}" for at in range(int(word))]

    def equation(self, node: Block) -> None:
        """Kept unless it needs what is not: names of links, or constants that are no numbers."""
        if not (text := self.source.prose(node.word("equation"))):
            return
        constants = (self.notes[name] for name in words_of(text) if name in self.notes)
        is_decision = self.builder.variables[node.header].kind == "decision"
        if is_decision or any(node.entries("inputs")) or not all(map(constant_in, constants)):
            self.builder.unread.append(f"the equation of {brief(node.header)}")
        else:
            self.builder.annotate(node.header, equation=text)

    def table(self, node: Block) -> None:
        builder = self.builder
        name = node.header
        parents = node.entries("parents")
        builder.at(node.place, name)
        if constants := [parent for parent in parents if parent in self.notes]:
            raise FormatError(f"its parent {brief(constants[0])} is a constant node, which is read as a note")
        shape = builder.open_table(name, parents, node.place)
        if (kind := builder.variables[name].kind) == "decision":  # any functable is a policy that it found
            builder.unread += [SAVED_POLICIES] if node.word("functable") or node.word("probs") else []
            return
        builder.at(node.places.get("probs" if node.word("probs") else "functable", node.place), name)
        if node.word("probs"):
            builder.set_numbers(name, _probabilities(node.entries("probs"), shape), node.word("probs"))
        elif "equation" in node.fields and not node.word("functable"):
            raise FormatError("it has an equation but no table; in Netica, choose Table, Equation to Table")
        elif kind == "utility":
            builder.set_numbers(name, parse_numbers(" ".join(node.entries("functable"))))
        elif node.word("functable"):
            builder.set_table(name, _function(node.entries("functable"), shape, self.states[name]))
            builder.unread += ["the functables of continuous nodes"] if self.states[name].intervals else []
        else:
            builder.set_table(name, builder.rows.uniform(name, shape))
        if kind == "chance" and node.word("numcases"):
            builder.at(node.places["numcases"], name)
            builder.set_experience(name, _numbers(node.entries("numcases")))


def _form(node: Block, kind: str) -> Form:
    if kind == "DISCONNECTED":
        return "disconnected"
    is_function = kind == "NATURE" and node.word("functable") and not node.word("probs")
    return "deterministic" if is_function and node.word("discrete").upper() != "FALSE" else ""


def _numbers(entries: list[str]) -> Sequence[float]:
    """What Netica leaves undefined or impossible is read as 0."""
    return parse_numbers(" ".join("0" if entry in _UNKNOWN else entry for entry in entries))


def _probabilities(entries: list[str], shape: Sequence[int]) -> np.ndarray:
    rows = math.prod(shape[1:])
    numbers = np.asarray(_numbers(entries))
    if shape[0] > 1 and len(numbers) == rows * (shape[0] - 1):  # the last state's may be left out
        given = numbers.reshape(rows, -1)
        with np.errstate(all="ignore"):
            rest = np.maximum(1 - given.sum(axis=1), 0).round(15)
        rest[np.isin(entries[:: shape[0] - 1], _UNKNOWN).nonzero()[0][:rows]] = 0
        numbers = np.column_stack([given, rest]).ravel()
    return numbers


def _function(entries: list[str], shape: Sequence[int], states: _States) -> np.ndarray:
    if len(entries) != (rows := math.prod(shape[1:])):
        raise FormatError(f"its functable has {len(entries):,} entries, but needs {rows:,}")
    positions = {entry: states.position(entry) for entry in dict.fromkeys(entries) if entry not in _UNKNOWN}
    return certain([positions.get(entry, -1) for entry in entries], shape)
