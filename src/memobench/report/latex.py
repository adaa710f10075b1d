"""Writes report sections as LaTeX, to `\\input` or to copy tables from."""

from collections.abc import Iterable

from memobench.sections import Section, Table, printable

ESCAPES = str.maketrans(
    {
        **{sign: "\\" + sign for sign in "&%$#_{}"},
        # After a row's `\\`, a bracket or a star would be read as its argument.
        **{sign: f"{{{sign}}}" for sign in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "–": r"\textendash{}",
        "−": "$-$",
        "×": r"$\times$",
    }
)
WRAP_AT = 30
"""A column of words is set as a paragraph if a cell has more characters than this."""


def to_latex(sections: Iterable[Section], warnings: Iterable[str] = ()) -> str:
    blocks = [rf"\textbf{{{_escape(warning)}}}" for warning in warnings]
    blocks.append(r"% Needs \usepackage{booktabs,longtable}")
    for section in sections:
        blocks.append(rf"\subsection*{{{_escape(section.title)}}}")
        blocks.extend(map(_escape, section.sentences))
        if section.table:
            blocks.append(_table(section.table))
    return "\n\n".join(blocks) + "\n"


def _escape(text: str) -> str:
    return printable(text).translate(ESCAPES).replace("--", "-{}-")


def _table(table: Table) -> str:
    def column(number: int) -> str:
        if number >= table.labels:
            return "r"
        longest = max((len(row[number].partition("\n")[0]) for row in table.rows), default=0)
        return rf"p{{{1.4 / max(3, len(table.header)):.2f}\linewidth}}" if longest > WRAP_AT else "l"

    def lines(row: Iterable[str], strong: bool = False) -> str:
        mains, _, details = zip(*(map(_escape, cell.partition("\n")) for cell in row), strict=True)
        first = " & ".join(rf"\textbf{{{main}}}" if strong else main for main in mains)
        if not any(details):
            return first + r" \\"
        second = " & ".join(detail and rf"{{\tiny {detail}}}" for detail in details)
        return f"{first} \\\\*[-0.6ex]\n{second} \\\\"

    return "\n".join(
        [
            rf"{{\small\begin{{longtable}}{{{''.join(map(column, range(len(table.header))))}}}",
            r"\toprule",
            lines(table.header),
            r"\midrule\endhead",
            *(lines(row, number in table.strong) for number, row in enumerate(table.rows)),
            r"\bottomrule",
            r"\end{longtable}}",
        ]
    )
