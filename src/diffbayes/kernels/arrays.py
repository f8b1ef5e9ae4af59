"""The annotations from which a kernel's signature is read.

An array is `Annotated[np.ndarray, dtype, axes]`, and is in C order. With a tuple of dtypes, the kernel is
compiled for each. A digit in a name here is the number of axes, if there are several.
"""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Annotated, Any, get_args, get_origin

import numpy as np

Floats = Annotated[np.ndarray, np.float64, 1]
Floats2 = Annotated[np.ndarray, np.float64, 2]
Floats3 = Annotated[np.ndarray, np.float64, 3]
Singles2 = Annotated[np.ndarray, np.float32, 2]
Ints = Annotated[np.ndarray, np.int64, 1]
Ints2 = Annotated[np.ndarray, np.int64, 2]
Codes = Annotated[np.ndarray, np.int32, 1]
Codes2 = Annotated[np.ndarray, np.int32, 2]
Bytes2 = Annotated[np.ndarray, np.int8, 2]
Words = Annotated[np.ndarray, np.uint64, 1]
Words2 = Annotated[np.ndarray, np.uint64, 2]
Flags = Annotated[np.ndarray, np.bool_, 1]

SCALARS: dict[Any, Any] = {int: np.int64, float: np.float64, bool: np.bool_}


class _Record(np.void):  # type: ignore[misc]  # as np.record does
    def __getattribute__(self, name: str) -> Any:
        try:
            return self[name]
        except (IndexError, ValueError):
            return super().__getattribute__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


def record(fields: list[Any]) -> np.dtype:
    """A dtype whose fields are attributes in Python too, as in a kernel, even if named `size` or `sum`."""
    return np.dtype((_Record, fields))


def members_of(annotation: Any) -> tuple[Any, ...] | None:
    """Those of a tuple, named or not; None for anything else."""
    if get_origin(annotation) is tuple:
        return get_args(annotation)
    return tuple(annotation.__annotations__.values()) if hasattr(annotation, "_fields") else None


def conformed(value: Any, annotation: Any, write_backs: list[Callable[[], None]]) -> Any:
    """The value in its declared type. If that takes a copy, `write_backs` gets a call that updates it."""
    if (members := members_of(annotation)) is not None:
        parts = [conformed(*pair, write_backs) for pair in zip(value, members, strict=True)]
        return annotation(*parts) if hasattr(annotation, "_fields") else tuple(parts)
    if get_origin(annotation) is not Annotated:
        if annotation in SCALARS:
            return np.asarray(value).astype(SCALARS[annotation], casting="same_kind")[()]
        return value
    _, declared, axes = get_args(annotation)
    dtypes = declared if isinstance(declared, tuple) else (declared,)
    dtype = next((each for each in dtypes if np.can_cast(value.dtype, each)), dtypes[-1])
    array = np.require(value, dtype, ["C", "A", "E"])
    if array.ndim != axes or not (np.can_cast(value.dtype, dtype) or np.array_equal(array, value)):
        raise TypeError(f"a kernel takes {axes} axes of {declared}, not {value.ndim} of {value.dtype}")
    if not array.flags.writeable:  # Numba takes that for another type, though a kernel only reads it
        interface = array.__array_interface__ | {"data": (array.ctypes.data, False)}
        return np.asarray(SimpleNamespace(__array_interface__=interface, base=array)).view(dtype)
    if value.flags.writeable and not np.may_share_memory(array, value):
        write_backs.append(functools.partial(_write_changes, value, array))
    return array


def _write_changes(original: np.ndarray, copy: np.ndarray) -> None:
    np.copyto(original, copy, casting="unsafe", where=copy != original)
