"""One task folder, read and checked as far as that is possible without LIBERO."""

import hashlib
from pathlib import Path

import msgspec

from memobench.core.taxonomy import Family
from memobench.envs.libero.bddl import BddlProblem, parse_problem
from memobench.envs.libero.goals import Goal
from memobench.envs.libero.meta_file import MemoryLabel, MetaFile
from memobench.envs.libero.prompt_video import PromptVideo, read_prompt
from memobench.envs.libero.text_files import TaskFileError, read_text, unreadable
from memobench.errors import option

BDDL, META, VIDEO = "task_config.bddl", "task_config.meta.json", "prompt.mp4"


class TaskFolder(msgspec.Struct, frozen=True):
    name: str
    family: Family
    path: str


class GoalCheckpoint(msgspec.Struct, frozen=True):
    name: str
    goal: Goal
    memory: MemoryLabel


class LiberoTask(msgspec.Struct, frozen=True, kw_only=True):
    """A task as plain data, so that workers are sent its content and not files that may change."""

    name: str
    family: Family
    bddl_file: str
    meta_file: str
    problem: BddlProblem
    checkpoints: tuple[GoalCheckpoint, ...]
    prompt: PromptVideo | None

    @property
    def version(self) -> int:
        """A digest of the files' content. Whitespace, comments and letter case do not affect it."""
        content = self.problem.scene, self.problem.goal, self.checkpoints, self.prompt and self.prompt.digest
        return int.from_bytes(hashlib.sha256(msgspec.json.encode(content)).digest()[:6])


def read_task(folder: TaskFolder) -> LiberoTask:
    path = Path(folder.path)
    bddl, meta_file, video = (find_file(path, name) for name in (BDDL, META, VIDEO))
    if bddl is None or meta_file is None:
        raise TaskFileError(
            path / (META if bddl else BDDL),
            "",
            "This file is missing, and no task is scored without it. Add it, or leave the task out with "
            f"{option('tasks')}.",
        )
    problem = parse_problem(read_text(bddl), bddl)
    meta = MetaFile(read_text(meta_file), meta_file)
    pairs = zip(meta.goals(problem.entities), meta.memories(), strict=True)
    return LiberoTask(
        name=folder.name,
        family=folder.family,
        bddl_file=str(bddl),
        meta_file=str(meta_file),
        problem=problem,
        checkpoints=tuple(GoalCheckpoint(f"checkpoint-{n}", *pair) for n, pair in enumerate(pairs, 1)),
        prompt=read_prompt(video) if video else None,
    )


def find_file(folder: Path, name: str) -> Path | None:
    """Returns the file with this name in any letter case, or None."""
    found = [path for path in entries(folder) if path.name.lower() == name]
    if len(found) > 1:
        raise TaskFileError(folder, "", f"It has both {found[0].name} and {found[1].name}. Keep one.")
    return found[0] if found else None


def entries(folder: Path) -> list[Path]:
    """Lists a folder, without hidden entries and those such as `__MACOSX` and `__pycache__`."""
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__")))
    except OSError as error:
        raise unreadable(folder, error) from error
