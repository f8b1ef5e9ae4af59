"""What the site adds to the pages: its menu, and the look of its examples. `make docs` builds the whole."""

import tomllib
from pathlib import Path

from markdown import markdown

ROOT = Path(__file__).parents[1]
SETTINGS = tomllib.loads((ROOT / "zensical.toml").read_text("utf-8"))["project"]


def pages(menu) -> list[str]:
    if isinstance(menu, str):
        return [menu]
    return [page for entry in (menu.values() if isinstance(menu, dict) else menu) for page in pages(entry)]


def test_the_menu_has_every_page_once():
    docs = ROOT / "docs"
    written = [page.relative_to(docs).as_posix() for page in docs.rglob("*.md")]
    assert sorted(pages(SETTINGS["nav"])) == sorted(written)


def test_a_bare_example_is_code_and_a_fenced_one_is_not_fenced_again():
    text = "Text.\n\n>>> 1 + 1\n2\n\n```python\n>>> 2 + 2\n4\n\n```"
    page = markdown(text, extensions=["docs.theme.examples", "pymdownx.superfences"])
    assert page.count("<pre") == 2
    assert page.count('<span class="gp">') == 2
    assert "blockquote" not in page
    assert "```" not in page
