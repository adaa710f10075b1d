"""Simulates the physics of one scene, and computes the robot's kinematics."""

import copy
import logging
from collections.abc import Collection, Mapping
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from memobench.core.scene import HOME, OFF_SCENE_Y, OPEN_FINGERS, RATE, TABLE_HEIGHT, Array, Scene
from memobench.errors import PolicyError
from memobench.sim import rotations
from memobench.sim.mujoco_models import TIMESTEP, physics_model
from memobench.sim.panda import FINGERS

STUCK_PLAY = 0.055
"""The share of its range by which a stuck joint still moves: 8 mm for a drawer."""


def resting_pose(scene: Scene, values: Mapping[str, Array]) -> Array:
    """Returns a pose vector with the arm at home, the fingers open, `values` set, and 0 elsewhere."""
    pose, channels = np.zeros(scene.layout.width), scene.layout.channels
    pose[channels["arm"]], pose[channels["fingers"]] = HOME, OPEN_FINGERS
    for name, value in values.items():
        pose[channels[name]] = value
    return pose


def set_pose(data: mujoco.MjData, scene: Scene, pose: Array) -> None:
    """Writes a pose vector's joint positions and fixture poses into MuJoCo's data."""
    fixtures = pose[scene.layout.fixtures].reshape(-1, 7)
    data.qpos[:] = pose[scene.layout.joints]
    data.mocap_pos[:], data.mocap_quat[:] = fixtures[:, :3], fixtures[:, 3:]


def _views(data: mujoco.MjData) -> tuple[Any, ...]:
    """Returns the address and the arrays of `data` that `control_step` takes, in its order."""
    return (
        data._address, data.qpos, data.qvel, data.qM, data.qfrc_bias, data.xanchor, data.xaxis,
        data.site_xpos[0], data.site_xmat[0].reshape(3, 3), data.ctrl,
    )  # fmt: skip


