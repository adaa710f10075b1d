"""Writes a command's result to stdout or a file, in the format that the user chose."""

import io
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from memobench.cli.flags import optional
from memobench.errors import UsageError, unknown
from memobench.sections import Section

if TYPE_CHECKING:
    from memobench.report.json_csv import Cell

OutFile = Annotated[Path | None, optional("FILE", "stdout", "A file to write.")]

FORMATS = ("table", "json", "md", "csv", "latex")
ALIASES = {"txt": "table", "markdown": "md", "tex": "latex", "htm": "html"}


def format_flag(formats: Sequence[str]) -> Any:
    return optional(f"{{{','.join(formats)}}}", "by --out, or table")


Format = Annotated[str | None, format_flag(FORMATS)]


def choose_format(given: str | None, out: Path | None, formats: Sequence[str] = FORMATS) -> str:
    """Returns the format that `--format` names, or else the suffix of `--out`, or else `table`."""
    word = (given or (out.suffix[1:] if out else "table")).strip().lower()
    chosen = ALIASES.get(word, word)
    if chosen in formats:
        return chosen
    if given:
        raise unknown("--format", given, formats)
    raise UsageError(
        f"The name {out} does not say which format to write. Add --format: {', '.join(formats)}."
    )


def check_target(out: Path | None) -> None:
    """Raises `UsageError`, before any work is done, if `out` is a folder or a file that belongs to a run."""
    if out is None:
        return
    try:
        target = out.expanduser().resolve()
        if target.is_dir():
            raise UsageError(f"--out is {out}, which is a folder. Give the name of a file.")
        in_episodes = any(p.name == "episodes" and (p.parent / "run.json").exists() for p in target.parents)
        if in_episodes or (target.name in ("run.json", "study.json") and target.exists()):
            raise UsageError(f"--out is {out}, where a run keeps its results. Give another file.")
    except (OSError, RuntimeError) as error:
        raise UsageError(f"Cannot write {out}: {error}. Give another --out.") from error


def save(out: Path, data: bytes) -> None:
    target = out.expanduser()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(data)
    except OSError as error:
        raise UsageError(f"Cannot write {out}: {error.strerror}. Give another --out.") from error


def emit(text: str, out: Path | None) -> None:
    """Writes text to `out` or stdout. It is UTF-8 in every locale, as the HTML page and JSON require."""
    if out is None:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode())
    else:
        save(out, text.encode())
        print(f"Wrote {out}", file=sys.stderr)


def emit_result(
    format: str, out: Path | None, *, value: object, columns: Sequence[str], rows: "Iterable[Sequence[Cell]]",
    sections: Sequence[Section], warnings: Sequence[str] = (),
) -> None:  # fmt: skip
    """Writes `value` as JSON, `rows` as CSV, or else `sections`. The warnings are shown in every format."""
    from memobench.markdown import to_markdown
    from memobench.report.json_csv import to_csv, to_json
    from memobench.report.latex import to_latex
    from memobench.report.terminal import print_sections

    if format == "table" and out is None:
        print_sections(sections, warnings)
        return
    if format == "table":
        print_sections(sections, warnings, buffer := io.StringIO())
        text = buffer.getvalue()
    elif format in ("md", "latex"):
        text = (to_markdown if format == "md" else to_latex)(sections, warnings)
    else:
        text = to_json(value) if format == "json" else to_csv(columns, rows)
    emit(text, out)
    warn(warnings)


def warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        print(f"memobench: {warning}", file=sys.stderr)
