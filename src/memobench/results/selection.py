"""Finds the runs that a command's arguments name: run folders, folders of runs, and patterns."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from memobench.errors import UsageError, warn
from memobench.results.loading import load_runs
from memobench.results.run import Run

MAX_DEPTH = 4
"""How many folders deep a run may lie in a folder of runs."""
REPORT_PAGE = "report.html"
"""What `report` and `demo` leave beside runs, so that a shell's `runs/*` takes it in."""


def select_runs(words: Sequence[str | Path]) -> list[Run]:
    """Loads the runs that the words name, with their shards merged.

    Each word is a run's folder, a folder that has runs in it, or a pattern such as `runs/gru-*`.
    """
    given = [Path(word) for word in words]
    files = [path for path in given if expanded(path).is_file()]
    folders = [folder for path in given if path not in files for folder in _run_folders(path)]
    runs = load_runs(folders or files)  # A file alone is refused there.
    for path in files:
        if path.name != REPORT_PAGE:
            warn(f"{path} is a file and not a run, so it is left out.")
    return runs


def study_folders(word: str) -> list[Path]:
    """Returns the studies that a word names, or none if it names anything else.

    It is a study's folder, a pattern, or a folder that has only studies in it, such as the shards of one.
    """
    folders = [match for match in matches(Path(word)) if match.is_dir()]
    if len(folders) == 1 and not (folders[0] / "study.json").exists():
        folders = sorted(folders[0].glob("[!.]*/"), key=lambda child: natural_key(child.name))
    return folders if all((folder / "study.json").exists() for folder in folders) else []


def holds_runs(word: str | Path) -> bool:
    """Returns whether a word names a run, or a folder that has one in it."""
    return any(any(_runs_in(match, MAX_DEPTH)) for match in matches(Path(word)) if match.is_dir())


def names_something(word: str) -> bool:
    """Returns whether a word, as a path or as a pattern, matches anything on disk."""
    return bool(matches(Path(word)))


def natural_key(text: str) -> list[str | float]:
    """Returns a key that sorts `seed-2` before `seed-10`."""
    return [float(part) if place % 2 else part for place, part in enumerate(re.split("([0-9]+)", text))]


def expanded(path: Path) -> Path:
    """Returns the path with `~` as the home folder, which a shell does not do within quotes."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib raises for an unknown user)


def matches(path: Path) -> list[Path]:
    """Returns the path if it exists, and otherwise what it matches as a pattern."""
    if os.path.lexists(path := expanded(path)):
        return [path]
    return [Path(match) for match in sorted(glob.glob(str(path)), key=natural_key)]  # noqa: PTH207


def _run_folders(path: Path) -> list[Path]:
    """Returns the run folders that one word names, or else the word, for `load_runs` to say what is wrong."""
    found = {match: list(_runs_in(match, MAX_DEPTH)) for match in matches(path) if match.is_dir()}
    if not found and glob.has_magic(str(path)):
        raise UsageError(f"No folder matches {path}. Check the pattern, and the folder that you are in.")
    if not any(found.values()):
        return list(found)[:1] or [path]
    for match in (match for match, folders in found.items() if not folders):
        warn(f"{match} matches {path}, but holds no run, so it is left out.")
    return [folder for folders in found.values() for folder in folders]


def _runs_in(folder: Path, depth: int) -> Iterator[Path]:
    if os.path.lexists(folder / "run.json") or any(folder.glob("episodes/*/*.json")):
        yield folder
    elif depth:
        for child in sorted(folder.glob("[!.]*/"), key=lambda child: natural_key(child.name)):
            yield from _runs_in(child, depth - 1)
