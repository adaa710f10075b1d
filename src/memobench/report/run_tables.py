"""The sections that every format shares."""

from collections.abc import Callable, Iterator, Sequence

import msgspec

from memobench.core.record import FailureMode
from memobench.core.settings import Settings
from memobench.core.vocabulary import FAMILIES, OPERATIONS
from memobench.metrics.diagnosis_rules import OperationFinding, Verdict
from memobench.metrics.formatting import cell
from memobench.metrics.rates import RATE_NAMES, Scores
from memobench.metrics.summary import Summary
from memobench.phrasing import NONE, counted, percent
from memobench.sections import Section, Table, printable

RATES = ("SR", *RATE_NAMES.values())
LEGEND = "Percentages, each with its 95% interval and n."
VERDICTS: dict[Verdict, str] = {
    "holds": "ok",
    "fails": "FAULT",
    "follows": "fails too",
    "too_few": "too few",
    "not_shown": "cue not shown",
    "no_attempt": "no attempt",
    "untested": "not tested",
}

MODES: dict[FailureMode, str] = {
    "storage_failure": "A wrong choice at a storage checkpoint",
    "stale_memory": "A choice that was right earlier, or a wrong one at an update",
    "compression_collapse": "A wrong choice at a compression checkpoint",
    "reference_drift": "A look-alike of the right object",
    "execution_failure": "A right choice, or a step that needs no memory, not carried out",
    "no_attempt": "No option tried in time",
    "policy_error": "Unusable actions, such as NaN. Not a memory failure",
}
LIBERO_MODES: dict[FailureMode, str] = {
    "storage_failure": "The first checkpoint not met is one of storage",
    "stale_memory": "The first checkpoint not met is an update",
    "compression_collapse": "The first checkpoint not met is one of compression",
    "reference_drift": "Another object of the same class met that checkpoint",
    "execution_failure": "Every checkpoint was met, but not the task's goal",
    "policy_error": MODES["policy_error"],
}


def on_libero(summaries: Sequence[Summary]) -> bool:
    """The runs of one report are all on the same simulator."""
    return summaries[0].libero is not None


def warnings(summaries: Sequence[Summary]) -> list[str]:
    """What a report must open with."""
    return [summary.warning for summary in summaries if summary.warning]


def describe(summary: Summary) -> str:
    """The policy, the size of the run, and each setting that is not the default."""
    settings, defaults = (msgspec.structs.asdict(s) for s in (summary.settings, Settings()))
    parts = [f"policy {summary.policy}", counted(summary.episodes.scored, "episode")]
    parts.append(counted(len(summary.tasks), "task"))
    if protocol := summary.libero:
        parts += ["on LIBERO", f"memory level {protocol.memory_level}", f"up to {protocol.max_steps:,} steps"]
    for name, value in settings.items():
        if (name in ("split", "level") and not protocol) or value != defaults[name]:
            words = ",".join(value) if isinstance(value, tuple) else value
            parts.append(name if value is True else f"{name} {words}")
    return f"{summary.name}: {', '.join(parts)}."


def diagnosis(summary: Summary) -> Section:
    return Section(
        title=f"{'On LIBERO' if summary.libero else 'Diagnosis'}: {summary.diagnosis.headline}",
        sentences=(describe(summary), *summary.notes, *summary.diagnosis.sentences),
    )


