"""Finds the checkpoints that each held-out set changes. Any other would pass for evidence of robustness."""

from collections.abc import Iterator, Sequence

from memobench.core.settings import Settings
from memobench.errors import UsageError, option
from memobench.studies.conditions import SEEN, Design
from memobench.tasks.episode_spec import EpisodeSpec
from memobench.tasks.held_out_objects import asks_about_swapped_objects
from memobench.tasks.task import EpisodeKey, Task

Swaps = dict[str, dict[str, tuple[str, ...]]]
"""By condition and task, the names of the checkpoints that the condition changes."""

_SAMPLE_SCENES = 5
UNCHANGED = {
    "objects": "no question there involves an object that has a held-out counterpart",
    "wordings": "no question there has a held-out wording",
}


def find_swaps(design: Design, tasks: Sequence[Task]) -> tuple[Design, Swaps]:
    """Returns the design without the conditions that change none of the tasks, and what the others change."""
    conditions, notes, swaps = dict(design.conditions), list(design.notes), Swaps()
    for name, settings in design.conditions.items():
        for held_out in settings.unseen:
            found = {task.name: _changed(task, conditions[SEEN], settings) for task in tasks}
            if any(found.values()):
                swaps[name] = {task: names for task, names in found.items() if names}
            else:
                del conditions[name]
                notes.append(
                    f"Unseen {held_out} were not tested in these tasks, since {UNCHANGED[held_out]}."
                )
    if not swaps:
        raise UsageError(f"There is nothing to compare. {' '.join(notes)} Give other {option('tasks')}.")
    return Design(conditions, tuple(notes)), swaps


def _changed(task: Task, seen: Settings, unseen: Settings) -> tuple[str, ...]:
    """Returns the names of the checkpoints that `unseen` changes in each of the task's first scenes."""
    names = tuple(template.name for template in task.templates(seen.level))

    def sample(settings: Settings) -> Iterator[EpisodeSpec]:
        for scene in range(1 if task._built_in else _SAMPLE_SCENES):
            yield task.episode_spec(EpisodeKey.of(task.name, scene * task.twins(seen.level), settings))

    if "objects" in unseen.unseen:
        return names if all(map(asks_about_swapped_objects, sample(seen))) else ()
    if "wordings" in unseen.unseen and not task._built_in:
        same = {
            ours.checkpoint.name
            for first, second in zip(sample(seen), sample(unseen), strict=True)
            for ours, theirs in zip(first.decisions, second.decisions, strict=True)
            if ours.instruction == theirs.instruction
        }
        return tuple(name for name in names if name not in same)
    return names
