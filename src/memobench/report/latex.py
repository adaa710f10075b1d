"""Writes report sections as LaTeX, to `\\input` or to copy tables from."""

import unicodedata
from collections.abc import Iterable

from memobench.sections import Section, Table, printable


def _greek_command(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    return name.capitalize() if letter.isupper() else name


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
        "±": r"$\pm$",
        "→": r"$\rightarrow$",
        **{chr(0x2080 + digit): f"$_{digit}$" for digit in range(10)},
        # pdfLaTeX stops at a Greek letter, as in the name of a π0.5 run.
        **{sign: f"$\\{_greek_command(sign)}$" for sign in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"},
    }
)
WRAP_AT = 30
"""A column of words is set as a paragraph if a cell has more characters than this."""


def to_latex(sections: Iterable[Section], warnings: Iterable[str] = ()) -> str:
    blocks = [rf"\textbf{{{escape(warning)}}}" for warning in warnings]
    blocks.append(r"% Needs \usepackage{booktabs,longtable} and one column. For two, use --format tabular.")
    for section in sections:
        blocks.append(rf"\subsection*{{{escape(section.title)}}}")
        blocks.extend(map(escape, section.sentences))
        if section.table:
            blocks.append(_long_table(section.table))
    return "\n\n".join(blocks) + "\n"


def escape(text: str) -> str:
    """Returns LaTeX that prints the text as it is."""
    return printable(text).translate(ESCAPES).replace("--", "-{}-")


def table(source: Table) -> str:
    """Returns a table as a `tabular`, which needs booktabs and can go in a float of any page style."""
    return (
        "% Needs \\usepackage{booktabs}\n"
        + _environment(source, "tabular", "footnotesize", r"\midrule")
        + "\n"
    )


def _long_table(source: Table) -> str:
    return _environment(source, "longtable", "small", r"\midrule\endhead")


def _environment(table: Table, name: str, size: str, under_header: str) -> str:
    def column(number: int) -> str:
        if number >= table.labels:
            return "r"
        longest = max((len(row[number].partition("\n")[0]) for row in table.rows), default=0)
        return rf"p{{{1.4 / max(3, len(table.header)):.2f}\linewidth}}" if longest > WRAP_AT else "l"

    def lines(row: Iterable[str], strong: bool = False) -> str:
        mains, _, details = zip(*(map(escape, cell.partition("\n")) for cell in row), strict=True)
        first = " & ".join(rf"\textbf{{{main}}}" if strong else main for main in mains)
        if not any(details):
            return first + r" \\"
        second = " & ".join(detail and rf"{{\tiny {detail}}}" for detail in details)
        return f"{first} \\\\*[-0.6ex]\n{second} \\\\"

    return "\n".join(
        [
            rf"{{\{size}\begin{{{name}}}{{{''.join(map(column, range(len(table.header))))}}}",
            r"\toprule",
            lines(table.header),
            under_header,
            *(lines(row, number in table.strong) for number, row in enumerate(table.rows)),
            r"\bottomrule",
            rf"\end{{{name}}}}}",
        ]
    )
