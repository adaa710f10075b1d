"""A user's loose object: its collision boxes and grip, and the refusal of one that the robot cannot move."""

import math
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from memobench.core.scene import Array, Body, Shape
from memobench.errors import BenchmarkError
from memobench.sim.entities import Anchor, Item
from memobench.sim.objects import grip_height, mark_ring
from memobench.tasks.custom.arguments import checked_name, checked_positive
from memobench.tasks.custom.geometry import bounds, box_between, layer, underside
from memobench.tasks.custom.items import CustomItem
from memobench.tasks.custom.shapes import CustomShape, listed_shapes, moved
from memobench.tasks.skills import MAX_GRIP_WIDTH

# `benchmarks/custom_objects.py` has the expert try objects at and within these limits.
MIN_WIDTH = 0.008
MIN_HEIGHT, MAX_HEIGHT = 0.012, 0.12
"""In metres. The fingertips stop short of the table, and the helper's screen is 0.13 m high."""
MAX_LENGTH = 0.16
MIN_MASS, MAX_MASS = 0.01, 0.5
MIN_TIPPING = 5.0
"""An object must return to standing from a tilt of this many degrees."""

_GRIPPED = 0.034
"""In metres from the top: the part that the fingers reach down over."""
_FOOT, _LAYER = 0.005, 0.02
"""In metres: the heights of the collision box that it stands on, and at most of those above."""


class CustomObject:
    """A kind of loose object of your own, to give to `Script.item`.

    It is stood on its lowest point, and gripped from above by its top. It is refused if the robot could not
    move it; docs/own-objects.md gives the limits.

    Args:
        kind: What instructions, labels and state observations call it, such as `rubber duck`.
        shapes: A `Box`, `Cylinder`, `Sphere` or `MeshFile`, or a list of them.
        mass: In kilograms.

    Attributes:
        kind: As given.

    Example:
        duck = CustomObject("rubber duck", MeshFile("duck.obj", height=0.05))
        item = s.item(duck, on=plate)
    """

    def __init__(self, kind: str, shapes: CustomShape | Iterable[CustomShape], *, mass: float = 0.08) -> None:
        self.kind = checked_name(kind, "rubber duck")
        self._mass = checked_positive("mass", mass)
        listed = listed_shapes(kind, shapes)
        corners = np.concatenate([shape._corners for shape in listed])
        base = underside(corners)
        corners -= base
        self._size: list[float] = np.ptp(bounds(corners), axis=0).round(6).tolist()
        self._refuse(_size_fault(self._size) or _mass_fault(self._mass))
        self._visuals = [moved(visual, -base) for shape in listed for visual in shape._visuals]
        self._solids = self._layers(corners)
        volumes = [math.prod(solid.size) for solid in self._solids]
        self._centre = np.average([solid.at for solid in self._solids], axis=0, weights=volumes)
        self._refuse(_grip_fault(self._solids[-1], corners) or _tipping_fault(self._solids[0], self._centre))

    def _refuse(self, fault: str | None) -> None:
        if fault:
            raise BenchmarkError(f"The {self.kind} {fault}")

    def _layers(self, corners: Array) -> list[Shape]:
        """Returns a stack of collision boxes from the foot up. The last is the one that is gripped."""
        height = self._size[2]
        foot = min(_FOOT, height / 4)
        neck = height - _GRIPPED if height - _GRIPPED > 1.5 * foot else foot
        levels = [0.0, *np.linspace(foot, neck, 1 + math.ceil((neck - foot) / _LAYER)).tolist(), height]
        boxes: list[Array] = []
        for bottom, top in pairwise(levels):
            if not len(points := layer(corners, bottom + 1e-5, top - 1e-5)):
                self._refuse(f"has nothing at a height of {100 * bottom:.1f} cm. Make its shapes touch.")
            box = bounds(points)
            box[:, 2] = bottom, top
            if boxes and np.abs(box - boxes[-1])[:, :2].max() < 0.0005:
                boxes[-1][1, 2] = top
            else:
                boxes.append(box)
        return [box_between(*box) for box in boxes]

    def _item(self, name: str) -> Item:
        """Returns an item of this kind, with a name that is unique in its scene."""
        top, (length, width, height) = self._solids[-1], self._size
        shapes = (*self._visuals, *self._solids, mark_ring(max(length, width) / 2, name))
        # The fingers close on the middle of a narrow top, and along a long one near the centre of mass.
        play = np.array([half - 0.01 if 2 * half > MAX_GRIP_WIDTH else 0.0 for half in top.size[:2]])
        x, y = self._centre[:2].clip(top.at[:2] - play, top.at[:2] + play).round(6).tolist()
        body = Body(name, self.kind, shapes, self._mass, custom=True)
        half, grip = (top.size[0], top.size[1], height / 2), Anchor((x, y, grip_height(height)), name)
        return CustomItem(body, half, grip, size=(length, width, height))


