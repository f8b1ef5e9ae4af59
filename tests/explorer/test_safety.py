"""Each refusal, against a server that the test starts."""

import queue
import select
import time

import pytest

import diffbayes as db
from diffbayes.contraction.planning import planner
from diffbayes.explorer import answers, workers
from diffbayes.explorer.routes import EXPLORING
from diffbayes.explorer.server import MAX_BODY
from diffbayes.runtime.cancelling import CancelledError
from tests.explorer import models
from tests.explorer.serving import TICKET, TOKEN, serving

ASIA = db.examples.asia()
REMOVAL = {"revision": 0, "label": "", "actions": [["remove", {"variable": "xray"}]]}


@pytest.fixture(scope="module")
def asia():
    with serving(ASIA, hosts=["Models.test"]) as client:
        yield client
        assert client.session.model is ASIA


@pytest.mark.parametrize(
    "token", [None, "", "Bearer ", "Bearer wrong", f"Bearer {TOKEN}x", TOKEN, "Bearer é"]
)
def test_no_route_answers_without_the_token(asia, token):
    for path in (*(f"/api/{name}" for name in EXPLORING), "/openapi.json", "/api/health", "//api/open"):
        assert asia.request(path, REMOVAL, authorization=token).status == 401


def test_the_token_is_taken_from_no_cookie_and_no_address(asia):
    reply = asia.request(f"/api/open?token={TOKEN}", authorization=None, cookie=f"token={TOKEN}")
    assert reply.status == 401


def test_the_ticket_leads_to_the_token_only_once(asia):
    assert asia.request(f"/open/{TICKET}", authorization=None, host="other.test").status == 403
    tickets = ["", "wrong", "%C3%A9", TICKET, TICKET, "None"]
    replies = [asia.request(f"/open/{ticket}", authorization=None) for ticket in tickets]
    assert [reply.status for reply in replies] == [403, 403, 403, 303, 403, 403]
    assert [reply.headers["location"] for reply in replies if TOKEN in str(reply.headers)] == [
        f"/#token={TOKEN}"
    ]


def test_the_page_holds_nothing_of_the_model_and_cannot_be_framed(asia):
    page = asia.request("/", authorization=None)
    assert page.status == 200
    assert "bronc" not in page.content
    assert TOKEN not in page.content
    assert page.headers["x-frame-options"] == "DENY"


@pytest.mark.parametrize(
    "host", ["other.test", "other.test:80", "127.0.0.1.other.test", "localhost@other.test", ""]
)
def test_another_name_for_the_server_is_refused(asia, host):
    assert asia.request("/api/edit", REMOVAL, host=host).status == 403
    assert asia.request("/", host=host).status == 403


@pytest.mark.parametrize("host", ["localhost:9", "[::1]:9", "[::1]", "models.TEST"])
def test_its_own_names_are_taken_with_any_port(asia, host):
    assert asia.request("/api/query", {}, host=host, origin=f"http://{host.lower()}").status == 200


@pytest.mark.parametrize("origin", ["http://other.test", "http://127.0.0.1:1", "null", ""])
def test_another_page_is_refused_even_with_the_token(asia, origin):
    reply = asia.request("/api/edit", REMOVAL, origin=origin)
    assert reply.status == 403
    assert "access-control-allow-origin" not in reply.headers


def test_a_server_for_programs_can_change_nothing():
    with serving(ASIA, explores=False) as client:
        for path in ("/", "/api/edit", "/api/save", "/api/remember", "/api/open"):
            assert client.request(path, REMOVAL).status == 404


@pytest.mark.parametrize("action", ["__init__", "_own", "build"])
def test_only_the_editors_actions_can_be_called(asia, action):
    reply = asia.request("/api/edit", REMOVAL | {"actions": [[action, {}]]})
    assert "unknown action" in reply.content["message"]


def test_a_large_request_is_refused_before_it_is_read(asia):
    reply = asia.request("/api/query", b"", content_length=str(MAX_BODY + 1))
    assert (reply.status, reply.content["message"]) == (413, "a request may have 8 MB at most")


