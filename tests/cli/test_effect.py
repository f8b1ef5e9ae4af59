import json

import numpy as np
import pytest

import diffbayes as db
from benchmarks.effects import front_door
from tests.causal.test_effect import study
from tests.helpers import run_cli
from tests.report.pages import Page


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(frame, *options, cause="t", outcome="y"):
        frame.to_csv("rows.csv", index=False)
        return run_cli("effect", "rows.csv", "--cause", cause, "--outcome", outcome, *options)

    return run


@pytest.mark.parametrize(
    "options",
    [
        ["--tier", "z,W"],
        ["--tier", "*", "--tier", "t"],
        ["--adjust", "z", "--adjust", "w"],
        ["--arc", "z->t", "--arc", "w -> y"],
        ["--graph", "net.json"],
    ],
)
def test_each_way_to_say_what_comes_first_gives_the_librarys_answer(run, options):
    parents = {"z": [], "w": [], "t": ["z"], "y": ["w"]}
    db.save(db.BayesNet(parents, {v: np.full([2] * (1 + len(parents[v])), 0.5) for v in parents}), "net.json")
    printed = json.loads(run(study(), *options, "--json").out)
    wanted = db.effect(study(), "t", "y", adjust=["z", "w"])
    assert printed["interval"] == pytest.approx(wanted.interval)
    assert [arm["value"] for arm in printed["arms"]] == [0, 1]


def test_weights_clusters_and_values(run):
    frame = study().assign(site_id=np.arange(600) % 25, share=np.linspace(0.5, 4, 600))
    options = ["--tier", "z", "--weights", "share", "--clusters", "site_id", "--values", "-1,0.5", "--json"]
    printed = json.loads(run(frame, *options, cause="w").out)
    wanted = db.effect(frame, "w", "y", adjust="z", weights="share", clusters="site_id", values=[-1, 0.5])
    assert printed["interval"] == pytest.approx(wanted.interval)


def test_the_report_has_the_arms_the_unit_the_interval_and_the_assumptions(run, tmp_path):
    frame = study().rename(columns={"t": "<b>t</b>", "z": "<script>"})
    result = run(frame, "--tier", "<script>", "--unit", "<i>kg", "-o", "page.html", cause="<b>t</b>")
    found = db.effect(frame, "<b>t</b>", "y", adjust="<script>")
    page = Page((tmp_path / "page.html").read_text("utf-8"))
    assert result.out.strip() == repr(found)
    assert page.is_inert()
    assert f"{found.shown(found.estimate)} <i>kg higher" in page.text
    assert "between {} and {} <i>kg".format(*map(found.shown, found.interval)) in page.text
    assert [row[1] for row in page.rows[1:3]] == [f"{found.shown(a.mean)} <i>kg" for a in found.arms.values()]
    assert "alike in <script>" in page.text


@pytest.mark.parametrize(
    ("frame", "options", "words"),
    [
        (study().assign(y=lambda rows: rows.y < 0), ["--tier", "z"], "percentage points lower"),
        (study().assign(y=lambda rows: rows.w), ["--randomized"], "does not show whether"),
        (study(pull=3), ["--tier", "z"], "few like them"),
        (study(), ["--tier", "z,t"], "t comes before z"),
        (study().assign(t=lambda rows: rows.w, y=lambda rows: rows.y + rows.w), ["--tier", "z"], "each unit"),
        (
            front_door(np.random.default_rng(0), 500)[0],
            ["--hidden=u", *(f"--arc={arc}" for arc in ("u->t", "u->y", "t->m", "m->y"))],
            "passes through m",
        ),
    ],
)
def test_the_report_says_what_kind_of_answer_it_is(run, tmp_path, frame, options, words):
    assert run(frame, *options, "-o", "page.html").code == 0
    assert words in Page((tmp_path / "page.html").read_text("utf-8")).text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "exactly one of --tier"),
        (["--tier", "zz"], "Did you mean 'z'"),
        (["--arc", "z-t"], "parent -> child"),
        (["--randomized", "--values", "0"], "--values takes 2"),
        (["--randomized", "-o", "page.pdf"], "saved as .html"),
        (["--hidden=u", "--arc=u->t", "--arc=u->y", "-o", "page.html"], "no back-door or front-door"),
    ],
)
def test_bad_options_end_in_one_message_and_no_file(run, tmp_path, options, message):
    result = run(study(), *options)
    assert (result.code, result.out) == (1, "")
    assert message in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["rows.csv"]
