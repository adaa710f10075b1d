"""Builds the sections and the CSV rows of a study's report."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import astuple

from memobench.metrics.formatting import interval, rate_cell
from memobench.report.comparison_tables import difference_cells
from memobench.report.json_csv import Cell
from memobench.report.run_tables import LEGEND, drop_empty
from memobench.sections import Section, Table
from memobench.studies.conditions import SEEN, unseen_name
from memobench.studies.failure_shares import FailureShare
from memobench.studies.generalization.tables import effect_sections
from memobench.studies.summary import ConditionSummary, Measure, StudySummary, measure_names, title_of
from memobench.text_format import NONE, counted, listed, p_value, percent, signed

ABOVE_CHANCE = 0.01
"""The significance level for saying that choices follow a swapped history."""
COLUMNS = (
    *("study", "condition", "measure", "value", "low", "high", "n", "chance", "p_above_chance"),
    *("change", "change_low", "change_high", "change_n", "p", "p_holm"),
)
CHANGES_TITLE = "Paired changes"
_CAUSES = {
    "memory": "Removed by the oracle",
    "motor": "Removed by scripted hands",
    "rest": "Left with both, such as misreading the words or the scene",
}


def study_warnings(summary: StudySummary) -> list[str]:
    warning = "Incomplete: the study lacks some of its episodes, so it has no rates. Repeat its command."
    return [] if summary.complete else [warning]


def study_sections(summary: StudySummary, figure: str | None = None) -> list[Section]:
    title = f"The {summary.study} study"
    if not summary.complete:
        rows = tuple(
            (name, f"{c.scored:,}", f"{summary.planned:,}" if summary.planned else NONE)
            for name, c in summary.conditions.items()
        )
        return [Section(title, summary.notes, Table(("Condition", "Scored", "Planned"), rows))]
    opening = (
        f"Policy {summary.policy}: {counted(len(summary.conditions), 'condition')}, each with "
        f"{counted(summary.planned or 0, 'episode')} of {counted(len(summary.tasks), 'task')}."
    )
    if summary.study == "causes":
        return _causes_sections(summary, Section(title, (opening, *summary.notes), figure=figure))
    if summary.study == "generalization":
        about = Section(title, (opening, *summary.notes), figure=figure)
        return [about, Section("Conclusion", summary.statement), *effect_sections(summary.held_out)]
    findings = (*_clear_changes(summary), *_oracle_findings(summary), *_swap_findings(summary))
    return drop_empty(
        Section(title=title, sentences=(opening, *findings, *summary.notes), figure=figure),
        *_rates(summary),
        _shares("Gap closed", summary.gap_closed, "(oracle − baseline) / (100 − baseline), in percent."),
        _shares("Failures by cause", summary.failure_split, "Percent of the baseline's failed episodes."),
        _follows(summary.follows),
        _changes(summary),
    )


def _causes_sections(summary: StudySummary, opening: Section) -> list[Section]:
    legend = f"{LEGEND} Chance and its one-sided p are of all the choices."
    rows = tuple(
        (c.a, c.b, c.of, signed(c.value), f"[{signed(c.low)}, {signed(c.high)}]", str(c.n), p_value(c.p))
        for c in summary.evidence
    )
    paired = (
        "In points, on the checkpoints with a choice in both conditions, with the 95% interval clustered by "
        "scene. p is from a one-sided test that exchanges the conditions within whole scenes. A row of hands "
        "counts the episodes that had no failure but a wrong choice."
    )
    return [
        opening,
        Section("Choice accuracy", (legend,), _grid("Condition", summary.conditions)),
        *drop_empty(
            Section(
                CHANGES_TITLE,
                (paired,),
                Table(("From", "To", "Of", "Change", "Interval", "n", "p"), rows, 3),
            )
        ),
        Section("Conclusion", summary.statement),
    ]


def _clear_changes(summary: StudySummary) -> Iterator[str]:
    baseline, unclear = next(iter(summary.conditions)), []
    if empty := [name for name, condition in summary.conditions.items() if not condition.measures]:
        yield f"No choice was made in {listed(empty)}, so there is no accuracy. Try --hands scripted."
    for name, condition in summary.conditions.items():
        changes = {measure: m.change for measure, m in condition.measures.items() if m.change}
        clear = [
            f"{_in_a_sentence(summary, measure)} is {percent(abs(d.value))} points "
            + ("higher" if d.value > 0 else "lower")
            for measure, d in changes.items()
            if d.clear
        ]
        if clear:
            yield f"In {name}, against {baseline}, {listed(clear)}."
        elif changes:
            unclear.append(name)
    if unclear:
        yield (
            f"There is no clear change from {baseline} in {listed(unclear)}; "
            "see the intervals for what is ruled out."
        )


def _in_a_sentence(summary: StudySummary, measure: str) -> str:
    if summary.study == "forgetting":
        return "choice accuracy" if measure == "accuracy" else f"{measure} accuracy"
    return title_of(measure).lower() if "prefix" in measure else title_of(measure)


def _oracle_findings(summary: StudySummary) -> Iterator[str]:
    if summary.study != "oracle":
        return
    if not summary.gap_closed:
        yield "The baseline never failed, so there is no gap to close."
    closed = [
        f"{percent(share.value)}% of the gap in {title_of(name)}"
        for name, share in summary.gap_closed.items()
        if (change := summary.conditions["oracle"].measures[name].change) and change.clear and share.value > 0
    ]
    if closed:
        yield f"The oracle closes {listed(closed)}."


def _swap_findings(summary: StudySummary) -> Iterator[str]:
    if summary.study != "order":
        return
    swapped = summary.follows.get("swapped")
    if swapped is None:
        yield "No choice was made under a swapped history, so there is no telling whether the policy uses it."
        return
    p = 1.0 if swapped.p_above_chance is None else swapped.p_above_chance
    uses = p < ABOVE_CHANCE and swapped.rate.low > (swapped.chance or 0)
    yield (
        f"{percent(swapped.rate.value)}% {interval(swapped.rate)} of choices follow a swapped history, where "
        f"chance is {percent(swapped.chance)}%. "
        + ("So the policy uses what it is given." if uses else "That does not show that the policy uses it.")
    )


def _rates(summary: StudySummary) -> list[Section]:
    if summary.study == "forgetting":
        legend = f"Choice accuracy. {LEGEND} Chance and its one-sided p are of all the choices."
        unpaired = "Choice accuracy. Each level has episodes of its own, so levels are not paired."
        return [
            Section(title="By delay", sentences=(legend,), table=_grid("Delay", summary.by_delay())),
            Section(title="By level", sentences=(unpaired,), table=_grid("Level", summary.by_level())),
        ]
    prefixes = "prefix_1" in measure_names(summary.conditions)
    legend = LEGEND + " Prefix k is how often the first k checkpoints all passed." * prefixes
    title = "Prefix completion" if prefixes else "Rates"
    return [Section(title=title, sentences=(legend,), table=_grid("Condition", summary.conditions))]


def _grid(heading: str, conditions: Mapping[str, ConditionSummary]) -> Table:
    names = measure_names(conditions)
    has_chance = "accuracy" in names
    rows = tuple(
        (
            label,
            *(rate_cell(c.measures[name].rate) if name in c.measures else NONE for name in names),
            *(_against_chance(c.measures.get("accuracy")) if has_chance else ()),
        )
        for label, c in conditions.items()
    )
    return Table((heading, *map(title_of, names), *("Chance", "p") * has_chance), rows)


def _against_chance(measure: Measure | None) -> tuple[str, str]:
    return (percent(measure.chance), p_value(measure.p_above_chance)) if measure else (NONE, NONE)


def _shares(title: str, shares: Mapping[str, FailureShare], legend: str) -> Section:
    def bound(value: float | None) -> str:
        return "unbounded" if value is None else percent(value).replace("-", "−")

    rows = tuple(
        (
            f"{title_of(name)}\n{_CAUSES[name]}" if name in _CAUSES else title_of(name),
            *(bound(share.value), f"[{bound(share.low)}, {bound(share.high)}]", str(share.n)),
        )
        for name, share in shares.items()
    )
    heading = "Cause" if "rest" in shares else "Rate"
    legend += " With the 95% interval; n is the baseline's failures."
    return Section(title=title, sentences=(legend,), table=Table((heading, "Share", "Interval", "n"), rows))


def _follows(follows: Mapping[str, Measure]) -> Section:
    rows = tuple(
        (f"the {name} history", rate_cell(m.rate), *_against_chance(m)) for name, m in follows.items()
    )
    legend = "Of the choices made where the two histories share no right option. p is one-sided."
    table = Table(("The choice fits", "Share", "Chance", "p"), rows)
    return Section(title="Swapped choices", sentences=(legend,), table=table)


def _changes(summary: StudySummary) -> Section:
    rows = tuple(
        (name, title_of(measure), *difference_cells(found.change))
        for name, condition in summary.conditions.items()
        for measure, found in condition.measures.items()
        if found.change
    )
    legend = (
        f"From {next(iter(summary.conditions))}, in points, on the same episodes, with the 95% interval. "
        "p is from a two-sided test that exchanges the conditions within whole scenes; Holm's p allows for "
        "the other rows."
    )
    if summary.study == "forgetting":
        legend += (
            " Only checkpoints with a choice in both count, and tasks weigh as they do in the paper's rates."
        )
    table = Table(("Condition", "Measure", "Change", "Interval", "n", "p", "Holm's p"), rows, labels=2)
    return Section(title=CHANGES_TITLE, sentences=(legend,), table=table)


def study_rows(summary: StudySummary) -> Iterator[Sequence[Cell]]:
    """Yields one CSV row for each rate or share, under `COLUMNS`."""
    measures = [(name, key, m) for name, c in summary.conditions.items() for key, m in c.measures.items()]
    measures += [("swapped", f"follows_{history}", m) for history, m in summary.follows.items()]
    for held_out, effect in summary.held_out.items():
        name = unseen_name(held_out)
        by_task = {f"accuracy_in_{task}": m for task, m in effect.by_task.items()}
        for key, paired in (effect.measures | by_task).items():
            seen = Measure(rate=paired.seen, chance=paired.chance, p_above_chance=paired.p_seen)
            measures.append((SEEN, f"{key}_paired_with_{name}", seen))
        measures += [
            (name, key, Measure(rate=m.unseen, chance=m.chance, p_above_chance=m.p_unseen, change=m.change))
            for key, m in by_task.items()
        ]
    for name, key, m in measures:
        d = m.change
        change = (d.value, d.low, d.high, d.n, d.p, d.p_holm) if d else (None,) * 6
        yield summary.study, name, key, *astuple(m.rate), m.chance, m.p_above_chance, *change
    for c in summary.evidence:
        row = c.rate_b, None, None, c.n, None, None, c.value, c.low, c.high, c.n, c.p, None
        yield summary.study, c.b, f"{c.of}_against_{c.a}", *row
    shares = [("oracle", f"gap_closed_{key}", share) for key, share in summary.gap_closed.items()]
    shares += [("baseline", f"failures_{key}", share) for key, share in summary.failure_split.items()]
    for name, key, share in shares:
        yield summary.study, name, key, *astuple(share), *(None,) * 8
