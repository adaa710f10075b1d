"""The checks on a task that need LIBERO: that it can build the scene, and judge every atom in it."""

from collections.abc import Iterator
from contextlib import closing

from memobench.envs.libero.goals import Goal, hint
from memobench.envs.libero.installation import import_libero
from memobench.envs.libero.task import LiberoTask
from memobench.envs.libero.text_files import TaskFileError
from memobench.envs.libero.world import FIRST_SEED, LiberoWorld
from memobench.errors import UsageError, option

_checked_versions: set[int] = set()
"""The versions of the tasks that have passed. A study would otherwise check them for each condition."""


def check_scene(task: LiberoTask) -> None:
    """Builds the scene and evaluates each atom. On failure, raises `UsageError` with the file and line."""
    if task.version in _checked_versions:
        return
    with closing(_build(task)) as world:
        for file, place, atom in _atoms(task):
            try:
                world.holds(atom)
            except Exception as error:
                raise TaskFileError(
                    file,
                    place,
                    f"LIBERO cannot judge {atom} ({error!r:.200}). Name a region that the object's model "
                    "has, and a predicate that suits it: Open needs a door or a drawer, and In a region.",
                ) from error
    _checked_versions.add(task.version)


def _build(task: LiberoTask) -> LiberoWorld:
    libero, problem = import_libero(), task.problem
    if problem.name not in libero.TASK_MAPPING:
        raise TaskFileError(
            task.bddl_file,
            problem.places["problem"],
            f"The installed LIBERO has no problem {problem.name!r:.80}. Install the fork of LIBERO that has "
            f"it, or give one of: {', '.join(libero.TASK_MAPPING)}.",
        )
    try:
        return LiberoWorld(problem.scene, FIRST_SEED)
    except UsageError:
        raise
    except Exception as error:
        # A table is declared like any fixture, but has no class. So only LIBERO's error can tell.
        lacking = error.args if isinstance(error, KeyError) else ()
        for entity in problem.objects.values():
            if entity.kind in lacking and entity.kind not in libero.OBJECTS_DICT:
                raise TaskFileError(
                    task.bddl_file,
                    entity.place,
                    f"The installed LIBERO has no object class {entity.kind!r:.80}."
                    f"{hint(entity.kind, libero.OBJECTS_DICT)} The paper's spatial tasks use classes that "
                    "only the authors' fork of LIBERO has. Install that fork in place of stock LIBERO, or "
                    f"leave the task out with {option('tasks')}.",
                ) from error
        raise TaskFileError(
            task.bddl_file,
            problem.places[":init"],
            f"LIBERO cannot build this scene ({error!r:.200}). Check that each region exists on its target, "
            "and has room for what :init puts there.",
        ) from error


def _atoms(task: LiberoTask) -> Iterator[tuple[str, str, Goal]]:
    for atom in task.problem.goal.atoms():
        yield task.bddl_file, task.problem.places[str(atom)], atom
    for number, checkpoint in enumerate(task.checkpoints):
        for atom in checkpoint.goal.atoms():
            yield task.meta_file, f"subtask_goals[{number}]", atom
