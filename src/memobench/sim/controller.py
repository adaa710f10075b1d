"""One control step as one compiled call: robosuite's `OSC_POSE` law, or joint targets, around `mj_step`."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite.binding
import mujoco
import numba
import numpy as np

from memobench.core.scene import HOME, POSITION_SCALE, ROTATION_SCALE, Array

MAX_JOINT_STEP = 0.13
"""How far a joint target may lie from the joint, in radians: about the real Panda's top speed."""
MAX_SPEED = 500.0
"""A joint that moves faster, in metres or radians a second, has blown up."""

_KP, _NULL_KP, _JOINT_KP = 150.0, 10.0, 1600.0
_GRIPPER_SPEED = 5.0
"""Change of the gripper command in a second. It runs from -1 (open) to 1 (shut)."""

_F = TypeVar("_F", bound=Callable[..., Any])


def _compiled(function: _F) -> _F:
    return cast(_F, numba.njit(cache=True, error_model="numpy")(function))


# Called by name, MuJoCo's functions can be linked into cached code, which function pointers cannot.
_library = next(
    p for p in Path(mujoco.__file__).parent.iterdir() if p.name.startswith(("libmujoco", "mujoco.dll"))
)
llvmlite.binding.load_library_permanently(str(_library))
_signature = numba.types.void(numba.types.uintp, numba.types.uintp)
_mj_step1 = numba.types.ExternalFunction("mj_step1", _signature)
_mj_step2 = numba.types.ExternalFunction("mj_step2", _signature)


@_compiled
def _solve(matrix: Array, right: Array) -> Array:
    """matrix⁻¹ right, for a small positive definite matrix. The floor on pivots rides out singular poses."""
    a, x = matrix.copy(), right.copy()
    n, columns = x.shape
    for i in range(n):
        pivot = max(a[i, i], 1e-10)
        for row in range(n):
            if row != i:
                factor = a[row, i] / pivot
                for j in range(i + 1, n):
                    a[row, j] -= factor * a[i, j]
                for j in range(columns):
                    x[row, j] -= factor * x[i, j]
    for i in range(n):
        for j in range(columns):
            x[i, j] /= max(a[i, i], 1e-10)
    return x


@_compiled
def _matmul(a: Array, b: Array) -> Array:
    result = np.zeros((a.shape[0], b.shape[1]))
    for i in range(a.shape[0]):
        for k in range(a.shape[1]):
            for j in range(b.shape[1]):
                result[i, j] += a[i, k] * b[k, j]
    return result


@_compiled
def _set_goal(action: Array, site: Array, axes: Array, goal: Array) -> None:
    """`goal` holds a rotation matrix in its first three rows, and a position in its last."""
    angle = 0.0
    for i in range(3):
        goal[3, i] = site[i] + POSITION_SCALE * action[i]
        angle += action[3 + i] ** 2
    if angle == 0.0:
        return  # As in robosuite, a zero rotation keeps the last goal.
    length = math.sqrt(angle)
    sine, versine = math.sin(ROTATION_SCALE * length), 1 - math.cos(ROTATION_SCALE * length)
    skew = np.zeros((3, 3))
    for i in range(3):
        skew[(i + 2) % 3, (i + 1) % 3] = action[3 + i] / length
        skew[(i + 1) % 3, (i + 2) % 3] = -action[3 + i] / length
    once = _matmul(skew, axes)
    twice = _matmul(skew, once)
    for i in range(3):
        for j in range(3):
            goal[i, j] = axes[i, j] + sine * once[i, j] + versine * twice[i, j]


