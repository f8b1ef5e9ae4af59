"""Compiled kernels on disk, in the folder that Numba chooses but in files of our own.

Numba's files have no checksum, so damaged object code aborts the process, and they are not renewed when a
callee in another file changes.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from diffbayes.runtime.atomic import atomic_write

_SHARED = Path(__file__).parent
_CHECKS_BOUNDS = bool(vars(numba.config)["BOUNDSCHECK"])
_DIGEST_BYTES = hashlib.sha256().digest_size


def _current_stamp(folder: Path) -> str:
    """Of all that a kernel in this folder can depend on: the modules beside it, and the shared ones."""
    paths = sorted({*folder.glob("[!.]*.py"), *_SHARED.glob("[!.]*.py")})
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in paths)).hexdigest()[:12]


_imported_stamp = cache(_current_stamp)


class KernelCache(FunctionCache):
    """Never fails: what cannot be loaded is compiled, and what cannot be saved is used all the same."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source = Path(function.__code__.co_filename)
        self._cache_file = _Files(Path(self.cache_path), f"{source.stem}.{function.__name__}", source.parent)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


class _Files:
    """One file for each key, which is a signature and a processor. It holds a digest, then a pickle."""

    def __init__(self, folder: Path, name: str, sources: Path) -> None:
        self._folder = folder
        self._name = name
        self._sources = sources
        self._stamp = _imported_stamp(sources)

    def load(self, key: Any) -> Any:
        with suppress(OSError, ImportError, AttributeError):  # the pickle may name a class that has moved
            content = self._path(key).read_bytes()
            digest, pickled = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
            if digest == hashlib.sha256(pickled).digest():
                saved_key, compiled = pickle.loads(pickled)
                return compiled if saved_key == key else None
        return None

    def save(self, key: Any, compiled: Any) -> None:
        if _current_stamp(self._sources) != self._stamp:
            return  # edited while this process ran, so the code may be of either version
        for path in self._folder.glob("*.nb[ci]"):
            if self._stamp not in path.name:
                with suppress(OSError):
                    path.unlink()
        pickled = dumps((key, compiled))
        with atomic_write(self._path(key)) as stream:
            stream.write(hashlib.sha256(pickled).digest() + pickled)

    def _path(self, key: Any) -> Path:
        variant = repr((key, numba.__version__, _CHECKS_BOUNDS, sys.implementation.cache_tag)).encode()
        return self._folder / f"{self._name}.{self._stamp}.{hashlib.sha256(variant).hexdigest()[:12]}.nbc"
