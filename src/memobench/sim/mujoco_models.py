"""Builds two MuJoCo models for each scene: collision geometry for physics, visual geometry for rendering.

Both have the same joints, so one pose vector fits either. Visual detail therefore costs the physics nothing,
and an image depends only on the pose.
"""

from collections.abc import Iterator
from functools import lru_cache, partial

import mujoco
import numpy as np

from memobench.core.room import Room
from memobench.core.scene import TABLE_HEIGHT, Array, Body, CameraPerturbation, Part, Scene, Shape
from memobench.sim import panda, rotations
from memobench.sim.robot_assets import texture
from memobench.sim.rooms.finishes import finished
from memobench.sim.rooms.kitchen import BACKGROUND_EMISSION, plain_shapes, textured_boxes
from memobench.sim.shapes import triangles
from memobench.sim.stored_mesh import add_stored_mesh

TIMESTEP = 0.005
"""The length of a physics step, in seconds."""
AGENTVIEW_POSITION = (0.6586131746834771, 0.0, 1.6103500240372423)
AGENTVIEW_QUATERNION = (0.6380177736282349, 0.3048497438430786, 0.30484986305236816, 0.6380177736282349)
CARD_PIXELS = (128, 256)
"""The height and width of the card's texture."""

_LOOSE_CONTACT = 2
_COLLIDES_WITH_ALL = panda.ROBOT_CONTACT | _LOOSE_CONTACT
_WHITE_GLOW = 0.25
"""Keeps the shaded side of a white item white in a room. It would otherwise be as grey as some tables."""
_STIFF = (0.01, 1.0)
_GEOM = mujoco.mjtGeom
_NO_COLLISION = {"contype": 0, "conaffinity": 0}
_MeshNames = dict[tuple[str, tuple[float, ...]], str]
"""The mesh that has been added for each form and size of a lathe or a prism."""


@lru_cache(maxsize=8)
def physics_model(bodies: tuple[Body, ...], timestep: float = TIMESTEP) -> mujoco.MjModel:
    """Returns the model with collision geometry. Episodes with these bodies share it, so never modify it."""
    spec = panda.new_spec()
    panda.add_collision_geoms(spec)
    spec.memory = 4 << 20
    option = spec.option
    option.timestep, option.cone, option.impratio = timestep, mujoco.mjtCone.mjCONE_ELLIPTIC, 20
    option.density, option.viscosity = 1.2, 2e-5
    option.disableflags |= mujoco.mjtDisableBit.mjDSBL_AUTORESET | mujoco.mjtDisableBit.mjDSBL_SENSOR
    spec.worldbody.add_geom(
        type=_GEOM.mjGEOM_PLANE, size=(0.5, 0.6, 1), pos=(0, 0, TABLE_HEIGHT), contype=0,
        conaffinity=_COLLIDES_WITH_ALL, solref=_STIFF,
    )  # fmt: skip
    for piece, node in _add_bodies(spec, bodies):
        solids = [shape for shape in piece.shapes if shape.solid]
        loose = isinstance(piece, Body) and piece.mass > 0
        volume = sum(np.prod(shape.size) for shape in solids)
        for shape in solids:
            node.add_geom(
                type=_GEOM.mjGEOM_BOX, size=shape.size, pos=shape.at, quat=rotations.from_degrees(shape.turn),
                contype=_LOOSE_CONTACT * loose, conaffinity=_COLLIDES_WITH_ALL, solref=_STIFF,
                mass=piece.mass * np.prod(shape.size) / volume,
            )  # fmt: skip
    return spec.compile()


def visual_model(scene: Scene) -> mujoco.MjModel:
    """Returns a new model with visual geometry. The geoms of the room and the robot come first."""
    spec = panda.new_spec()
    spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
    panda.add_visual_geoms(spec)
    _add_lights_and_camera(spec, scene)
    bodies, meshes = scene.bodies, _MeshNames()
    if scene.room:
        _add_kitchen(spec, scene.room, meshes)
        spec.add_material(name="white", emission=_WHITE_GLOW, specular=0.0)
        bodies = tuple(finished(body, scene.room) for body in bodies)
    else:
        _add_plain_room(spec)
    spec.add_material(name="glow", emission=0.7, specular=0.0)
    _add_texture(spec, "card", np.full((*CARD_PIXELS, 3), 255, np.uint8), emission=0.6)
    for piece, node in _add_bodies(spec, bodies):
        node.explicitinertial, node.mass, node.inertia, node.ipos = True, 1.0, (1, 1, 1), (0, 0, 0)
        for number, shape in enumerate(piece.shapes):
            if shape.colour is None:
                continue
            geom = _add_shape(spec, node, shape, meshes)
            if shape.light:
                geom.name, geom.material = f"{shape.light}#{piece.name}{number}", "glow"
            elif piece.name == "card" and number == 0:
                geom.material = "card"
            elif scene.room and _is_white_item(piece):
                geom.material = "white"
    return spec.compile()


def agentview_orientation(optics: CameraPerturbation) -> Array:
    """Returns the wxyz quaternion of `agentview` in the world frame, with any perturbation."""
    return rotations.product(rotations.from_degrees(optics.turn), np.array(AGENTVIEW_QUATERNION))


def light_channel(model: mujoco.MjModel, geom: int) -> str:
    """Returns the channel that switches on a geom of a visual model, or "" if the geom is not a light."""
    return str(model.geom(geom).name.partition("#")[0])


def _is_white_item(piece: Body | Part) -> bool:
    return isinstance(piece, Body) and piece.mass > 0 and not piece.custom and piece.kind.startswith("white ")


