"""The audit of task folders for LIBERO. It needs no policy."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np

from memobench.core.audit_result import CheckResult, FolderAudit, TaskAudit, in_every_case
from memobench.core.scene import Array
from memobench.envs.libero.bddl import BddlProblem
from memobench.envs.libero.goals import Goal, comes_true
from memobench.envs.libero.installation import import_libero
from memobench.envs.libero.scene_check import check_scene
from memobench.envs.libero.task import LiberoTask, TaskFolder, read_task
from memobench.envs.libero.text_files import TaskFileError
from memobench.envs.libero.world import FIRST_SEED, LiberoWorld
from memobench.errors import PolicyError
from memobench.process_pool import map_in_processes

_FILES_CLAIM = "its files are sound, and LIBERO can build and judge it"


@dataclass(frozen=True)
class _SettledState:
    """The state of an episode after the settling steps, before the policy acts."""

    truths: dict[Goal, bool]
    positions: dict[str, Array]


def audit_folders(
    folders: Sequence[TaskFolder],
    episodes: int,
    workers: int = 1,
    on_task: Callable[[], object] = lambda: None,
) -> FolderAudit:
    """Audits the first `episodes` episodes of each task, and calls `on_task` after each task.

    A broken file fails only its own task, so that one audit lists all of them.
    """
    import_libero()
    audits, tasks = {}, []
    for folder in folders:
        try:
            tasks.append(read_task(folder))
        except TaskFileError as error:
            audits[folder.name] = TaskAudit(folder.name, None, False, (_failed_files_check(error),))
            on_task()
    examined = map_in_processes(partial(_check_task, tasks, episodes), tasks, workers)
    for task, findings in zip(tasks, examined, strict=True):
        audits[task.name] = TaskAudit(task.name, task.version, all(f.passed for f in findings), findings)
        on_task()
    in_order = tuple(audits[folder.name] for folder in folders)
    return FolderAudit(passed=all(task.passed for task in in_order), episodes=episodes, tasks=in_order)


def _failed_files_check(error: Exception) -> CheckResult:
    return CheckResult("files", None, _FILES_CLAIM, False, str(error).removesuffix("."))


def _indistinguishable_tasks(task: LiberoTask, tasks: Sequence[LiberoTask]) -> list[LiberoTask]:
    """Returns the other tasks that have the same instruction and the same objects."""

    def appearance(problem: BddlProblem) -> object:
        return problem.instruction, {name: entity.kind for name, entity in problem.objects.items()}

    own = appearance(task.problem)
    return [other for other in tasks if other.name != task.name and appearance(other.problem) == own]


def _check_task(tasks: Sequence[LiberoTask], episodes: int, task: LiberoTask) -> tuple[CheckResult, ...]:
    try:
        check_scene(task)
        starts = [_settled_state(task, index) for index in range(episodes)]
    except TaskFileError as error:
        return (_failed_files_check(error),)
    return (
        CheckResult("files", None, _FILES_CLAIM, True),
        *_check_starts(task, starts),
        *_check_answers(task, _indistinguishable_tasks(task, tasks), starts),
    )


def _settled_state(task: LiberoTask, index: int) -> _SettledState:
    from robosuite.utils.errors import RandomizationError

    goals = task.problem.goal, *(checkpoint.goal for checkpoint in task.checkpoints)
    try:
        with closing(LiberoWorld(task.problem.scene, FIRST_SEED + index)) as world:
            world.reset()
            world.settle()
            truths = {atom: world.holds(atom) for goal in goals for atom in goal.atoms()}
            return _SettledState(truths, world.positions())
    except (RandomizationError, PolicyError) as error:
        problem = f"In episode {index}, things cannot be placed or fly apart. Give them more room."
        raise TaskFileError(task.bddl_file, task.problem.places[":init"], problem) from error


def _check_starts(task: LiberoTask, starts: Sequence[_SettledState]) -> Iterator[CheckResult]:
    for name, goal in [(None, task.problem.goal), *((c.name, c.goal) for c in task.checkpoints)]:
        faults = [
            f"{goal} is met in episode {index} without a move"
            for index, start in enumerate(starts)
            if comes_true(goal, start.truths.__getitem__)
        ]
        claim = f"{'it' if name else 'the goal'} is false at the start"
        yield in_every_case("start", name, claim, len(starts), faults)


def _check_answers(
    task: LiberoTask, rivals: Sequence[LiberoTask], starts: Sequence[_SettledState]
) -> Iterator[CheckResult]:
    """Checks that each checkpoint's answer varies.

    A goal names the same objects in every episode. So its answer varies only if an indistinguishable task has
    another goal, or if one of those objects changes places with another of its class.
    """
    for number, checkpoint in enumerate(task.checkpoints):
        reasons = [
            f"{rival.name} has the same instruction and objects, and another goal"
            for rival in rivals
            if number < len(rival.checkpoints) and rival.checkpoints[number].goal != checkpoint.goal
        ]
        reasons += [
            f"{entity} changes places with a look-alike"
            for entity in map(task.problem.owner, checkpoint.goal.names_used())
            if _changes_places(task.problem, entity, starts)
        ]
        fixed = (
            f"it is {checkpoint.goal} in all {len(starts)} episodes, and nothing that it names changes "
            "places with a look-alike, so a policy can learn it from the instruction"
        )
        yield CheckResult("answer", checkpoint.name, "its answer varies", bool(reasons), [*reasons, fixed][0])


def _changes_places(problem: BddlProblem, entity: str, starts: Sequence[_SettledState]) -> bool:
    """Returns whether an object ever starts nearer to a sibling's place in episode 0 than to its own."""
    first = starts[0].positions
    if entity not in first:
        return False
    alike = [entity, *problem.siblings(entity)]
    return any(
        min(alike, key=lambda other: float(np.linalg.norm(start.positions[entity] - first[other]))) != entity
        for start in starts
    )
