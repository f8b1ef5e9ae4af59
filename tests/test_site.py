"""What the site adds to the pages: its menu, and its formulas. `make docs` builds the whole."""

import tomllib
from pathlib import Path

import pytest
from markdown import markdown

ROOT = Path(__file__).parents[1]
SETTINGS = tomllib.loads((ROOT / "zensical.toml").read_text("utf-8"))["project"]


def pages(menu) -> list[str]:
    if isinstance(menu, str):
        return [menu]
    return [page for entry in (menu.values() if isinstance(menu, dict) else menu) for page in pages(entry)]


def html(text: str) -> str:
    return markdown(
        text,
        extensions=["docs.theme.markdown", "pymdownx.arithmatex", "pymdownx.superfences"],
        extension_configs={"pymdownx.arithmatex": SETTINGS["markdown_extensions"]["pymdownx"]["arithmatex"]},
    )


def test_the_menu_has_every_page_once():
    docs = ROOT / "docs"
    written = [page.relative_to(docs).as_posix() for page in docs.rglob("*.md")]
    assert sorted(pages(SETTINGS["nav"])) == sorted(written)


def test_formulas_become_mathml_and_money_does_not():
    page = html("So $a_i < b_i$ costs $5 or $6, or `$7$`.\n\n$$\n\\frac{1}{n}\n$$")
    assert page.count("<math") == 2
    assert "<msub><mi>a</mi><mi>i</mi></msub>" in page
    assert 'display="block"><mrow><mfrac>' in page
    assert "costs $5 or $6, or <code>$7$</code>" in page


def test_a_misspelled_command_in_a_formula_is_an_error():
    with pytest.raises(ValueError, match=r"unknown command \\alhpa"):
        html(r"$\alhpa + 1$")


def test_a_bare_example_is_code_and_a_fenced_one_is_not_fenced_again():
    page = html("Text.\n\n>>> 1 + 1\n2\n\n```python\n>>> 2 + 2\n4\n\n```")
    assert page.count("<pre") == 2
    assert page.count('<span class="gp">') == 2
    assert "blockquote" not in page
    assert "```" not in page