def side_by_side(summaries: Sequence[Summary]) -> Section:
    def verdict(finding: OperationFinding) -> str:
        made = finding.choices
        detail = f"\n{round(made.accuracy.value * made.accuracy.n)}/{made.accuracy.n}" if made else ""
        return VERDICTS[finding.verdict] + detail

    rows = []
    for summary in summaries:
        found = summary.diagnosis
        assert found.hands is not None  # Runs on LIBERO have no diagnosis to set side by side.
        hands = found.hands.carried_out
        rows.append(
            (
                printable(summary.name),
                found.headline,
                *(verdict(found.operations[operation]) for operation in OPERATIONS),
                VERDICTS[found.hands.verdict]
                + (f"\n{round(hands.value * hands.n)}/{hands.n}" if hands else ""),
            )
        )
    header = "Run", "Diagnosis", "Storage", "Update", "Compression", "Hands"
    alerts = frozenset(
        (row, header.index(fault.capitalize()))
        for row, summary in enumerate(summaries)
        for fault in summary.diagnosis.faults
    )
    return Section(
        title="Diagnoses",
        sentences=("Counts are right choices or, for the hands, moves carried out.",),
        table=Table(header, tuple(rows), labels=len(header), alerts=alerts),
    )


def _by_run(summaries: Sequence[Summary], header: Sequence[str], labels: int, rows: "Rows") -> Table:
    """A table of (run, is it emphasised, cells), with a column for the run where there are several."""
    found = list(rows)
    several = len(summaries) > 1
    return Table(
        (*header[:labels], *["Run"] * several, *header[labels:]),
        tuple(
            (*map(printable, cells[:labels]), *[printable(summary.name)] * several, *cells[labels:])
            for summary, _, cells in found
        ),
        labels + several,
        frozenset(number for number, (_, strong, _) in enumerate(found) if strong),
    )


Rows = Iterator[tuple[Summary, bool, Sequence[str]]]


def _rates(scores: Scores) -> list[str]:
    return [cell(rate) for rate in scores.rates]


def _ordered_rates(scores: Scores) -> list[str]:
    return [cell((scores.ordered or {}).get(name.lower())) for name in RATE_NAMES.values()]


def _family_rows(summaries: Sequence[Summary], cells: Callable[[Scores], list[str]]) -> Rows:
    for family in FAMILIES:
        for summary in summaries:
            if family in summary.families:
                yield summary, False, (family, *cells(summary.families[family]))
    for summary in summaries:
        if summary.complete:
            yield summary, True, ("overall", *cells(summary.overall))


def families(summaries: Sequence[Summary]) -> Section:
    counting = "met, in any order" if on_libero(summaries) else "passed, unreached ones included"
    return Section(
        title="Rates by family",
        sentences=(
            f"{LEGEND} SR is the share of successful episodes. MSR, MUR and MCR are the shares of storage, "
            f"update and compression checkpoints {counting}. A family is the mean of its tasks, and overall "
            "is the mean of the families.",
        ),
        table=_by_run(summaries, ("Family", *RATES), 1, _family_rows(summaries, _rates)),
    )


def ordered_families(summaries: Sequence[Summary]) -> Section:
    rows = _family_rows(summaries if on_libero(summaries) else (), _ordered_rates)
    return Section(
        title="Ordered rates by family",
        sentences=("Here a checkpoint counts only if all earlier ones were met too.",),
        table=_by_run(summaries, ("Family", *RATES[1:]), 1, rows),
    )


PROFILE = ("Passed", "Given reached", "Choice accuracy", "Chance")
PROFILE_LEGEND = (
    "A late checkpoint is lost to every earlier failure, which the rate given reached leaves out. Choice "
    "accuracy leaves out the hands as well. In brackets beside chance is what storage alone can reach."
)


def _profiles(scores: Scores) -> Iterator[tuple[str, ...]]:
    for operation, found in scores.operations.items():
        alone = "" if found.storage_level is None else f"\n({percent(found.storage_level)})"
        rates = scores.of(operation), found.given_reached, found.choice_accuracy
        yield operation, *map(cell, rates), percent(found.chance) + alone


def operations(summaries: Sequence[Summary]) -> Section:
    rows = [(summary, False, row) for summary in summaries for row in _profiles(summary.overall)]
    rows.sort(key=lambda row: OPERATIONS.index(row[2][0]))
    return Section(
        title="Operations against chance",
        sentences=(PROFILE_LEGEND,),
        table=_by_run(summaries, ("Operation", *PROFILE), 1, iter(rows)),
    )


