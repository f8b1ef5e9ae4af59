"""Two additions to the site's Markdown: formulas become MathML, and examples with prompts become code."""

import re
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert
from markdown import Extension, Markdown
from markdown.preprocessors import Preprocessor
from markdown.treeprocessors import Treeprocessor


class Formulas(Treeprocessor):
    """Browsers draw MathML themselves, so the site needs no script or font for what Arithmatex has found."""

    def run(self, root: Element) -> None:
        for formula in root.iterfind(".//*[@class='arithmatex']"):
            latex = re.sub(r"\\arg\b", r"\\operatorname{arg}", formula.text)  # which the converter lacks
            mathml = convert(latex, display="block" if formula.tag == "div" else "inline")
            if unknown := re.search(r">(\\[A-Za-z]+)<", mathml):
                raise ValueError(f"unknown command {unknown[1]} in the formula {formula.text}")
            formula.text = self.md.htmlStash.store(mathml)


class Examples(Preprocessor):
    """Marks each example with prompts as one. Markdown would take a bare `>>>` for a quotation."""

    def run(self, lines: list[str]) -> list[str]:
        def marked(match: re.Match[str]) -> str:
            if block := match["fenced"]:
                return block.replace("```python\n>>>", "```pycon\n>>>")
            return f"```pycon\n{match[0]}\n```"

        blocks = r"^(?P<fenced>```(?s:.*?)^```)|^>>> .*(?:\n.+)*"
        return re.sub(blocks, marked, "\n".join(lines), flags=re.M).split("\n")


class Additions(Extension):
    def extendMarkdown(self, md: Markdown) -> None:
        md.preprocessors.register(Examples(md), "examples", 28)  # just before fences are read
        md.treeprocessors.register(Formulas(md), "formulas", 15)  # just after inline markup is


makeExtension = Additions
