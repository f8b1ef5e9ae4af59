"""The text of a formula. Python's parser reads it, and nothing ever runs it."""

import ast
import keyword
import re
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from diffbayes.errors import NetworkError
from diffbayes.labels import Label

MAX_LENGTH = 20_000
MAX_DEPTH = 100
"""Of operations inside operations. A sum or a product of many terms is one."""
MAX_TERMS = 2000

_SPECIAL = re.compile(rb"""('[^']*'|"[^"]*")|`[^`]+`|[\s#]""")
_CONTEXT = 40
_CHAINS = {ast.Add: "+", ast.Sub: "+", ast.Mult: "*"}


class Syntax:
    """A formula's tree. A name in backticks may hold any other character, and `x[-1]` is `("x", -1)`."""

    def __init__(self, text: str, variable: Label) -> None:
        self.text = text.strip()
        self.variable = variable
        if len(self.text) > MAX_LENGTH:
            raise self.error(f"it has {len(self.text):,} characters, and the limit is {MAX_LENGTH:,}")
        self._source = self.text.encode(errors="replace")
        self.tree = self._parsed(_SPECIAL.sub(_for_python, self._source))
        if _depth(self.tree) > MAX_DEPTH:
            raise self._too_deep()

    def _parsed(self, source: bytes) -> ast.expr:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(source.decode(), mode="eval").body
        except (RecursionError, MemoryError):
            raise self._too_deep() from None
        except (SyntaxError, ValueError) as error:
            if "nested" in (reason := getattr(error, "msg", str(error))):
                raise self._too_deep() from None
            offset = getattr(error, "offset", None) or len(source) + 1
            start = len(source.decode()[: offset - 1].encode())
            word = re.match(rb"\w*", source[start:])
            if word and keyword.iskeyword(name := word[0].decode()):
                reason += f"; if {name!r} is a name, put it in backticks"
            raise self._error_at(reason, start, start + 1) from None

    def _too_deep(self) -> NetworkError:
        return self.error(f"it is past the limits of {MAX_DEPTH} levels and {MAX_TERMS:,} terms in a row")

    def error(self, reason: str, node: ast.AST | None = None) -> NetworkError:
        """With the text around `node`, and a mark under it."""
        if node is None:
            return NetworkError(f"in the formula of {self.variable!r}: {reason}", self.variable)
        return self._error_at(reason, *_span(node))

    def _error_at(self, reason: str, start: int, stop: int) -> NetworkError:
        pieces = (self._source[:start], self._source[start:stop], self._source[stop:])
        before, marked, after = (re.sub(r"[\s\0-\x1f]", " ", p.decode(errors="replace")) for p in pieces)
        lead = before[-_CONTEXT:]
        marked = marked[: 2 * _CONTEXT]
        picture = f"    {lead}{marked}{after[:_CONTEXT]}\n    {' ' * len(lead)}{'^' * max(len(marked), 1)}"
        joint = " At" if reason.endswith("?") else ", at"
        return self.error(f"{reason}{joint} character {len(before) + 1}:\n{picture}")

    def name(self, node: ast.AST) -> Label | None:
        """What `node` names, if it is a name."""
        match node:
            case ast.Name():
                return self._source[slice(*_span(node))].decode().strip("`")
            case ast.Subscript(ast.Name(), ast.UnaryOp(ast.USub(), ast.Constant(int(lag)))) if lag > 0:
                return self.name(node.value), -lag
            case ast.Subscript(ast.Name(), ast.Constant(int(step))):
                return self.name(node.value), step
        return None

    def names(self) -> Iterator[tuple[Label, ast.AST]]:
        """Those that stand for variables or parameters, from left to right, each with its node."""
        pending: list[ast.AST] = [self.tree]
        found = []
        while pending:
            node = pending.pop()
            if (name := self.name(node)) is not None:
                found.append((name, node))
            else:
                function = node.func if isinstance(node, ast.Call) else None
                pending += (child for child in ast.iter_child_nodes(node) if child is not function)
        return iter(sorted(found, key=lambda pair: _span(pair[1])))

    def rewritten(self, changes: Mapping[ast.AST, str]) -> str:
        """The text, with other text for some nodes."""
        source = self._source
        for node in sorted(changes, key=_span, reverse=True):
            start, stop = _span(node)
            source = source[:start] + changes[node].encode() + source[stop:]
        return source.decode()


def spelled(name: Label) -> str:
    """A variable's name as a formula writes it."""
    match name:
        case (str(), int(step)):
            return f"{spelled(name[0])}[{step}]"
        case str() if name.isidentifier() and not keyword.iskeyword(name):
            return name
        case str() if name and "`" not in name:
            return f"`{name}`"
    raise NetworkError(f"a formula cannot name {name!r}: a name must be text without backticks", name)


def chain(node: ast.BinOp) -> list[tuple[ast.operator | None, ast.expr]]:
    """The terms of `a + b - c` or of `a * b * c`, each with the operator before it."""
    kind = _CHAINS.get(type(node.op))
    terms: list[tuple[ast.operator | None, ast.expr]] = [(node.op, node.right)]
    while kind and isinstance(node.left, ast.BinOp) and _CHAINS.get(type(node.left.op)) == kind:
        node = node.left
        terms.append((node.op, node.right))
    return [(None, node.left), *reversed(terms)]


def _depth(tree: ast.AST) -> float:
    """Infinite if a chain is too long."""
    level = [tree]
    depth = 0
    while level:
        depth += 1
        below: list[ast.AST] = []
        for node in level:
            if not isinstance(node, ast.BinOp):
                below += ast.iter_child_nodes(node)
            elif len(terms := chain(node)) > MAX_TERMS:
                return float("inf")
            else:
                below += (term for _, term in terms)
        level = below
    return depth


def _for_python(found: re.Match[bytes]) -> bytes:
    """As many bytes, so that places stay as they are. A comment would hide the lines after it."""
    if found[1]:
        return found[1]
    return {b"`": b"_", b"#": b"?"}.get(found[0][:1], b" ") * len(found[0])


def _span(node: Any) -> tuple[int, int]:
    return node.col_offset, node.end_col_offset
