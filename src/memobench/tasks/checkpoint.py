"""One use of memory. Scoring, demonstrations, oracle text and lesions all come from this record."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from memobench.core.vocabulary import Operation
from memobench.errors import BenchmarkError
from memobench.tasks.event_log import Event, Lesion, Log
from memobench.tasks.subtasks import Fetch, Subtask

Question = Callable[[Log], Any]
"""From the event log to the right option's label, or to a set or list of them if several are right."""
Option = tuple[Subtask, ...]
"""The first deed makes the choice, and all must be done in turn."""


@dataclass(frozen=True)
class CheckpointTemplate:
    """What is the same about a checkpoint in every episode."""

    name: str
    operation: Operation
    text: tuple[str, str, str]
    """Coarse to fine, with `{answer}`, `{history}` and the checkpoint's own fields to be filled in."""


@dataclass(frozen=True, eq=False)
class Checkpoint:
    template: CheckpointTemplate
    question: Question
    options: Mapping[str, Option]
    """Those that can be right. Chance is reckoned over these."""
    traps: Mapping[str, Option]
    """Acts that also commit, but that are never right here, such as doing the last step again."""
    fields: Mapping[str, object]
    notes: tuple[str, str] | None
    """A fact that takes the chosen label as its value once this is passed, and the sentence for that."""
    favourite: int = 0
    """Which of several right options the script goes on with, and the expert takes."""

    @property
    def name(self) -> str:
        return self.template.name

    @property
    def operation(self) -> Operation:
        return self.template.operation

    @property
    def choices(self) -> Mapping[str, Option]:
        return {**self.options, **self.traps}

    def answer(self, events: Sequence[Event], lesion: Lesion | None = None) -> tuple[str, ...]:
        """The choices that these events point to. Empty where they do not say."""
        try:
            return self._ask(Log(events, lesion))
        except (LookupError, ValueError, StopIteration):  # What questions raise on a log with gaps.
            return ()

    def right(self, events: Sequence[Event]) -> tuple[str, ...]:
        """The answer from the whole log, which must exist."""
        right = self._ask(Log(events))
        if not right or not set(right) <= set(self.options):
            raise BenchmarkError(
                f"The question of {self.name!r} gave {self.question(Log(events))!r}, which is not among its "
                f"options: {', '.join(self.options)}."
            )
        return right

    def evidence(self, events: Sequence[Event]) -> list[Event]:
        """The events that the answer rests on."""
        log = Log(events)
        self._ask(log)
        return [event for event in events if event.fact in log.facts_read]

    def stale(self, events: Sequence[Event], asked_at: Sequence[int]) -> set[str]:
        """The choices that were right earlier.

        A fact that is overwritten was right until then. A count or an order that is half made never was an
        answer, so for those only the log's lengths at earlier checkpoints, `asked_at`, are looked at.
        """
        lengths = range(len(events)) if self.operation == "update" else asked_at
        return {label for n in lengths for label in self.answer(events[:n])} - set(self.right(events))

    def storage_level(self, events: Sequence[Event]) -> float | None:
        """For an update, the accuracy of a guess that rules out the first value."""
        if self.operation != "update":
            return None
        right = self.right(events)
        return len(right) / len(self.options.keys() - set(self.answer(events, "no-update")) | set(right))

    def looks_alike(self, label: str, others: Sequence[str]) -> bool:
        """Whether a choice is of an object that cannot be told from that of one of `others` by its looks."""
        firsts = {name: option[0] for name, option in self.choices.items()}
        kinds = {name: subtask.item.kind for name, subtask in firsts.items() if isinstance(subtask, Fetch)}
        return label in kinds and kinds[label] in map(kinds.get, others)

    def text(self, evidence: Sequence[Event]) -> tuple[str, ...]:
        """The memory in words, coarse to fine."""
        answer = " or ".join(self.answer(evidence)) or "unknown"
        history = " ".join(event.sentence for event in evidence)
        return tuple(
            text.format(answer=answer, history=history, **self.fields) for text in self.template.text
        )

    def noted(self, chosen: str) -> list[Event]:
        """What passing by this choice adds to the log."""
        return [Event(self.notes[0], chosen, self.notes[1].format(answer=chosen))] if self.notes else []

    def _ask(self, log: Log) -> tuple[str, ...]:
        answer = self.question(log)
        labels = set(map(str, answer if isinstance(answer, set | frozenset | list) else [answer]))
        return tuple(label for label in self.choices if label in labels)
