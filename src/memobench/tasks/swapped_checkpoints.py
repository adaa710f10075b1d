"""Finds the checkpoints that a held-out set changes. Any other would pass for evidence of robustness."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from msgspec.structs import replace

from memobench.core.look import HeldOut
from memobench.core.settings import Settings
from memobench.errors import option, warn
from memobench.tasks.episode_spec import EpisodeSpec
from memobench.tasks.held_out_objects import asks_about_swapped_objects
from memobench.tasks.task import EpisodeKey, Task
from memobench.text_format import listed

_SAMPLE_SCENES = 5
UNCHANGED = {
    "objects": "no question there involves an object that has a held-out counterpart",
    "wordings": "no question there has a held-out wording",
}


@lru_cache(maxsize=256)
def swapped_checkpoints(task: Task, settings: Settings, held_out: HeldOut) -> tuple[str, ...]:
    """Returns the names of the checkpoints that the set changes in each of the task's first scenes."""
    names = tuple(template.name for template in task.templates(settings.level))

    def sample(*unseen: HeldOut) -> Iterator[EpisodeSpec]:
        for scene in range(1 if task._built_in else _SAMPLE_SCENES):
            index = scene * task.twins(settings.level)
            yield task.episode_spec(EpisodeKey.of(task.name, index, replace(settings, unseen=unseen)))

    if held_out == "objects":
        return names if all(map(asks_about_swapped_objects, sample())) else ()
    if held_out == "wordings" and not task._built_in:
        same = {
            ours.checkpoint.name
            for first, second in zip(sample(), sample(held_out), strict=True)
            for ours, theirs in zip(first.decisions, second.decisions, strict=True)
            if ours.instruction == theirs.instruction
        }
        return tuple(name for name in names if name not in same)
    return names


def warn_of_unchanged(tasks: Iterable[Task], settings: Settings) -> None:
    """Warns of the tasks in which a set of `Settings.unseen` changes no question."""
    tasks = list(tasks)
    for held_out in settings.unseen:
        if names := [task.name for task in tasks if not swapped_checkpoints(task, settings, held_out)]:
            warn(
                f"{option('unseen', (held_out,))} does not test {listed(names)}, since "
                f"{UNCHANGED[held_out]}. `memobench study generalization` leaves such tasks out."
            )
