"""Building a page. Every plain string is escaped on its way in, so a name cannot become markup."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from importlib.resources import files

from diffbayes import __version__
from diffbayes.network.display import visible
from diffbayes.plot import Picture
from diffbayes.plot.wording import percent

_LONGEST_NAME, _LONGEST_UNBROKEN = 160, 30
_MAX_ROWS = 15
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


class Html(str):
    """Markup that is safe as it stands."""


def _markup(part: object) -> str:
    return part if isinstance(part, Html) else escape(visible(part))


def joined(parts: Iterable[object], between: str = "") -> Html:
    return Html(between.join(map(_markup, parts)))


def tag(element: str, *parts: object, kind: str = "") -> Html:
    attribute = f' class="{kind}"' if kind else ""
    return Html(f"<{element}{attribute}>{joined(parts)}</{element}>")


def words(template: str, *values: object) -> Html:
    """Our own `template`, with a value for each {}."""
    return Html(escape(template, quote=False).format(*map(_markup, values)))


def say(template: str, *values: object, kind: str = "") -> Html:
    """A paragraph of `words`."""
    return tag("p", words(template, *values), kind=kind)


def name(label: object) -> Html:
    """A user's name for something. <bdi> keeps one that reads right to left from reordering its sentence."""
    text = str(label)
    if len(text) > _LONGEST_NAME:
        text = f"{text[: _LONGEST_NAME // 2]}…{text[-_LONGEST_NAME // 2 :]}"
    return tag("bdi", text, kind="long" * (len(text) > _LONGEST_UNBROKEN))


def setting(variable: object, state: object) -> Html:
    return words("{} = {}", name(variable), name(state))


def series(items: Sequence[object], most: int = 8) -> Html:
    """As in "a, b and c"."""
    *first, last = items if len(items) <= most else [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return words("{} and {}", joined(first, ", "), last) if first else joined([last])


def share(value: float, full: float = 1, rest: float | None = None) -> Html:
    """A percentage with its bar, which is full at `full`."""
    bar = Html(f'<span style="width:{100 * value / (full or 1):.1f}%"></span>')
    return tag("span", tag("span", percent(value, rest)), tag("span", bar, kind="track"), kind="share")


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> Html:
    head = tag("thead", tag("tr", *(tag("th", cell) for cell in header)))
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))
    return tag("div", tag("table", head, body), kind="table")


def folded(summary: str, *parts: object) -> Html:
    return tag("details", tag("summary", summary), *parts)


def long_table(header: Sequence[object], rows: Sequence[Sequence[object]], plural: str) -> Iterator[Html]:
    """The first rows, and any others folded away."""
    shown = len(rows) if len(rows) <= _MAX_ROWS + 1 else _MAX_ROWS
    yield table(header, rows[:shown])
    if shown < len(rows):
        yield folded(f"{len(rows) - shown:,} more {plural}", table(header, rows[shown:]))


def figure(picture: Picture) -> Html:
    """It shrinks to fit. Only a very wide one scrolls, and not on a phone, whose reader can zoom."""
    return Html(f'<figure style="--width:{picture.figure.get_figwidth():.2f}in">{picture.svg()}</figure>')


def page(title: str, parts: Iterable[Html]) -> str:
    style = files("diffbayes.report").joinpath("style.css").read_text("utf-8")
    body = joined([*parts, say("Made with diffbayes {}.", __version__, kind="aside")], "\n")
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<link rel="icon" href="data:,">
{tag("title", title)}
<style>
{style}</style>
</head>
<body>
<main>
{body}
</main>
</body>
</html>
"""
