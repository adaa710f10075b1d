"""The Panda arm: robosuite's links, joints and motors at LIBERO's base position, with simplified geometry."""

from functools import cache
from xml.etree import ElementTree

import mujoco

from memobench.sim.robot_assets import robosuite_file, robot_meshes

BASE = (-0.66, 0.0, 0.912)
FINGERS = ("leftfinger", "rightfinger")
ROBOT_CONTACT = 1
"""The robot's bit in `contype`. The robot collides with the scene, but not with itself."""

_TONES = {"light": (0.92, 0.92, 0.92, 1.0), "dark": (0.27, 0.27, 0.27, 1.0)}


def new_spec() -> mujoco.MjSpec:
    """Returns a new MuJoCo spec with the robot's dynamics and no geometry."""
    return mujoco.MjSpec.from_string(_xml_without_geoms())


def add_collision_geoms(spec: mujoco.MjSpec) -> None:
    """Adds boxes and capsules, in place of robosuite's meshes, to the links that can reach the table."""
    box, capsule = mujoco.mjtGeom.mjGEOM_BOX, mujoco.mjtGeom.mjGEOM_CAPSULE
    bits = {"contype": ROBOT_CONTACT, "conaffinity": 0}
    spec.body("link5").add_geom(type=capsule, size=(0.055, 0, 0), fromto=(0, 0, -0.22, 0, 0.03, 0), **bits)
    spec.body("link7").add_geom(type=capsule, size=(0.045, 0, 0), fromto=(0, 0, -0.03, 0, 0, 0.07), **bits)
    spec.body("right_hand").add_geom(type=box, size=(0.026, 0.1, 0.04), pos=(0, 0, 0.025), **bits)
    for finger, side in zip(FINGERS, (1, -1), strict=True):
        body = spec.body(finger)
        body.add_geom(type=box, size=(0.01, 0.009, 0.011), pos=(0, side * 0.013, 0.017), **bits)
        # As in robosuite, only the pad has high friction: a fingertip must be able to slide on the table.
        body.add_geom(type=box, size=(0.009, 0.0045, 0.013), pos=(0, side * 0.007, 0.041), **bits)
        body.add_geom(
            type=box, size=(0.0085, 0.004, 0.011), pos=(0, side * 0.0035, 0.04), friction=(2, 0.05, 0.0001),
            solref=(0.01, 1), **bits,
        )  # fmt: skip


def add_visual_geoms(spec: mujoco.MjSpec) -> None:
    """Adds the decimated meshes of every link."""
    mounts = {
        "hand": [("right_hand", (1, 0, 0, 0))],
        "finger": [(FINGERS[0], (1, 0, 0, 0)), (FINGERS[1], (0, 0, 0, 1))],
    }
    for name, mesh in robot_meshes().items():
        link, tone = name.split("/")
        spec.add_mesh(
            name=name, uservert=mesh.vertices.ravel(), userface=mesh.faces.ravel(),
            inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL,
        )  # fmt: skip
        for body, quat in mounts.get(link, [(link, (1, 0, 0, 0))]):
            spec.body(body).add_geom(
                type=mujoco.mjtGeom.mjGEOM_MESH, meshname=name, quat=quat, rgba=_TONES[tone], contype=0,
                conaffinity=0,
            )  # fmt: skip


@cache
def _xml_without_geoms() -> str:
    robot = ElementTree.parse(robosuite_file("robots/panda/robot.xml")).getroot()
    gripper = ElementTree.parse(robosuite_file("grippers/panda_gripper.xml")).getroot()
    # robosuite adds this armature and friction to the joints when it loads the arm.
    for number, joint in enumerate(robot.findall("worldbody//joint"), start=1):
        joint.attrib |= {"armature": str(5 / number), "frictionloss": "0.1"}
    robot.findall(".//body[@name='right_hand']")[0].extend(gripper.findall("worldbody/body"))
    robot.findall("actuator")[0].extend(gripper.findall("actuator/*"))
    robot.findall("worldbody/body")[0].set("pos", " ".join(map(str, BASE)))
    for parent in robot.iter():
        parent[:] = [
            child
            for child in parent
            if child.tag not in ("asset", "geom", "site", "camera")
            or child.get("name") in ("grip_site", "eye_in_hand")
        ]
    robot.insert(0, ElementTree.Element("compiler", angle="radian"))
    return ElementTree.tostring(robot, encoding="unicode")
