"""Makes the log of an episode while it is played."""

import dataclasses
import hashlib
from array import array
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memobench.core.episode_log import Column, Declaration, EpisodeLog, FrameTable, LoggedQuery, checksum
from memobench.core.notes import MAX_EPISODE_BYTES, clean_notes, note_bytes
from memobench.core.policy import Frame, Observation, Policy
from memobench.core.scene import Array, Scene
from memobench.core.settings import Modes, Settings

_WIDTH = Column.STATE + 16


class FrameOrigin(NamedTuple):
    """Which moment a frame shows."""

    time: int
    """The step within its rollout."""
    twin: tuple[Scene, Array] | None = None
    """For a frame of a twin's episode, which no trace holds: its scene and its pose."""


def declaration_of(policy: Policy, settings: Settings) -> Declaration:
    """Returns what a policy asks for. A client must have connected, to know what its server wants."""
    return Declaration(
        history=int(policy.history),
        cameras=tuple(policy.cameras),
        history_cameras=tuple(policy.history_cameras),
        action_mode=policy.action_mode,
        stepwise=bool(policy.stepwise),
        profile="upright" if Modes.of(settings).scripted_hands else policy._memobench_profile,
        episode_ended=policy._memobench_wants_record(),
    )


class Recorder:
    """Is told of each frame and each query of one episode. It keeps about 100 bytes for a distinct frame.

    Args:
        chunks: Whether to keep each whole action chunk.
    """

    def __init__(self, chunks: bool = False) -> None:
        self._keeps_chunks = chunks
        self._sent, self._rows = array("I"), array("I")
        self._row_of: dict[int, int] = {}
        self._poses = bytearray()
        self._pose_of: dict[bytes, int] = {}
        self._scenes: list[Scene] = []
        self._texts: dict[str, int] = {}
        self._starts = [0]
        self._queries: list[LoggedQuery] = []
        self._reset = False
        self._with_notes: deque[tuple[int, int]] = deque()
        """The number and the size of each query whose notes are kept."""
        self._note_bytes = self._dropped_notes = 0

    def reset(self) -> None:
        """Notes that the policy was reset."""
        self._reset = True

    def sent(self, frame: Frame, origin: FrameOrigin) -> None:
        """Notes a frame or an observation. Call it before the policy can change the frame's arrays."""
        scene = pose = 0
        if origin.twin:
            if origin.twin[0] not in self._scenes:
                self._scenes.append(origin.twin[0])
            scene, pose = 1 + self._scenes.index(origin.twin[0]), self._pose_number(origin.twin[1])
        text = self._texts.setdefault(frame.instruction, len(self._texts))
        row = array("I", (self._starts[-1] + origin.time, origin.time, frame.watching, text, scene, pose))
        row.append(checksum(frame))
        row.frombytes(frame.state.tobytes() + frame.joints.tobytes())
        count = len(self._rows) // _WIDTH
        number = self._row_of.setdefault(hash(row.tobytes()), count)
        if number == count or self._rows[number * _WIDTH : (number + 1) * _WIDTH] != row:
            number = count
            self._rows.extend(row)
        self._sent.append(number)

    def answered(
        self, observation: Observation, reply: Array | int | None, seconds: float, history_seconds: float
    ) -> None:
        """Notes the chunk or the choice for the observation that was sent last, or None for neither."""
        chunk = reply if isinstance(reply, np.ndarray) else None
        frame, notes = len(self._sent) - 1, clean_notes(observation.notes)
        self._queries.append(
            LoggedQuery(
                step=self._rows[self._sent[-1] * _WIDTH + Column.STEP],
                frame=frame,
                history=range(self._queries[-1].frame + 1 if self._queries else 0, frame),
                reset=self._reset,
                seconds=seconds,
                history_seconds=history_seconds,
                prompt=observation.prompt,
                memory=observation.memory,
                options=observation.options,
                choice=reply if isinstance(reply, int) else None,
                chunk_length=None if chunk is None else len(chunk),
                chunk=chunk.copy() if chunk is not None and self._keeps_chunks else None,
                notes=notes,
            )
        )
        self._reset = False
        if notes:
            self._with_notes.append((len(self._queries) - 1, size := note_bytes(notes)))
            self._note_bytes += size
        while self._note_bytes > MAX_EPISODE_BYTES:
            number, size = self._with_notes.popleft()
            self._queries[number] = dataclasses.replace(self._queries[number], notes={})
            self._note_bytes -= size
            self._dropped_notes += 1

    def next_rollout(self, time: int, pose: Array) -> None:
        """Ends a probe at this step and pose. The joined trace lacks the pose, so it is kept if sent."""
        end = self._starts[-1] + time
        self._starts.append(end)
        for start in range(0, len(self._rows), _WIDTH):
            if self._rows[start + Column.STEP] == end and not self._rows[start + Column.POSE]:
                self._rows[start + Column.POSE] = self._pose_number(pose)

    def keep_poses(self, pose_at: Callable[[int], Array]) -> None:
        """Keeps each frame's float64 pose, for a simulator that does not round it before it renders."""
        for start in range(0, len(self._rows), _WIDTH):
            words = pose_at(self._rows[start + Column.TIME]).astype(np.float64).view(np.float32)
            self._rows[start + Column.POSE] = self._pose_number(words)

    def log(self, declared: Declaration, with_joints: bool) -> EpisodeLog:
        """Returns the log. `with_joints` is for a simulator whose poses do not begin with the joints."""
        rows = np.frombuffer(self._rows, np.uint32).reshape(-1, _WIDTH)
        count = len(self._pose_of)
        poses = np.frombuffer(self._poses, np.float32).reshape(count, -1 if count else 0)
        table = FrameTable(
            np.frombuffer(self._sent, np.uint32),
            rows if with_joints else rows[:, :-8],
            poses,
            tuple(self._scenes),
            tuple(self._texts),
            tuple(self._starts),
        )
        return EpisodeLog(declared, tuple(self._queries), self._dropped_notes, table)

    def _pose_number(self, pose: NDArray[np.floating]) -> int:
        data = pose.astype(np.float32).tobytes()
        key = hashlib.blake2b(data, digest_size=12).digest()
        if key not in self._pose_of:
            self._pose_of[key] = len(self._pose_of) + 1
            self._poses += data
        return self._pose_of[key]
