"""Compiled kernels on disk, in the folder that Numba chooses but in files of our own.

Numba's files have no checksum, so damaged object code aborts the process, and they go stale when anything
outside the kernel's own source file changes.
"""

import hashlib
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from diffbayes.runtime.atomic import atomic_write

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^ *(?:from|import) (diffbayes[\w.]*)(?: import (\([^)]*|.*))?", re.MULTILINE)
_JIT = re.compile(r"diffbayes\.runtime(?:\.| import .*)jit\b")
_CHECKS_BOUNDS = bool(vars(numba.config)["BOUNDSCHECK"])
_DIGEST_BYTES = hashlib.sha256().digest_size


def kernel_sources() -> dict[str, str]:
    """The text of each module that defines kernels or subroutines, and of all that those import."""
    texts = {}
    for path in _PACKAGE.rglob("*.py"):
        name = ".".join(("diffbayes", *path.parts[len(_PACKAGE.parts) : -1], path.stem))
        with suppress(OSError):  # an editor's lock is a broken link
            texts[name.removesuffix(".__init__")] = path.read_bytes().decode(errors="replace")
    pending, sources = [name for name, text in texts.items() if _JIT.search(text)], {}
    for name in pending:
        if name in texts and name not in sources:
            sources[name] = texts[name]
            for module, members in _IMPORT.findall(texts[name]):
                pending += [module, *(f"{module}.{member}" for member in re.findall(r"\w+", members))]
    return sources


def _sources_stamp() -> str:
    sources = kernel_sources()
    return hashlib.sha256("\0".join(sources[name] for name in sorted(sources)).encode()).hexdigest()[:12]


_STAMP = _sources_stamp()


class KernelCache(FunctionCache):
    """Never fails: what cannot be loaded is compiled, and what cannot be saved is used all the same."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        name = f"{Path(function.__code__.co_filename).stem}.{function.__name__}"
        self._cache_file = _Files(Path(self.cache_path), name, self._impl.locator.get_source_stamp())

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


class _Files:
    """One file for each key, which is a signature and a processor. It holds a digest, then a pickle."""

    def __init__(self, folder: Path, name: str, own_stamp: object) -> None:
        self._folder, self._name, self._own_stamp = folder, name, own_stamp

    def load(self, key: Any) -> Any:
        with suppress(OSError, ImportError, AttributeError):  # the pickle may name a class that has moved
            content = self._path(key).read_bytes()
            digest, pickled = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
            if digest == self._digest(pickled):
                saved_key, compiled = pickle.loads(pickled)
                return compiled if saved_key == key else None
        return None

    def save(self, key: Any, compiled: Any) -> None:
        if _sources_stamp() != _STAMP:  # edited while this process ran, so the code may be of either version
            return
        for path in self._folder.glob("*.nb[ci]"):
            if _STAMP not in path.name:
                with suppress(OSError):
                    path.unlink()
        pickled = dumps((key, compiled))
        with atomic_write(self._path(key)) as stream:
            stream.write(self._digest(pickled) + pickled)

    def _path(self, key: Any) -> Path:
        variant = repr((key, numba.__version__, _CHECKS_BOUNDS, sys.implementation.cache_tag)).encode()
        return self._folder / f"{self._name}.{_STAMP}.{hashlib.sha256(variant).hexdigest()[:12]}.nbc"

    def _digest(self, pickled: bytes) -> bytes:
        return hashlib.sha256(repr(self._own_stamp).encode() + pickled).digest()
