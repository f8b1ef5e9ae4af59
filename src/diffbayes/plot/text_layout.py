"""Fitting names into the room that a picture has for them, and finding fonts for their script."""

import unicodedata
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from diffbayes.network.display import visible

FONT = "DejaVu Sans"
"""Matplotlib brings it along. It is wide, so a viewer's substitute fits in the same room."""

_FOREIGN_EMS = 1.15
_LONGEST_MEASURED = 400  # characters; no picture has room for more


@cache
def _font(bold: bool) -> FT2Font:
    wanted = font_manager.FontProperties(family=[FONT], style="normal", weight="bold" if bold else "normal")
    font = FT2Font(font_manager.findfont(wanted))
    font.set_size(100, 72)
    return font


@cache
def _ems(character: str, bold: bool) -> float:
    font = _font(bold)
    if not font.get_char_index(ord(character)):
        return 0 if unicodedata.combining(character) else _FOREIGN_EMS
    own, em = (font.load_char(ord(each)).linearHoriAdvance for each in (character, "\N{EM SPACE}"))
    return own / em


def text_width(text: str, size: float, bold: bool = False) -> float:
    """Of the longest line, in points."""
    return size * max(sum(_ems(character, bold) for character in line) for line in text.split("\n"))


def fitted(name: object, width: float, size: float, lines: int = 1, bold: bool = False) -> str:
    """The name in at most `lines` lines of `width` points. What is too much goes from the last line's middle.

    The end stays because that is where long names tend to differ.
    """
    rest = visible(name)
    done = list[str]()

    def room_for(text: str, room: float) -> int:
        for count, character in enumerate(text[:_LONGEST_MEASURED]):
            room -= size * _ems(character, bold)
            if room < 0:
                return count
        return min(len(text), _LONGEST_MEASURED)

    while (count := room_for(rest, width)) < len(rest):
        if len(done) == lines - 1:
            half = (width - size) / 2
            rest = f"{rest[: room_for(rest, half)]}…{rest[len(rest) - room_for(rest[::-1], half) :]}"
            break
        breaks = (rest.rfind(mark, count // 2, count) + 1 for mark in " _-")
        count = next(filter(None, breaks), count)
        done.append(rest[:count].rstrip())
        rest = rest[count:].lstrip()
    return "\n".join([*done, rest])


def fonts_for(text: str) -> tuple[list[str], set[str]]:
    """Installed fonts for the characters that `FONT` lacks, and the characters that none has."""
    lacking = {c for c in set(text) - {"\n"} if not _font(False).get_char_index(ord(c))}
    families = []
    for entry in sorted(font_manager.fontManager.ttflist, key=lambda entry: entry.name):
        if lacking and entry.style == "normal" and not entry.name.replace(" ", "").count("LastResort"):
            with suppress(OSError):  # Matplotlib's list outlives a font that was uninstalled
                font = FT2Font(entry.fname)
                if found := {c for c in lacking if font.get_char_index(ord(c))}:
                    families.append(entry.name)
                    lacking -= found
    return families, lacking
