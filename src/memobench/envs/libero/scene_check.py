"""The checks on a task that need LIBERO: that it can build the scene, and judge every atom in it."""

from collections.abc import Iterator
from contextlib import closing

from memobench.envs.libero.goals import Goal, hint
from memobench.envs.libero.installation import environments
from memobench.envs.libero.protocol import FIRST_SEED
from memobench.envs.libero.task import LiberoTask
from memobench.envs.libero.text_files import TaskFileError
from memobench.envs.libero.world import LiberoWorld
from memobench.errors import UsageError

_vetted: set[int] = set()
"""The versions of the tasks that have passed, since a study asks again for each condition."""


def check_scene(task: LiberoTask) -> None:
    """Raises `UsageError`, with the file and the place."""
    if task.version in _vetted:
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
    _vetted.add(task.version)


def _build(task: LiberoTask) -> LiberoWorld:
    libero, problem = environments(), task.problem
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
        # A table is declared like any fixture, but has no class. Only LIBERO's attempt tells them apart.
        lacking = error.args if isinstance(error, KeyError) else ()
        for thing in problem.things.values():
            if thing.kind in lacking and thing.kind not in libero.OBJECTS_DICT:
                raise TaskFileError(
                    task.bddl_file,
                    thing.place,
                    f"The installed LIBERO has no object class {thing.kind!r:.80}."
                    f"{hint(thing.kind, libero.OBJECTS_DICT)} The paper's spatial tasks use classes that "
                    "only the authors' fork of LIBERO has. Install that fork in place of stock LIBERO, or "
                    "leave the task out with --tasks.",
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
