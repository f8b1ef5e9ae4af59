"""The <extensions> of an XDSL file, where GeNIe keeps captions, comments, text boxes and the layout."""

from collections.abc import Iterable, Iterator
from html import escape

from diffbayes.formats.common.builder import FileBuilder
from diffbayes.formats.common.layout import position_in
from diffbayes.formats.common.xmltree import Element
from diffbayes.network import Annotation, Annotations
from diffbayes.network.annotations import Position
from diffbayes.network.display import showable
from diffbayes.network.variable import Variable

UNTITLED = "Network"
_NODE_SIZE = (100, 40)
_FONT = '        <font color="000000" name="Arial" size="8" />\n'


def read_annotations(root: Element, builder: FileBuilder) -> Annotations:
    """By the nodes' ids, with titles as they are shown."""
    layouts = [layout for extensions in root.all("extensions") for layout in extensions.all("genie")]
    if not layouts:
        return Annotations()
    variables = {}
    notes = []
    pending = layouts[:1]
    for group in pending:
        pending += group.all("submodel")
        builder.unread += ["submodels (and the positions in them)"] if group is not layouts[0] else []
        for shape in group.all("node", "textbox"):
            texts = _texts(shape)
            # A submodel has a window of its own, so its positions would collide with the others.
            position = position_in(texts.get("position", "")) if group is layouts[0] else None
            if shape.tag == "textbox":
                notes.append(Annotation(texts.get("caption", ""), position=position))
            elif "id" in shape.attributes:
                captions = texts.get("name", ""), texts.get("comment", "")
                variables[shape.attributes["id"]] = Annotation(*captions, position)
                if _size(texts.get("position", "")) not in (None, _NODE_SIZE):
                    builder.unread.append("the sizes of nodes")
    title = layouts[0].attributes.get("name", "")
    description = _texts(layouts[0]).get("comment", "")
    return Annotations("" if title == UNTITLED else title, description, variables, tuple(notes))


def _size(box: str) -> tuple[int, int] | None:
    """To the nearest ten pixels, since `_box` may move a corner by one."""
    corners = box.split()
    first = position_in(" ".join(corners[:2]))
    last = position_in(" ".join(corners[2:]))
    if first is None or last is None:
        return None
    return round(last[0] / 10 - first[0] / 10) * 10, round(last[1] / 10 - first[1] / 10) * 10


def _texts(element: Element) -> dict[str, str]:
    return {child.tag: "".join(child.pieces) for child in element.children}


def extensions(about: Annotations, variables: Iterable[Variable]) -> Iterator[str]:
    title = attribute(about.title or UNTITLED)
    yield f'  <extensions>\n    <genie version="1.0" app="diffbayes" name="{title}">\n'
    yield comment(about.description, "      ")
    for own in variables:
        shown = own.annotation
        yield (
            f'      <node id="{own.name}">\n'
            f"        <name>{escape(shown.title)}</name>\n"
            '        <interior color="e5f6f7" />\n'
            '        <outline color="000080" />\n'
            f"{_FONT}{_box(shown.position, *_NODE_SIZE)}{comment(shown.description, '        ')}"
            "      </node>\n"
        )
    for note in about.notes:
        caption = showable("\n\n".join(filter(None, [note.title, note.description])))
        box = _box(note.position, 200, 14 * (caption.count("\n") + len(caption) // 35 + 1))
        yield f"      <textbox>\n        <caption>{escape(caption)}</caption>\n{_FONT}{box}      </textbox>\n"
    yield "    </genie>\n  </extensions>\n"


def attribute(text: str) -> str:
    """A parser would turn the lines and tabs of an attribute into spaces."""
    return escape(showable(text)).replace("\n", "&#10;").replace("\t", "&#9;")


def comment(text: str, indent: str) -> str:
    return f"{indent}<comment>{escape(showable(text))}</comment>\n" if text else ""


def _box(centre: Position | None, width: int, height: int) -> str:
    """Whole corners, which keep a centre that lies between two pixels."""
    x, y = centre or (0, 0)
    left = round(x - width / 2)
    top = round(y - height / 2)
    right = round(x - left + x)
    bottom = round(y - top + y)
    return f"        <position>{left} {top} {right} {bottom}</position>\n"
