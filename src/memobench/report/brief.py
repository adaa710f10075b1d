"""The short report that a terminal shows. It starts with the answer, and fits a screen."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from memobench.metrics.diagnosis import WHERE_NOT_WHY, WHERE_NOT_WHY_CONTINUING
from memobench.metrics.group_summary import GroupSummary
from memobench.metrics.intervals import Rate
from memobench.metrics.rates import Scores
from memobench.metrics.summary import Summary
from memobench.metrics.worst_tasks import worst_tasks
from memobench.report import group_tables
from memobench.report.run_tables import RATES, describe, drop_empty, looks, verdict_label
from memobench.results.run import Run
from memobench.sections import Section, Table, printable
from memobench.text_format import NONE, counted, listed, percent

MAX_ROWS = 12
"""The most runs or seeds that are listed."""
MAX_TASKS = 2
"""The most tasks that are named beside a fault."""
SHORTER = {
    WHERE_NOT_WHY: "This says where it fails, not why: `memobench study causes` tests that.",
    WHERE_NOT_WHY_CONTINUING: "This says where it fails, not why: `memobench study span` tests that.",
}
RATES_LEGEND = "SR: episodes passed. MSR, MUR, MCR: storage, update, compression checkpoints."
_IN_THE_TABLE = ("Storage", "Update", "Compression", "Hands", "Clumsy hands", "The hands were")
"""How the sentences of a diagnosis begin that give the evidence for one verdict. All others are kept."""


def brief_runs(runs: Sequence[Run], summaries: Sequence[Summary]) -> list[Section]:
    if len(summaries) > 1:
        return [_side_by_side(summaries)]
    (summary,) = summaries
    heading = f"On {summary.goal_protocol.simulator}" if summary.goal_protocol else "Diagnosis"
    caveats = (s for s in summary.diagnosis.sentences if not s.startswith(_IN_THE_TABLE))
    sentences = (
        *_worst(runs[0], summary),
        describe(summary),
        *summary.notes,
        *_advice(summary),
        *(SHORTER.get(sentence, sentence) for sentence in caveats),
    )
    opening = Section(f"{heading}: {summary.diagnosis.headline}", sentences, _verdicts(summary))
    return drop_empty(opening, _families(summary))


def brief_groups(groups: Sequence[GroupSummary], summaries: group_tables.Summaries) -> list[Section]:
    return [
        group_tables.overview(groups, RATES_LEGEND),
        shortened(group_tables.each_seed(groups, summaries)),
    ]


def shortened(section: Section) -> Section:
    """Returns a section with no more than `MAX_ROWS` rows, which says how many it has left out."""
    if section.table is None or (more := len(section.table.rows) - MAX_ROWS) <= 0:
        return section
    table = replace(section.table, rows=section.table.rows[:MAX_ROWS])
    return replace(
        section, table=table, sentences=(f"Not shown: {counted(more, 'more row')}.", *section.sentences)
    )


def _cell(rate: Rate | None) -> str:
    return f"{percent(rate.value)} [{percent(rate.low, 0)}, {percent(rate.high, 0)}]" if rate else NONE


def _verdicts(summary: Summary) -> Table | None:
    found = summary.diagnosis
    if found.hands is None:
        return None
    rows: list[tuple[str, ...]] = []
    for name, finding in found.operations.items():
        made = finding.choices
        numbers = (*_count(made.accuracy), percent(made.chance)) if made else (NONE,) * 3
        rows.append((name, verdict_label(finding), *numbers))
    rows.append(("hands", verdict_label(found.hands), *_count(found.hands.carried_out), NONE))
    alerts = frozenset((number, 1) for number, row in enumerate(rows) if row[0] in found.faults)
    return Table(("Where", "Verdict", "Right", "Percent", "Chance"), tuple(rows), 2, alerts=alerts)


def _count(rate: Rate | None) -> tuple[str, str]:
    return f"{round(rate.value * rate.n):,} of {rate.n:,}" if rate else NONE, _cell(rate)


def _worst(run: Run, summary: Summary) -> Iterator[str]:
    """Names the worst tasks at each fault, and those that clearly fail where no general fault was found."""
    found = summary.diagnosis
    for place, weak in worst_tasks(run.records, found).items():
        finding = found.hands if place == "hands" else found.operations[place]
        if weak and len(summary.tasks) > 1 and finding and finding.verdict in ("fails", "holds"):
            named = [f"{task} ({good} of {n})" for task, good, n in weak[:MAX_TASKS]]
            more = [f"{len(weak) - MAX_TASKS} more"] * (len(weak) > MAX_TASKS)
            yield f"Worst at {place}: {listed([*named, *more])}."


def _advice(summary: Summary) -> Iterator[str]:
    if any("--probe" in sentence for sentence in summary.diagnosis.sentences):
        yield "Many checkpoints were not reached; --probe tests each on its own."


def _families(summary: Summary) -> Section:
    scopes: dict[str, Scores] = {str(family): scores for family, scores in summary.families.items()}
    scopes |= {"overall": summary.overall} if summary.complete else {}
    rows = tuple((name, *map(_cell, scores.rates)) for name, scores in scopes.items())
    table = Table(("Family", *RATES), rows, strong=frozenset([len(rows) - 1] * summary.complete))
    return Section("Rates by family, in percent with 95% intervals", (RATES_LEGEND,), table)


def _side_by_side(summaries: Sequence[Summary]) -> Section:
    rows = tuple(
        (
            printable(s.name),
            s.diagnosis.headline.replace(" checkpoints", ""),
            *(percent(r.value if r else None) for r in s.overall.rates),
        )
        for s in summaries
    )
    alerts = frozenset((number, 1) for number, summary in enumerate(summaries) if summary.diagnosis.faults)
    sentences = [*dict.fromkeys(note for summary in summaries for note in summary.notes), RATES_LEGEND]
    sentences[:0] = looks(summaries)
    if all("method" in summary.tags for summary in summaries):
        sentences.append("For each method's mean and spread over its seeds, add --by method.")
    table = Table(("Run", "Diagnosis", *RATES), rows, 2, alerts=alerts)
    return shortened(Section("Diagnoses", tuple(sentences), table))
