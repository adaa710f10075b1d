"""The motion of one episode, from which any frame can be drawn again without the task's code."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from memobench.core.scene import Scene
from memobench.errors import UsageError
from memobench.npz import READ_ERRORS, open_versioned_npz

TRACE_FORMAT = 1

_T = TypeVar("_T")


class Span(msgspec.Struct, frozen=True):
    """Words that hold from step `start` up to, but not including, `stop`."""

    start: int
    stop: int
    text: str


class BddlScene(msgspec.Struct, frozen=True):
    """The BDDL text of a task folder's scene, and the seed that placed its objects."""

    bddl: str
    seed: int


class Timeline(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = TRACE_FORMAT
    scene: Scene
    bddl_scene: BddlScene | None = msgspec.field(default=None, name="libero")
    """Set for an episode of a task folder. `scene` is then empty, and its simulator lays out the poses."""
    instructions: tuple[Span, ...]
    """They cover every step."""
    cues: tuple[Span, ...]
    """When each event could be seen."""
    queries: tuple[int, ...]
    """The steps at which the policy was asked."""
    tidied: tuple[float, ...]
    """For each tidying, the farthest that it moved an object, in metres."""
    snapped: tuple[float, ...]
    """For each tidying, the residue that its last step removed, in metres."""

    @property
    def libero(self) -> BddlScene | None:
        """`bddl_scene` under the name of its stored key."""
        return self.bddl_scene


@dataclass(frozen=True)
class Trace:
    timeline: Timeline
    poses: NDArray[np.float32]
    """(steps + 1, width): the world before each step, and after the last. `Scene.layout` names columns."""
    actions: NDArray[np.float64]
    """(steps, 7 or 8): what was executed. Zero while watching."""
    watching: NDArray[np.bool_]
    """(steps,): whether the policy had no control."""

    @property
    def steps(self) -> int:
        return len(self.watching)

    @property
    def acts(self) -> list[tuple[int, int]]:
        """The start and the stop of each stretch that the policy drove."""
        edges = np.flatnonzero(np.diff(self.watching, prepend=True, append=True)).tolist()
        return list(zip(edges[::2], edges[1::2], strict=True))

    def to_bytes(self) -> bytes:
        """A NumPy `.npz` archive."""
        buffer = io.BytesIO()
        np.savez_compressed(
            buffer,
            timeline=np.frombuffer(msgspec.json.encode(self.timeline), np.uint8),
            poses=np.asfortranarray(self.poses),  # Columns change slowly, so they compress well.
            actions=self.actions,
            watching=self.watching,
        )
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes, source: str = "The trace") -> "Trace":
        try:
            with open_versioned_npz(data, "timeline", Timeline, TRACE_FORMAT, source) as (timeline, archive):
                poses = np.ascontiguousarray(archive["poses"])
                trace = cls(timeline, poses, archive["actions"], archive["watching"])
            width = poses.shape[-1] if timeline.bddl_scene else timeline.scene.layout.width
            if poses.shape != (trace.steps + 1, width):
                raise ValueError("its poses do not fit its scene")
        except READ_ERRORS as error:
            raise UsageError(
                f"{source} is damaged ({error}). Delete the episode's files and repeat the command that "
                "made them."
            ) from error
        return trace


def render_changed_steps(
    trace: Trace, steps: Iterable[int], render: Callable[[int], _T]
) -> Iterator[tuple[int, _T]]:
    """Yields each step with `render(step)`, and reuses the last result for as long as it would be the same.

    That is so while nothing has moved, unless the scene has camera noise or occlusion, which differ at each
    step.
    """
    flickers, last = trace.timeline.scene.optics.flickers, -1
    for step in steps:
        if last < 0 or (step != last if flickers else (trace.poses[step] != trace.poses[last]).any()):
            last, rendered = step, render(step)
        yield step, rendered