def _add_bodies(
    spec: mujoco.MjSpec, bodies: tuple[Body, ...]
) -> Iterator[tuple[Body | Part, mujoco.MjsBody]]:
    """Adds each body and moving part without its geoms, and yields it with its MuJoCo body.

    Fixtures are mocap bodies. Their poses are then part of the data, so no episode has to modify a model.
    """
    for body in bodies:
        node = spec.worldbody.add_body(name=body.name, mocap=not body.mass)
        if body.mass:
            node.add_freejoint()
        yield body, node
        for part in body.parts:
            joint, child = part.joint, node.add_body(name=part.name, pos=part.at)
            child.add_joint(
                type=getattr(mujoco.mjtJoint, f"mjJNT_{joint.form.upper()}"), axis=joint.axis,
                range=joint.limits, limited=True, damping=joint.damping, frictionloss=joint.friction,
                stiffness=joint.spring, armature=0.5 if joint.form == "slide" else 0.002, solref_limit=_STIFF,
            )  # fmt: skip
            child.gravcomp = 1.0 if joint.spring else 0.0
            yield part, child


def _add_shape(spec: mujoco.MjSpec, node: mujoco.MjsBody, shape: Shape, meshes: _MeshNames) -> mujoco.MjsGeom:
    """Adds the geom of a visible shape to a body."""
    assert shape.colour is not None
    geom = node.add_geom(
        pos=shape.at, quat=rotations.from_degrees(shape.turn), rgba=(*shape.colour, 1), **_NO_COLLISION
    )
    if shape.mesh:
        name = f"stored mesh {len(spec.meshes)}"
        _add_texture(spec, name, add_stored_mesh(spec, name, shape))
        geom.type, geom.meshname, geom.material = _GEOM.mjGEOM_MESH, name, name
    elif shape.form in ("lathe", "prism"):
        if (shape.form, shape.size) not in meshes:
            meshes[shape.form, shape.size] = _add_mesh(spec, f"mesh{len(meshes)}", shape)
        geom.type, geom.meshname = _GEOM.mjGEOM_MESH, meshes[shape.form, shape.size]
    else:
        geom.type, geom.size = getattr(_GEOM, f"mjGEOM_{shape.form.upper()}"), (*shape.size, 0)[:3]
    return geom


def _add_mesh(spec: mujoco.MjSpec, name: str, shape: Shape) -> str:
    corners, normals = triangles(shape)
    spec.add_mesh(
        name=name, uservert=corners.ravel(), usernormal=normals.ravel(), userface=range(3 * len(corners)),
        inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL,
    )  # fmt: skip
    return name


def _add_texture(spec: mujoco.MjSpec, name: str, pixels: np.ndarray, emission: float = 0.0) -> None:
    height, width, _ = pixels.shape
    image = spec.add_texture(name=name, type=mujoco.mjtTexture.mjTEXTURE_2D, width=width, height=height)
    image.data = pixels.tobytes()
    material = spec.add_material(name=name, specular=0.0, emission=emission)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name


def _add_lights_and_camera(spec: mujoco.MjSpec, scene: Scene) -> None:
    """Adds the lights, and LIBERO's `agentview` camera.

    MuJoCo's shadows and multisampling are off, since they are slow with a software renderer.
    """
    quality, optics = spec.visual.quality, scene.viewpoint
    quality.shadowsize, quality.offsamples = 0, 0
    quality.numslices, quality.numstacks, quality.numquads = 12, 6, 1
    spec.stat.extent, spec.stat.center = 1.0, (0, 0, TABLE_HEIGHT)
    spec.visual.map.znear, spec.visual.map.zfar = 0.01, 8.0
    light, head = np.array(optics.light), spec.visual.headlight
    head.ambient, head.diffuse, head.specular = 0.42 * light, 0.28 * light, (0, 0, 0)
    slope = scene.room.light_slope if scene.room else (-0.3, 0.35)
    spec.worldbody.add_light(
        type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, dir=(*slope, -1), diffuse=0.42 * light,
        specular=(0, 0, 0), castshadow=False,
    )  # fmt: skip
    position = np.add(AGENTVIEW_POSITION, optics.shift)
    spec.worldbody.add_camera(name="agentview", fovy=45, pos=position, quat=agentview_orientation(optics))


def _add_plain_room(spec: mujoco.MjSpec) -> None:
    """Adds LIBERO's table, and a bare floor and wall."""
    _add_texture(spec, "table", texture("light-wood", 256))
    add_box = partial(spec.worldbody.add_geom, type=_GEOM.mjGEOM_BOX, **_NO_COLLISION)
    add_box(size=(0.5, 0.6, 0.025), pos=(0, 0, TABLE_HEIGHT - 0.025), material="table")
    add_box(size=(0.13, 0.13, 0.456), pos=(-0.69, 0, 0.456), rgba=(0.3, 0.31, 0.33, 1))  # The robot's stand.
    add_box(size=(3, 3, 0.01), rgba=(0.62, 0.64, 0.66, 1))  # The floor.
    add_box(size=(0.01, 3, 1.2), pos=(-1.4, 0, 1.2), rgba=(0.93, 0.94, 0.9, 1))  # The back wall.


def _add_kitchen(spec: mujoco.MjSpec, room: Room, meshes: _MeshNames) -> None:
    for name, slab in textured_boxes(room).items():
        _add_texture(spec, name, slab.image, emission=slab.emission)
        spec.material(name).texrepeat = slab.repeats, slab.repeats
        _add_shape(spec, spec.worldbody, slab.shape, meshes).material = name
    spec.add_material(name="background", emission=BACKGROUND_EMISSION, specular=0.0)
    for shape in plain_shapes(room):
        _add_shape(spec, spec.worldbody, shape, meshes).material = "background"
