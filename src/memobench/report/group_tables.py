"""Builds the sections and the CSV rows of a report on groups. Every format shares them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from memobench.core.look import Variation, look_sentences
from memobench.core.taxonomy import FAMILIES, OPERATIONS
from memobench.metrics.diagnosis_rules import HandsFinding, OperationFinding
from memobench.metrics.group_summary import GroupSummary, Spread, Spreads
from memobench.metrics.summary import Summary
from memobench.report.json_csv import Cell
from memobench.report.run_tables import RATES, describe, drop_empty, verdict_label
from memobench.sections import Section, Table, printable
from memobench.text_format import NONE, counted, percent

COLUMNS = ("group", "complete", "scope", "name", "step", "measure", "seed", "value", "mean", "sd", "seeds")
LEGEND = "Percent: mean ± standard deviation over seeds, each at its last step."
MEANING = (
    "SR is the share of successful episodes. MSR, MUR and MCR are the shares of storage, update and "
    "compression checkpoints passed."
)
SEEDS_TITLE, CURVES_TITLE, FAMILIES_TITLE = "Each seed", "Over training steps", "Means by family"

Summaries = Sequence[Sequence[Summary]]
"""For each group, the summary of each seed's last run."""


def spread_cell(spread: Spread | None) -> str:
    """Returns a mean and its standard deviation in percent. It says so if not every seed has the rate."""
    if spread is None:
        return NONE
    known, seeds = sum(value is not None for value in spread.values), len(spread.values)
    text = percent(spread.mean) + ("" if spread.sd is None else f" ± {percent(spread.sd)}")
    return text + f"\n{known} of {seeds} seeds" * (known < seeds)


def _rates(spreads: Spreads) -> list[str]:
    return [spread_cell(spreads.get(rate.lower())) for rate in RATES]


def _step(step: float | None) -> str:
    return NONE if step is None else f"{step:,}"


def overview(groups: Sequence[GroupSummary], meaning: str = MEANING) -> Section:
    """Returns the answer: each group's overall rates and its diagnosis. `meaning` defines the rates."""
    rows = tuple((printable(g.name), str(len(g.seeds)), *_rates(g.overall)) for g in groups)
    findings = [f"{g.name}: {g.diagnosis.headline}" for g in groups]
    notes = look_sentences({g.name: Variation(g.look, g.unseen) for g in groups})
    notes += dict.fromkeys(note for group in groups for note in group.notes)
    table = Table(("Group", "Seeds", *RATES), rows)
    if len(groups) == 1:
        return Section(findings[0], (*notes, LEGEND, meaning), table)
    title = f"{counted(len(groups), 'group')}, over training seeds"
    return Section(title, (*(f"{finding}." for finding in findings), *notes, LEGEND, meaning), table)


def each_seed(groups: Sequence[GroupSummary], summaries: Summaries) -> Section:
    stepped = any(seed.step is not None for group in groups for seed in group.seeds)
    rows = tuple(
        (
            *map(printable, (group.name, seed.seed, seed.run)),
            *[_step(seed.step)] * stepped,
            *(percent(rate.value if rate else None) for rate in summary.overall.rates),
        )
        for group, runs in zip(groups, summaries, strict=True)
        for seed, summary in zip(group.seeds, runs, strict=True)
    )
    return Section(SEEDS_TITLE, (), Table(("Group", "Seed", "Run", *["Step"] * stepped, *RATES), rows, 3))


def verdicts(groups: Sequence[GroupSummary], summaries: Summaries) -> Section:
    """Returns how many seeds of each group got each verdict. It is empty for runs scored by goals."""

    def cell(findings: Iterable[OperationFinding | HandsFinding]) -> str:
        counts = Counter(map(verdict_label, findings))
        first, *others = sorted(counts, key=lambda label: (label != "FAILS", label == "ok", -counts[label]))
        rest = ", ".join(f"{label} in {counts[label]}" for label in others)
        return f"{first} in {counts[first]} of {counts.total()}" + f"\n{rest}" * bool(rest)

    header = "Group", *(name.capitalize() for name in (*OPERATIONS, "hands"))
    rows, alerts = [], set()
    for number, (group, runs) in enumerate(zip(groups, summaries, strict=True)):
        if hands := [run.diagnosis.hands for run in runs if run.diagnosis.hands]:
            memory = (cell(run.diagnosis.operations[name] for run in runs) for name in OPERATIONS)
            rows.append((printable(group.name), *memory, cell(hands)))
            alerts |= {(number, header.index(fault.capitalize())) for fault in group.diagnosis.faults}
    legend = (
        "Each seed is diagnosed on its own, and the verdicts are counted. They say where it fails, not why."
    )
    table = Table(header, tuple(rows), len(header), alerts=frozenset(alerts))
    return Section("Verdicts over seeds", (legend,), table)


