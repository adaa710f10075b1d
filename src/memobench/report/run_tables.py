"""Builds the sections of a report on one or more runs. Every format shares them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import msgspec

from memobench.core.look import Variation, look_sentences
from memobench.core.settings import Settings
from memobench.core.taxonomy import FAMILIES, OPERATIONS
from memobench.metrics.diagnosis_rules import HandsFinding, OperationFinding, Verdict
from memobench.metrics.formatting import rate_cell, seconds_range
from memobench.metrics.intervals import Rate
from memobench.metrics.rates import RATE_NAMES, Scores
from memobench.metrics.scoring import Scoring, scoring_of
from memobench.metrics.summary import Summary
from memobench.sections import Section, Table, printable
from memobench.text_format import NONE, counted, percent

RATES = ("SR", *RATE_NAMES.values())
_Cells = Callable[[Scores], list[str]]
_Row = tuple[Summary, Sequence[str]]
"""The run that a row is about, and its cells."""

LEGEND = "Percentages, each with its 95% interval and n."
VERDICTS: dict[Verdict, str] = {
    "holds": "ok",
    "fails": "FAILS",
    "follows": "fails too",
    "too_few": "too few",
    "not_shown": "cue not shown",
    "no_attempt": "no attempt",
    "untested": "not tested",
}


def scoring(summaries: Sequence[Summary]) -> Scoring:
    """Returns the scoring of a report. All the runs of one report have the same."""
    return scoring_of(summaries[0].goal_protocol)


def warnings(summaries: Sequence[Summary]) -> list[str]:
    """Returns the warnings that a report must open with: on incomplete runs, and on mixed task versions."""
    found = [summary.warning for summary in summaries if summary.warning]
    for first, second in combinations(summaries, 2):
        shared = (name for name in first.tasks if name in second.tasks)
        pairs = ((name, first.tasks[name], second.tasks[name]) for name in shared)
        if unlike := [name for name, a, b in pairs if (a.version, a.custom) != (b.version, b.custom)]:
            return [
                *found,
                f"{first.name} and {second.name} ran different versions of {counted(len(unlike), 'task')}, "
                f"such as {unlike[0]}, so their numbers cannot be compared.",
            ]
    return found


def looks(summaries: Sequence[Summary]) -> list[str]:
    return look_sentences({s.name: Variation(s.settings.look, s.settings.unseen) for s in summaries})


def describe(summary: Summary) -> str:
    """Returns a sentence with the policy, the size of the run, and each setting that is not the default."""
    settings, defaults = (msgspec.structs.asdict(s) for s in (summary.settings, Settings()))
    parts = [f"policy {summary.policy}", counted(summary.episodes.scored, "episode")]
    parts.append(counted(len(summary.tasks), "task"))
    parts += [f"all of {name}@{version}" for name, version in summary.suites.items()]
    if protocol := summary.goal_protocol:
        parts += [f"on {protocol.simulator}", f"memory level {protocol.memory_level}"]
        parts.append(f"up to {protocol.max_steps:,} steps")
    for name, value in settings.items():
        if (name in ("split", "level") and not protocol) or value != defaults[name]:
            words = ",".join(value) if isinstance(value, tuple) else value
            parts.append(name if value is True else f"{name} {words}")
    return f"{summary.name}: {', '.join(parts)}."


def diagnosis(summary: Summary) -> Section:
    heading = f"On {summary.goal_protocol.simulator}" if summary.goal_protocol else "Diagnosis"
    sentences = describe(summary), *summary.notes, *summary.diagnosis.sentences
    return Section(f"{heading}: {summary.diagnosis.headline}", sentences)


def verdict_label(finding: OperationFinding | HandsFinding) -> str:
    if finding.borderline:
        return "borderline"
    if isinstance(finding, OperationFinding) and finding.verdict == "holds" and finding.seldom_judged:
        return "partly ok"
    return VERDICTS[finding.verdict]


def supporting_tasks(finding: OperationFinding | HandsFinding) -> str:
    """Returns how many tasks an operation's `holds` rests on, such as `14 of 22 tasks`. Empty if none."""
    if isinstance(finding, HandsFinding) or finding.verdict != "holds":
        return ""
    if len(finding.seldom_judged) == finding.tasks:
        return ""
    part = f"{finding.tasks - len(finding.seldom_judged)} of " if finding.seldom_judged else ""
    return part + counted(finding.tasks, "task")


def side_by_side(summaries: Sequence[Summary]) -> Section:
    """Returns the verdicts of several runs in one table. The runs must be scored by choices."""

    def cell(finding: OperationFinding | HandsFinding, rate: Rate | None) -> str:
        tasks = supporting_tasks(finding)
        label = f"ok in {tasks}" if tasks else verdict_label(finding)
        return label + (f"\n{round(rate.value * rate.n)}/{rate.n}" if rate else "")

    header = "Run", "Diagnosis", "Storage", "Update", "Compression", "Hands"
    rows, alerts = [], set()
    for number, summary in enumerate(summaries):
        found = summary.diagnosis
        assert found.hands is not None
        findings = found.operations.values()
        memory = [cell(f, f.choices.accuracy if f.choices else None) for f in findings]
        hands = cell(found.hands, found.hands.carried_out)
        rows.append((printable(summary.name), found.headline, *memory, hands))
        alerts |= {(number, header.index(fault.capitalize())) for fault in found.faults}
    table = Table(header, tuple(rows), labels=len(header), alerts=frozenset(alerts))
    legend = (
        "Counts are right choices or, for the hands, moves carried out. A diagnosis says where a policy "
        "fails. To test why, run `memobench study causes`."
    )
    return Section("Diagnoses", (*looks(summaries), legend), table)


