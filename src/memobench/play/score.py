"""A person's result, as plain counts."""

from collections.abc import Sequence

from memobench.core.record import EpisodeRecord
from memobench.metrics.rates import chance_of
from memobench.sections import Section, Table


def score(records: Sequence[EpisodeRecord]) -> str:
    """Returns the result of these episodes in two sentences."""
    choices, completed, guessed = _counts(records)
    return f"Right choices: {choices}, where guessing gives about {guessed}. Episodes completed: {completed}."


def score_section(records: Sequence[EpisodeRecord]) -> Section:
    """Returns the result of each task as a table, and of all of them in words."""
    tasks = dict.fromkeys(record.task for record in records)
    rows = tuple((task, *_counts([record for record in records if record.task == task])) for task in tasks)
    header = "Task", "Right choices", "Episodes completed", "Right choices by guessing"
    return Section("Your score", (score(records),), Table(header, rows))


def _counts(records: Sequence[EpisodeRecord]) -> tuple[str, str, str]:
    made = [verdict for record in records for verdict in record.checkpoints if verdict.chosen is not None]
    right = sum(verdict.chosen in verdict.expected for verdict in made)
    completed = sum(record.success for record in records)
    return f"{right} of {len(made)}", f"{completed} of {len(records)}", f"{sum(map(chance_of, made)):.1f}"
