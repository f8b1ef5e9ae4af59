"""How networks and distributions print, as text and as HTML."""

import re
from collections.abc import Mapping, Sequence
from html import escape

from diffbayes.labels import Label

MAX_VARIABLES = 40
MAX_STATES = 10

# What XML cannot hold, and what would steer a terminal or reorder the text around it.
_UNSHOWABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_WIDEST_COLUMN = 40


def visible(name: object) -> str:
    """The name on one line, with control characters spelled out."""
    return _UNSHOWABLE.sub(lambda found: ascii(found[0])[1:-1], str(name))


def showable(text: str) -> str:
    """As `visible`, but with its lines and tabs."""
    return _UNSHOWABLE.sub(lambda found: found[0] if found[0] in "\n\t" else visible(found[0]), text)


def likeliest(probabilities: Mapping[Label, float], rows: int) -> tuple[dict[Label, float], list[float]]:
    """The states to list, in their own order, and the probabilities of those that must share the last row."""
    ranked = sorted(probabilities, key=lambda state: -probabilities[state])
    kept = set(ranked if len(ranked) <= rows else ranked[: rows - 1])
    rest = [p for state, p in probabilities.items() if state not in kept]
    return {state: p for state, p in probabilities.items() if state in kept}, rest


def some(labels: Sequence[Label]) -> str:
    """The first labels, and how many more there are."""
    if len(labels) <= MAX_STATES:
        return ", ".join(map(visible, labels))
    return f"{some(labels[: MAX_STATES - 1])} and {len(labels) - MAX_STATES + 1:,} more"


def text_table(title: str, rows: Sequence[Sequence[str]], left_out: int) -> str:
    """Aligned columns under a title. One very long cell does not widen its column."""
    cells = [[visible(cell) for cell in row] for row in rows]
    widths = [
        max((len(c) for c in column if len(c) <= _WIDEST_COLUMN), default=0)
        for column in zip(*cells, strict=True)
    ]
    lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return "\n".join([title, *lines, f"  ... and {left_out:,} more"] if left_out else [title, *lines])


def html_cell(text: object, tag: str = "td", rows: int = 1, columns: int = 1) -> str:
    span = f'colspan="{columns}"' if columns > 1 else f'rowspan="{rows}"'
    return f'<{tag} {span} style="text-align:left;vertical-align:top">{escape(visible(text))}</{tag}>'


def html_table(title: str, rows: Sequence[str], left_out: int) -> str:
    """Rows of `html_cell`s. The classes keep Jupyter from reading a name between two $ signs as a formula."""
    caption = escape(f"{title}; {left_out:,} more variables are not shown" if left_out else title)
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<table class="tex2jax_ignore mathjax_ignore"><caption>{caption}</caption>{body}</table>'
