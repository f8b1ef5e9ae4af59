import os
import queue
import signal
import subprocess
import sys
import webbrowser
from urllib.parse import urlsplit

import pytest
import uvicorn

import diffbayes as db
from tests.explorer import models
from tests.explorer.serving import TOKEN, Client
from tests.helpers import run_cli


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DIFFBAYES_TOKEN", raising=False)
    monkeypatch.setattr(signal, "signal", lambda *_: None)


@pytest.mark.parametrize("command", [["serve", "asia", "--port", "0"], ["explore", "--no-browser"]])
def test_it_listens_on_the_loopback_address_with_a_new_token(command, monkeypatch):
    addresses = []
    monkeypatch.setattr(
        uvicorn.Server, "run", lambda _, sockets: addresses.append(sockets[0].getsockname()[0])
    )
    printed = [(result := run_cli(*command)).out + result.err for _ in range(2)]
    assert addresses == ["127.0.0.1"] * 2
    first, second = (text.replace("Bearer ", "token=").partition("token=")[2].split()[0] for text in printed)
    assert first != second
    assert len(first) >= 32


def test_the_browser_is_started_without_the_token_on_its_command_line(monkeypatch):
    opened = queue.Queue()
    monkeypatch.setattr(webbrowser, "open", opened.put)
    monkeypatch.setattr(uvicorn.Server, "run", lambda *_: None)
    root, _, token = run_cli("explore").out.strip().partition("#token=")
    address = opened.get(timeout=100)
    assert address.startswith(f"{root}open/")
    assert token not in address


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGHUP])
def test_unsaved_changes_outlive_the_server(tmp_path, stop):
    db.save(db.examples.asia(), "asia.bif")
    (tmp_path / "asia.unsaved.json").write_text("from last time")
    code = """if True:
        import runpy, signal
        signal.signal(signal.SIGHUP, signal.SIG_DFL)  # as in a terminal, though the tests may ignore both
        signal.signal(signal.SIGINT, signal.default_int_handler)
        runpy.run_module("diffbayes", run_name="__main__")
    """
    command = [sys.executable, "-c", code, "explore", "asia.bif", "--no-browser"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | {"DIFFBAYES_TOKEN": TOKEN}, **pipes) as process:
        try:
            client = Client(urlsplit(process.stdout.readline()).port)
            client.ask("edit", revision=0, label="", actions=[["remove", {"variable": "dysp"}]])
            process.send_signal(stop)
            _, said = process.communicate(timeout=100)
        finally:
            process.kill()
    assert "asia.unsaved-2.json" in said
    assert "Traceback" not in said
    assert [len(db.load(name).variables) for name in ("asia.bif", "asia.unsaved-2.json")] == [8, 7]


def test_the_message_names_the_extra_but_a_file_needs_none(tmp_path):
    code = """if True:
        import contextlib, sys
        class Missing:
            def find_spec(name, *_):
                if name in ("starlette", "uvicorn", "anywidget"):
                    raise ModuleNotFoundError(name, name=name)
        sys.meta_path.insert(0, Missing)
        import diffbayes.cli
        for sys.argv[1:] in (["serve", "asia"], ["explore", "asia", "-e", "xray=yes", "-o", "page.html"]):
            with contextlib.suppress(SystemExit):
                diffbayes.cli.main()
        diffbayes.explore()
    """
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert 'pip install ".[serve]"' in said
    assert 'pip install ".[notebook]"' in said
    assert '"evidence":{"xray":"yes"}' in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (
            ["explore", "wide.json", "-o", "page.html"],
            "too large for a file that answers by itself: it has 3,698",
        ),
        (["explore", "asia", "-o", "page.bif"], "ends in .html"),
        (["explore", "-o", "page.html"], "needs a model"),
        (["explore", "misspelled.json"], "No such file"),
        (["explore", "wide.json", "--new"], "exists already"),
        (["explore", "model.txt", "--new"], "cannot tell the format"),
        (["explore", "asia", "-e", "lung=maybe"], "unknown state"),
        (["serve", "asia", "--time-limit", "0"], "positive"),
    ],
)
def test_what_cannot_be_done_is_said(arguments, words, tmp_path):
    db.save(models.lattice(22), "wide.json")
    result = run_cli(*arguments)
    assert result.code == 1
    assert words in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["wide.json"]


def test_a_weak_token_is_refused(monkeypatch):
    monkeypatch.setenv("DIFFBAYES_TOKEN", "secret")
    assert "at least 16" in run_cli("serve", "asia").err