def _by_run(summaries: Sequence[Summary], header: Sequence[str], labels: int, rows: Iterable[_Row]) -> Table:
    """Builds a table. If there are several runs, a column of their names follows the `labels` columns."""
    several = len(summaries) > 1
    named = tuple(
        (*map(printable, cells[:labels]), *[printable(summary.name)] * several, *cells[labels:])
        for summary, cells in rows
    )
    return Table((*header[:labels], *["Run"] * several, *header[labels:]), named, labels + several)


def _rates(scores: Scores) -> list[str]:
    return [rate_cell(rate) for rate in scores.rates]


def _ordered_rates(scores: Scores) -> list[str]:
    return [rate_cell((scores.ordered or {}).get(name.lower())) for name in RATE_NAMES.values()]


def _by_family(summaries: Sequence[Summary], names: Sequence[str], cells: _Cells) -> Table:
    """Builds a table with a row for each family, and an overall row in bold for each complete run."""
    rows = [(s, (f, *cells(s.families[f]))) for f in FAMILIES for s in summaries if f in s.families]
    overall = [(s, ("overall", *cells(s.overall))) for s in summaries if s.complete]
    table = _by_run(summaries, ("Family", *names), 1, [*rows, *overall])
    return replace(table, strong=frozenset(range(len(rows), len(table.rows))))


def families(summaries: Sequence[Summary]) -> Section:
    counting = "passed, unreached ones included" if scoring(summaries).has_choices else "met, in any order"
    legend = (
        f"{LEGEND} SR is the share of successful episodes. MSR, MUR and MCR are the shares of storage, "
        f"update and compression checkpoints {counting}. A family is the mean of its tasks, and overall "
        "is the mean of the families."
    )
    return Section("Rates by family", (legend,), _by_family(summaries, RATES, _rates))


def ordered_families(summaries: Sequence[Summary]) -> Section:
    """Returns the ordered rates. The table is empty unless the runs are scored by goals."""
    table = _by_family([s for s in summaries if s.goal_protocol], RATES[1:], _ordered_rates)
    legend = "Here a checkpoint counts only if all earlier ones were met too."
    return Section("Ordered rates by family", (legend,), table)


STATS_COLUMNS = ("Passed", "Given reached", "Choice accuracy", "Chance")
STATS_LEGEND = (
    "A late checkpoint is lost to every earlier failure, which the rate given reached leaves out. Choice "
    "accuracy leaves out the hands as well. In brackets beside chance is what storage alone can reach."
)


def _stats_rows(scores: Scores) -> Iterator[tuple[str, ...]]:
    for operation, found in scores.operations.items():
        alone = "" if found.storage_level is None else f"\n({percent(found.storage_level)})"
        rates = scores.of(operation), found.given_reached, found.choice_accuracy
        yield operation, *map(rate_cell, rates), percent(found.chance) + alone


def operations(summaries: Sequence[Summary]) -> Section:
    rows = [(summary, row) for summary in summaries for row in _stats_rows(summary.overall)]
    rows.sort(key=lambda row: OPERATIONS.index(row[1][0]))
    table = _by_run(summaries, ("Operation", *STATS_COLUMNS), 1, rows)
    return Section("Operations against chance", (STATS_LEGEND,), table)


def not_shown(summaries: Sequence[Summary]) -> Section:
    """Returns the mistakes at the questions that the bell can answer. Most runs have none of those."""
    found = ((summary, name, summary.tasks[name].not_shown) for name, summary in each_task(summaries))
    rows = [
        (summary, (name, rate_cell(stats.false_memories), rate_cell(stats.needless_rings)))
        for summary, name, stats in found
        if stats
    ]
    legend = (
        "A false memory is an answer to a question that the history cannot answer. A needless ring says "
        '"I was not shown" where it was. Each is a share of the choices at such questions.'
    )
    table = _by_run(summaries, ("Task", "False memories", "Needless rings"), 1, rows)
    return Section("What was not shown", (legend,), table)


