"""A policy's notes as the episode viewer shows them."""

import base64
from collections.abc import Sequence

import msgspec
import numpy as np

from memobench.core.episode_log import LoggedQuery
from memobench.core.notes import Note, note_picture
from memobench.core.record import EpisodeRecord
from memobench.policies.transport.codec import encode_png


class NoteView(msgspec.Struct):
    name: str
    text: str
    numbers: Sequence[float] = ()
    image: str | None = None
    """A PNG file as a data URL."""


class QueryNotes(msgspec.Struct):
    step: int
    notes: list[NoteView]


def latest_notes(queries: Sequence[LoggedQuery]) -> QueryNotes | None:
    """Returns the notes of the last of these queries that has any."""
    for query in reversed(queries):
        if query.notes:
            return QueryNotes(query.step, [_view(name, note) for name, note in query.notes.items()])
    return None


def notes_at_choices(record: EpisodeRecord, queries: Sequence[LoggedQuery]) -> dict[int, QueryNotes]:
    """Returns the last notes that were made while each checkpoint was open, by the checkpoint's position."""
    found = {}
    for position, checkpoint in enumerate(record.checkpoints):
        if checkpoint.opened is not None:
            # A query at the verdict's own step comes after the verdict, and belongs to the next checkpoint.
            stop = record.steps + record.watch_steps + 1 if checkpoint.step is None else checkpoint.step
            if notes := latest_notes([q for q in queries if checkpoint.opened <= q.step < stop]):
                found[position] = notes
    return found


def _view(name: str, note: Note) -> NoteView:
    if not isinstance(note, np.ndarray):
        return NoteView(name, _text(note))
    if note.ndim < 2 or not note.size:
        numbers = note.ravel().tolist()
        return NoteView(name, ", ".join(map(_text, numbers)), numbers)
    text = " × ".join(map(str, note.shape[:2]))
    if note.dtype != np.uint8 and (finite := note[np.isfinite(note)]).size:
        text += f", from {finite.min():.4g} (black) to {finite.max():.4g} (white)"
    png = base64.b64encode(encode_png(note_picture(note))).decode()
    return NoteView(name, text, image=f"data:image/png;base64,{png}")


def _text(value: str | float) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)
