"""Open-book episodes, in which a mark shows the right option while each checkpoint is open."""

import dataclasses
import math
from fractions import Fraction

import msgspec

from memobench.core.scene import Array, Scene
from memobench.envs.native.judge import ActiveCheckpoint
from memobench.sim.answer_mark import MARK, with_mark
from memobench.sim.world import World
from memobench.tasks.checkpoint import Checkpoint
from memobench.tasks.episode_spec import EpisodeSpec
from memobench.tasks.subtasks import Put, Repeat, Subtask


def is_open_book(index: int, share: float) -> bool:
    """Returns whether an episode is among the open-book ones, which are spread evenly over the indices."""
    exact = Fraction(str(share))
    return math.floor((index + 1) * exact) > math.floor(index * exact)


def add_mark(spec: EpisodeSpec) -> EpisodeSpec:
    """Returns the episode with the mark in its scene, and with every text that the mark may need."""
    texts = [mark_text(d.checkpoint, label) for d in spec.decisions for label in d.checkpoint.options]
    cards = tuple(dict.fromkeys([*spec.scene.cards, "", *texts]))
    scene = msgspec.structs.replace(spec.scene, bodies=(*spec.scene.bodies, MARK), cards=cards)
    return dataclasses.replace(spec, scene=scene)


def marked_pose(scene: Scene, world: World, active: ActiveCheckpoint | None) -> Array:
    """Returns the world's pose, with the mark on the option that the expert would take if a choice is due."""
    if active is None or active.opened is None:
        return world.pose
    checkpoint = active.checkpoint
    label = active.right[checkpoint.expert_choice % len(active.right)]
    return with_mark(
        scene, world.pose, checkpoint.options[label][0].target(world), mark_text(checkpoint, label)
    )


def mark_text(checkpoint: Checkpoint, label: str) -> str:
    """Returns what tells an option from others with the same target: its count, or else its words."""
    first = checkpoint.options[label][0]
    if isinstance(first, Repeat):
        return str(first.times)
    sharing = sum(_target_of(option[0]) == _target_of(first) for option in checkpoint.choices.values())
    return first.words if sharing > 1 else ""


def _target_of(subtask: Subtask) -> object:
    return subtask.place.anchor if type(subtask) is Put else subtask.subject.name
