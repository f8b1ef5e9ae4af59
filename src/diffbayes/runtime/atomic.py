"""Writing a file so that it is either whole or untouched."""

import errno
import io
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO


class NamedFile(io.FileIO):
    """A file whose failed writes say which it is, as a failed `open` does."""

    def write(self, data: Any) -> int:
        with self._naming_errors():
            return super().write(data)

    def close(self) -> None:
        with self._naming_errors():  # a network drive may report a full disk only now
            super().close()

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            error.filename = self.name
            raise


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only if the block ends without an error."""
    if os.path.exists(path) and not os.path.isfile(path):
        # A pipe or device must not be replaced; a folder raises here.
        with io.BufferedWriter(NamedFile(os.fspath(path), "w")) as stream:
            yield stream
        return
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such folder", str(Path(path).parent))
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.part")
    try:
        with io.BufferedWriter(NamedFile(str(draft), "x")) as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
        os.replace(draft, target)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """A hidden folder inside the empty one at `path`. Its files move out only if the block ends well."""
    if any(path.iterdir()):
        raise OSError(errno.ENOTEMPTY, "The folder is not empty", str(path))
    draft = path.resolve() / f".{os.urandom(8).hex()}.part"
    draft.mkdir()
    try:
        yield draft
        for file in list(draft.glob("[!.]*")):
            file.rename(path / file.name)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
