"""A finished figure, and how it becomes a file."""

import io
import logging
import os
import re
import warnings
from html import escape
from typing import Any

from matplotlib.figure import Figure
from matplotlib.text import Text

from diffbayes.network.display import visible
from diffbayes.plot.style import house_style
from diffbayes.plot.text_layout import fonts_for
from diffbayes.runtime.atomic import atomic_write

_PNG_DPI = 144
_MAX_PNG_PIXELS = 16_000  # a side


class Picture:
    """A finished picture. `figure` is its Matplotlib figure, and `description` says what it shows."""

    def __init__(self, figure: Figure, description: str) -> None:
        self.figure = figure
        self.description = visible(description)
        texts = figure.findobj(Text)
        families, self._undrawable = fonts_for("".join(text.get_text() for text in texts))
        for text in texts if families else ():
            text.set_fontfamily(["sans-serif", *families])

    def svg(self) -> str:
        """An <svg> element. Its text is text, which can be searched and which the viewer's fonts draw."""
        document = self._render("svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))).decode()
        # The numbered ids of groups would repeat on a page with several pictures.
        element = re.sub(r'<g id="[^"]*"', "<g", document[document.index("<svg ") + len("<svg ") :])
        return f'<svg role="img" aria-label="{escape(self.description)}" {element}'

    def png(self) -> bytes:
        """The bytes of a PNG file."""
        if self._undrawable:
            some = " ".join(sorted(self._undrawable)[:5])
            message = f"no font that Matplotlib knows has {some}, so the PNG shows boxes; SVG keeps the text."
            warnings.warn(message, stacklevel=2)
        return self._render("png", dpi=min(_PNG_DPI, _MAX_PNG_PIXELS / self.figure.get_size_inches().max()))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .svg or .png file."""
        name = os.fspath(path)
        if not name.lower().endswith((".svg", ".png")):
            raise ValueError(f"{name}: a picture is saved as .svg or .png")
        content = self.png() if name.lower().endswith(".png") else self.svg().encode()
        with atomic_write(path) as stream:
            stream.write(content)

    @house_style()
    def _render(self, kind: str, **options: Any) -> bytes:
        # A font for another script seldom has a bold face, and Matplotlib would log that for each label.
        stream = io.BytesIO()
        log = logging.getLogger("matplotlib.font_manager")
        log.addFilter(only_errors := lambda record: record.levelno >= logging.ERROR)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
                self.figure.savefig(stream, format=kind, **options)
        finally:
            log.removeFilter(only_errors)
        return stream.getvalue()

    def _repr_svg_(self) -> str:
        return self.svg()

    def __repr__(self) -> str:
        return f"<Picture: {self.description}>"
