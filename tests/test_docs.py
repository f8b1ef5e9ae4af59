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
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PUBLIC_TABLES = {"effects.md": "causal/nhefs.parquet"}  # which the reader has saved as CSV
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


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


@each_page
def test_code_blocks_run_and_print_what_they_show(page, tmp_path, monkeypatch, request):
    if page.name in PUBLIC_TABLES:
        table = request.getfixturevalue("data") / PUBLIC_TABLES[page.name]
        pd.read_parquet(table).to_csv(tmp_path / f"{table.stem}.csv", index=False)
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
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


@each_page
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]
