"""Finds the task folders under a root folder, names them, and selects among them."""

import os
import re
import unicodedata
from collections import Counter
from pathlib import Path

from memobench.core.taxonomy import FAMILIES, Family, selects
from memobench.envs.libero.task import BDDL, META, TaskFolder, entries
from memobench.errors import UsageError, option, unknown

MAX_FOLDERS = 2000
_LAYOUT = f"FAMILY/TASK/{BDDL}"


def select_folders(root: str | Path, selector: str | None = None) -> list[TaskFolder]:
    """Returns the tasks that `selector` names, or all, by family and then by name.

    `root` is a folder of families, one family or one task.
    """
    folders = _named(_task_paths(Path(root).expanduser()))
    if selector is None:
        return folders
    # A name with a comma in it is matched as a whole before commas are treated as separators.
    words = [selector] if any(f.name == _slug(selector) for f in folders) else selector.split(",")
    chosen: set[TaskFolder] = set()
    for word in filter(str.strip, words):
        pattern = _slug(word, keep="*?")
        found = {f for f in folders if selects(pattern, f.name, f.family)}
        if not found:
            raise unknown("task", word.strip(), dict.fromkeys(n for f in folders for n in (f.family, f.name)))
        chosen |= found
    if not chosen:
        raise UsageError(f"{option('tasks')} {selector!r} names nothing. Give names, families or globs.")
    return [folder for folder in folders if folder in chosen]


def _task_paths(root: Path) -> list[Path]:
    if not os.path.isdir(root):  # noqa: PTH112 (Path.is_dir raises for a name that is too long)
        raise UsageError(
            f"{option('libero_tasks')} is {root}, which is not a folder. Give one that holds {_LAYOUT}."
        )
    if _is_task(root):
        return [root]
    paths: list[Path] = []
    children = _subfolders(root)
    is_family = _families(root) and not any(_families(child) and not _is_task(child) for child in children)
    for child in children:
        # In a family, a folder without its files is a task too, and is refused when it is read.
        if is_family or _is_task(child):
            paths.append(child)
        elif (below := _subfolders(child)) and (_families(child) or any(map(_is_task, below))):
            paths += below
        if len(paths) > MAX_FOLDERS:
            raise _too_many(root)
    if not paths:
        raise UsageError(
            f"There is no task in {root}. Give {option('libero_tasks')} a folder that holds {_LAYOUT}."
        )
    return paths


def _subfolders(folder: Path) -> list[Path]:
    found = [path for path in entries(folder) if path.is_dir()]
    if len(found) > MAX_FOLDERS:
        raise _too_many(folder)
    return found


def _too_many(folder: Path) -> UsageError:
    return UsageError(
        f"{folder} holds more than {MAX_FOLDERS:,} folders. Give {option('libero_tasks')} a part of it."
    )


def _is_task(folder: Path) -> bool:
    return any(path.name.lower() == META or path.suffix.lower() == ".bddl" for path in entries(folder))


def _named(paths: list[Path]) -> list[TaskFolder]:
    # Not resolved, so that a link to a task takes its name and family from where the link is.
    absolutes = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100
    pairs = [(_slug(absolute.name), _family(absolute)) for absolute in absolutes]
    families = Counter(name for name, _ in set(pairs))
    folders: dict[str, TaskFolder] = {}
    for path, (name, family) in zip(paths, pairs, strict=True):
        if not name:
            raise UsageError(f"The name of {path} has no letter or digit. Rename the folder.")
        name = f"{family}-{name}" if families[name] > 1 else name
        if name in folders:
            raise UsageError(f"{folders[name].path} and {path} would both be the task {name}. Rename one.")
        folders[name] = TaskFolder(name, family, str(path))
    return sorted(folders.values(), key=lambda folder: (FAMILIES.index(folder.family), folder.name))


def _families(folder: Path) -> list[Family]:
    name = Path(os.path.abspath(folder)).name.lower()  # noqa: PTH100
    return [family for family in FAMILIES if family in name]


def _family(task: Path) -> Family:
    found = _families(task.parent)
    if len(found) != 1:
        raise UsageError(
            f"The family of {task} cannot be told from {task.parent.name!r}. Put the task in a folder whose "
            f"name holds one of: {', '.join(FAMILIES)}."
        )
    return found[0]


def _slug(name: str, keep: str = "") -> str:
    """Returns the name in lower case, with a hyphen for each run of non-alphanumeric characters."""
    letters = unicodedata.normalize("NFC", name).lower().replace("_", " ")
    return "-".join(re.findall(rf"[\w{keep}]+", letters))
