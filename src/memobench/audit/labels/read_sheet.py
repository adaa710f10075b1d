"""Reads a rater's filled-in sheet, in the forms in which spreadsheets save CSV."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterator
from pathlib import Path

from memobench.core.taxonomy import OPERATIONS, Operation
from memobench.errors import UsageError, option
from memobench.files import decode_text

MAX_BYTES = 4 << 20
DELIMITERS = ",;\t|"
HEADER_WITHIN = 50
"""The header must be within this many rows of the top, which leaves room for a title or notes."""

_SPELLINGS: dict[str, Operation] = {word: name for name in OPERATIONS for word in (name, name[0])}
_BLANKS = ("", "?", "-", "na", "n/a", "#n/a", "nan", "null", "none")
_ID = re.compile(r"v[0-9]+-[0-9a-f]+")

_Rows = Iterator[tuple[int, list[str]]]


def read_sheet(path: Path, ids: Collection[str]) -> dict[str, Operation | None]:
    """Returns the label of each id in the sheet, or None where it was left blank.

    Raises `UsageError`, with the row, for an id that is not in `ids` and for an unclear or conflicting
    label.
    """
    rows, id_column, label_column = _find_header(path, _read_text(path))
    labels: dict[str, Operation | None] = {}
    for number, cells in rows:
        where = f"Row {number} of {path}"
        name, word = (cells[column] if column < len(cells) else "" for column in (id_column, label_column))
        if any("\n" in cell and _ID.search(cell) for cell in cells):
            raise UsageError(f"{where} opens a quotation mark that takes in the rows after it. Close it.")
        label = _SPELLINGS.get(word.rstrip("."))
        if not _ID.fullmatch(name) and label is None and not any(map(_ID.fullmatch, cells)):
            continue  # An empty row, a note, or the header again.
        if name not in ids:
            raise UsageError(
                f"{where} has the id {name[:40]!r}, which no checkpoint of these tasks has. Restore the "
                f"id, or give the {option('tasks')} that the sheet was written for."
            )
        if label is None and word not in _BLANKS:
            raise UsageError(f"{where} has the label {word[:40]!r}. Write one of {', '.join(OPERATIONS)}.")
        if label and labels.get(name) not in (None, label):
            raise UsageError(f"{where} labels {name} {label}, and an earlier row {labels[name]}. Keep one.")
        labels[name] = label or labels.get(name)
    if not any(labels.values()):
        raise UsageError(f"{path} has no label. Fill in its `label` column with {', '.join(OPERATIONS)}.")
    return labels


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Give a rater's CSV file.") from error
    if len(data) > MAX_BYTES:
        raise UsageError(f"{path} is larger than {MAX_BYTES >> 20} MiB. Give a rater's CSV file.")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UsageError(f"{path} is a workbook. Save it as CSV.")
    # Ids and labels are ASCII, which every code page encodes as UTF-8 does. Other bytes become escapes.
    return decode_text(data, "backslashreplace")


def _find_header(path: Path, text: str) -> tuple[_Rows, int, int]:
    """Returns the rows under the header, and the indices of the columns `id` and `label`.

    Each delimiter is tried in turn, until one gives a header with both columns.
    """
    for delimiter in DELIMITERS:
        rows = _rows(path, text, delimiter)
        for number, cells in rows:
            titles = [re.sub(r"\(.*|\\x..|[^a-z]", "", cell) for cell in cells]
            if "id" in titles and "label" in titles:
                if titles.count("label") > 1:
                    raise UsageError(
                        f"{path} has several `label` columns. Give each rater a sheet of their own."
                    )
                return rows, titles.index("id"), titles.index("label")
            if number == HEADER_WITHIN:
                break
    raise UsageError(
        f"{path} has no header with the columns `id` and `label`. Give a sheet that `memobench labels` wrote."
    )


def _rows(path: Path, text: str, delimiter: str) -> _Rows:
    """Yields each row's number, from 1 as in a spreadsheet, and its normalized cells."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        for number, cells in enumerate(reader, 1):
            yield number, [_normalize(cell) for cell in cells]
    except csv.Error as error:
        raise UsageError(f"Line {reader.line_num} of {path} is not CSV: {error}. Save it as CSV.") from error


def _normalize(cell: str) -> str:
    """Returns a cell in lower case, without invisible characters or the typography that editors add.

    A Windows code page's no-break space, ellipsis and dashes arrive as the escapes of their bytes.
    """
    cell = unicodedata.normalize("NFKC", cell).replace(r"\xa0", " ").replace(r"\x85", "...")
    cell = re.sub("[\u200b-\u200f\u2060\ufeff\x1a]", "", cell)
    return re.sub(r"[\u2010-\u2015\u2212]|\\x9[67]", "-", cell).strip().strip("'").lower()
