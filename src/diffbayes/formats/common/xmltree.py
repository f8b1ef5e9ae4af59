"""XML as a tree of elements that know their line. Entities are refused, and nothing outside is fetched."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NoReturn
from xml.parsers import expat

from diffbayes.errors import EncodingError, FormatError
from diffbayes.formats.common.limits import MAX_NESTING
from diffbayes.formats.common.text import decode

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'

# XML allows neither JavaBayes's declaration in capitals, nor the blank lines that an editor leaves above one.
_LOOSE_DECLARATION = re.compile(rb"\A(\xef\xbb\xbf)?(\s*)(<\?xml\s[^>]*\?>)", re.IGNORECASE)
_MISDECLARED = (expat.errors.XML_ERROR_INVALID_TOKEN, expat.errors.XML_ERROR_INCORRECT_ENCODING)
_CUT_SHORT = (expat.errors.XML_ERROR_NO_ELEMENTS, expat.errors.XML_ERROR_UNCLOSED_TOKEN)


@dataclass(slots=True)
class Element:
    """Tags and attribute names are in lower case."""

    tag: str
    attributes: dict[str, str]
    line: int
    children: list["Element"] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        """All the text inside, which comments may have split, without the white space round it."""
        if self.children:
            raise FormatError(f"<{self.tag}> must hold only text", line=self.children[0].line)
        return "".join(self.pieces).strip()

    def all(self, *tags: str) -> list["Element"]:
        return [child for child in self.children if child.tag in tags]

    def optional(self, tag: str) -> "Element | None":
        found = self.all(tag)
        if len(found) > 1:
            raise FormatError(f"<{self.tag}> has more than one <{tag}>", line=found[1].line)
        return found[0] if found else None

    def one(self, tag: str) -> "Element":
        if (found := self.optional(tag)) is None:
            raise FormatError(f"<{self.tag}> has no <{tag}>", line=self.line)
        return found

    def words(self, tag: str) -> list[str]:
        """Of the child with this tag, if there is one."""
        return found.text.split() if (found := self.optional(tag)) else []

    def attribute(self, name: str) -> str:
        if name not in self.attributes:
            raise FormatError(f"<{self.tag}> has no {name} attribute", line=self.line)
        return self.attributes[name]


def parse_xml(content: bytes, encoding: str | None) -> Element:
    """The root element. `encoding` overrides the one that the file declares."""
    content = _LOOSE_DECLARATION.sub(lambda m: (m[1] or b"") + m[3].lower() + m[2], content, count=1)
    parser = expat.ParserCreate()
    parser.buffer_text = parser.specified_attributes = True
    path = [Element("", {}, 1)]

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(path) > MAX_NESTING:
            raise FormatError(f"elements are nested past the limit of {MAX_NESTING} levels")
        if attributes and not "".join(attributes).islower():
            attributes = {name.lower(): value for name, value in attributes.items()}
        element = Element(tag.lower(), attributes, parser.CurrentLineNumber, [], [])
        path[-1].children.append(element)
        path.append(element)

    def refuse_entity(name: str, *_: object) -> NoReturn:
        raise FormatError(f"the XML entity {name!r} is not allowed: entities are never expanded")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: path.pop()
    parser.CharacterDataHandler = lambda text: path[-1].pieces.append(text)
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    source = content if encoding is None else decode(content, encoding)
    try:
        parser.Parse(source, True)
    except FormatError as error:
        error.line = parser.CurrentLineNumber
        raise
    except expat.ExpatError as error:
        reason = expat.ErrorString(error.code)
        if reason in _CUT_SHORT:
            reason += ": is the file cut short?"
        elif reason in _MISDECLARED and not content.isascii():
            reason += ", or not in the encoding that it declares"
            raise EncodingError(f"not valid XML: {reason}", line=error.lineno) from None
        raise FormatError(f"not valid XML: {reason}", line=error.lineno) from None
    except (ValueError, LookupError) as error:
        raise EncodingError(f"cannot use the declared encoding ({error})", line=1) from None
    return path[0].children[0]


def unknown_parts(element: Element, known: Mapping[str, str]) -> Iterator[str]:
    """The attributes and elements within it that are not among the words that `known` has for each tag.

    There, `name=value` is an attribute that is known only with that value, and `*` is any attribute.
    """
    words = known.get(element.tag, "").split()
    for name, value in element.attributes.items():
        if name not in words and f"{name}={value}" not in words and "*" not in words:
            yield f"the {name} of <{element.tag}>"
    for child in element.children:
        if child.tag not in words:
            yield f"<{child.tag}> in <{element.tag}>"
        elif child.attributes or child.children:
            yield from unknown_parts(child, known)
