"""The arm's controller, compiled with numba so that a whole control step is one call.

It applies robosuite's `OSC_POSE` law to end-effector deltas, or a PD law to joint targets, and steps MuJoCo.
"""

import math
from pathlib import Path

import llvmlite.binding
import mujoco
import numba
import numpy as np

from memobench.core.scene import HOME, POSITION_SCALE, ROTATION_SCALE, Array
from memobench.sim.compiled import compiled

MAX_JOINT_STEP = 0.13
"""The furthest that a joint target may be from the joint, in radians: about the real Panda's top speed."""
MAX_SPEED = 500.0
"""The simulation counts as unstable once a joint moves faster than this, in metres or radians a second."""

_KP, _NULL_KP, _JOINT_KP = 150.0, 10.0, 1600.0
_GRIPPER_SPEED = 5.0
"""How much the gripper command can change in a second. It runs from -1 (open) to 1 (closed)."""

# numba can cache code that calls MuJoCo's functions by symbol name, but not through function pointers.
_library = next(
    p for p in Path(mujoco.__file__).parent.iterdir() if p.name.startswith(("libmujoco", "mujoco.dll"))
)
llvmlite.binding.load_library_permanently(str(_library))
_signature = numba.types.void(numba.types.uintp, numba.types.uintp)
_mj_step1 = numba.types.ExternalFunction("mj_step1", _signature)
_mj_step2 = numba.types.ExternalFunction("mj_step2", _signature)


@compiled
def _solve(matrix: Array, right: Array) -> Array:
    """Returns matrix⁻¹ right, for a small positive definite matrix.

    Pivots are kept above 1e-10, so that the result stays finite when the arm is at a singularity.
    """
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


@compiled
def _matmul(a: Array, b: Array) -> Array:
    result = np.zeros((a.shape[0], b.shape[1]))
    for i in range(a.shape[0]):
        for k in range(a.shape[1]):
            for j in range(b.shape[1]):
                result[i, j] += a[i, k] * b[k, j]
    return result


@compiled
def _set_goal(action: Array, site: Array, axes: Array, goal: Array) -> None:
    """Sets the end effector's goal to its present pose plus the delta `action`, (6,).

    `site`, (3,), and `axes`, (3, 3), are the grip site's position and orientation in the world frame. `goal`,
    (4, 3), is written in place: a rotation matrix in the first three rows, and a position in the last.
    """
    angle = 0.0
    for i in range(3):
        goal[3, i] = site[i] + POSITION_SCALE * action[i]
        angle += action[3 + i] ** 2
    if angle == 0.0:
        return  # As in robosuite, a zero rotation keeps the previous goal orientation.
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


@compiled
def _operational_space(
    mass: Array, qpos: Array, qvel: Array, anchor: Array, axis: Array, site: Array, axes: Array, goal: Array
) -> Array:
    """Returns torques, (7, 1), that pull the grip site to `goal`, and the null space to `HOME`.

    The caller adds the gravity and Coriolis terms.
    """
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
    # Apply the desired wrench and the posture torque, minus the wrench that the latter puts on the hand.
    wrench = _solve(inverse_inertia, _matmul(jacobian, posture))
    for start in (0, 3):
        part = _solve(inverse_inertia[start : start + 3, start : start + 3].copy(), pull[start : start + 3])
        for i in range(3):
            wrench[start + i, 0] = part[i, 0] - wrench[start + i, 0]
    torque, posture_torque = _matmul(transposed, wrench), _matmul(mass, posture)
    for j in range(7):
        torque[j, 0] += posture_torque[j, 0]
    return torque


@compiled
def control_step(
    model: int, substeps: int, timestep: float, action: Array, goal: Array, gripper: Array, data: int,
    qpos: Array, qvel: Array, packed_mass: Array, bias: Array, anchor: Array, axis: Array, site: Array,
    axes: Array, ctrl: Array,
) -> bool:  # fmt: skip
    """Advances the simulation by one action.

    `mj_step1` must have run on the data, and has run again when this returns.

    Args:
        model: The address of the `mjModel`.
        substeps: The number of physics steps in a control step.
        timestep: The length of a physics step, in seconds.
        action: Six end-effector deltas or seven joint targets, and then the gripper value.
        goal: The end effector's goal, (4, 3), as in `_set_goal`. It is updated in place.
        gripper: The gripper command, (1,). It is updated in place.
        data: The address of the `mjData`. The remaining arguments are views into it.

    Returns:
        False if the simulation became unstable.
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
