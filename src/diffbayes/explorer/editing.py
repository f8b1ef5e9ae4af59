"""The page's own requests: to open the model, to change it, to save it, and to be remembered."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import validate_call

from diffbayes.explorer.edits import Edits
from diffbayes.explorer.outline import Message, Outline, outline
from diffbayes.explorer.session import Session, Version, View
from diffbayes.labels import Labels
from diffbayes.network import NetworkBuilder

_ACTIONS = Labels([name for name in vars(Edits) if not name.startswith("_")], "action")


@dataclass
class Nothing(Message):
    pass


@dataclass
class Revision(Message):
    revision: int


@dataclass
class Edit(Revision):
    label: str
    """What to call it when it is undone."""
    actions: list[tuple[str, dict[str, Any]]]
    """Each with its arguments. All are made, or none."""


@dataclass
class Save(Revision):
    name: str
    accepted: list[str]
    """The losses that the user has agreed to."""


@dataclass
class Opened(Message):
    model: Outline
    revision: int
    editable: bool
    folder: str | None
    """Where it can be saved, if anywhere."""
    file: str | None
    stem: str
    """For its name, while it has no file."""
    saved: bool
    undo: str | None
    redo: str | None
    view: View


@dataclass
class Saved(Message):
    losses: list[str]
    """If there are any, nothing was written."""
    opened: Opened


def opened(session: Session, _: Nothing) -> Opened:
    """The model, with all that its page last showed."""
    with session.lock:
        revision, version = session.current
        file = session.file
        return Opened(
            model=outline(version.model),
            revision=revision,
            editable=session.is_editable,
            folder=str(file.folder) if file else None,
            file=file.name if file else None,
            stem=file.stem if file else "model",
            saved=session.is_saved,
            undo=version.label if len(session.done) > 1 else None,
            redo=session.undone[-1].label if session.undone else None,
            view=session.view,
        )


def remember(session: Session, view: View) -> Nothing:
    """Keep what the page shows."""
    session.view = view
    return Nothing()


def edit(session: Session, asked: Edit) -> Opened:
    """Change the model."""

    def change(builder: NetworkBuilder, version: Version) -> None:
        for name, arguments in asked.actions:
            _checked(_ACTIONS.spelled(name))(Edits(builder, version), **arguments)

    session.edit(asked.revision, asked.label, change)
    return opened(session, Nothing())


def undo(session: Session, asked: Revision) -> Opened:
    """Take the last change back."""
    session.undo(asked.revision)
    return opened(session, Nothing())


def redo(session: Session, asked: Revision) -> Opened:
    """Make the change again that was last taken back."""
    session.redo(asked.revision)
    return opened(session, Nothing())


def save(session: Session, asked: Save) -> Saved:
    """Write the model to its own file, or to a new one in its folder."""
    return Saved(session.save(asked.revision, asked.name, asked.accepted), opened(session, Nothing()))


@cache
def _checked(action: str) -> Any:
    return validate_call(vars(Edits)[action])
