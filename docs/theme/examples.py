"""A Markdown extension for the site, which marks examples that have prompts as Python sessions."""

import re

from markdown import Extension, Markdown
from markdown.preprocessors import Preprocessor


class Examples(Preprocessor):
    """Markdown would take a docstring's bare `>>>` for a quotation, and a fenced one for plain Python."""

    def run(self, lines: list[str]) -> list[str]:
        def marked(match: re.Match[str]) -> str:
            if block := match["fenced"]:
                return block.replace("```python\n>>>", "```pycon\n>>>")
            return f"```pycon\n{match[0]}\n```"

        blocks = r"^(?P<fenced>```(?s:.*?)^```)|^>>> .*(?:\n.+)*"
        return re.sub(blocks, marked, "\n".join(lines), flags=re.M).split("\n")


class ExamplesExtension(Extension):
    def extendMarkdown(self, md: Markdown) -> None:
        md.preprocessors.register(Examples(md), "examples", 28)  # just before fences are read


makeExtension = ExamplesExtension
