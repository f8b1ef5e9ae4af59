"""The files that the editor may write: the model's own, and new ones in its folder."""

import hashlib
import os
import re
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from diffbayes.errors import FormatError, brief
from diffbayes.explorer.collecting import collected_warnings
from diffbayes.explorer.outline import Model
from diffbayes.formats.files import format_of
from diffbayes.runtime.atomic import atomic_write
from diffbayes.storage import save

# No folder, drive, stream, hidden file or device, on any system.
_PLAIN_NAME = re.compile(r'(?!\.|(con|prn|aux|nul|com\d|lpt\d)\.)[^\x00-\x1f/\\:*?"<>|]{1,200}', re.I)
_OTHERS_SETTINGS = "the comments in this file, and other programs' settings such as colours, are not kept"


class ConflictError(ValueError):
    """What was to be changed is no longer as the asker saw it."""


class ModelFile:
    """Make it before the file is read, so that no change in between goes unnoticed."""

    def __init__(self, path: Path | None, stem: str = "model") -> None:
        self.folder = Path.cwd() if path is None else path.absolute().parent
        self.name = None if path is None else path.name
        self.stem = stem if path is None else path.name.lstrip(".").partition(".")[0][:100]
        """For the names of new files."""
        self._digest = None if path is None else _digest(path)
        self._is_ours = False

    def save(self, model: Model, name: str, accepted: list[str]) -> list[str]:
        """Gives what would be lost, and then writes nothing, unless all of that is `accepted`."""
        is_own = name == self.name
        path = self.folder / name
        if not (is_own or _PLAIN_NAME.fullmatch(name)):
            raise PermissionError(f"{brief(name)} is no plain name; files go in the model's own folder")
        self._refuse_overwrite(path, is_own)
        with TemporaryDirectory() as folder, collected_warnings() as losses:
            draft = Path(folder, name)
            try:
                save(model, draft)
            except FormatError as error:
                error.path = name
                raise
            content = draft.read_bytes()
        if is_own and self._digest and not self._is_ours and format_of(name) != "json":
            losses.append(_OTHERS_SETTINGS)
        if not set(losses) <= set(accepted):
            return losses
        with atomic_write(path) as stream:
            stream.write(content)
            self._refuse_overwrite(path, is_own)
        self.name = name
        self._digest = hashlib.sha256(content).digest()
        self._is_ours = True
        return []

    def rescue(self, model: Model) -> Path:
        """Write unsaved work to a new file. If the folder will not take it, a temporary one does."""
        names = (f"{self.stem}.unsaved{f'-{n}' if n > 1 else ''}.json" for n in count(1))
        name = next(name for name in names if not os.path.lexists(self.folder / name))
        with collected_warnings():
            try:
                save(model, path := self.folder / name)
            except OSError:
                save(model, path := Path(mkdtemp(prefix="diffbayes-"), name))
        return path

    def _refuse_overwrite(self, path: Path, is_own: bool) -> None:
        if not os.path.lexists(path):
            return
        if not is_own:
            raise ConflictError(f"there is already a file {path.name}; choose another name")
        if self._digest is None or _digest(path) != self._digest:
            raise ConflictError(f"{path.name} has changed since it was opened; save under another name")


def _digest(path: Path) -> bytes | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
