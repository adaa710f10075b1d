"""Finds cues that lie outside the camera's image. It projects points, so it needs no renderer."""

from collections.abc import Iterator
from itertools import islice, product

import numpy as np

from memobench.core.scene import Array, Scene
from memobench.envs.native.animation import watch_poses
from memobench.sim.cameras import project
from memobench.sim.entities import Anchor
from memobench.sim.world import resting_pose
from memobench.tasks.episode_spec import EpisodeSpec, Watch
from memobench.tasks.event_log import Event
from memobench.tasks.helper_hand import HAND, OTHER_HAND

_MARGIN = 0.03 * np.array(list(product((-1, 1), repeat=3)))
"""A thing is in view if a corner of this cube around any of its shapes is. In metres."""
_STRIDE = 4


def cues_out_of_view(spec: EpisodeSpec) -> Iterator[tuple[Event, str]]:
    """Yields each event that a question reads, with a thing of its cue that is never in `agentview`."""
    needed = {event for d in spec.decisions for event in d.checkpoint.evidence(d.events)}
    for segment in spec.segments:
        watch = segment if isinstance(segment, Watch) else segment.meanwhile
        if watch is None or needed.isdisjoint(watch.events):
            continue
        steps = {t for e in watch.events if e.cue for t in range(e.cue.start, e.cue.stop, _STRIDE)}
        played = watch_poses(spec.scene, watch, resting_pose(spec.scene, segment.start))
        poses = {
            step: pose for step, pose in enumerate(islice(played, max(steps, default=0) + 1)) if step in steps
        }
        for event in filter(needed.__contains__, watch.events):
            assert event.cue is not None
            shown = [poses[step] for step in range(event.cue.start, event.cue.stop, _STRIDE)]
            hands = [name for name in event.cue.visible if name in (HAND, OTHER_HAND)]
            for name in [name for name in event.cue.visible if name not in hands] or hands:
                if shown and not any(_in_view(spec.scene, name, pose) for pose in shown):
                    yield event, "helper's hand" if name in hands else name


def _in_view(scene: Scene, name: str, pose: Array) -> bool:
    """Returns whether the body, part or light of that name is inside the image."""
    state = {channel: pose[where] for channel, where in scene.layout.channels.items()}
    points = [
        Anchor(shape.at, body.name, part).point(state)
        for body in scene.bodies
        for part in (None, *body.parts)
        for shape in (part or body).shapes
        if name in (shape.light, (part or body).name)
    ]
    image = project(np.reshape(points, (-1, 1, 3)) + _MARGIN, scene.viewpoint)
    return bool(((image > 0) & (image < 1)).all(axis=-1).any())
