"""The audit of task folders for LIBERO. It needs no policy."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np

from memobench.core.audit_result import CheckResult, FolderAudit, TaskAudit, in_every_case
from memobench.core.scene import Array
from memobench.envs.libero.bddl import Problem
from memobench.envs.libero.goals import Goal, comes_true
from memobench.envs.libero.installation import environments
from memobench.envs.libero.protocol import FIRST_SEED
from memobench.envs.libero.scene_check import check_scene
from memobench.envs.libero.task import LiberoTask, TaskFolder, read_task
from memobench.envs.libero.text_files import TaskFileError
from memobench.envs.libero.world import LiberoWorld
from memobench.errors import PolicyError
from memobench.process_pool import map_in_processes

_SOUND = "its files are sound, and LIBERO can build and judge it"


@dataclass(frozen=True)
class _Start:
    """An episode once it has settled."""

    truths: dict[Goal, bool]
    positions: dict[str, Array]


def audit_folders(
    folders: Sequence[TaskFolder],
    episodes: int,
    workers: int = 1,
    on_task: Callable[[], object] = lambda: None,
) -> FolderAudit:
    """A broken file fails its own task, so that one audit lists them all."""
    environments()
    audits, tasks = {}, []
    for folder in folders:
        try:
            tasks.append(read_task(folder))
        except TaskFileError as error:
            audits[folder.name] = TaskAudit(folder.name, None, False, (_unsound(error),))
            on_task()
    examined = map_in_processes(partial(_examine, tasks, episodes), tasks, workers)
    for task, findings in zip(tasks, examined, strict=True):
        audits[task.name] = TaskAudit(task.name, task.version, all(f.passed for f in findings), findings)
        on_task()
    in_order = tuple(audits[folder.name] for folder in folders)
    return FolderAudit(passed=all(task.passed for task in in_order), episodes=episodes, tasks=in_order)


def _unsound(error: Exception) -> CheckResult:
    return CheckResult("files", None, _SOUND, False, str(error).removesuffix("."))


def _rivals(task: LiberoTask, tasks: Sequence[LiberoTask]) -> list[LiberoTask]:
    """The other tasks that a policy cannot tell from this one by their instruction and their objects."""

    def looks(problem: Problem) -> object:
        return problem.instruction, {name: thing.kind for name, thing in problem.things.items()}

    return [
        other for other in tasks if other.name != task.name and looks(other.problem) == looks(task.problem)
    ]


def _examine(tasks: Sequence[LiberoTask], episodes: int, task: LiberoTask) -> tuple[CheckResult, ...]:
    try:
        check_scene(task)
        starts = [_start(task, index) for index in range(episodes)]
    except TaskFileError as error:
        return (_unsound(error),)
    return (
        CheckResult("files", None, _SOUND, True),
        *_check_starts(task, starts),
        *_check_answers(task, _rivals(task, tasks), starts),
    )


def _start(task: LiberoTask, index: int) -> _Start:
    from robosuite.utils.errors import RandomizationError

    goals = task.problem.goal, *(checkpoint.goal for checkpoint in task.checkpoints)
    try:
        with closing(LiberoWorld(task.problem.scene, FIRST_SEED + index)) as world:
            world.reset()
            world.settle()
            return _Start(
                {atom: world.holds(atom) for goal in goals for atom in goal.atoms()}, world.positions()
            )
    except (RandomizationError, PolicyError) as error:
        problem = f"In episode {index}, things cannot be placed or fly apart. Give them more room."
        raise TaskFileError(task.bddl_file, task.problem.places[":init"], problem) from error


def _check_starts(task: LiberoTask, starts: Sequence[_Start]) -> Iterator[CheckResult]:
    for name, goal in [(None, task.problem.goal), *((c.name, c.goal) for c in task.checkpoints)]:
        faults = [
            f"{goal} is met in episode {index} without a move"
            for index, start in enumerate(starts)
            if comes_true(goal, start.truths.__getitem__)
        ]
        yield in_every_case(
            "start", name, f"{'it' if name else 'the goal'} is false at the start", len(starts), faults
        )


def _check_answers(
    task: LiberoTask, rivals: Sequence[LiberoTask], starts: Sequence[_Start]
) -> Iterator[CheckResult]:
    """A goal names the same things in every episode, so only two things can make its answer vary."""
    for number, checkpoint in enumerate(task.checkpoints):
        reasons = [
            f"{rival.name} has the same instruction and objects, and another goal"
            for rival in rivals
            if number < len(rival.checkpoints) and rival.checkpoints[number].goal != checkpoint.goal
        ]
        reasons += [
            f"{thing} changes places with a look-alike"
            for thing in map(task.problem.owner, checkpoint.goal.names_used())
            if _changes_places(task.problem, thing, starts)
        ]
        fixed = (
            f"it is {checkpoint.goal} in all {len(starts)} episodes, and nothing that it names changes "
            "places with a look-alike, so a policy can learn it from the instruction"
        )
        yield CheckResult("answer", checkpoint.name, "its answer varies", bool(reasons), [*reasons, fixed][0])


def _changes_places(problem: Problem, thing: str, starts: Sequence[_Start]) -> bool:
    """Whether it ever starts nearer to where a sibling first did than to where it first did itself."""
    first = starts[0].positions
    if thing not in first:
        return False
    alike = [thing, *problem.siblings(thing)]
    return any(
        min(alike, key=lambda other: float(np.linalg.norm(start.positions[thing] - first[other]))) != thing
        for start in starts
    )
