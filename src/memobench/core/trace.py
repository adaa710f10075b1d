"""The recorded motion of one episode, from which any frame can be rendered without the task's code."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from memobench.core.scene import Scene
from memobench.errors import UsageError
from memobench.npz import READ_ERRORS, by_columns, open_versioned_npz, pack_npz, read_rows
from memobench.spill import release

TRACE_FORMAT = 1
_RELEASE_STEPS = 1024

_T = TypeVar("_T")


class Span(msgspec.Struct, frozen=True):
    """A text that applies from step `start` up to, but not including, step `stop`."""

    start: int
    stop: int
    text: str


class BddlScene(msgspec.Struct, frozen=True):
    """The BDDL text of a task folder's scene, and the seed that placed its objects."""

    bddl: str
    seed: int


class Timeline(msgspec.Struct, frozen=True, kw_only=True):
    """The part of a trace that is stored as JSON: the scene, and what happened at which step."""

    format_version: int = TRACE_FORMAT
    scene: Scene
    bddl_scene: BddlScene | None = msgspec.field(default=None, name="libero")
    """Set for an episode of a task folder. `scene` is then empty, and its simulator lays out the poses."""
    instructions: tuple[Span, ...]
    """The instruction at each step. The spans cover the whole episode."""
    cues: tuple[Span, ...]
    """The steps during which each event was visible."""
    queries: tuple[int, ...]
    """The steps at which the policy was queried."""
    tidied: tuple[float, ...]
    """After an act, the objects glide to their scripted poses. For each such tidying, this is the largest
    distance that an object moved, in metres."""
    snapped: tuple[float, ...]
    """For each tidying, the largest distance that an object moved in its last step, in metres."""
    visits: tuple[int, ...] = ()
    """The step at which the cameras came on again, for each visit but the first."""
    chores: tuple[Span, ...] = ()
    """The steps in which the expert or the policy worked at each chore, with its instruction."""

    @property
    def libero(self) -> BddlScene | None:
        """`bddl_scene` under the name of its stored key."""
        return self.bddl_scene


@dataclass(frozen=True)
class Trace:
    """The recorded motion of one episode of T control steps, as `Run.trace` returns it.

    Attributes:
        timeline: The scene, the instructions, the cues and the steps at which the policy was queried.
        poses: float32 of shape (T + 1, width): the pose vector before each step, and after the last, in
            metres and radians. `timeline.scene.layout` names the columns. Past 8 MB, the array is mapped
            from a temporary file.
        actions: float64 of shape (T, 7), or (T, 8) for joint targets: the executed actions. They are zero at
            watched steps.
        watching: bool of shape (T,): True where the policy had no control.

    Example:
        >>> trace = run.trace("pointed-out", 0)
        >>> executed = trace.actions[~trace.watching]
    """

    timeline: Timeline
    poses: NDArray[np.float32]
    actions: NDArray[np.float64]
    watching: NDArray[np.bool_]

    @property
    def steps(self) -> int:
        """The number of control steps, including watched ones."""
        return len(self.watching)

    @property
    def acts(self) -> list[tuple[int, int]]:
        """The first step and the exclusive last step of each period that the policy controlled."""
        edges = np.flatnonzero(np.diff(self.watching, prepend=True, append=True)).tolist()
        return list(zip(edges[::2], edges[1::2], strict=True))

    def to_bytes(self) -> bytes:
        """Returns the trace as the content of a compressed `.npz` file."""
        return pack_npz(trace_arrays(self))

    @classmethod
    def from_bytes(cls, data: bytes, source: str = "The trace") -> "Trace":
        """Reads a trace.

        Args:
            data: The content of a trace's `.npz` file.
            source: What error messages call the file.

        Returns:
            The trace.

        Raises:
            UsageError: if the data is damaged, or has another format version.
        """
        try:
            with open_versioned_npz(data, "timeline", Timeline, TRACE_FORMAT, source) as (timeline, archive):
                poses = read_rows(archive, "poses")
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


def trace_arrays(trace: Trace) -> dict[str, NDArray[Any]]:
    """Returns the arrays of a trace's `.npz` file."""
    return {
        "timeline": np.frombuffer(msgspec.json.encode(trace.timeline), np.uint8),
        "poses": by_columns(trace.poses),
        "actions": trace.actions,
        "watching": trace.watching,
    }


def render_changed_steps(
    trace: Trace, steps: Iterable[int], render: Callable[[int], _T]
) -> Iterator[tuple[int, _T]]:
    """Yields each step with `render(step)`, and reuses the last result for as long as it would be the same.

    That is so while nothing has moved, unless the scene has camera noise or occlusion, which differ at each
    step.
    """
    flickers, last, released = trace.timeline.scene.optics.flickers, -1, 0
    for step in steps:
        if abs(step - released) >= _RELEASE_STEPS:
            release(trace.poses)
            released = step
        if last < 0 or (step != last if flickers else (trace.poses[step] != trace.poses[last]).any()):
            last, rendered = step, render(step)
        yield step, rendered
