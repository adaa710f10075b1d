"""Writes report sections as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable

from memobench.sections import Section, Table, printable

# A closing bracket is markup only before ( [ or :. Others stay unescaped, to keep intervals readable.
MARKUP = re.compile(r"[\\`*_<>|&~$#@]|\](?=[(\[:])|:(?=//)|(?<=www)\.")
LIST_MARKER = re.compile(r"^(\d*)([-+.)])(?![^ -])")


def to_markdown(sections: Iterable[Section], warnings: Iterable[str] = ()) -> str:
    blocks = [f"**{_escape(warning)}**" for warning in warnings]
    for section in sections:
        blocks.append(f"## {_escape(section.title)}")
        if section.table:
            blocks.append(_table(section.table))
        blocks.extend(map(_escape, section.sentences))
    return "\n\n".join(blocks) + "\n"


def _escape(text: str) -> str:
    escaped = MARKUP.sub(r"\\\g<0>", printable(text).strip())
    return LIST_MARKER.sub(r"\1\\\2", escaped)


def _table(table: Table) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    def cell(text: str, strong: bool) -> str:
        main, _, detail = (_escape(part) for part in text.partition("\n"))
        return f"{f'**{main}**' if strong and main else main} {detail}".strip()

    rule = line("---" if number < table.labels else "---:" for number in range(len(table.header)))
    rows = (line(cell(text, number in table.strong) for text in row) for number, row in enumerate(table.rows))
    return "\n".join([line(map(_escape, table.header)), rule, *rows])
