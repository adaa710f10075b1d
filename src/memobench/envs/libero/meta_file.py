"""A task's meta file, which holds its checkpoints. A demonstration carries a copy."""

import json
from collections.abc import Collection, Iterable
from typing import NoReturn

import msgspec

from memobench.core.taxonomy import GRANULARITIES, OPERATIONS, Operation
from memobench.envs.libero.goals import Goal, atom_problem
from memobench.envs.libero.text_files import MAX_DEPTH, TaskFileError

MAX_CHECKPOINTS = 100
MAX_ATOMS = 500
"""The limit for all the goals of a meta file together."""


class MemoryLabel(msgspec.Struct, frozen=True):
    """What is remembered at one checkpoint. Both have an entry for each level, from coarse to fine."""

    texts: tuple[str, ...]
    operations: tuple[Operation, ...]


class MetaFile:
    """The parsed JSON of a meta file. Each method validates the part that it returns."""

    def __init__(self, text: str, file: object) -> None:
        self._file, self._atoms = file, 0
        try:
            fields = json.loads(text, object_pairs_hook=self._object)
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, column {error.colno}"
            self._refuse(place, f"This is not JSON ({error.msg}). Correct it.")
        except RecursionError:
            self._refuse("", f"Brackets nest more than {MAX_DEPTH} deep. Flatten them.")
        except ValueError:
            self._refuse("", "A number in it is absurdly long. Correct it.")
        if not isinstance(fields, dict):
            self._refuse("line 1", "Expected an object with memory, operating_type and subtask_goals.")
        self._fields: dict[str, object] = fields
        self._count = len(self._list("memory"))
        if not 1 <= self._count <= MAX_CHECKPOINTS:
            self._refuse("memory", f"It has {self._count} checkpoints. Give 1 to {MAX_CHECKPOINTS}.")

    def memories(self) -> tuple[MemoryLabel, ...]:
        memories = []
        for (place, texts), (at, codes) in zip(
            self._rows("memory"), self._rows("operating_type"), strict=True
        ):
            words = [text.strip() for text in self._levels(place, texts) if isinstance(text, str)]
            if len(words) < len(GRANULARITIES) or not all(words):
                self._refuse(place, "Each of the three must be a text that is not blank. Write it in quotes.")
            if any("\ud800" <= letter <= "\udfff" for text in words for letter in text):
                self._refuse(place, "A \\u escape here is half of a character. Write the character itself.")
            numbers = [_as_integer(code) for code in self._levels(at, codes)]
            operations = [OPERATIONS[n] for n in numbers if n is not None and 0 <= n < len(OPERATIONS)]
            if len(operations) < len(GRANULARITIES):
                self._refuse(at, f"It is {_quoted(codes)}. Give 0 (storage), 1 (update) or 2 (compression).")
            memories.append(MemoryLabel(tuple(words), tuple(operations)))
        return tuple(memories)

    def goals(self, known: Collection[str]) -> tuple[Goal, ...]:
        """Returns each checkpoint's goal. `known` holds the names of the task's objects and regions."""
        if "key_frame" in self._fields:
            self.key_frames()
        return tuple(self._goal(goal, place, known, 1) for place, goal in self._rows("subtask_goals"))

    def key_frames(self) -> tuple[int, ...]:
        return tuple(self._frame(place, frame) for place, frame in self._rows("key_frame"))

    def first_acted_frame(self) -> int:
        key = "timestep_exec_start_idx"
        return 0 if self._fields.get(key) is None else max(0, self._frame(key, self._fields[key]))

    def _refuse(self, place: str, problem: str) -> NoReturn:
        raise TaskFileError(self._file, place, problem) from None

    def _object(self, pairs: Iterable[tuple[str, object]]) -> dict[str, object]:
        fields: dict[str, object] = {}
        for key, value in pairs:
            if key.strip().lower() in fields:
                self._refuse(_quoted(key), "This key is given twice in one object. Keep one.")
            fields[key.strip().lower()] = value
        return fields

    def _list(self, key: str) -> list[object]:
        rows = self._fields.get(key)
        if not isinstance(rows, list):
            found = "It is not a list" if key in self._fields else "This key is missing"
            self._refuse(key, f"{found}. Give a list with an entry for each checkpoint.")
        return rows

    def _rows(self, key: str) -> list[tuple[str, object]]:
        rows = self._list(key)
        if len(rows) != self._count:
            self._refuse(
                key,
                f"Its length is {len(rows)}, and that of memory is {self._count}. "
                "Give each an entry for every checkpoint.",
            )
        return [(f"{key}[{number}]", row) for number, row in enumerate(rows)]

    def _levels(self, place: str, row: object) -> list[object]:
        if not isinstance(row, list) or len(row) != len(GRANULARITIES):
            self._refuse(place, f"It is {_quoted(row)}. Give a list of three: coarse, medium and fine.")
        return row

    def _frame(self, place: str, value: object) -> int:
        frame = _as_integer(value)
        if frame is None or frame < -1:
            self._refuse(place, f"It is {_quoted(value)}. Give a frame's number, or -1 for none.")
        return frame

    def _goal(self, value: object, place: str, known: Collection[str], depth: int) -> Goal:
        if depth > MAX_DEPTH:
            self._refuse(place.partition(".")[0], f"Goals nest more than {MAX_DEPTH} deep. Flatten them.")
        if isinstance(value, list) and value and all(isinstance(word, str) for word in value):
            word, *names = (word.strip().lower() for word in value)
            self._atoms += 1
            if self._atoms > MAX_ATOMS:
                self._refuse(place, f"The goals have more than {MAX_ATOMS} atoms. Split the task.")
            if problem := atom_problem(word, names, known):
                self._refuse(place, problem)
            return Goal(word, tuple(names))
        if isinstance(value, dict) and len(value) == 1:
            ((word, inner),) = value.items()
            listed = isinstance(inner, list) and not any(isinstance(part, str) for part in inner)
            parts = inner if listed else [inner]
            if (word in ("and", "or") and listed and parts) or (word == "not" and len(parts) == 1):
                goals = (self._goal(p, f"{place}.{word}[{n}]", known, depth + 1) for n, p in enumerate(parts))
                return Goal(word, parts=tuple(goals))
        raise TaskFileError(
            self._file,
            place,
            f'{_quoted(value)} is not a goal. Write an atom such as ["on", "cup_1", "plate_1"], '
            '{"and": [GOALS]}, {"or": [GOALS]} or {"not": GOAL}.',
        )


def _as_integer(value: object) -> int | None:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if type(value) is int else None


def _quoted(value: object) -> str:
    try:
        text = json.dumps(value)
    except RecursionError:
        text = "[[[..."
    return text if len(text) <= 80 else f"{text[:77]}..."
