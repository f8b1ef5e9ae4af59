"""A server on a thread of this process, and a browser for its page."""

import http.client
import json
import shutil
import threading
from contextlib import contextmanager
from types import SimpleNamespace

from diffbayes.explorer.saving import ModelFile
from diffbayes.explorer.server import application, listening, server
from diffbayes.explorer.session import Session

TOKEN = "a-token-for-the-tests"
TICKET = "a-ticket-for-the-tests"
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


class Client:
    def __init__(self, port, session=None):
        self.port = port
        self.session = session
        self.url = f"http://127.0.0.1:{port}/#token={TOKEN}"

    def send(self, path, body=None, **headers):
        """The connection, from which the response can be read. A header that is None is left out."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        headers = {"authorization": f"Bearer {TOKEN}"} | {k.replace("_", "-"): v for k, v in headers.items()}
        sent = json.dumps(body) if isinstance(body, dict) else body
        given = {name: value for name, value in headers.items() if value is not None}
        connection.request("GET" if body is None else "POST", path, sent, given)
        return connection

    def request(self, path, body=None, **headers):
        connection = self.send(path, body, **headers)
        response = connection.getresponse()
        text = response.read().decode()
        connection.close()
        content = json.loads(text) if "json" in response.headers["content-type"] else text
        return SimpleNamespace(status=response.status, content=content, headers=response.headers)

    def ask(self, route, /, **body):
        reply = self.request(f"/api/{route}", body)
        assert reply.status == 200, reply.content
        return reply.content


@contextmanager
def serving(model, case=None, *, path=None, explores=True, hosts=(), **limits):
    session = Session(model, case, file=path and ModelFile(path), **limits)
    with listening("127.0.0.1", 0) as listener:
        running = server(application(session, TOKEN, hosts, explores=explores, ticket=TICKET))
        thread = threading.Thread(target=running.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield Client(listener.getsockname()[1], session)
        finally:
            running.should_exit = running.force_exit = True
            thread.join()


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS)
