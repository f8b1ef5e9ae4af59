"""The reports as Chromium lays them out."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

import diffbayes as db
from benchmarks.formula_models import network
from diffbayes.classifiers import BayesNetClassifier, TANLd
from diffbayes.datafiles import read_table
from diffbayes.report import case_report, classifier_report
from tests.plot.awkward import LONG, NAMES, awkward_network, awkward_table

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH")

_OFFLINE = (
    "--disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"
)
_MEASURE = """<script>
document.querySelectorAll("details").forEach(details => details.open = true);
const faults = [], pictures = document.querySelectorAll("svg");
for (const picture of pictures) {
  const frame = picture.getBoundingClientRect();
  const texts = [...picture.querySelectorAll("text")].map(t => [t.textContent, t.getBoundingClientRect()]);
  texts.forEach(([text, box], at) => {
    const aside = box.left < frame.left - 1 || box.right > frame.right + 1;
    if (aside || box.top < frame.top - 1 || box.bottom > frame.bottom + 1) faults.push("cut off: " + text);
    for (const [otherText, other] of texts.slice(at + 1)) {
      const across = Math.min(box.right, other.right) - Math.max(box.left, other.left);
      const down = Math.min(box.bottom, other.bottom) - Math.max(box.top, other.top);
      // A line's box is a little higher than its letters.
      if (Math.min(across, down) > 3) faults.push("overlap: " + text + " | " + otherText);
    }
  });
}
for (const part of document.querySelectorAll("html, figure, .table, td"))
  if (part.scrollWidth > part.clientWidth + 1) faults.push("too wide: " + part.tagName);
const fetched = performance.getEntriesByType("resource").length;
document.body.textContent = JSON.stringify({faults, fetched, pictures: pictures.length});
</script></body>"""


def measured(page, folder):
    """What `_MEASURE` finds. The page forbids scripts, so the copy that is opened allows this one."""
    path = folder / "report.html"
    page = page.replace("default-src 'none';", "script-src 'unsafe-inline';").replace("</body>", _MEASURE)
    path.write_text(page, "utf-8")
    command = [
        CHROMIUM,
        "--headless",
        "--disable-gpu",
        *_OFFLINE.split(),
        f"--user-data-dir={folder / 'profile'}",
    ]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command += ["--window-size=1100,900", "--dump-dom", path.as_uri()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    return json.loads(html.unescape(re.search(r"<body>(\{.*\})", done.stdout)[1]))


def assert_clean(page, folder, least_pictures):
    found = measured(page, folder)
    assert (found["faults"], found["fetched"]) == ([], 0)
    assert found["pictures"] >= least_pictures


def test_the_measuring_notices_faults(tmp_path):
    page = """<body><svg width="60" height="40"><text y="20">one</text><text y="22">two</text>
    <text x="50" y="36">three</text></svg><div style="width:3000px">four</div></body>"""
    assert measured(page, tmp_path)["faults"] == ["overlap: one | two", "cut off: three", "too wide: HTML"]


def test_a_case_with_awkward_names_has_no_overlap_and_nothing_cut_off(tmp_path):
    assert_clean(case_report(awkward_network(), [LONG, NAMES[5]], {v: v for v in NAMES[:5:2]}), tmp_path, 5)


def test_a_classifier_with_awkward_names_has_no_overlap_and_nothing_cut_off(tmp_path):
    X, y = awkward_table()
    assert_clean(classifier_report(TANLd(iterative=True, guard=False).fit(X, y), X, y), tmp_path, 9)


@pytest.mark.parametrize(("name", "target"), [("alarm", "LVFAILURE"), ("munin", "R_LNLW_MED_SEV")])
def test_published_networks_have_no_overlap_and_nothing_cut_off(name, target, data, tmp_path):
    engine = db.Engine(net := db.load(data / "networks" / f"{name}.bif.gz"))
    leaves = sorted(set(net.variables).difference(*net.parents.values()))
    evidence = engine.sample(1, seed=0).iloc[0][leaves[::2]].to_dict()
    assert_clean(case_report(engine, target, evidence), tmp_path, 3)


def test_a_classifier_on_adult_has_no_overlap_and_nothing_cut_off(data, tmp_path):
    X = read_table(data / "tables" / "adult.arff.gz")
    y = X.pop("class")
    model = BayesNetClassifier().fit(X[:5000], y[:5000])
    assert_clean(classifier_report(model, X[5000:10000], y[5000:10000]), tmp_path, 7)


def test_numbers_have_no_overlap_and_nothing_cut_off(tmp_path):
    net = network(
        tiny="normal(1e-9, 1e-12)",
        vast="normal(1e12, 1e3)",
        loss="lognormal(10, 2)",
        paid="min(max(loss - 10000, 0), 200000)",
        count="poisson(2)",
    )
    page = case_report(net, "paid", {"loss": db.between(5000.125, 1e7)}, candidates=[])
    assert_clean(page, tmp_path, 3)
