"""The HTTP server, for the explorer's page and for other programs."""

import asyncio
import errno
import json
import socket
from collections.abc import Collection
from functools import partial

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route as Path
from starlette.types import ASGIApp

from diffbayes.errors import bytes_text
from diffbayes.explorer.answers import query
from diffbayes.explorer.guard import LOOPBACK_NAMES, Guard, response
from diffbayes.explorer.page import served_page
from diffbayes.explorer.routes import ASKING, EXPLORING, Reply, Route, openapi, refusal
from diffbayes.explorer.session import Session
from diffbayes.explorer.workers import Workers

MAX_BODY = 8_000_000
_SMALL_BODY = 20_000
_GONE = refusal(499, "failed", "the request was cancelled")


def application(
    session: Session,
    token: str,
    hosts: Collection[str] = (),
    *,
    explores: bool = False,
    ticket: str | None = None,
) -> ASGIApp:
    """Only a server that `explores` has the page, and the routes that change and save the model."""
    routes = EXPLORING if explores else ASKING
    workers = Workers(session.time_limit)

    async def answer(route: Route, request: Request) -> Response:
        try:
            body = await _body(request)
        except ClientDisconnect:
            return response(_GONE)
        work = partial(route, session, body)
        if route.changes:
            return response(await run_in_threadpool(work))
        if route.function is query and len(body) < _SMALL_BODY and session.version(None).is_instant:
            return response(work())  # handing it to a thread would take longer
        task = asyncio.create_task(workers.run(work))
        gone = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([task, gone], return_when=asyncio.FIRST_COMPLETED)
            return response(task.result() if task.done() else _GONE)
        finally:
            task.cancel()
            gone.cancel()

    async def fixed(made: Response, _: Request) -> Response:
        return made

    paths = [
        Path(
            f"/api/{name}", partial(answer, route), methods=["POST"] if route.takes_body else ["GET", "POST"]
        )
        for name, route in routes.items()
    ]
    description = response(Reply(200, json.dumps(openapi(routes)).encode()))
    paths.append(Path("/openapi.json", partial(fixed, description)))
    paths.append(Path("/api/health", partial(fixed, response(Reply(200, b"{}")))))
    if explores:
        page = response(Reply(200, served_page().encode()), "text/html", x_frame_options="DENY")
        paths.append(Path("/", partial(fixed, page)))
    app = Starlette(routes=paths, exception_handlers={HTTPException: _refused, Exception: _refused})
    return Guard(app, token, [*LOOPBACK_NAMES, *hosts], ticket)


async def _body(request: Request) -> bytes:
    pieces = []
    size = 0
    if int(request.headers.get("content-length", 0)) <= MAX_BODY:
        async for piece in request.stream():
            if (size := size + len(piece)) > MAX_BODY:
                break
            pieces.append(piece)
        else:
            return b"".join(pieces)
    raise HTTPException(413, f"a request may have {bytes_text(MAX_BODY)} at most", {"connection": "close"})


async def _refused(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return response(refusal(error.status_code, "invalid", error.detail), **(error.headers or {}))
    return response(refusal(500, "failed", "the server failed; its terminal says why"))


def listening(host: str, port: int) -> socket.socket:
    """Port 0 is any free one."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        bound = socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        reason = "the port is taken" if error.errno == errno.EADDRINUSE else error.strerror
        raise OSError(f"cannot listen on {host}, port {port}: {reason}") from None
    # asyncio sends small writes at once only if a socket names its protocol. Otherwise a reply waits 40 ms.
    return socket.socket(family, kind, protocol, bound.detach())


def server(app: ASGIApp) -> uvicorn.Server:
    return uvicorn.Server(
        uvicorn.Config(
            app,
            log_level="warning",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws="none",
            lifespan="off",
            timeout_graceful_shutdown=1,
        )
    )
