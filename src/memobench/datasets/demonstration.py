"""One stored demonstration: the expert's play of an episode, in one action mode or in each."""

import io
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from memobench.core.actions import WIDTHS
from memobench.core.policy import ActionMode, Choice
from memobench.core.record import EpisodeRecord
from memobench.core.trace import Trace
from memobench.errors import UsageError
from memobench.npz import READ_ERRORS, open_versioned_npz

DEMONSTRATION_FORMAT = 1
STATE_WIDTH = 8
OPTION_RESOLUTION = 224

Floats = NDArray[np.float32]


class OracleText(msgspec.Struct, frozen=True):
    """From step `start` on, the oracle gives these words: coarse, medium and fine."""

    start: int
    texts: tuple[str, str, str]


class ChoicePoint(msgspec.Struct, frozen=True):
    """What a policy with scripted hands would have been offered at `step`, and which of that is right."""

    step: int
    options: tuple[Choice, ...]
    """Their pixels are those of an image `OPTION_RESOLUTION` wide."""
    right: tuple[int, ...]


class TrajectoryLabels(msgspec.Struct, frozen=True):
    record: EpisodeRecord
    oracle_texts: tuple[OracleText, ...] = msgspec.field(name="told")
    choice_points: tuple[ChoicePoint, ...] = msgspec.field(name="asked")
    """One for each checkpoint, in a delta take."""
    attempt: int
    """How many plays, with other motions, failed before this one."""


class _Header(msgspec.Struct, frozen=True):
    format_version: int
    trajectories: dict[ActionMode, TrajectoryLabels] = msgspec.field(name="takes")


@dataclass(frozen=True)
class Trajectory:
    """One play. Giving `actions` to a new episode reproduces `trace` exactly."""

    labels: TrajectoryLabels
    trace: Trace
    actions: Floats
    """(steps, 7 or 8): what the expert commanded, before any slip or drift. While watching, to hold still."""
    state: Floats
    """(steps, 8): what a policy is given before each action, as `Frame.state`."""


Demonstration = dict[ActionMode, Trajectory]
"""The two controllers move the arm slightly differently, so each mode has states of its own."""


def to_bytes(demonstration: Demonstration) -> bytes:
    """The archive of the delta take's trace, with further arrays. So it can be read as a trace too."""
    header = _Header(
        DEMONSTRATION_FORMAT, {mode: trajectory.labels for mode, trajectory in demonstration.items()}
    )
    with np.load(io.BytesIO(demonstration["delta"].trace.to_bytes())) as archive:
        arrays: dict[str, Any] = dict(archive)
    arrays["demonstration"] = np.frombuffer(msgspec.json.encode(header), np.uint8)
    if "joint" in demonstration:
        arrays["joint_trace"] = np.frombuffer(demonstration["joint"].trace.to_bytes(), np.uint8)
    for mode, trajectory in demonstration.items():
        arrays[f"{mode}_actions"] = np.asfortranarray(trajectory.actions)
        arrays[f"{mode}_state"] = np.asfortranarray(trajectory.state)
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


def read_trajectory(data: bytes, mode: ActionMode, source: str) -> Trajectory:
    try:
        with open_versioned_npz(data, "demonstration", _Header, DEMONSTRATION_FORMAT, source) as (
            header,
            archive,
        ):
            if mode == "joint" and set(header.trajectories) == {"delta"}:
                raise UsageError(
                    f"{source} has no joint actions, since it was collected with --actions delta. "
                    "Collect into another folder, without that flag."
                )
            labels = header.trajectories[mode]
            trace = Trace.from_bytes(data if mode == "delta" else archive["joint_trace"].tobytes(), source)
            actions, state = (
                np.ascontiguousarray(archive[f"{mode}_{part}"]) for part in ("actions", "state")
            )
        for array, width in ((actions, WIDTHS[mode]), (state, STATE_WIDTH)):
            if array.shape != (trace.steps, width) or array.dtype != "f4" or not np.isfinite(array).all():
                raise ValueError("its actions or states do not fit its trace")
        for point in labels.choice_points:
            fits = point.right and all(0 <= index < len(point.options) for index in point.right)
            if not (fits and 0 <= point.step < trace.steps):
                raise ValueError("its options do not fit its trace")
        if not labels.record.success:
            raise ValueError("it is not a success")
    except READ_ERRORS as error:
        raise UsageError(
            f"{source} is damaged ({error}). Delete the .json file beside it, and repeat the "
            "`memobench collect` command."
        ) from error
    return Trajectory(labels, trace, actions, state)
