"""Writes results as JSON and as CSV."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from memobench.core.record import CheckpointRecord, EpisodeRecord
from memobench.metrics.formatting import seconds_range
from memobench.metrics.intervals import Rate
from memobench.metrics.rates import ORDERED, RATE_NAMES, Scores
from memobench.metrics.summary import Summary
from memobench.results.run import Run
from memobench.sections import printable

COLUMNS = ("run", "complete", "scope", "name", "operation", "measure", "value", "low", "high", "n")
Cell = str | float | None


def to_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=2).decode() + "\n"


def to_csv(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(
        [_escape_formula(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return buffer.getvalue()


def _escape_formula(text: str) -> str:
    """Puts an apostrophe before text that a spreadsheet would otherwise run as a formula."""
    text = printable(text)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def checkpoint_rows(runs: Sequence[Run]) -> tuple[list[str], Iterator[Sequence[Cell]]]:
    """Returns the header and the rows of `Run.rows`, after the run's name and its tags.

    A list or a truth value is written as JSON.
    """

    def cell(value: object) -> Cell:
        plain = value is None or (isinstance(value, str | int | float) and not isinstance(value, bool))
        return value if plain else msgspec.json.encode(value).decode()  # type: ignore[return-value]

    keys = sorted({key for run in runs for key in run.plan.tags})
    fields = [f for kind in (EpisodeRecord, CheckpointRecord) for f in kind.__struct_fields__]
    fields.remove("checkpoints")
    rows = (
        [run.name, *map(run.plan.tags.get, keys), *(cell(row[field]) for field in fields)]
        for run in runs
        for row in run.rows()
    )
    return ["run", *(f"tag_{key}" for key in keys), *fields], rows


def rate_rows(summaries: Sequence[Summary]) -> Iterator[Sequence[Cell]]:
    """Yields one CSV row for each number in the summaries, under `COLUMNS`."""
    for summary in summaries:
        run = summary.name, "true" if summary.complete else "false"
        groups: list[tuple[str, str, Scores]] = [("overall", "", summary.overall)]
        groups += [("family", name, scores) for name, scores in summary.families.items()]
        groups += [("task", name, scores) for name, scores in summary.tasks.items()]
        for scope, name, scores in groups:
            for operation, measure, number in _measures(scores):
                if isinstance(number, Rate):
                    yield *run, scope, name, operation, measure, *msgspec.structs.astuple(number)
                elif number is not None:
                    yield *run, scope, name, operation, measure, number, None, None, None
        for mode, count in summary.failure_modes.items():
            yield *run, "failure_mode", mode, "", "episodes", count, None, None, summary.episodes.scored
        if timing := summary.cue_timing:
            for scope, bins in (("cue_age", timing.by_age), ("cue_length", timing.by_length)):
                for found in bins:
                    where = *run, scope, seconds_range(found), ""
                    yield *where, "choice_accuracy", *msgspec.structs.astuple(found.accuracy)
                    yield *where, "chance", found.chance, None, None, None


def _measures(scores: Scores) -> Iterator[tuple[str, str, Rate | float | None]]:
    """Yields the operation, the name and the value of each number in `scores`."""
    yield "", "sr", scores.sr
    for operation, name in RATE_NAMES.items():
        yield operation, name.lower(), scores.of(operation)
        if scores.ordered:
            yield operation, name.lower() + ORDERED, scores.ordered[name.lower()]
        if found := scores.operations.get(operation):
            for measure in ("given_reached", "choice_accuracy", "chance", "storage_level", "p_above_chance"):
                yield operation, measure, getattr(found, measure)
    for k, rate in enumerate(scores.prefix_completion, 1):
        yield "", f"prefix_{k}", rate
