"""Rotation arithmetic. Quaternions are wxyz, as in MuJoCo. Angles are radians unless a name says degrees."""

import math
from collections.abc import Sequence

import numpy as np

from memobench.core.scene import Array


def yaw_quaternion(yaw: float) -> Array:
    """Returns the quaternion of a rotation about the z axis."""
    return np.array([math.cos(yaw / 2), 0.0, 0.0, math.sin(yaw / 2)])


def yaw_of(quaternion: Sequence[float] | Array) -> float:
    """Returns the angle about the z axis by which a rotation turns the x axis."""
    w, x, y, z = quaternion
    return math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))


def rotate_z(vector: Sequence[float] | Array, yaw: float) -> Array:
    """Returns `vector`, (3,) or (3, n), rotated about the z axis."""
    return np.array([*rotate_xy(vector[0], vector[1], yaw), vector[2]])


def rotate_xy(x: float, y: float, yaw: float) -> tuple[float, float]:
    cos, sin = math.cos(yaw), math.sin(yaw)
    return cos * x - sin * y, sin * x + cos * y


def product(a: Array, b: Array) -> Array:
    """Returns the quaternion of the rotation `b` followed by the rotation `a`."""
    aw, ax, ay, az = a.tolist()
    bw, bx, by, bz = b.tolist()
    return np.array([
        aw * bw - ax * bx - ay * by - az * bz, aw * bx + ax * bw + ay * bz - az * by,
        aw * by - ax * bz + ay * bw + az * bx, aw * bz + ax * by - ay * bx + az * bw,
    ])  # fmt: skip


def from_degrees(turn: Sequence[float]) -> Array:
    """Returns the quaternion of rotations about the fixed x, y and z axes, in that order."""
    result = np.array([1.0, 0.0, 0.0, 0.0])
    for axis, degrees in enumerate(turn):
        if degrees:
            step = np.zeros(4)
            step[0], step[axis + 1] = math.cos(math.radians(degrees) / 2), math.sin(math.radians(degrees) / 2)
            result = product(step, result)
    return result


def axis_angle(quaternion: Array) -> Array:
    """Returns the rotation vector, (3,), with an angle from 0 to 2π as in robosuite.

    A hand that points down has an angle near π, so with this range its vector never flips sign.
    """
    sine = float(np.linalg.norm(quaternion[1:]))
    if sine < 1e-12:
        return np.zeros(3)
    return quaternion[1:] * (2 * math.atan2(sine, quaternion[0]) / sine)


def between(start: Array, goal: Array) -> Array:
    """Returns the shortest rotation vector, (3,), in the world frame, from quaternion `start` to `goal`."""
    difference = product(goal, start * (1, -1, -1, -1))
    return axis_angle(difference if difference[0] >= 0 else -difference)


def wrap(angle: float, period: float) -> float:
    """Returns the angle nearest to zero that differs from `angle` by a whole number of periods."""
    return (angle + period / 2) % period - period / 2