def families(groups: Sequence[GroupSummary]) -> Section:
    rows = [
        (f, printable(g.name), *_rates(g.families[f])) for f in FAMILIES for g in groups if f in g.families
    ]
    overall = [("overall", printable(g.name), *_rates(g.overall)) for g in groups if g.overall]
    strong = frozenset(range(len(rows), len(rows) + len(overall)))
    return Section(FAMILIES_TITLE, (), Table(("Family", "Group", *RATES), (*rows, *overall), 2, strong))


def accuracy(groups: Sequence[GroupSummary]) -> Section:
    measures = "given_reached", "choice_accuracy", "chance"
    rows = tuple(
        (name, printable(g.name), *(spread_cell(g.overall.get(f"operations/{name}/{m}")) for m in measures))
        for name in OPERATIONS
        for g in groups
        if f"operations/{name}/chance" in g.overall
    )
    legend = (
        "A late checkpoint is lost to every earlier failure, which the rate given reached leaves out. Choice "
        "accuracy leaves out the hands as well."
    )
    header = "Operation", "Group", "Given reached", "Choice accuracy", "Chance"
    return Section("Means against chance", (legend,), Table(header, rows, 2))


def curves(groups: Sequence[GroupSummary]) -> Section:
    rows = tuple((printable(g.name), _step(at.step), *_rates(at.overall)) for g in groups for at in g.curve)
    legend = (
        "To report the best of these steps would flatter a method. Choose the step on --split val, and "
        "evaluate that one on the test split."
    )
    return Section(CURVES_TITLE, (legend,), Table(("Group", "Step", *RATES), rows))


def tasks(groups: Sequence[GroupSummary]) -> Section:
    names = dict.fromkeys(name for group in groups for name in group.tasks)
    rows = tuple(
        (printable(name), printable(g.name), *_rates(g.tasks[name]))
        for name in names
        for g in groups
        if name in g.tasks
    )
    return Section("Means by task", (), Table(("Task", "Group", *RATES), rows, 2))


def group_sections(groups: Sequence[GroupSummary], summaries: Summaries) -> list[Section]:
    """Returns the sections of the full report."""
    return drop_empty(
        overview(groups),
        each_seed(groups, summaries),
        verdicts(groups, summaries),
        families(groups),
        accuracy(groups),
        curves(groups),
        tasks(groups),
    )


def runs_described(summaries: Summaries) -> Section:
    """Returns the policy, the settings and the diagnosis of each seed's last run."""
    return Section(
        "Runs", tuple(f"{describe(s)} {s.diagnosis.headline}." for runs in summaries for s in runs)
    )


def group_rows(groups: Sequence[GroupSummary]) -> Iterator[Sequence[Cell]]:
    """Yields one CSV row for each seed's value of each rate, with the mean beside it, under `COLUMNS`."""
    for group in groups:
        last = [seed.step for seed in group.seeds]
        scopes: list[tuple[str, str, Sequence[float | None], Spreads]] = [
            ("overall", "", last, group.overall)
        ]
        scopes += [("family", name, last, spreads) for name, spreads in group.families.items()]
        scopes += [("task", name, last, spreads) for name, spreads in group.tasks.items()]
        scopes += [("curve", "", [at.step] * len(last), at.overall) for at in group.curve]
        for scope, name, steps, spreads in scopes:
            where = group.name, str(group.complete).lower(), scope, name
            for measure, spread in spreads.items():
                known = sum(value is not None for value in spread.values)
                for seed, step, value in zip(group.seeds, steps, spread.values, strict=True):
                    if value is not None:
                        yield *where, step, measure, seed.seed, value, spread.mean, spread.sd, known
