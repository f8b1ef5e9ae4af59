"""Reading NET files, also with their nodes inside one class."""

import re
from dataclasses import replace
from functools import partial
from itertools import pairwise

from diffbayes.errors import FormatError, brief
from diffbayes.formats.common.blocks import Block, parse_blocks
from diffbayes.formats.common.builder import SAVED_POLICIES, FileBuilder
from diffbayes.formats.common.layout import position_in, upside_down
from diffbayes.formats.common.levels import intervals_between, state_numbers
from diffbayes.formats.common.limits import MAX_NESTING
from diffbayes.formats.common.notes import NOTE_KEY, facts_in, true_text
from diffbayes.formats.common.text import FAMILY, MaskedText, decode, is_number, parse_numbers, split_names
from diffbayes.formats.hugin.gaussian import formula_of
from diffbayes.formats.hugin.writing import NODE_SIZE, UNNAMED
from diffbayes.network import Annotation, Annotations, BayesNet, InfluenceDiagram, Label
from diffbayes.network.annotations import Position
from diffbayes.network.variable import Kind

_NOT_PARENTHESES = bytes(set(range(256)) - set(b"()"))
_UNSUPPORTED = {
    "function": "function nodes",
    "instance": "instances of classes (object-oriented networks)",
    "temporal": "temporal networks",
}
_NODES: dict[str, Kind] = {
    "node": "chance",
    "continuous": "chance",
    "decision": "decision",
    "utility": "utility",
}
_OTHER_ATTRIBUTES = {"experience", "fading", "model_nodes", "model_data", "samples_per_interval"}
_CAPTIONS = ("label", "hr_desc", NOTE_KEY)
_SETTING = re.compile(r"HR(UNTIME)?_.*")


def read(content: bytes, encoding: str | None) -> BayesNet | InfluenceDiagram:
    source = MaskedText(decode(content, encoding), r"%[^\n]*", "%")
    file = parse_blocks(source, lambda block: next(iter(_header(source, block)[1]), None))
    if file.places:
        raise source.unexpected("a whole net, node or potential block", next(iter(file.places.values())))
    with FileBuilder(source.line) as builder:
        about = Block("net", "", 0)
        name = ""
        for at, block in enumerate(file.all("class")):
            builder.at(block.place)
            if at:
                raise FormatError("several classes (object-oriented networks) are not supported")
            name = "" if block.header == UNNAMED else block.header
            file.blocks += [*block.blocks, replace(block, kind="net", blocks=[])]
            file.blocks.remove(block)
        blocks = [(*_header(source, block), block) for block in file.blocks]
        found = {b.place: position_in(b.word("position")) for kind, _, b in blocks if kind in _NODES}
        positions = upside_down({place: point for place, point in found.items() if point})  # y points up
        for kind, names, block in blocks:
            if block.blocks:
                raise source.unexpected("'name = value;' or '}'", block.blocks[0].place, *names[:1])
            if kind == "net":
                about.fields |= block.fields
                usual = ["node_size"] if block.word("node_size") == NODE_SIZE else []
                _pass_over(builder, block, [*_CAPTIONS, *usual])
            elif kind == "continuous":
                _declare_number(source, builder, block, names[0], positions.get(block.place))
            elif kind in _NODES:
                _declare(source, builder, block, names[0], _NODES[kind], positions.get(block.place))
        for kind, names, block in blocks:
            if kind == "potential":
                _read_potential(source, builder, block, *names)
        builder.at(None)
        title, description, note = _captions(source, about)
        true = partial(true_text, facts_in(note))
        return builder.model(Annotations(true("title", title), true("description", description), name=name))


def _header(source: MaskedText, block: Block) -> tuple[str, list[str]]:
    """The kind of a block, and the variables that it is about."""
    kind = block.kind
    words = split_names(block.header)
    if kind == "discrete" and words:
        kind = words.pop(0).lower()
    elif kind == "continuous" and len(words) == 2 and words[0].lower() == "node":
        del words[0]
    if kind in _UNSUPPORTED:
        name = words[-1] if words and kind != "instance" else None
        reason = f"{_UNSUPPORTED[kind]} are not supported"
        raise FormatError(reason, line=source.line(block.place), variable=name)
    if kind in ("net", "class"):
        return kind, []
    if kind in _NODES and len(words) == 1:
        return kind, source.unmask(words)
    family = FAMILY.fullmatch(block.header)
    if kind == "potential" and family and len(split_names(family[1])) == 1:
        return kind, source.unmask(split_names(f"{family[1]} {family[2]}"))
    raise source.unexpected("'net', 'node NAME' or 'potential (CHILD | PARENTS)'", block.place)


