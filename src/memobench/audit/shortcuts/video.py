"""The watch segments of one script as arrays: where everything is in each frame, and what can be seen."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from memobench.core.scene import Array
from memobench.sim.watch_props import CARD, HANDS, SCREEN
from memobench.sim.world import resting_pose
from memobench.tasks.episode_spec import TIDY_STEPS, EpisodeSpec, Watch

Mask = NDArray[np.bool_]
Frames = NDArray[np.intp]
"""Indices of frames of a `Video`."""

_STRIDE = 4
"""A frame is kept for every so many steps of a movement, and one for a whole wait."""
_VIEW = 0.45
"""The camera sees the table out to this many metres on either side."""
_ROOFED = (SCREEN.kind, "cabinet")
"""The kinds of body whose first shape is a box that hides what is below its top."""


@dataclass(frozen=True)
class Segment:
    watch: Watch
    frames: Frames
    """The frame that shows each of its steps."""


class Video:
    """Every watch segment of a script. F is the number of frames, and B the number of bodies.

    Attributes:
        poses: The pose vector in each frame.
        move_ends: Shape (F,): whether a frame is the last of an animation.
        segments: The watch segments in order, with what the helper does during acts.
        frame_at: For each step of a continuing episode, its frame, or the latest one before it.
        positions: Shape (F, B, 3).
    """

    def __init__(self, spec: EpisodeSpec) -> None:
        self.scene, self.segments = spec.scene, list[Segment]()
        channels, poses, move_ends = spec.scene.layout.channels, list[Array](), list[int]()
        starts = list[int]()
        for segment, begins in zip(
            spec.segments, accumulate((s.steps for s in spec.segments), initial=0), strict=False
        ):
            if (watch := segment if isinstance(segment, Watch) else segment.meanwhile) is None:
                continue
            starts.append(begins)
            first, lengths = len(poses), [0 if watch.tidy_to is None else TIDY_STEPS]
            poses.append(resting_pose(spec.scene, segment.start))
            for animation in watch.animations:
                last = animation.at(1.0)
                stride = _STRIDE if last else max(1, animation.steps)
                for start in range(0, animation.steps, stride):
                    stop, pose = min(start + stride, animation.steps), poses[-1].copy()
                    changes = last if stop == animation.steps else animation.at(stop / animation.steps)
                    for name, value in changes.items():
                        pose[channels[name]] = value
                    poses.append(pose)
                    lengths.append(stop - start)
                move_ends.append(len(poses) - 1)
            self.segments.append(Segment(watch, np.repeat(np.arange(first, len(poses)), lengths)))
        self.poses = np.array(poses)
        self.frame_at = np.zeros(sum(segment.steps for segment in spec.segments), np.intp)
        for begins, each in zip(starts, self.segments, strict=True):
            self.frame_at[begins : begins + len(each.frames)] = each.frames
        np.maximum.accumulate(self.frame_at, out=self.frame_at)
        self.move_ends = np.zeros(len(poses), bool)
        self.move_ends[move_ends] = True
        self._numbers = {body.name: number for number, body in enumerate(spec.scene.bodies)}
        columns = np.array([channels[name].start for name in self._numbers])
        self.positions = self.poses[:, columns[:, None] + np.arange(3)]

    def position(self, body: str) -> Array:
        """Returns a body's position in each frame, (F, 3)."""
        return self.positions[:, self._numbers[body]]

    def value(self, channel: str) -> Array:
        """Returns the value of a joint or a light in each frame, (F,)."""
        return self.poses[:, self.scene.layout.channels[channel].start]

    def in_scene(self, body: str) -> Mask:
        return np.abs(self.position(body)[:, 1]) < _VIEW

    def visible(self, points: Array) -> Mask:
        """Takes points, (F, N, 3), and returns whether each is in view, and not under a screen or a roof."""
        seen = np.abs(points[..., 1]) < _VIEW
        for body in self.scene.bodies:
            if body.kind in _ROOFED and not body.custom:
                roof, offset = body.shapes[0], points - self.position(body.name)[:, None]
                below = (offset[..., 2] > -0.03) & (offset[..., 2] < roof.at[2] + roof.size[2])
                seen &= ~(below & (np.abs(offset[..., :2]) < roof.size[:2]).all(axis=-1))
        return seen

    @cached_property
    def items(self) -> tuple[list[str], Array, Mask]:
        """The loose objects' kinds, their positions, (F, N, 3), and whether each can be seen, (F, N)."""
        loose = [number for number, body in enumerate(self.scene.bodies) if body.mass]
        kinds, points = [self.scene.bodies[number].kind for number in loose], self.positions[:, loose]
        bodies = (self.scene.bodies[number] for number in loose)
        cups = np.array([body.kind.endswith("cup") and not body.custom for body in bodies], bool)
        covered = (distances(points, points[:, cups]) < 0.01).any(axis=-1) & ~cups
        return kinds, points, self.visible(points) & ~covered

    @cached_property
    def hands(self) -> tuple[Array, Mask]:
        """The two hands' positions, (F, 2, 3), and whether each is at work on the table, (F, 2)."""
        points = np.stack([self.position(hand.name) for hand in HANDS], axis=1)
        at_work = np.abs(points[..., 1]) < _VIEW
        at_work[:, 0] &= (self.position(CARD.name)[:, 1] > 0.99) & (self.position(SCREEN.name)[:, 1] > 0.99)
        return points, at_work

    @cached_property
    def lights(self) -> tuple[Array, Mask]:
        """The lights' positions, (F, N, 3), and whether each is on, (F, N). Lights never on are left out."""
        found = {
            shape.light: (body.name, np.add(shape.at, offset))
            for body in self.scene.bodies
            for shapes, offset in [(body.shapes, (0.0, 0.0, 0.0)), *((p.shapes, p.at) for p in body.parts)]
            for shape in shapes
            if shape.light and self.value(shape.light).any()
        }
        points, on = np.zeros((len(self.poses), len(found), 3)), np.zeros((len(self.poses), len(found)), bool)
        for number, (light, (body, offset)) in enumerate(found.items()):
            points[:, number], on[:, number] = self.position(body) + offset, self.value(light) > 0
        return points, on


def distances(a: Array, b: Array) -> Array:
    """Takes points, (F, M, D) and (F, N, D), and returns the distance of each pair, (F, M, N)."""
    offsets = a[:, :, None] - b[:, None]
    return np.asarray(np.sqrt(np.einsum("fmnd,fmnd->fmn", offsets, offsets)))
