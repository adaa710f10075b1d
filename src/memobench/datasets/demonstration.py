"""The stored form of a demonstration: the expert's trajectory for an episode, in one action mode or both."""

from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.typing import NDArray

from memobench.core.actions import WIDTHS
from memobench.core.policy import ActionMode, Choice
from memobench.core.record import EpisodeRecord
from memobench.core.trace import Trace, trace_arrays
from memobench.errors import UsageError, option
from memobench.npz import READ_ERRORS, by_columns, open_versioned_npz, pack_npz

DEMONSTRATION_FORMAT = 1
STATE_WIDTH = 8
OPTION_RESOLUTION = 224
RECOLLECT_HINT = "Repeat the `memobench collect` command, which makes it again."

Floats = NDArray[np.float32]


class OracleText(msgspec.Struct, frozen=True):
    """The oracle's coarse, medium and fine texts from step `start` on."""

    start: int
    texts: tuple[str, str, str]


class ChoicePoint(msgspec.Struct, frozen=True):
    """The options that a policy with scripted hands would have been offered at `step`."""

    step: int
    options: tuple[Choice, ...]
    """Their pixels refer to an image that is `OPTION_RESOLUTION` pixels wide."""
    right: tuple[int, ...]
    """The indices of the right options."""


class TrajectoryLabels(msgspec.Struct, frozen=True):
    """The ground truth that is stored with a trajectory."""

    record: EpisodeRecord
    oracle_texts: tuple[OracleText, ...] = msgspec.field(name="told")
    choice_points: tuple[ChoicePoint, ...] = msgspec.field(name="asked")
    """One for each checkpoint in a delta trajectory, and none in a joint trajectory."""
    attempt: int
    """How many attempts, with other motions, failed before this one."""


class _Header(msgspec.Struct, frozen=True):
    format_version: int
    trajectories: dict[ActionMode, TrajectoryLabels] = msgspec.field(name="takes")


@dataclass(frozen=True)
class Trajectory:
    """One attempt by the expert. Giving `actions` to a new episode reproduces `trace` exactly."""

    labels: TrajectoryLabels
    trace: Trace
    actions: Floats
    """(steps, 7 or 8): the expert's commands, before any slip or drift. At watched steps they hold still."""
    state: Floats
    """(steps, 8): what a policy is given before each action, as `Frame.state`."""


Demonstration = dict[ActionMode, Trajectory]
"""The two controllers move the arm slightly differently, so each mode has states of its own."""


def to_bytes(demonstration: Demonstration) -> bytes:
    """Returns the delta trace's npz archive with more arrays added, so it can still be read as a trace."""
    labels = {mode: trajectory.labels for mode, trajectory in demonstration.items()}
    header = _Header(DEMONSTRATION_FORMAT, labels)
    arrays = trace_arrays(demonstration["delta"].trace)
    arrays["demonstration"] = np.frombuffer(msgspec.json.encode(header), np.uint8)
    if "joint" in demonstration:
        arrays["joint_trace"] = np.frombuffer(demonstration["joint"].trace.to_bytes(), np.uint8)
    for mode, trajectory in demonstration.items():
        arrays[f"{mode}_actions"] = by_columns(trajectory.actions)
        arrays[f"{mode}_state"] = by_columns(trajectory.state)
    return pack_npz(arrays)


def read_trajectory(data: bytes, mode: ActionMode, source: str) -> Trajectory:
    """Reads and checks one mode's trajectory from a demonstration. `source` names the file in errors."""
    try:
        opened = open_versioned_npz(data, "demonstration", _Header, DEMONSTRATION_FORMAT, source)
        with opened as (header, archive):
            if mode == "joint" and set(header.trajectories) == {"delta"}:
                raise UsageError(
                    f"{source} has no joint actions, since it was collected with "
                    f"{option('actions', 'delta')}. Collect into another folder, without that flag."
                )
            labels = header.trajectories[mode]
            trace = Trace.from_bytes(data if mode == "delta" else archive["joint_trace"].tobytes(), source)
            actions = np.ascontiguousarray(archive[f"{mode}_actions"])
            state = np.ascontiguousarray(archive[f"{mode}_state"])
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
        raise UsageError(f"{source} is damaged ({error}). {RECOLLECT_HINT}") from error
    return Trajectory(labels, trace, actions, state)