def test_a_request_without_a_length_is_cut_off(asia):
    connection = asia.send("/api/query", b"", transfer_encoding="chunked")
    connection.send(b"%x\r\n%b" % (MAX_BODY + 1, b" " * (MAX_BODY + 1)))
    assert connection.getresponse().status == 413
    connection.close()


def test_a_batch_whose_answer_would_be_huge_is_refused(asia):
    reply = asia.request("/api/batch", {"cases": [{}] * (answers.MAX_BATCH_NUMBERS // 16)})
    assert (reply.status, reply.content["cause"]) == (422, "costly")


def test_a_costly_query_is_refused_with_its_estimate():
    with serving(models.lattice(30), memory_limit=5e7, time_limit=1) as client:
        reply = client.request("/api/query", {})
        assert (reply.status, reply.content["cause"]) == (422, "costly")
        assert client.ask("query", targets=["0"])["marginals"]["0"]


def test_a_variable_that_is_too_costly_to_ask_about_can_be_removed():
    net = models.lattice(30)
    last = str(net.variables[-1])
    with serving(net, memory_limit=5e7, time_limit=1) as client:
        assert client.request("/api/query", {"targets": [last]}).content["cause"] == "costly"
        client.ask("edit", revision=0, label="", actions=[["remove", {"variable": last}]])
        assert client.session.model.variables == net.variables[:-1]


def test_many_short_queries_in_one_request_meet_the_limit_too():
    with serving(ASIA, time_limit=0.02) as client:
        reply = client.request("/api/batch", {"cases": [{}] * 50_000, "targets": []})
    assert reply.content == {"cause": "costly", "message": "this takes longer than the limit of 0.02 s"}


def test_costly_queries_block_no_other_and_stop_when_their_clients_leave(monkeypatch):
    started, ended, query = queue.Queue(), queue.Queue(), db.Engine.query

    def watched_query(engine, evidence, targets):
        if targets:
            time.sleep(workers._PATIENCE * 1.2)  # as if a busy machine held it up
            return query(engine, evidence, targets)
        started.put(None)
        try:
            return query(engine, evidence, targets)
        except CancelledError:
            ended.put(None)
            raise

    monkeypatch.setattr(workers, "SLOTS", 1)
    monkeypatch.setattr(planner, "_CASE_EFFORT", 1e7)  # a better plan is of no use here
    monkeypatch.setattr(db.Engine, "query", watched_query)
    with serving(models.lattice(26), memory_limit=1e8, time_limit=1e9) as client:
        client.session.version(None).prepare()
        costly = [client.send("/api/query", {}) for _ in range(3)]  # more than both kinds of slot together
        for _ in costly:
            started.get(timeout=100)
        assert client.ask("query", targets=["0"])["marginals"]["0"]
        assert not select.select([each.sock for each in costly], [], [], 0)[0]
        for each in reversed(costly):
            each.close()
        for _ in costly:
            ended.get(timeout=100)


@pytest.mark.parametrize(
    "name",
    [
        "../out.json",
        "inner/new.json",
        "inner\\new.json",
        "{tmp}/out.json",
        ".hidden.json",
        "nul.json",
        "a\0.json",
        "",
    ],
)
def test_nothing_is_written_outside_the_models_folder(tmp_path, name):
    (tmp_path / "models" / "inner").mkdir(parents=True)
    with serving(ASIA, path=tmp_path / "models" / "asia.json") as client:
        reply = client.request(
            "/api/save", {"revision": 0, "name": name.format(tmp=tmp_path), "accepted": []}
        )
    assert reply.status == 403
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_no_other_file_is_overwritten_or_written_through_a_link(tmp_path):
    folder = tmp_path / "models"
    folder.mkdir()
    (folder / "other.json").write_text("mine")
    (folder / "link.json").symlink_to(tmp_path / "beyond.json")
    with serving(ASIA, path=folder / "asia.json") as client:
        for name, status in [("other.json", 409), ("link.json", 409), ("script.py", 400)]:
            assert client.request("/api/save", {"revision": 0, "name": name, "accepted": []}).status == status
    assert (folder / "other.json").read_text() == "mine"
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["link.json", "models", "other.json"]