class World:
    """The physics simulation of a scene. Indexing it with a channel's name gives that channel's value.

    Call `load` before the first step. `timestep` is the length of a physics step, in seconds.
    """

    def __init__(self, scene: Scene, timestep: float = TIMESTEP) -> None:
        from memobench.sim.controller import control_step  # numba takes half a second to import.

        if mujoco.get_mju_user_warning() is None:  # Else MuJoCo writes a log file into the user's folder.
            mujoco.set_mju_user_warning(logging.getLogger(__name__).debug)
        self.scene = scene
        self.model = physics_model(scene.bodies, timestep)
        self._data = data = mujoco.MjData(self.model)
        self._hand_body = self.model.body("right_hand").id
        self._fingers = [self.model.body(finger).id for finger in FINGERS]
        self._geom_body: list[int] = self.model.geom_bodyid.tolist()
        self._bodies = {body.name: self.model.body(body.name).id for body in scene.bodies}
        self._channels = scene.layout.channels
        lit = {p.name: p.joint.lights for body in scene.bodies for p in body.parts if p.joint.lights}
        self._all_switches = {
            part: (self._channels[part].start, self._channels[light].start, threshold)
            for part, (light, threshold) in lit.items()
        }
        self._light_switches = list(self._all_switches.values())
        self._shared_model, self._support = self.model, np.zeros(self.model.nv)
        self._goal, self._gripper = np.zeros((4, 3)), np.zeros(1)
        self._control_step = control_step
        self._step_arguments = (self.model._address, round(1 / RATE / timestep), timestep)
        self._views = _views(data)
        self._qpos, self._site = data.qpos, data.site_xpos[0]
        self.pose = np.zeros(scene.layout.width)
        """The present pose vector. Each step makes a new array, so an earlier one can be kept."""
        self.closing = False
        """Whether the gripper was last commanded to close."""
        self._contacts: set[tuple[int, int]] | None = None

    def alter(self, broken: Collection[str] = (), inert: Collection[str] = ()) -> None:
        """Changes the physics from the next `load` on, in place of any earlier change.

        Args:
            broken: The names of parts. A button then lights no lamp, and any other part is stuck.
            inert: The names of loose objects that neither fall nor collide, which also saves time.
        """
        self.model = model = copy.copy(self._shared_model)
        self._step_arguments = (model._address, *self._step_arguments[1:])
        self._light_switches = [switch for part, switch in self._all_switches.items() if part not in broken]
        for part in (part for body in self.scene.bodies for part in body.parts):
            if part.name in broken and not part.joint.spring:
                model.jnt_range[model.body(part.name).jntadr[0], 1] *= STUCK_PLAY
        bodies = [self._bodies[name] for name in inert]
        geoms = np.isin(model.geom_bodyid, bodies)
        model.geom_contype[geoms] = model.geom_conaffinity[geoms] = 0
        model.body_contype[bodies] = model.body_conaffinity[bodies] = 0
        self._support[:] = 0
        self._support[model.body_dofadr[bodies] + 2] = -model.opt.gravity[2] * model.body_mass[bodies]

    def load(self, pose: Array) -> None:
        """Resets the simulation to the pose vector `pose`, at rest. No earlier state survives."""
        mujoco.mj_resetData(self.model, self._data)
        set_pose(self._data, self.scene, pose)
        self._data.qfrc_applied[:] = self._support
        mujoco.mj_step1(self.model, self._data)
        self._goal[:3] = self._data.site_xmat[0].reshape(3, 3)
        self._gripper[0] = 1 - pose[7] / 0.02
        self.pose, self.closing, self._contacts = pose, False, None

    def step(self, action: Array) -> None:
        """Advances by one control step.

        Args:
            action: Shape (7,) for six end-effector deltas, or (8,) for seven joint targets in radians. The
                last value closes the gripper if it is positive, and opens it if it is negative.

        Raises:
            PolicyError: If the simulation became unstable.
        """
        action = np.array(action, np.float64)
        if not self._control_step(*self._step_arguments, action, self._goal, self._gripper, *self._views):
            raise PolicyError("The physics blew up under the policy's actions. Check their scale and units.")
        self.pose = pose = self.pose.copy()
        pose[self.scene.layout.joints] = self._qpos
        for joint, light, threshold in self._light_switches:
            pose[light] = pose[joint] > threshold
        self.closing, self._contacts = bool(action[-1] > 0 or (action[-1] == 0 and self.closing)), None

    def joint_action(self, action: Array) -> Array:
        """Returns the joint action, (8,), that takes the arm where the delta `action`, (7,), would.

        It steps a copy of the simulation, so this world does not change.
        """
        data, state = copy.copy(self._data), (self._goal.copy(), self._gripper.copy())
        self._control_step(*self._step_arguments, np.array(action, np.float64), *state, *_views(data))
        return np.append(data.qpos[:7], action[-1])

    def __getitem__(self, channel: str) -> Array:
        return self.pose[self._channels[channel]]

    @property
    def hand(self) -> Array:
        """The position, (3,), of the grip site between the fingertips, in the world frame."""
        return np.array(self._site)

    @property
    def hand_quaternion(self) -> Array:
        """The orientation, (4,), of the hand in the world frame."""
        return np.array(self._data.xquat[self._hand_body])

    def fingers_on(self, name: str) -> int:
        """Returns how many of the two fingers touch the named body."""
        if self._contacts is None:
            bodies = self._geom_body
            self._contacts = {(bodies[a], bodies[b]) for a, b in self._data.contact.geom.tolist()}
        body = self._bodies[name]
        return sum((f, body) in self._contacts or (body, f) in self._contacts for f in self._fingers)

    def speed(self, name: str) -> float:
        """Returns the speed of the named loose object, in metres a second."""
        start = self.model.body_dofadr[self._bodies[name]]
        return float(np.linalg.norm(self._data.qvel[start : start + 3]))

    def clearance(self, points: Array, ignoring: str = "") -> float:
        """Returns the least distance from `points`, (n, 3), to a collision box. It is negative inside one.

        The distance is taken along the box's axes. The robot, the table and the body named `ignoring` are
        left out.
        """
        boxes = self._solids(ignoring)
        if not len(boxes):
            return np.inf
        offsets = points[:, None] - self._data.geom_xpos[boxes]
        local = np.einsum("pgi,gij->pgj", offsets, self._data.geom_xmat[boxes].reshape(-1, 3, 3))
        return float((np.abs(local) - self.model.geom_size[boxes]).max(axis=2).min())

    def top_height(self, ignoring: str = "") -> float:
        """Returns the world z of the highest point of any collision box but the robot's and `ignoring`'s."""
        boxes = self._solids(ignoring)
        reach = (np.abs(self._data.geom_xmat[boxes, 6:]) * self.model.geom_size[boxes]).sum(axis=1)
        return float((self._data.geom_xpos[boxes, 2] + reach).max(initial=TABLE_HEIGHT))

    def _solids(self, ignoring: str) -> NDArray[np.intp]:
        owners = self.model.geom_bodyid
        in_scene = self._data.geom_xpos[:, 1] < OFF_SCENE_Y
        first = min(self._bodies.values(), default=self.model.nbody)
        return np.flatnonzero((owners >= first) & (owners != self._bodies.get(ignoring)) & in_scene)


class ArmKinematics:
    """Computes the robot's forward kinematics for any pose, without a simulation."""

    def __init__(self) -> None:
        self._model = physics_model(())
        self._data = mujoco.MjData(self._model)
        self._hand_body = self._model.body("right_hand").id
        self._last = b"", np.zeros(8)

    def state(self, pose: Array) -> Array:
        """Returns LIBERO's state vector, (8,), for a pose vector.

        It holds the grip site's position (3) and the hand's axis-angle (3) in the world frame, and the two
        finger positions in metres.
        """
        if (key := pose[:9].tobytes()) != self._last[0]:  # The arm holds still through every video.
            self._data.qpos[:] = pose[:9]
            mujoco.mj_kinematics(self._model, self._data)
            # robosuite reads the hand body's quaternion without normalising its sign.
            turn = rotations.axis_angle(self._data.xquat[self._hand_body])
            self._last = key, np.concatenate([self._data.site_xpos[0], turn, pose[7:9]])
        return self._last[1].copy()
