"""Writes a command's result to stdout or a file, in the format that the user chose."""

import io
import os
import shutil
import sys
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any

import tyro

from memobench.cli.flags import optional
from memobench.cli.stdout import DISK_ERRORS
from memobench.errors import InfrastructureError, UsageError, unknown
from memobench.files import PARTIAL
from memobench.sections import Section

if TYPE_CHECKING:
    from memobench.report.json_csv import Cell

OutFile = Annotated[Path | None, optional("FILE", "stdout", "A file to write.")]
By = Annotated[
    tuple[str, ...],
    tyro.conf.UseAppendAction,
    optional("TAG", "none", "Group runs by a tag, such as method. TAG=A,B keeps only those, in that order."),
]

MORE = "For every table and its explanation, add --full."
FORMATS = ("table", "json", "md", "csv", "latex")
ALIASES = {"txt": "table", "markdown": "md", "tex": "latex", "htm": "html"}
_DESCRIPTOR_FOLDERS = ("/dev/fd", f"/proc/{os.getpid()}/fd")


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


def save(out: Path, data: bytes | IO[bytes]) -> None:
    """Writes bytes, or all of an open file. If that fails, an earlier file of that name is left whole."""
    target, source = out.expanduser(), io.BytesIO(data) if isinstance(data, bytes) else data
    try:
        if _is_stream(target):
            with target.open("ab") as stream:
                _copy(source, stream)
        else:
            _replace_file(Path(os.path.realpath(target)), source)
    except BrokenPipeError:
        raise
    except OSError as error:
        if error.errno in DISK_ERRORS:
            raise InfrastructureError(
                f"Cannot write {out}: {error.strerror}. Make room on the disk, then repeat the command."
            ) from error
        raise UsageError(f"Cannot write {out}: {error.strerror}. Give another --out.") from error


def _copy(source: IO[bytes], target: IO[bytes]) -> None:
    source.seek(0)
    shutil.copyfileobj(source, target)


def _is_stream(path: Path) -> bool:
    """Returns whether a path is a device, a pipe or an open descriptor, none of which can be replaced."""
    if not path.exists():
        return False
    while (
        not (descriptor := os.path.realpath(path.parent).endswith(_DESCRIPTOR_FOLDERS)) and path.is_symlink()
    ):
        path = path.parent / path.readlink()
    return descriptor or not path.is_file()


def _replace_file(path: Path, source: IO[bytes]) -> None:
    """Writes beside the file and renames. A file keeps its permissions, and a read-only one is refused."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if exists := path.exists():
        path.open("ab").close()
    partial = path.with_name(uuid.uuid4().hex + PARTIAL)
    try:
        with partial.open("xb") as file:
            if exists:
                with suppress(OSError):  # Some network disks have no permissions.
                    shutil.copymode(path, partial)
            _copy(source, file)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if not exists or error.errno in DISK_ERRORS:
            raise
        _overwrite(path, source)  # Its folder is read-only, or the file alone is mounted in a container.
    finally:
        with suppress(OSError):
            partial.unlink()


def _overwrite(path: Path, source: IO[bytes]) -> None:
    earlier = path.read_bytes()
    try:
        with path.open("wb") as file:
            _copy(source, file)
    except OSError:
        path.write_bytes(earlier)
        raise


def emit(content: str | bytes, out: Path | None) -> None:
    """Writes to `out` or stdout. Text is UTF-8 in every locale, as the HTML page and JSON require."""
    data = content.encode() if isinstance(content, str) else content
    if out is None:
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
    else:
        save(out, data)
        print(f"Wrote {out}", file=sys.stderr)


def emit_result(
    format: str, out: Path | None, *, value: object, columns: Sequence[str], rows: "Iterable[Sequence[Cell]]",
    sections: Sequence[Section], warnings: Sequence[str] = (), footer: str | None = None,
) -> None:  # fmt: skip
    """Writes `value` as JSON, `rows` as CSV, or else `sections`. The warnings are shown in every format.

    The footer is the last line of the format `table`.
    """
    from memobench.markdown import to_markdown
    from memobench.report.json_csv import to_csv, to_json
    from memobench.report.latex import to_latex
    from memobench.report.terminal import print_sections

    if format == "table" and out is None:
        print_sections(sections, warnings, footer=footer)
        return
    if format == "table":
        print_sections(sections, warnings, buffer := io.StringIO(), footer)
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
