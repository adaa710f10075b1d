"""Lists the episodes of some runs for the episode viewer, which the report and `memobench view` share."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from memobench.core.record import EpisodeRecord
from memobench.metrics.formatting import ending, memory_text
from memobench.results.plan import EpisodeId, Plan
from memobench.results.run import Run
from memobench.results.store import Store

T = TypeVar("T")


class ListedEpisode(NamedTuple):
    run: int
    """The position of its run among those that are shown."""
    record: EpisodeRecord


class CheckpointView(msgspec.Struct, array_like=True):
    """A checkpoint. Its texts are indices into `ViewerData.words`, since episodes repeat them."""

    name: int
    operation: int
    outcome: int
    memory: int
    expected: int
    chosen: int
    opened: int | None
    step: int | None
    cue_shown: bool | None
    cue_age: float | None
    cue_spans: tuple[tuple[int, int], ...]
    cue_hidden: bool


class EpisodeView(msgspec.Struct, array_like=True):
    """An episode. `run` indexes `ViewerData.runs`, and its texts are indices into `ViewerData.words`."""

    run: int
    task: int
    number: int
    ending: int
    error: int
    replay: int
    """The command that makes its video, without the episode's number."""
    steps: int
    chores_failed: int
    checkpoints: list[CheckpointView]


class RunView(msgspec.Struct):
    name: str
    by_goals: bool
    scenes: int
    """Equal for runs in which the same task, version and number mean the same episode."""
    versions: dict[str, str]
    """The version of each task. It is text, since a digest may be too large for a number in JavaScript."""


class ViewerData(msgspec.Struct):
    """What a page embeds as JSON for its script. The script names an episode by its place in `episodes`."""

    runs: list[RunView]
    words: list[str]
    episodes: list[EpisodeView]
    command: str
    """The `memobench view` command for these runs."""


def in_display_order(runs: Sequence[Run]) -> list[ListedEpisode]:
    """Orders episodes so that the first few show every way of ending.

    The order cycles through the endings, with the commonest failure first and success last. Within an
    ending it cycles through the tasks of each run, starting with the one in which that ending is commonest.
    """
    groups: dict[str, dict[tuple[int, str], list[ListedEpisode]]] = defaultdict(lambda: defaultdict(list))
    for number, run in enumerate(runs):
        for record in run.records:
            groups[ending(record)][number, record.task].append(ListedEpisode(number, record))
    queues = {end: _round_robin(sorted(g.values(), key=len, reverse=True)) for end, g in groups.items()}
    order = sorted(queues, key=lambda end: (end == "success", -len(queues[end])))
    return _round_robin([queues[end] for end in order])


def _round_robin(queues: Sequence[Sequence[T]]) -> list[T]:
    return [item for items in zip_longest(*queues) for item in items if item is not None]


def viewer_data(runs: Sequence[Run], episodes: Sequence[ListedEpisode]) -> ViewerData:
    words: dict[str, int] = {}
    folders = [[folder.resolve() for folder in run.folders] for run in runs]

    def word_id(text: str | None) -> int:
        return words.setdefault(text or "", len(words))

    def view(number: int, record: EpisodeRecord) -> EpisodeView:
        checkpoints = [
            CheckpointView(
                name=word_id(c.name),
                operation=word_id(c.operation),
                outcome=word_id(c.outcome),
                memory=word_id(memory_text(c)),
                expected=word_id(" or ".join(c.expected)),
                chosen=word_id(c.chosen),
                opened=c.opened,
                step=c.step,
                cue_shown=c.cue_shown,
                cue_age=c.cue_age,
                cue_spans=c.cue_spans,
                cue_hidden=c.cue_hidden,
            )
            for c in record.checkpoints
        ]
        names = word_id(record.task), record.index, word_id(ending(record)), word_id(record.error)
        replay = word_id(_command("replay", [*_holding(folders[number], record), record.task]))
        steps = record.steps + record.watch_steps
        return EpisodeView(number, *names, replay, steps, record.chores_failed, checkpoints)

    scenes = [_scenes(run.plan) for run in runs]
    return ViewerData(
        [
            RunView(run.name, run.plan.goal_protocol is not None, scenes.index(key), _versions(run.plan))
            for run, key in zip(runs, scenes, strict=True)
        ],
        episodes=[view(*episode) for episode in episodes],
        words=list(words),
        command=_command("view", (folder for each in folders for folder in each)),
    )


def _versions(plan: Plan) -> dict[str, str]:
    return {task.name: str(task.version) for task in plan.tasks}


def _scenes(plan: Plan) -> tuple[object, ...]:
    return plan.settings.split, plan.settings.seed, plan.settings.level


def _holding(folders: Sequence[Path], record: EpisodeRecord) -> Sequence[Path]:
    """Returns the one of a run's folders that holds the episode, or none if the run is not on disk."""
    if len(folders) < 2:
        return folders
    key = EpisodeId(record.task, record.index)
    return [folder for folder in folders if Store(folder).record_path(key).exists()][:1]


def _command(name: str, arguments: Iterable[Path | str]) -> str:
    # A byte of a path that is not UTF-8 cannot be put into a page.
    return shlex.join(["memobench", name, *map(str, arguments)]).encode(errors="replace").decode()
