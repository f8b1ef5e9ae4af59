"""Every code block of the README and the docs runs, page by page, in an empty folder."""

import doctest
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import diffbayes as db
from tests.helpers import run_cli

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
PUBLIC_TABLES = {DOCS / "effects.md": "causal/nhefs.parquet"}  # which the reader has saved as CSV
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)


def each_of(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.relative_to(ROOT).as_posix())


def prose(page):
    return CODE_BLOCK.sub("", page.read_text("utf-8"))


def run_python(code, names, page):
    if ">>>" not in code:
        exec(compile(code, page.name, "exec"), names)
        return
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    test = doctest.DocTestParser().get_doctest(code, names, page.name, page.name, 0)
    assert runner.run(test, clear_globs=False).failed == 0
    names.update(test.globs)


def run_command(line):
    words = shlex.split(line)
    if words[0] == "diffbayes" and not {"|", ">", "<", "&&"} & set(words):
        result = run_cli(*words[1:])  # saves starting Python anew
        assert result.code == 0, f"{line}\n{result.err}"
        return result.out
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.check_output(line, shell=True, env=os.environ | {"PATH": path}, text=True)


@each_of(PAGES)
def test_code_blocks_run_and_print_what_they_show(page, tmp_path, monkeypatch, request):
    if page in PUBLIC_TABLES:
        table = request.getfixturevalue("data") / PUBLIC_TABLES[page]
        pd.read_parquet(table).to_csv(tmp_path / f"{table.stem}.csv", index=False)
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in CODE_BLOCK.findall(page.read_text("utf-8")):
        assert language in ("python", "console", "json", "text")
        if language == "json":
            Path("shown.json").write_text(code)
            assert db.load("shown.json").variables
        elif language == "python":
            run_python(code, names, page)
        elif language == "console":
            for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.M):
                printed = run_command(line)
                assert not shown.strip() or shown.split() == printed.split()


@each_of([*PAGES, ROOT / "CHANGELOG.md"])
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]
