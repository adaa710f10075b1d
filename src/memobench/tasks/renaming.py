"""Rewrites every name and text of a finished episode in one way, so that it stays the same episode."""

import copy
import dataclasses
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, cast

import msgspec

from memobench.core.scene import Body, Scene, Shape
from memobench.tasks.checkpoint import Checkpoint, CheckpointTemplate, QuestionFunction
from memobench.tasks.episode_spec import EpisodeSpec
from memobench.tasks.event_log import IndexedEvents, Log
from memobench.tasks.nominal_state import Animation


def renamed(spec: EpisodeSpec, rewrite: Callable[[str], str], bodies: Mapping[str, Body]) -> EpisodeSpec:
    """Returns a copy of the episode in which each string has gone through `rewrite`.

    Channels, labels, facts and texts all change together, so everything still refers to what it did. The seed
    and the names of the checkpoints stay, since results are paired and stored by them.

    Args:
        spec: The episode, which is not changed.
        rewrite: Gives the new form of a name or a text. It must keep different names different.
        bodies: What takes the place of some bodies, by their present names. Each has its new name already.
    """
    converted: EpisodeSpec = _Renamer(rewrite, bodies).convert(spec)
    return dataclasses.replace(converted, seed=spec.seed)


class _Renamer:
    """Copies the parts of one episode. What is shared in the original is shared in the copy."""

    def __init__(self, rewrite: Callable[[str], str], bodies: Mapping[str, Body]) -> None:
        self._rewrite, self._bodies = cache(rewrite), bodies
        self._copies: dict[int, Any] = {}
        """By the id of the original."""
        self._originals: dict[str | int, Any] = {}
        """By the new string, or by the id of the copy."""
        self._events = IndexedEvents()

    def convert(self, value: Any) -> Any:
        if isinstance(value, str):
            self._originals.setdefault(new := self._rewrite(value), value)
            return new
        if type(value) in (tuple, list, set, frozenset):
            return type(value)(map(self.convert, value))
        if type(value) is dict:
            return {self.convert(key): self.convert(each) for key, each in value.items()}
        if isinstance(value, IndexedEvents):  # Each decision holds a start of the episode's one log.
            for event in value[len(self._events) :]:
                self._events.append(self.convert(event))
            return self._events[: len(value)]
        if not isinstance(value, msgspec.Struct) and not dataclasses.is_dataclass(type(value)):
            return value
        if id(value) not in self._copies:
            self._copies[id(value)] = made = self._copy(value)
            self._originals[id(made)] = value
        return self._copies[id(value)]

    def restore(self, value: Any) -> Any:
        """Returns a logged value as the task function wrote it."""
        if type(value) in (tuple, list, set, frozenset):
            return type(value)(map(self.restore, value))
        if type(value) is dict:
            return {self.restore(key): self.restore(each) for key, each in value.items()}
        return self._originals.get(value if isinstance(value, str) else id(value), value)

    def _copy(self, value: Any) -> Any:
        match value:
            case Body() if value.name in self._bodies:
                return self._bodies[value.name]
            case Shape():
                return msgspec.structs.replace(value, light=self._rewrite(value.light))
            case Scene():
                return msgspec.structs.replace(
                    value, bodies=self.convert(value.bodies), cards=self.convert(value.cards)
                )
            case msgspec.Struct():
                return msgspec.structs.replace(value, **self._fields(value, value.__struct_fields__))
            case Animation():
                return Animation(value.steps, lambda t: {self._rewrite(k): v for k, v in value.at(t).items()})
            case CheckpointTemplate():
                return dataclasses.replace(value, text=self.convert(value.text))
        fields = self._fields(value, tuple(field.name for field in dataclasses.fields(value)))
        if isinstance(value, Checkpoint):
            fields["question"] = self._question(value.question)
            fields["fields"] = {name: self.convert(each) for name, each in value.fields.items()}
        new = copy.copy(value)
        for name, each in fields.items():
            object.__setattr__(new, name, each)
        return new

    def _fields(self, value: object, names: tuple[str, ...]) -> dict[str, Any]:
        return {name: self.convert(getattr(value, name)) for name in names}

    def _question(self, question: QuestionFunction) -> QuestionFunction:
        """Returns a question that reads the renamed log, and answers with the renamed labels."""

        def ask(log: Log) -> Any:
            return self.convert(question(cast(Log, _RestoredLog(log, self._rewrite, self.restore))))

        return ask


@dataclasses.dataclass(frozen=True)
class _RestoredLog:
    """Shows a renamed log to a task's question, which knows only the names that the task function used."""

    log: Log
    rewrite: Callable[[str], str]
    restore: Callable[[Any], Any]

    def recall(self, fact: str) -> Any:
        return self.restore(self.log.recall(self.rewrite(fact)))

    def noted(self, fact: str) -> bool:
        return self.log.noted(self.rewrite(fact))

    def history(self, fact: str) -> Any:
        return self.restore(self.log.history(self.rewrite(fact)))
