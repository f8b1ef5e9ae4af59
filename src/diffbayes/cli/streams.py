"""Standard streams that are closed, broken, full, or of an encoding that cannot hold the text."""

import errno
import io
import os
import sys
from typing import Any, NoReturn, TextIO

from diffbayes.runtime.atomic import NamedFile


class _Output(NamedFile):
    """Fails once and then discards, or Python's last flush would report the failure again."""

    failed = False

    def write(self, data: Any) -> int:
        try:
            return len(data) if self.failed else super().write(data)
        except OSError:
            self.failed = True
            if self.fileno() == 2:  # a lost note must not stop the work, and there is nowhere to say so
                return len(data)
            raise


class _ClosedInput(io.RawIOBase):
    def readable(self) -> bool:
        return True

    def fileno(self) -> NoReturn:
        raise OSError(errno.EBADF, os.strerror(errno.EBADF), "standard input")

    def readinto(self, _: Any) -> NoReturn:
        self.fileno()


def guard_streams() -> None:
    """Make a failure of standard input or output an OSError that names it. A caller's own streams stay."""
    # Take the numbers of closed streams, or a file would get one, and with it whatever a library prints.
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    if sys.stdin is None:
        sys.stdin = io.TextIOWrapper(io.BufferedReader(_ClosedInput()), "utf-8")
    if sys.stdout is sys.__stdout__:
        sys.stdout = _guarded(sys.__stdout__, 1, "standard output")
    if sys.stderr is sys.__stderr__:
        sys.stderr = _guarded(sys.__stderr__, 2, "standard error")


def _guarded(stream: io.TextIOWrapper | None, descriptor: int, name: str) -> TextIO:
    if stream is not None and stream.isatty():  # a Windows console is no ordinary file
        stream.reconfigure(errors="backslashreplace")
        return stream
    file = _Output(descriptor, "w", closefd=False)
    file.name = name
    by_line = stream is None or stream.line_buffering or stream.write_through
    encoding = "utf-8" if stream is None else stream.encoding
    return io.TextIOWrapper(io.BufferedWriter(file), encoding, "backslashreplace", line_buffering=by_line)
