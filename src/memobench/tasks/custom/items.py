"""A custom object in a scene, and the refusal of one that would show where a script takes it for hidden."""

from collections.abc import Iterable
from dataclasses import dataclass

from memobench.core.scene import Vec3
from memobench.errors import BenchmarkError
from memobench.sim.entities import Anchor, Item, Place

# The whole sizes along x, y and z, in metres, of what each can hide.
DRAWER_ROOM = (0.13, 0.1, 0.06)
HATCH_ROOM = (0.1, 0.1, 0.06)
CUP_ROOM = (0.036, 0.036, 0.05)


@dataclass(frozen=True, kw_only=True)
class CustomItem(Item):
    """An item whose gripped top need not be as large as the rest, nor above its origin."""

    size: Vec3
    """Its whole size along x, y and z, in metres."""

    @property
    def top(self) -> Place:
        x, y, _ = self.grip.offset
        return Place(self.name, Anchor((x, y, 2 * self.half[2]), self.name), super().top.radius)


def check_hidden(item: Item, place: Place, neighbours: Iterable[Item]) -> None:
    """Refuses to put an item on a place that holds `neighbours`, if a drawer or a cup could not hide it."""
    if place.sealed:
        check_fits(item, DRAWER_ROOM if place.anchor.part else HATCH_ROOM, place.name)
    for other in neighbours:
        for cover, covered in ((item, other), (other, item)):
            if cover.covers:
                check_fits(covered, CUP_ROOM, cover.name)


def check_fits(item: Item, room: Vec3, what: str) -> None:
    """Refuses a custom item that is larger than `room`, the space in the thing called `what`."""
    if isinstance(item, CustomItem) and any(
        side > limit for side, limit in zip(item.size, room, strict=True)
    ):
        found, limit = (" × ".join(f"{100 * side:.3g}" for side in size) for size in (item.size, room))
        raise BenchmarkError(
            f"The {item.name} measures {found} cm, and the {what} hides only {limit} cm. Make it smaller."
        )
