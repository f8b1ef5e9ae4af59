"""Reading a report back."""

import re
from html.parser import HTMLParser


def _as_shown(text):
    return re.sub("[ \n]+", " ", text).strip()


class Page(HTMLParser):
    """A page's `text`, its `tags`, their `attributes` and its tables' `rows`."""

    def __init__(self, html):
        super().__init__()
        self.text, self.tags, self.attributes, self.rows, self._in_cell = "", set(), [], [], False
        self.feed(html[html.index("<body>") :])
        self.text = _as_shown(self.text)
        self.rows = [list(map(_as_shown, row)) for row in self.rows]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.text += data
        if self._in_cell:
            self.rows[-1][-1] += data

    def is_inert(self):
        """Whether it has none of the tags in the awkward names, and refers to nothing outside itself."""
        links = [value for key, value in self.attributes if key.endswith(("src", "href"))]
        return not self.tags & {"b", "i", "script"} and all(link.startswith("#") for link in links)