def _read_potential(source: MaskedText, builder: FileBuilder, block: Block, name: str, *parents: str) -> None:
    if name in builder.variables and not builder.variables[name].states:
        given = builder.set_parents(name, parents, block.place)
        _pass_over(builder, block, ["data"])
        if "data" not in block.fields:
            raise FormatError("it has no 'data', so its distribution is unknown")
        builder.at(block.places["data"], name)
        builder.set_formula(name, formula_of(block.fields["data"], given))
        return
    shape = builder.open_table(name, parents, block.place)
    if (kind := builder.variables[name].kind) == "decision":  # any data are a policy that Hugin found
        builder.unread += [SAVED_POLICIES] if "data" in block.fields else []
        _pass_over(builder, block, ["data"])
        return
    _pass_over(builder, block, ["data", "experience"])
    if _words(source, block, "model_data"):
        # Hugin generates the table from the expressions, and any `data` may be out of date.
        raise FormatError("tables given by expressions (model_data) are not supported")
    if "data" in block.fields:
        builder.at(block.places["data"], name)
        # Hugin takes a row as weights, such as (10 90), and normalises it.
        builder.set_numbers(name, parse_numbers(_flattened(block.fields["data"])), weights=True)
    elif kind == "utility":
        raise FormatError("it has no 'data', so its utilities are unknown")
    elif strangers := sorted(block.fields.keys() - _OTHER_ATTRIBUTES):
        raise FormatError(f"it has no 'data', but has {brief(strangers[0])}: a misspelling?")
    else:
        builder.set_table(name, builder.rows.uniform(name, shape))
    if kind == "chance" and (counts := _words(source, block, "experience")):
        builder.at(block.places["experience"], name)
        builder.set_experience(name, parse_numbers(" ".join(counts)))
        builder.annotate(name, form="counted")


def _pass_over(builder: FileBuilder, block: Block, read: list[str]) -> None:
    for name in block.others(read):
        builder.unread.append("Hugin's settings (HR_...)" if _SETTING.fullmatch(name) else brief(name))


def _flattened(text: str) -> str:
    """A value without its parentheses, which only group."""
    signs = text.encode(errors="replace").translate(None, _NOT_PARENTHESES)
    depth = 0
    while b"()" in signs and depth < MAX_NESTING:
        signs = signs.replace(b"()", b"")
        depth = depth + 1
    if b"()" in signs:
        raise FormatError(f"parentheses are nested past the limit of {MAX_NESTING} levels")
    if signs:
        raise FormatError("the parentheses do not match")
    return text.replace("(", " ").replace(")", " ").replace(",", " ")


def _words(source: MaskedText, block: Block, name: str) -> list[str]:
    return source.unmask(_flattened(block.fields[name]).split()) if name in block.fields else []


def _captions(source: MaskedText, block: Block) -> list[str]:
    """The title, the description and the note."""
    return [source.prose(block.word(key)) for key in _CAPTIONS]


def _declare_number(
    source: MaskedText, builder: FileBuilder, node: Block, name: str, position: Position | None
) -> None:
    _pass_over(builder, node, ["position", *_CAPTIONS])
    title, description, note = _captions(source, node)
    builder.declare(name, None, node.place, note, Annotation(title, description, position))


def _declare(
    source: MaskedText, builder: FileBuilder, node: Block, name: str, kind: Kind, position: Position | None
) -> None:
    builder.at(node.place, name)
    labels = _words(source, node, "states")
    subtype = source.prose(node.word("subtype"))
    words = _words(source, node, "state_values")
    # Numbered, interval and boolean nodes may leave their labels empty, as may a node just drawn.
    unlabelled: list[Label] = []
    intervals = None
    values = {}
    if subtype == "interval" and words:
        intervals = intervals_between(parse_numbers(" ".join(words)))
        unlabelled = [f"{low} - {high}" for low, high in pairwise(words)]
    elif subtype == "number" and words:
        unlabelled = state_numbers(words)
    elif not any(labels):
        unlabelled = ["false", "true"] if subtype == "boolean" else words
    if labels and unlabelled and len(labels) != len(unlabelled):
        raise FormatError(f"it has {len(labels):,} states, but values for {len(unlabelled):,}")
    states: list[Label] = labels if any(labels) else unlabelled or [str(at) for at in range(len(labels))]
    if subtype == "number" and words and any(labels):
        if all(map(is_number, labels)) and list(map(float, labels)) == unlabelled:
            states = unlabelled
        else:
            values = dict(zip(labels, unlabelled, strict=True))
    titles = {
        state: source.prose(node.fields[key])
        for at, state in enumerate(states)
        if (key := f"hr_state_{at}") in node.fields
    }
    read = ["states", "position", *_CAPTIONS, *(f"hr_state_{at}" for at in range(len(states)))]
    is_numeric = subtype in ("interval", "number") and words
    _pass_over(builder, node, [*read, "subtype", "state_values"] if is_numeric else read)
    title, description, note = _captions(source, node)
    annotation = Annotation(title, description, position, titles, values)
    builder.declare(name, states, node.place, note, annotation, intervals, kind)
