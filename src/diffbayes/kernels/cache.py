"""Compiled kernels on disk, in files of our own.

Numba's files have no checksum, so damaged object code aborts the process. They are not renewed when a callee
in another file changes, and not read from a folder that cannot be written.
"""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from diffbayes.runtime.atomic import atomic_write

_SHARED = Path(__file__).parent
_DIGEST_BYTES = hashlib.sha256().digest_size


def _short_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


@cache
def _stamp(folder: Path) -> str:
    """Of all that a kernel in this folder can depend on: the modules beside it, and the shared ones."""
    paths = sorted({*folder.glob("[!.]*.py"), *_SHARED.glob("[!.]*.py")})
    return _short_digest(b"\0".join(path.read_bytes() for path in paths))


def _folders(sources: Path) -> list[Path]:
    """Where the kernels of these sources are looked for. The first that can be written gets new ones."""
    own = Path("diffbayes", f"{sources.name}-{_short_digest(os.fsencode(sources))}")
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [chosen / own]
    home = (
        os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.cache")
    )
    return [sources / "__pycache__", *([home / own] if os.path.isabs(home) else [])]


class KernelFiles:
    """One for each variant of a kernel, such as a signature on a processor. Each starts with a digest.

    Never fails: what cannot be loaded is compiled, and what cannot be saved is used all the same.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        source = Path(function.__code__.co_filename)
        self._sources = source.parent
        self.folders = _folders(source.parent)
        self._prefix = f"{source.stem}.{function.__name__}.{_stamp(source.parent)}"

    def exist(self) -> bool:
        with suppress(OSError):
            return any(any(folder.glob(f"{self._prefix}.*.nbc")) for folder in self.folders)
        return False

    def load(self, variant: str) -> bytes | None:
        for folder in self.folders:
            with suppress(OSError):
                content = (folder / self._name(variant)).read_bytes()
                if content[:_DIGEST_BYTES] == hashlib.sha256(content[_DIGEST_BYTES:]).digest():
                    return content[_DIGEST_BYTES:]
        return None

    def save(self, variant: str, content: bytes) -> None:
        for folder in self.folders:
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                with atomic_write(folder / self._name(variant)) as stream:
                    stream.write(hashlib.sha256(content).digest() + content)
                for path in folder.glob("*.nb[ci]"):
                    if _stamp(self._sources) not in path.name:
                        path.unlink(missing_ok=True)
                return

    def _name(self, variant: str) -> str:
        return f"{self._prefix}.{_short_digest(variant.encode())}.nbc"