@_compiled
def _operational_space(
    mass: Array, qpos: Array, qvel: Array, anchor: Array, axis: Array, site: Array, axes: Array, goal: Array
) -> Array:
    """Torques, (7, 1), that pull the grip site to `goal` and the elbow home, bias forces apart."""
    jacobian, transposed = np.empty((6, 7)), np.empty((7, 6))
    pull, posture = np.zeros((6, 1)), np.empty((7, 1))
    for i in range(3):
        a, b = (i + 1) % 3, (i + 2) % 3
        for j in range(7):
            jacobian[i, j] = axis[j, a] * (site[b] - anchor[j, b]) - axis[j, b] * (site[a] - anchor[j, a])
            jacobian[3 + i, j] = axis[j, i]
        pull[i, 0] = _KP * (goal[3, i] - site[i])
        for j in range(3):
            pull[3 + i, 0] += _KP * 0.5 * (axes[a, j] * goal[b, j] - axes[b, j] * goal[a, j])
    for j in range(7):
        posture[j, 0] = _NULL_KP * (HOME[j] - qpos[j]) - 2 * math.sqrt(_NULL_KP) * qvel[j]
        for i in range(6):
            transposed[j, i] = jacobian[i, j]
            pull[i, 0] -= 2 * math.sqrt(_KP) * jacobian[i, j] * qvel[j]
    inverse_inertia = _matmul(jacobian, _solve(mass, transposed))
    # The posture torque, less the wrench that it would put on the hand, plus the wanted force and moment.
    wrench = _solve(inverse_inertia, _matmul(jacobian, posture))
    for start in (0, 3):
        part = _solve(inverse_inertia[start : start + 3, start : start + 3].copy(), pull[start : start + 3])
        for i in range(3):
            wrench[start + i, 0] = part[i, 0] - wrench[start + i, 0]
    torque, posture_torque = _matmul(transposed, wrench), _matmul(mass, posture)
    for j in range(7):
        torque[j, 0] += posture_torque[j, 0]
    return torque


@_compiled
def control_step(
    model: int, substeps: int, timestep: float, action: Array, goal: Array, gripper: Array, data: int,
    qpos: Array, qvel: Array, packed_mass: Array, bias: Array, anchor: Array, axis: Array, site: Array,
    axes: Array, ctrl: Array,
) -> bool:  # fmt: skip
    """Advance by one action: 7 values for deltas, 8 for joint targets. False if the physics blew up.

    The arrays from `qpos` on are views into the `mjData` at address `data`. `mj_step1` must have run on it,
    and has again on return. `goal` and `gripper` are the controller's state.
    """
    by_joints = len(action) == 8
    start, travel = np.empty(7), np.empty(7)
    if by_joints:
        for j in range(7):
            start[j], travel[j] = qpos[j], min(max(action[j] - qpos[j], -MAX_JOINT_STEP), MAX_JOINT_STEP)
    else:
        for j in range(6):
            travel[j] = min(max(action[j], -1.0), 1.0)
        _set_goal(travel, site, axes, goal)
    mass, acceleration = np.empty((7, 7)), np.empty((7, 1))
    for substep in range(substeps):
        for i in range(7):  # The arm is a chain, so row i of MuJoCo's packed matrix has i + 1 entries.
            for j in range(i + 1):
                mass[i, i - j] = mass[i - j, i] = packed_mass[i * (i + 1) // 2 + j]
        if by_joints:
            for j in range(7):
                lag = start[j] + travel[j] * substep / substeps - qpos[j]
                speed = travel[j] / (substeps * timestep)
                acceleration[j, 0] = _JOINT_KP * lag + 2 * math.sqrt(_JOINT_KP) * (speed - qvel[j])
            torque = _matmul(mass, acceleration)
        else:
            torque = _operational_space(mass, qpos, qvel, anchor, axis, site, axes, goal)
        for j in range(7):
            ctrl[j] = torque[j, 0] + bias[j]  # MuJoCo clips it to the motor's range.
        gripper[0] = min(max(gripper[0] + _GRIPPER_SPEED * timestep * np.sign(action[-1]), -1.0), 1.0)
        ctrl[7] = 0.02 - 0.02 * gripper[0]
        ctrl[8] = -ctrl[7]
        _mj_step2(model, data)
        _mj_step1(model, data)
    stable = True
    for speed in qvel:
        stable &= abs(speed) < MAX_SPEED
    return stable
