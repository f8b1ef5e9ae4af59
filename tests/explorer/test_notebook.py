"""The widget, in a real JupyterLab."""

import json
import os
import subprocess
import sys

import pytest

import diffbayes as db
from tests.explorer import models
from tests.explorer.driving import Explorer
from tests.explorer.serving import TOKEN

CELLS = [
    "import diffbayes as db\nwidget = db.explore(db.examples.asia(), {'smoke': 'yes'})\nwidget",
    "print('read', widget.evidence, widget.do, widget.model.tables['cancer'][0])",
]


@pytest.fixture
def lab(tmp_path, browser):
    pytest.importorskip("jupyterlab")
    cells = [
        {
            "cell_type": "code",
            "id": str(at),
            "source": text,
            "metadata": {},
            "outputs": [],
            "execution_count": None,
        }
        for at, text in enumerate(CELLS)
    ]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python"}}
    notebook = {"cells": cells, "metadata": kernel, "nbformat": 4, "nbformat_minor": 5}
    (tmp_path / "asking.ipynb").write_text(json.dumps(notebook))
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    options = [
        "--no-browser",
        "--allow-root",
        "--expose-app-in-browser",
        "--ip=127.0.0.1",
        "--port=0",
        f"--IdentityProvider.token={TOKEN}",
        "--LabApp.news_url=None",  # these three would reach beyond this machine
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *options],
        cwd=tmp_path,
        env=os.environ | {name: str(tmp_path / name) for name in folders},
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            line = next(line for line in process.stderr if "http://127.0.0.1:" in line)
            yield line[line.index("http://") :].partition("/lab")[0] + f"/lab/tree/asking.ipynb?token={TOKEN}"
        finally:
            process.terminate()
            process.communicate()


def test_the_widget_asks_and_edits_and_python_reads_both(browser, lab):
    page = browser.new_page()
    page.set_viewport_size({"width": 1500, "height": 1100})
    page.goto(lab)
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
    )

    def run(cell):
        page.locator(".jp-Cell .cm-content").nth(cell).click()
        page.keyboard.press("Control+Enter")

    run(0)
    explorer = Explorer(page).settled()
    explorer.click("xray", "yes")
    explorer.click("bronc", "no", "Shift")
    explorer.assert_shows(
        db.Engine(db.examples.asia()).query({"smoke": "yes", "xray": "yes"}, do={"bronc": "no"})
    )
    page.locator(".app").get_by_role("button", name="Edit", exact=True).click()
    explorer.choose("lung")
    page.get_by_label("Name", exact=True).select_text()
    page.keyboard.type("cancer")  # "c" and "a" are among the notebook's own shortcuts
    explorer.keys("Enter")
    explorer.fill("yes, yes", "0.25")
    assert page.locator(".jp-Cell").count() == len(CELLS)
    run(1)
    printed = page.locator(".jp-Cell").nth(1).locator(".jp-OutputArea-output", has_text="]").inner_text()
    assert printed.strip() == "read {'smoke': 'yes', 'xray': 'yes'} {'bronc': 'no'} [0.25 0.01]"


def test_findings_come_back_as_a_query_takes_them():
    given = {"gauge": db.between(150, None), "cracks": 2.0, "grade": "a"}
    assert db.explore(models.beam(), given).evidence == given
    numbered = db.explore(models.lattice(2), {0: 1}, {1: [1, 3]}, {2: 0})
    assert (numbered.evidence, numbered.likelihoods, numbered.do) == ({0: 1}, {1: {0: 1, 1: 3}}, {2: 0})
    assert db.explore().model.variables == ()
    with pytest.raises(TypeError, match="not str"):
        db.explore("asia")
