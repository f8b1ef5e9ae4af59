"""What keeps another web page, or another user of the machine, from reading or changing the model."""

import hmac
from collections.abc import Collection
from urllib.parse import quote

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from diffbayes.explorer.routes import Reply, refusal

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")
_HEADERS = {
    "cache-control": "no-store",
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
}


def response(reply: Reply, media_type: str = "application/json", **headers: str) -> Response:
    own = {name.replace("_", "-"): value for name, value in headers.items()}
    return Response(reply.body, reply.status, _HEADERS | own, media_type)


def page_address(token: str) -> str:
    """From the server's root. A browser sends no fragment, so no log holds it."""
    return f"/#token={quote(token, safe='')}"


class Guard:
    """Lets a request through if it names this server, comes from no other page, and has the token.

    The page at / is the same for every model and holds no secret, so it alone needs no token. The token
    travels in a header, never in a cookie, so a browser does not add it to another page's requests.

    A browser is started with its address on a command line, which every user of the machine can read. So it
    gets /open/`ticket`, which leads to the page with the token, but only once.
    """

    def __init__(self, app: ASGIApp, token: str, hosts: Collection[str], ticket: str | None) -> None:
        self._app = app
        self._authorization = f"Bearer {token}".encode()
        self._hosts = {host.lower() for host in hosts}
        self._page = page_address(token)
        self._ticket = ticket

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._own_response(scope) if scope["type"] == "http" else None
        await (app or self._app)(scope, receive, send)

    def _own_response(self, scope: Scope) -> Response | None:
        """None for a request that may pass."""
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        name, _, port = host.rpartition(":")
        # A page whose own name was pointed at this address still sends that name. A tunnel changes the port.
        if (name if port.isdecimal() else host) not in self._hosts:
            return response(refusal(403, "forbidden", "this is not the server's name; see --allow-host"))
        if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return response(refusal(403, "forbidden", "requests from other pages are refused"))
        if scope["path"].startswith("/open/"):
            return self._redeemed(scope["path"].removeprefix("/open/"))
        given = headers.get("authorization", "").encode("latin-1")
        if scope["path"] != "/" and not hmac.compare_digest(given, self._authorization):
            reply = refusal(401, "forbidden", "the token is missing or wrong")
            return response(reply, www_authenticate="Bearer")
        return None

    def _redeemed(self, ticket: str) -> Response:
        if self._ticket is None or not hmac.compare_digest(ticket.encode(), self._ticket.encode()):
            text = b"This address works only once. Open the one that the command printed."
            return response(Reply(403, text), "text/plain")
        self._ticket = None
        return response(Reply(303, b""), "text/plain", location=self._page)
