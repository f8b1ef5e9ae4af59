"""The <extensions> of an XDSL file, where GeNIe keeps captions, comments, text boxes and the layout."""

from collections.abc import Iterator, Sequence

from diffbayes.formats.layout import placed, position_in
from diffbayes.formats.names import Node
from diffbayes.formats.xmltree import Element, escape
from diffbayes.network import Annotation, Annotations, BayesNet
from diffbayes.network.annotations import Position
from diffbayes.network.display import showable

_UNTITLED = "Network"
_FONT = '        <font color="000000" name="Arial" size="8" />\n'


def read_annotations(root: Element) -> Annotations:
    """By the nodes' ids, with titles as they are shown."""
    layouts = [layout for extensions in root.all("extensions") for layout in extensions.all("genie")]
    if not layouts:
        return Annotations()
    variables, notes, pending = {}, [], layouts[:1]
    for group in pending:
        pending += group.all("submodel")
        for shape in group.all("node", "textbox"):
            texts = _texts(shape)
            # A submodel has a window of its own, so its positions would collide with the others.
            position = position_in(texts.get("position", "")) if group is layouts[0] else None
            if shape.tag == "textbox":
                notes.append(Annotation(texts.get("caption", ""), position=position))
            elif "id" in shape.attributes:
                title, comment = texts.get("name", ""), texts.get("comment", "")
                variables[shape.attributes["id"]] = Annotation(title, comment, position)
    title = layouts[0].attributes.get("name", "")
    comment = _texts(layouts[0]).get("comment", "")
    return Annotations("" if title == _UNTITLED else title, comment, variables, tuple(notes))


def _texts(element: Element) -> dict[str, str]:
    return {child.tag: "".join(child.pieces) for child in element.children}


def extensions(net: BayesNet, nodes: Sequence[Node]) -> Iterator[str]:
    about, (positions, note_positions) = net.annotations, placed(net)
    title = attribute(about.title or _UNTITLED)
    yield f'  <extensions>\n    <genie version="1.0" app="diffbayes" name="{title}">\n'
    yield _comment(about.description, "      ")
    for v, node in zip(net.variables, nodes, strict=True):
        yield (
            f'      <node id="{node.name}">\n'
            f"        <name>{escape(node.annotation.title)}</name>\n"
            '        <interior color="e5f6f7" />\n'
            '        <outline color="000080" />\n'
            f"{_FONT}{_box(positions[v], 100, 40)}{_comment(node.annotation.description, '        ')}"
            "      </node>\n"
        )
    for note, position in zip(about.notes, note_positions, strict=True):
        caption = showable("\n\n".join(filter(None, [note.title, note.description])))
        box = _box(position, 200, 14 * (caption.count("\n") + len(caption) // 35 + 1))
        yield f"      <textbox>\n        <caption>{escape(caption)}</caption>\n{_FONT}{box}      </textbox>\n"
    yield "    </genie>\n  </extensions>\n"


def attribute(text: str) -> str:
    """A parser would turn the lines and tabs of an attribute into spaces."""
    return escape(showable(text)).replace("\n", "&#10;").replace("\t", "&#9;")


def _comment(text: str, indent: str) -> str:
    return f"{indent}<comment>{escape(showable(text))}</comment>\n" if text else ""


def _box(centre: Position, width: int, height: int) -> str:
    """Whole corners, which keep a centre that lies between two pixels."""
    left, top = round(centre[0] - width / 2), round(centre[1] - height / 2)
    right, bottom = round(centre[0] - left + centre[0]), round(centre[1] - top + centre[1])
    return f"        <position>{left} {top} {right} {bottom}</position>\n"