def cue_timing(summaries: Sequence[Summary]) -> Section:
    """Returns choice accuracy by the cue's age and length. Without such times it only says so."""
    timings = [(summary, summary.cue_timing) for summary in summaries if summary.cue_timing]
    bins = [("age", found, summary) for summary, timing in timings for found in timing.by_age]
    bins += [("length", found, summary) for summary, timing in timings for found in timing.by_length]
    rows = [
        (summary, (kind, seconds_range(b), rate_cell(b.accuracy), percent(b.chance), str(b.tasks)))
        for kind, b, summary in sorted(bins, key=lambda row: (row[0], row[1].start))
    ]
    table = _by_run(summaries, ("Cue's", "Range", "Choice accuracy", "Chance", "Tasks"), 2, rows)
    missing = tuple(
        f"The cue's age and length are not recorded for {counted(timing.not_recorded, 'choice')} of "
        f"{summary.name}. Runs from the first release of memobench lack them."
        for summary, timing in timings
        if timing.not_recorded
    )
    title = "Accuracy by the cue's age and length"
    legend = (
        "The age is from the end of the oldest cue that an answer needs until the choice, and the length is "
        "that of the briefest. Ranges hold different tasks, so a trend is a hint and no test of a cause."
    )
    if missing and not rows:
        return Section(title, missing)
    return Section(title, (legend, *missing), table)


def failure_modes(summaries: Sequence[Summary]) -> Section:
    names = [printable(summary.name) for summary in summaries] if len(summaries) > 1 else ["Episodes"]
    rows = tuple(
        (mode.replace("_", " "), meaning, *(str(summary.failure_modes[mode]) for summary in summaries))
        for mode, meaning in scoring(summaries).failure_modes.items()
    )
    table = Table(("Failure mode", "Meaning", *names), rows, labels=2)
    legend = "Episodes by their first failure. The names are labels for what happened, not tested causes."
    return Section("Failure modes", (legend,), table)


def each_task(summaries: Sequence[Summary]) -> Iterator[tuple[str, Summary]]:
    """Yields the name of each task with each run that has it, grouped by task."""
    for name in dict.fromkeys(name for summary in summaries for name in summary.tasks):
        yield from ((name, summary) for summary in summaries if name in summary.tasks)


def tasks(summaries: Sequence[Summary]) -> Section:
    rows = ((s, (name, *_rates(s.tasks[name]))) for name, s in each_task(summaries))
    return Section("Rates by task", table=_by_run(summaries, ("Task", *RATES), 1, rows))


def ordered_tasks(summaries: Sequence[Summary]) -> Section:
    rows = (
        (s, (task, *_ordered_rates(s.tasks[task]))) for task, s in each_task(summaries) if s.goal_protocol
    )
    return Section("Ordered rates by task", table=_by_run(summaries, ("Task", *RATES[1:]), 1, rows))


def task_operations(summaries: Sequence[Summary]) -> Section:
    rows = ((s, (name, *row)) for name, s in each_task(summaries) for row in _stats_rows(s.tasks[name]))
    return Section(
        "Operations by task", table=_by_run(summaries, ("Task", "Operation", *STATS_COLUMNS), 2, rows)
    )


def prefixes(summaries: Sequence[Summary]) -> Section:
    longest = max(len(summary.overall.prefix_completion) for summary in summaries)
    rows = (
        (summary, (str(k + 1), rate_cell(summary.overall.prefix_completion[k])))
        for k in range(longest)
        for summary in summaries
        if k < len(summary.overall.prefix_completion)
    )
    legend = "How often the first k checkpoints all passed, over the tasks that have that many."
    return Section("Prefix completion", (legend,), _by_run(summaries, ("k", "Completed"), 1, rows))


def funnels(summaries: Sequence[Summary]) -> Section:
    rows = []
    for task, summary in each_task(summaries):
        funnel = summary.tasks[task].funnel
        for stage in funnel.stages if funnel else ():
            lost = ", ".join(f"{count} {loss.replace('_', ' ')}" for loss, count in stage.lost.items())
            labels = task, stage.name, stage.operation or NONE, lost or NONE
            rows.append((summary, (*labels, str(stage.entered), str(stage.left))))
    legend = "Where each episode first failed. " + (
        "Unreached means on the way to the choice."
        if scoring(summaries).has_choices
        else "One that reached the task's goal passes every stage."
    )
    header = "Task", "Stage", "Operation", "Lost", "Entered", "Passed"
    return Section("Funnels", (legend,), _by_run(summaries, header, 4, rows))


def drop_empty(*sections: Section) -> list[Section]:
    """Returns the sections without those whose table has no row, such as the funnels of a probe."""
    return [section for section in sections if section.table is None or section.table.rows]


def terminal_sections(summaries: Sequence[Summary]) -> list[Section]:
    """Returns the sections of the short report that a terminal shows."""
    return drop_empty(
        *([side_by_side(summaries)] if len(summaries) > 1 and scoring(summaries).has_choices else []),
        *map(diagnosis, summaries),
        *(
            section(summaries)
            for section in (
                families,
                ordered_families,
                operations,
                not_shown,
                cue_timing,
                failure_modes,
                tasks,
            )
        ),
    )


def all_sections(summaries: Sequence[Summary]) -> list[Section]:
    """Returns the sections of the full report, for Markdown and LaTeX."""
    more = ordered_tasks, task_operations, prefixes, funnels
    return terminal_sections(summaries) + drop_empty(*(section(summaries) for section in more))
