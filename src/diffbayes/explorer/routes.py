"""The requests that a server and a notebook answer alike: JSON in, and a status and JSON out."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_type_hints

from pydantic import TypeAdapter, ValidationError

from diffbayes import __version__
from diffbayes.errors import ImpossibleEvidenceError
from diffbayes.explorer import answers, definitions, editing, reasons
from diffbayes.explorer.outline import Message, Outline, outline
from diffbayes.explorer.saving import ConflictError
from diffbayes.explorer.session import Session

Cause = Literal["invalid", "impossible", "costly", "conflict", "forbidden", "failed"]
_CAUSES: tuple[tuple[type[Exception], int, Cause], ...] = (
    (ImpossibleEvidenceError, 422, "impossible"),
    (ConflictError, 409, "conflict"),
    (ValueError, 400, "invalid"),
    (MemoryError, 422, "costly"),
    (TimeoutError, 422, "costly"),
    (PermissionError, 403, "forbidden"),
    (OSError, 500, "failed"),
)
_MOST_FAULTS = 3


@dataclass
class Refusal(Message):
    cause: Cause
    message: str


class Reply(NamedTuple):
    status: int
    body: bytes


def refusal(status: int, cause: Cause, message: str) -> Reply:
    return Reply(status, json.dumps(vars(Refusal(cause, message))).encode())


class Route:
    """The function's annotations give the types of its request and of its answer."""

    def __init__(self, function: Callable[[Session, Any], Any], *, changes: bool = False) -> None:
        self.function = function
        self.changes = changes
        """Whether it may change something, so that it must run once and to its end."""
        _, *asked, self._answered = get_type_hints(function).values()
        self._asked = asked[0]
        self.takes_body = self._asked is not editing.Nothing

    @cached_property
    def request(self) -> TypeAdapter[Any]:
        return TypeAdapter(self._asked)

    @cached_property
    def response(self) -> TypeAdapter[Any]:
        return TypeAdapter(self._answered)

    def __call__(self, session: Session, body: bytes | str) -> Reply:
        try:
            answer = self.function(session, self.request.validate_json(body or "{}"))
        except ValidationError as error:
            faults = error.errors(include_input=False)[:_MOST_FAULTS]
            texts = (f"{'.'.join(map(str, each['loc'])) or 'the request'}: {each['msg']}" for each in faults)
            return refusal(400, "invalid", "; ".join(texts))
        except (ValueError, MemoryError, OSError) as error:
            status, cause = next((s, c) for kind, s, c in _CAUSES if isinstance(error, kind))
            return refusal(status, cause, getattr(error, "strerror", None) or str(error) or "out of memory")
        return Reply(200, self.response.dump_json(answer))


def model(session: Session, _: editing.Nothing) -> Outline:
    """The variables, with their states and parents."""
    return outline(session.model)


ASKING = {
    "model": Route(model),
    "query": Route(answers.query),
    "batch": Route(answers.batch),
    "interval": Route(reasons.interval),
    "why": Route(reasons.why),
    "sensitivity": Route(reasons.sensitivity),
    "next": Route(reasons.next_observation),
}
EXPLORING = ASKING | {
    "open": Route(editing.opened),
    "definition": Route(definitions.definition),
    "remember": Route(editing.remember, changes=True),
    "edit": Route(editing.edit, changes=True),
    "undo": Route(editing.undo, changes=True),
    "redo": Route(editing.redo, changes=True),
    "save": Route(editing.save, changes=True),
}


def openapi(routes: dict[str, Route]) -> dict[str, Any]:
    types: list[tuple[Any, Any, TypeAdapter[Any]]] = [("refusal", "serialization", TypeAdapter(Refusal))]
    for name, route in routes.items():
        types.append((name, "serialization", route.response))
        if route.takes_body:
            types.append((name, "validation", route.request))
    schemas, shared = TypeAdapter.json_schemas(types, ref_template="#/components/schemas/{model}")

    def content(name: str, mode: Any, description: str) -> dict[str, Any]:
        return {"description": description, "content": {"application/json": {"schema": schemas[name, mode]}}}

    paths = {}
    for name, route in routes.items():
        responses = {
            "200": content(name, "serialization", "The answer."),
            "default": content("refusal", "serialization", "Why there is no answer."),
        }
        operation = {"operationId": name, "summary": route.function.__doc__, "responses": responses}
        if route.takes_body:
            operation["requestBody"] = content(name, "validation", "The question.")
        paths[f"/api/{name}"] = {"post" if route.takes_body else "get": operation}
    return {
        "openapi": "3.1.0",
        "info": {"title": "diffbayes", "version": __version__},
        "paths": paths,
        "security": [{"token": []}],
        "components": {
            "schemas": shared["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