def refuse_shared_kind(new: Body, others: Iterable[Body]) -> None:
    """Refuses two items that look different and have one kind, since the audit takes such items for alike."""
    for other in others:
        if other.mass and other.kind == new.kind and (other.custom or new.custom):
            ours, theirs = ([shape for shape in body.shapes if not shape.light] for body in (new, other))
            if ours != theirs:
                raise BenchmarkError(
                    f"Two objects that look different have the kind {new.kind!r}. Give yours another kind."
                )


def _cm(metres: float) -> str:
    return f"{round(100 * metres, 2):g} cm"


def _size_fault(size: list[float]) -> str | None:
    length, height = max(size[:2]), size[2]
    measures = f"measures {' × '.join(f'{100 * side:.3g}' for side in size)} cm"
    if height > MAX_HEIGHT:
        fits_lying = height <= MAX_LENGTH and min(size[:2]) <= MAX_GRIP_WIDTH and length <= MAX_HEIGHT
        return (
            f"is too tall: it {measures}, and may be {_cm(MAX_HEIGHT)} tall. "
            f"Make it smaller{', or lay it down with `turn`' * fits_lying}. Sizes are in metres, and a "
            "`MeshFile` takes its `height`."
        )
    if length > MAX_LENGTH:
        return f"is too long: it {measures}, and may be {_cm(MAX_LENGTH)} long. Make it smaller."
    if height < MIN_HEIGHT:
        return (
            f"is too low: it {measures}, and the fingers need {_cm(MIN_HEIGHT)} of height to grip. "
            "Make it taller, or check which way is `up`."
        )
    return None


def _mass_fault(mass: float) -> str | None:
    if MIN_MASS <= mass <= MAX_MASS:
        return None
    return (
        f"is too {'light' if mass < MIN_MASS else 'heavy'}: its `mass` is {mass:g} kg. "
        f"Give {MIN_MASS:g} to {MAX_MASS:g} kg, which the robot can carry and set down."
    )


def _grip_fault(top: Shape, corners: Array) -> str | None:
    width, limit = 2 * min(top.size[:2]), MAX_GRIP_WIDTH
    if width < MIN_WIDTH:
        return (
            f"is too thin: its top is {_cm(width)} across, and the fingers need {_cm(MIN_WIDTH)} to grip. "
            "Make it thicker."
        )
    if width <= limit:
        return None
    angles = np.radians(np.arange(-45, 135))
    points = layer(corners, top.at[2] - top.size[2], math.inf)[:, :2]
    widths = np.ptp(points @ np.array([np.sin(angles), np.cos(angles)]), axis=0)
    turn = (int(widths.argmin()) % 90) - 45
    remedy = (
        f"Turn it by {turn} degrees more about z, with `turn`."
        if widths.min() < limit - 0.001
        else f"Make it at most {math.floor(100 * (limit - 0.0005) / width)}% of this size. For a "
        "`MeshFile`, lower its `scale` or `height`."
    )
    return (
        f"is too wide: its top is {_cm(width)} across its narrower side, and the gripper holds at most "
        f"{_cm(limit)}. {remedy}"
    )


def _tipping_fault(foot: Shape, centre: Array) -> str | None:
    margin = (foot.size[:2] - np.abs(centre[:2] - foot.at[:2])).min()
    angle = math.degrees(math.atan2(margin, centre[2]))
    if angle >= MIN_TIPPING:
        return None
    when = (
        f"at a tilt of {math.floor(angle)} degrees, and must stand {MIN_TIPPING:g}"
        if angle > 0
        else "unaided"
    )
    return f"would topple: it falls {when}. Give it a wider base, lay it down with `turn`, or check `up`."
