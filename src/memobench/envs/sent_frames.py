"""Makes the frames that a policy was sent again, from the episode's trace and its log."""

import dataclasses
import weakref
from bisect import bisect_right
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import overload

import numpy as np

from memobench.core.episode_log import Column, EpisodeLog, checksum, frame_table
from memobench.core.policy import Frame, Observation
from memobench.core.scene import Camera, Image
from memobench.core.settings import Settings
from memobench.core.trace import Trace
from memobench.envs.native.observations import Observer, StepState
from memobench.envs.native.perturbations import ActuatorNoise
from memobench.envs.suites import open_replay
from memobench.errors import UsageError
from memobench.sim import cameras, gl


class StoredFrames(Sequence[Frame]):
    """The frames of a stored episode, in the order sent. Each is drawn when it is asked for.

    Args:
        log: None if the episode has none. The sequence is then empty, and only `image` is of use.
        renderer: The renderer that the run used.
        mirrored: Whether the policy's client mirrored its images.
    """

    def __init__(
        self, trace: Trace, log: EpisodeLog | None, settings: Settings, renderer: str, mirrored: bool
    ) -> None:
        self._trace, self._log, self._settings = trace, log, settings
        self._renderer, self._mirrored = renderer, mirrored
        self._queries = {query.frame: query for query in log.queries} if log else {}
        scenes = trace.timeline.scene, *(frame_table(log).scenes if log else ())
        self._observers = [Observer(scene, settings, ActuatorNoise((), "")) for scene in scenes]

    def __len__(self) -> int:
        return len(frame_table(self._log).sent) if self._log else 0

    @overload
    def __getitem__(self, position: int) -> Frame: ...
    @overload
    def __getitem__(self, position: slice) -> list[Frame]: ...
    def __getitem__(self, position: int | slice) -> Frame | list[Frame]:
        if isinstance(position, slice):
            return [self[one] for one in range(len(self))[position]]
        if not -len(self) <= position < len(self):
            raise IndexError(f"The policy was sent {len(self)} frames, so there is no frame {position}.")
        position %= len(self)
        frame = self._frame(position)
        if query := self._queries.get(position):
            return Observation(**vars(frame), prompt=query.prompt, memory=query.memory, options=query.options)
        return frame

    def image(self, step: int, camera: Camera) -> Image:
        """Returns the image of a step as the policy was, or would have been, sent it."""
        if (sent := self._sent_image(step, camera)) is not None:
            return sent
        trace, size = self._trace, self._settings.resolution
        if trace.timeline.bddl_scene and step < trace.watching.sum():
            raise _prompt_video(step)
        if trace.timeline.bddl_scene:
            raise UsageError(
                f"The log holds no {camera} image of step {step}, and on LIBERO a trace does not give "
                "every pixel. Give a step that the policy was sent, or use `memobench replay`."
            )
        if self._renderer not in ("none", gl.renderer()):
            raise UsageError(f"The image of step {step} cannot be made exactly. {self._why_inexact()}")
        if self._log is None and self._settings.probe and trace.timeline.scene.optics.flickers:
            raise UsageError(
                "The noise or the occlusion of this image cannot be made again, since the episode has no log "
                "that says where each of its probes began. Play the episode again to give it one."
            )
        starts = frame_table(self._log).starts if self._log else (0,)
        time = step - starts[max(0, bisect_right(starts, step) - 1)]
        pose = trace.poses[step].astype(np.float64)
        return self._as_sent(cameras.render(trace.timeline.scene, pose, camera, size, time))

    def _sent_image(self, step: int, camera: Camera) -> Image | None:
        """Returns the image from a frame of this step, which has a checksum, if one was sent."""
        if (log := self._log) is None:
            return None
        table = frame_table(log)
        own = log.steps == step
        if not self._trace.timeline.bddl_scene:  # The others are a twin's, or the end of a probe.
            own &= table.rows[table.sent, Column.POSE] == 0
        for position in np.flatnonzero(own).tolist():
            if camera in self._cameras(position):
                frame = self._frame(position)
                return frame.image if camera == "agentview" else frame.wrist_image
        return None

    def _cameras(self, position: int) -> tuple[Camera, ...]:
        assert self._log is not None
        return self._log.declared.cameras if position in self._queries else self._log.declared.history_cameras

    def _frame(self, position: int) -> Frame:
        assert self._log is not None
        table, trace = frame_table(self._log), self._trace
        row = table.rows[table.sent[position]]
        step, time, watching, text, scene, own_pose, expected = row[: Column.STATE].tolist()
        values = row[Column.STATE :].view(np.float32).copy()
        libero = trace.timeline.bddl_scene is not None
        pose = table.poses[own_pose - 1] if own_pose and not libero else trace.poses[min(step, trace.steps)]
        state = StepState(time, pose.astype(np.float64), table.texts[text], bool(watching))
        if libero:
            frame = self._libero_frame(own_pose - 1, state, self._cameras(position), values[8:])
        elif len(pose) != (trace.timeline.scene, *table.scenes)[scene].layout.width:
            raise UsageError(f"The log is damaged: the pose of frame {position} does not fit its scene.")
        else:
            frame = self._observers[scene].frame(state, self._cameras(position))
        if checksum(frame) != expected:
            raise UsageError(
                f"Frame {position} does not come out as it was sent at step {step}. {self._why_inexact()}"
            )
        image, wrist = (
            None if one is None else self._as_sent(one) for one in (frame.image, frame.wrist_image)
        )
        return dataclasses.replace(frame, image=image, wrist_image=wrist, state=values[:8])

    def _libero_frame(
        self, pose: int, state: StepState, wanted: tuple[Camera, ...], joints: np.ndarray
    ) -> Frame:
        if wanted and state.watching:
            raise _prompt_video(state.time)
        images = {camera: self._render_libero(pose, camera) for camera in wanted}
        return Frame(
            image=images.get("agentview"),
            wrist_image=images.get("wrist"),
            state=joints,
            joints=joints,
            instruction=state.instruction,
            watching=state.watching,
        )

    @cached_property
    def _render_libero(self) -> Callable[[int, Camera], Image]:
        """Renders the log's exact pose of a given number."""
        assert self._log is not None
        exact = dataclasses.replace(self._trace, poses=frame_table(self._log).poses.view(np.float64))
        stack = ExitStack()
        weakref.finalize(self, stack.close)
        return stack.enter_context(open_replay(exact, self._settings.resolution))

    def _as_sent(self, image: Image) -> Image:
        return np.ascontiguousarray(image[:, ::-1]) if self._mirrored else image

    def _why_inexact(self) -> str:
        if self._renderer == gl.renderer():
            return "The episode's trace and log do not belong together, or a package has another version."
        return (
            f"The run was rendered by {self._renderer}, and this machine has {gl.renderer()}. "
            "Use a machine like the run's, or `memobench replay` for pictures that need not be exact."
        )


def _prompt_video(step: int) -> UsageError:
    return UsageError(
        f"Step {step} is a frame of the task's prompt video, which a run does not store. "
        "Read it from the video in the task's folder."
    )
