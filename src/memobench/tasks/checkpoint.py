"""A checkpoint is one choice that needs memory. Scores, demonstrations and oracle text derive from it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from memobench.core.record import NOT_SHOWN
from memobench.core.taxonomy import Operation
from memobench.errors import BenchmarkError
from memobench.tasks.event_log import Event, Lesion, Log, NeverNoted, positions_of
from memobench.tasks.subtasks import Fetch, Subtask

QuestionFunction = Callable[[Log], Any]
"""Reads the event log, and returns the right option's label, or a set or list of labels if several are right.
"""
OptionSubtasks = tuple[Subtask, ...]
"""The subtasks of one option, which must all be done in order. The first one makes the choice."""

_UNKNOWN = "The answer was not shown, so ring the bell."


@dataclass(frozen=True)
class CheckpointTemplate:
    """The parts of a checkpoint that are the same in every episode."""

    name: str
    operation: Operation
    text: tuple[str, str, str]
    """The coarse, medium and fine memory texts, with `{answer}`, `{history}` and other fields unfilled."""


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """A checkpoint of one episode: a question about the event log, and the options that answer it."""

    template: CheckpointTemplate
    question: QuestionFunction
    options: Mapping[str, OptionSubtasks]
    """The choices that can be right, by label. The chance level is computed from these alone."""
    traps: Mapping[str, OptionSubtasks]
    """The choices that also count as a commit but are never right, such as repeating the previous step."""
    fields: Mapping[str, object]
    """The values of the memory texts' own fields."""
    notes: tuple[str, str] | None
    """A fact and a sentence under which the chosen label is logged once the checkpoint is passed."""
    expert_choice: int = 0
    """Where several options are right, the index among them of the one that the script and the expert take.
    """

    @property
    def name(self) -> str:
        return self.template.name

    @property
    def operation(self) -> Operation:
        return self.template.operation

    @property
    def choices(self) -> Mapping[str, OptionSubtasks]:
        """The options and the traps together, by label."""
        return {**self.options, **self.traps}

    def answer(self, events: Sequence[Event], lesion: Lesion | None = None) -> tuple[str, ...]:
        """Returns the labels that the question gives for these events, read with `lesion` if one is given.

        The result is empty if the events do not determine an answer.
        """
        return self._try(Log(events, lesion))

    def right(self, events: Sequence[Event]) -> tuple[str, ...]:
        """Returns the right labels, given every event so far. A task that has none is in error."""
        right = self._ask(Log(events))
        if not right or not set(right) <= set(self.options):
            raise BenchmarkError(
                f"The question of {self.name!r} gave {self.question(Log(events))!r}, which is not among its "
                f"options: {', '.join(self.options)}."
            )
        return right

    def evidence(self, events: Sequence[Event]) -> list[Event]:
        """Returns the events of the facts that the question reads."""
        log = Log(events)
        self._ask(log)
        return [events[position] for position in positions_of(events, log.facts_read)]

    def stale(self, events: Sequence[Event], asked_at: Sequence[int]) -> set[str]:
        """Returns the labels that were right earlier in the episode, and are wrong now.

        For an update, every earlier value of the fact was right until it was overwritten. For other
        operations, a partial count or order never was an answer, so only the answers at earlier checkpoints
        count.

        Args:
            events: Every event so far.
            asked_at: The length of the event log at each earlier checkpoint.
        """
        if self.operation == "update":
            return set(self._earlier_answers(events)) - set(self.right(events))
        return {label for n in asked_at for label in self.answer(events[:n])} - set(self.right(events))

    def storage_level(self, events: Sequence[Event]) -> float | None:
        """Returns the accuracy of a policy that stores the fact's first value, and guesses among the others.

        The result is None unless the operation is `update`.
        """
        if self.operation != "update":
            return None
        right = self.right(events)
        return len(right) / len(self.options.keys() - set(self.answer(events, "no-update")) | set(right))

    def looks_alike(self, label: str, others: Sequence[str]) -> bool:
        """Returns whether choice `label` fetches an item that looks the same as that of one of `others`."""
        firsts = {name: option[0] for name, option in self.choices.items()}
        kinds = {name: subtask.item.kind for name, subtask in firsts.items() if isinstance(subtask, Fetch)}
        return label in kinds and kinds[label] in map(kinds.get, others)

    def text(self, evidence: Sequence[Event]) -> tuple[str, ...]:
        """Returns the coarse, medium and fine memory texts, filled in from the given events."""
        answer = " or ".join(self.answer(evidence)) or "unknown"
        history = " ".join(event.sentence for event in evidence)
        if answer == NOT_SHOWN:
            return ("It was not shown.", _UNKNOWN, f"{history or 'Nothing was seen.'} {_UNKNOWN}")
        return tuple(
            self._fill(text, answer=answer, history=history, **self.fields) for text in self.template.text
        )

    def events_on_pass(self, chosen: str) -> list[Event]:
        """Returns the events to log when the checkpoint is passed with the label `chosen`."""
        return [Event(self.notes[0], chosen, self._fill(self.notes[1], answer=chosen))] if self.notes else []

    def _fill(self, text: str, /, **fields: object) -> str:
        try:
            return text.format(**fields)
        except (LookupError, ValueError, AttributeError, TypeError) as error:
            problem = f"has no field {{{error.args[0]}}}" if isinstance(error, KeyError) else "is malformed"
            known = ", ".join(f"{{{field}}}" for field in fields)
            raise BenchmarkError(
                f"The checkpoint {self.name!r} {problem} in the text {text!r}. "
                f"Use {known}, and double any other brace."
            ) from error

    def _earlier_answers(self, events: Sequence[Event]) -> Iterator[str]:
        """Yields the answers to each shorter log. Only an event that the question reads can change them."""
        length = len(events) - 1
        while length >= 0:
            labels = self._try(log := Log(events[:length]))
            read = positions_of(events[:length], log.facts_read)
            if read or labels != (NOT_SHOWN,):  # Not knowing yet is no value that could go stale.
                yield from labels
            length = max(read, default=-1)

    def _try(self, log: Log) -> tuple[str, ...]:
        try:
            return self._ask(log)
        except (LookupError, ValueError, StopIteration):  # The question met a gap in the log.
            return ()

    def _ask(self, log: Log) -> tuple[str, ...]:
        try:
            answer = self.question(log)
        except NeverNoted:
            if NOT_SHOWN not in self.options:
                raise
            answer = None
        if answer is None and NOT_SHOWN in self.options:
            answer = NOT_SHOWN
        labels = set(map(str, answer if isinstance(answer, set | frozenset | list) else [answer]))
        return tuple(label for label in self.choices if label in labels)
