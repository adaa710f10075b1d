"""Warns when a policy's actions seem to be in other units or conventions than memobench expects."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from memobench.core.policy import ActionMode, Observation
from memobench.doctor.check import Check

Chunk = NDArray[np.float64]

NEAR_HAND = 0.25
"""Metres. The hand is over a metre above the origin, so a delta is hardly ever this near to its position."""
FAR_JOINT = 0.5
"""Radians. A Panda needs several steps to turn a joint this far."""
SMALL = 0.06
"""A full step is 0.05 m, so actions given in metres stay below this."""


def check_arm(mode: ActionMode, first: Observation, chunks: Sequence[Chunk]) -> Check:
    """Checks the arm's columns of the chunks, each (n, 7 or 8). `first` is the first query's observation."""
    arm = np.concatenate(chunks)[:, :-1]
    warning = _joint_warning(first, arm) if mode == "joint" else _delta_warning(first, arm)
    extent = f"Values run from {arm.min():.3g} to {arm.max():.3g}."
    return Check("arm", "warning" if warning else "ok", f"{extent} {warning}".strip())


def _delta_warning(first: Observation, arm: Chunk) -> str:
    if np.linalg.norm(arm[0, :3] - first.state[:3]) < NEAR_HAND:
        return "They lie near the hand's own position, as absolute targets would. Return deltas."
    if (clipped := np.mean(np.abs(arm).max(axis=1) > 1.05)) > 0.1:
        return (
            f"{clipped:.0%} of the actions leave [-1, 1] and will be clipped. Check the checkpoint's "
            "normalisation statistics, and that these are end-effector deltas."
        )
    if not arm.any():
        return "The arm is never told to move."
    if np.abs(arm[:, :3]).max() < SMALL:
        return "The hand barely moves. If these are metres, divide them by 0.05, and rotations by 0.5."
    return ""


def _joint_warning(first: Observation, arm: Chunk) -> str:
    if (gap := np.abs(arm[0] - first.joints[:7]).max()) > FAR_JOINT:
        return (
            f"The first target is {gap:.2g} rad from where a joint is. Return absolute angles in radians "
            "and not deltas, from a checkpoint for this robot."
        )
    return ""


def check_gripper(chunks: Sequence[Chunk]) -> Check:
    """Checks the chunks' last column. The client has already converted it, so positive values close."""
    values = np.concatenate(chunks)[:, -1]
    if np.abs(values).max() > 1.5:
        warning = "That is outside [-1, 1]. oft:// and memoryvla:// expect 1 for open and 0 for shut."
    elif np.mean(np.concatenate(chunks[:2])[:, -1] > 0.2) > 0.9:
        warning = "It closes at once, before the hand has reached anything. The model may use +1 for open."
    elif values.min() > -0.2:
        warning = "It is never told to open, which takes a negative value. The model may use 0 and 1."
    else:
        warning = ""
    extent = f"Values run from {values.min():.3g} to {values.max():.3g}, where positive closes."
    return Check("gripper", "warning" if warning else "ok", f"{extent} {warning}".strip())