def failure_modes(summaries: Sequence[Summary]) -> Section:
    names = [printable(summary.name) for summary in summaries] if len(summaries) > 1 else ["Episodes"]
    rows = tuple(
        (mode.replace("_", " "), meaning, *(str(summary.failure_modes[mode]) for summary in summaries))
        for mode, meaning in (LIBERO_MODES if on_libero(summaries) else MODES).items()
    )
    return Section(
        title="Failure modes",
        sentences=("Episodes by their first failure.",),
        table=Table(("Failure mode", "Meaning", *names), rows, labels=2),
    )


def each_task(summaries: Sequence[Summary]) -> Iterator[tuple[str, Summary]]:
    for name in dict.fromkeys(name for summary in summaries for name in summary.tasks):
        yield from ((name, summary) for summary in summaries if name in summary.tasks)


def tasks(summaries: Sequence[Summary]) -> Section:
    rows = ((s, False, (name, *_rates(s.tasks[name]))) for name, s in each_task(summaries))
    return Section(title="Rates by task", table=_by_run(summaries, ("Task", *RATES), 1, rows))


def ordered_tasks(summaries: Sequence[Summary]) -> Section:
    rows = (
        (s, False, (name, *_ordered_rates(s.tasks[name]))) for name, s in each_task(summaries) if s.libero
    )
    return Section(title="Ordered rates by task", table=_by_run(summaries, ("Task", *RATES[1:]), 1, rows))


def task_operations(summaries: Sequence[Summary]) -> Section:
    rows = ((s, False, (name, *row)) for name, s in each_task(summaries) for row in _profiles(s.tasks[name]))
    return Section(
        title="Operations by task", table=_by_run(summaries, ("Task", "Operation", *PROFILE), 2, rows)
    )


def prefixes(summaries: Sequence[Summary]) -> Section:
    longest = max(len(summary.overall.prefix_completion) for summary in summaries)
    rows = (
        (summary, False, (str(k + 1), cell(summary.overall.prefix_completion[k])))
        for k in range(longest)
        for summary in summaries
        if k < len(summary.overall.prefix_completion)
    )
    return Section(
        title="Prefix completion",
        sentences=("How often the first k checkpoints all passed, over the tasks that have that many.",),
        table=_by_run(summaries, ("k", "Completed"), 1, rows),
    )


def funnels(summaries: Sequence[Summary]) -> Section:
    def rows() -> Rows:
        for name, summary in each_task(summaries):
            funnel = summary.tasks[name].funnel
            for stage in funnel.stages if funnel else ():
                lost = ", ".join(f"{count} {loss.replace('_', ' ')}" for loss, count in stage.lost.items())
                cells = (
                    name,
                    stage.name,
                    stage.operation or NONE,
                    lost or NONE,
                    str(stage.entered),
                    str(stage.left),
                )
                yield summary, False, cells

    return Section(
        title="Funnels",
        sentences=(
            "Where each episode first failed. One that reached the task's goal passes every stage."
            if on_libero(summaries)
            else "Where each episode first failed. Unreached means on the way to the choice.",
        ),
        table=_by_run(summaries, ("Task", "Stage", "Operation", "Lost", "Entered", "Passed"), 4, rows()),
    )


def with_rows(*sections: Section) -> list[Section]:
    """Without the sections whose table is empty, such as the funnels of a probe."""
    return [section for section in sections if section.table is None or section.table.rows]


def brief(summaries: Sequence[Summary]) -> list[Section]:
    """What a terminal shows."""
    return with_rows(
        *([side_by_side(summaries)] if len(summaries) > 1 and not on_libero(summaries) else []),
        *map(diagnosis, summaries),
        *(section(summaries) for section in (families, ordered_families, operations, failure_modes, tasks)),
    )


def full(summaries: Sequence[Summary]) -> list[Section]:
    more = ordered_tasks, task_operations, prefixes, funnels
    return brief(summaries) + with_rows(*(section(summaries) for section in more))
