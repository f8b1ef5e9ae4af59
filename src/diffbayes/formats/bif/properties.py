"""The free-text properties of a variable in BIF and XMLBIF, which hold its position and its note."""

from collections.abc import Iterable

from diffbayes.errors import brief
from diffbayes.formats.common.builder import FileBuilder
from diffbayes.formats.common.layout import position_in, position_text
from diffbayes.formats.common.notes import NOTE_KEY
from diffbayes.network.annotations import BLANK, Annotation

UNNAMED = "unknown"
"""What a network without a name is called, as in bnlearn."""


def read_properties(texts: Iterable[str], builder: FileBuilder) -> tuple[str, Annotation]:
    """The note and the position. The other properties go unread."""
    values = {key.strip(): value.strip() for key, _, value in (text.partition("=") for text in texts)}
    builder.unread += [
        f"the property {brief(key)}" for key in values if key not in ("", "position", NOTE_KEY)
    ]
    position = position_in(values["position"]) if "position" in values else None
    return values.get(NOTE_KEY, ""), Annotation(position=position) if position else BLANK


def properties_of(annotation: Annotation, note: str) -> list[tuple[str, str]]:
    values = {"position": position_text(annotation.position) if annotation.position else "", NOTE_KEY: note}
    return [(key, value) for key, value in values.items() if value]
