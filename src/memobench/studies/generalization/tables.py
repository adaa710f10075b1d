"""Builds the tables of a generalization study."""

from collections.abc import Iterable

from memobench.metrics.formatting import rate_cell
from memobench.report.run_tables import LEGEND, drop_empty
from memobench.sections import Section, Table
from memobench.studies.generalization.effects import PairedRate
from memobench.studies.generalization.statement import Effects
from memobench.text_format import p_value, percent, signed

BY_TASK_TITLE = "Choice accuracy by task"
TITLES = {"accuracy": "All choices", "sr": "Success", "choice_made": "Choice made"}


def measure_title(name: str) -> str:
    return TITLES.get(name, name.capitalize())


def effect_sections(effects: Effects) -> list[Section]:
    legend = (
        f"{LEGEND} Choice accuracy counts the checkpoints with a choice in both conditions, in the tasks "
        "that the held-out set changes, so Seen differs from set to set. The change is in points. Its p is "
        "from a two-sided test that exchanges the conditions within whole scenes, with Holm's "
        "correction for the other rows."
    )
    overall = [(key, measure_title(n), m) for key, e in effects.items() for n, m in e.measures.items()]
    by_task = [(key, task, m) for key, e in effects.items() for task, m in e.by_task.items()]
    return drop_empty(
        Section("Seen against unseen", (legend,), _table("Measure", overall)),
        Section(BY_TASK_TITLE, ("As above, over all operations.",), _table("Task", by_task)),
    )


def _table(heading: str, rows: Iterable[tuple[str, str, PairedRate]]) -> Table:
    cells = tuple(
        (
            *(held_out, label, rate_cell(m.seen), rate_cell(m.unseen), percent(m.chance)),
            signed(m.change.value),
            f"[{signed(m.change.low)}, {signed(m.change.high)}]",
            p_value(m.change.p_holm),
        )
        for held_out, label, m in rows
    )
    return Table(
        ("Held out", heading, "Seen", "Unseen", "Chance", "Change", "Interval", "p"), cells, labels=2
    )
