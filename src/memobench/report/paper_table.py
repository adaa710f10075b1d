"""Writes the one table that a paper needs: methods against families and rates, as a LaTeX `tabular`."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from memobench.core.look import Variation, look_sentences
from memobench.core.taxonomy import FAMILIES
from memobench.metrics.group_summary import GroupSummary, Spread, alone
from memobench.metrics.summary import Summary
from memobench.report.latex import escape
from memobench.sections import printable
from memobench.text_format import counted, percent

PAPER_RATES = ("msr", "mur", "mcr", "sr")
"""In the order of the paper's table."""
SHORT_NAMES = {"temporal": "Temp.", "spatial": "Spat.", "object": "Obj.", "procedural": "Proc."}
NAME_BESIDE_UP_TO = 8
"""With a name of more letters than this, each name has a line of its own above its numbers."""

_Column = tuple[str, str, list[Spread | None]]
"""The heading over several columns, the column's own, and the number of each group."""


def runs_table(summaries: Sequence[Summary], warnings: Iterable[str] = (), *, wide: bool = False) -> str:
    """Returns the `paper_table` of runs that are not in groups."""
    return paper_table([alone(summary) for summary in summaries], warnings, wide=wide)


def paper_table(groups: Sequence[GroupSummary], warnings: Iterable[str] = (), *, wide: bool = False) -> str:
    """Returns a `tabular` that needs only booktabs. Under each mean is its standard deviation over seeds.

    Args:
        warnings: They become comments at the top.
        wide: Give all four rates of every family, for both columns of the page. Otherwise a family has
            only its SR, and the table fits one column.
    """
    columns = [column for column in _columns(groups, wide) if any(column[2])]
    heads, rules, start = [], [], 2
    for title, members in groupby(title for title, _, _ in columns):
        count = len(list(members))
        heads.append(rf"\multicolumn{{{count}}}{{c}}{{{title}}}")
        rules.append(rf"\cmidrule(lr){{{start}-{start + count - 1}}}")
        start += count
    beside = all(len(group.name) <= NAME_BESIDE_UP_TO for group in groups)
    body = [
        line for row, g in enumerate(groups) for line in _lines(g.name, [c[2][row] for c in columns], beside)
    ]
    seeds = ", ".join(f"{group.name}: {counted(len(group.seeds), 'seed')}" for group in groups)
    spread = f" Means and standard deviations over training seeds ({seeds})."
    comments = [
        *warnings,
        *look_sentences({g.name: Variation(g.look, g.unseen) for g in groups}),
        rf"Needs \usepackage{{booktabs}}. Put it in a table{'*' * wide} environment with \input.",
        "Percentages." + spread * any(len(group.seeds) > 1 for group in groups),
    ]
    lines = [
        *(f"% {printable(comment)}" for comment in comments),
        rf"{{{_points(7)}\setlength{{\tabcolsep}}{{{1.2 if wide else 2}pt}}%",
        rf"\begin{{tabular}}{{@{{}}l{'c' * len(columns)}@{{}}}}",
        r"\toprule",
        _row(["", *heads]),
        "".join(rules),
        _row(["Method" if beside else "", *(name for _, name, _ in columns)]),
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}}",
    ]
    return "\n".join(lines) + "\n"


def _columns(groups: Sequence[GroupSummary], wide: bool) -> Iterator[_Column]:
    for family in FAMILIES:
        for rate in PAPER_RATES if wide else ("sr",):
            numbers = [group.families.get(family, {}).get(rate) for group in groups]
            yield (
                (family.capitalize(), rate.upper(), numbers)
                if wide
                else ("Family SR", SHORT_NAMES[family], numbers)
            )
    for rate in PAPER_RATES:
        yield "Overall", rate.upper(), [group.overall.get(rate) for group in groups]


def _lines(name: str, numbers: Sequence[Spread | None], beside: bool) -> Iterator[str]:
    if not beside:
        yield _row([rf"\multicolumn{{{len(numbers) + 1}}}{{@{{}}l@{{}}}}{{{escape(name)}}}"])
    means = _row([escape(name) if beside else "", *(percent(n.mean) if n else "--" for n in numbers)])
    spreads = [rf"{{{_points(5)}$\pm${percent(n.sd)}}}" if n and n.sd is not None else "" for n in numbers]
    yield from [f"{means}[-0.5ex]", _row(["", *spreads]) + "[0.5ex]"] if any(spreads) else [means]


def _points(size: int) -> str:
    """Sets the type's size in points, so that the table's width does not depend on the paper's own size."""
    return rf"\fontsize{{{size}}}{{{size + 1}}}\selectfont"


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"
