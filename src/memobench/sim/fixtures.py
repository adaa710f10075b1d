"""The fixtures that a task can put on the table with `Script.add`.

Sizes are in metres. Each fixture faces the `agentview` camera, along +x, so depth is along x and width along
y. Left and right are as in that camera's image.
"""

import math
from collections.abc import Sequence

from memobench.core.scene import Body, Colour, Joint, Part, Shape, Vec3
from memobench.errors import BenchmarkError
from memobench.sim.entities import Anchor, Button, Control, Drawer, Place
from memobench.sim.shapes import (
    BLACK,
    COLOURS,
    GREY,
    STEEL,
    WHITE,
    WOOD,
    ball,
    box,
    cylinder,
    glowing,
    lathe,
    ring,
    solid,
)

_SLATE = (0.56, 0.6, 0.65)
_POSITION_NAMES = {
    1: ("middle",),
    2: ("left", "right"),
    3: ("left", "middle", "right"),
    4: ("far left", "middle left", "middle right", "far right"),
    5: ("far left", "middle left", "middle", "middle right", "far right"),
}


def row_positions(count: int, gap: float) -> list[tuple[str, float]]:
    """Returns the name and the y offset of each of `count` positions, `gap` metres apart, from the left."""
    if count not in _POSITION_NAMES:
        raise BenchmarkError(
            f"A row of {count} has no words for its positions. Use 1 to {max(_POSITION_NAMES)}."
        )
    return [(side, gap * (i - (count - 1) / 2)) for i, side in enumerate(_POSITION_NAMES[count])]


class Fixture:
    """Something that is fixed to the table.

    Attributes:
        body: Its shapes and moving parts.
    """

    body: Body


class Cabinet(Fixture):
    """Drawers side by side. Each is 0.17 m deep and 0.13 m wide, and slides out by 0.14 m.

    A drawer holds one item up to 0.06 m tall. A rail covers its front, so that a policy cannot see inside
    without opening it far enough to commit to it.

    Args:
        drawers: The number of drawers, from 1 to 5.

    Attributes:
        drawers: The drawers from left to right, with names such as `left drawer`.

    Example:
        drawers = s.add(Cabinet(3), x=-0.29).drawers
    """

    def __init__(self, drawers: int = 3) -> None:
        self.drawers: list[Drawer] = []
        width, pale = 0.065 * drawers + 0.004, (0.87, 0.84, 0.76)
        shapes = [
            box((0.085, width, 0.004), (0, 0, 0.08), WOOD, solid=True),
            box((0.004, width, 0.038), (-0.081, 0, 0.038), WOOD, solid=True),
            *(
                box((0.085, 0.004, 0.038), (0, 0.13 * (i - drawers / 2), 0.038), WOOD, solid=True)
                for i in range(drawers + 1)
            ),
        ]
        drawer = (
            box((0.005, 0.0635, 0.04), (0.09, 0, 0.04), pale, solid=True),
            box((0.015, 0.061, 0.002), (0.07, 0, 0.074), pale),
            box((0.08, 0.06, 0.004), (0.005, 0, 0.004), WHITE, solid=True),
            box((0.002, 0.06, 0.016), (-0.073, 0, 0.024), pale, solid=True),
            *(box((0.08, 0.002, 0.016), (0.005, y, 0.024), pale, solid=True) for y in (-0.058, 0.058)),
            box((0.025, 0.008, 0.012), (0.12, 0, 0.052), BLACK, solid=True),
        )
        for side, y in row_positions(drawers, 0.13):
            name = f"{side} drawer"
            part = Part(name, "drawer", (0, y, 0), Joint("slide", (1, 0, 0), (0, 0.15), 8, 1), drawer, 0.3)
            inside = Place(name, Anchor((0.004, 0, 0.008), "cabinet", part), 0.075, "in", sealed=True)
            handle = Anchor((0.134, 0, 0.054), "cabinet", part)
            self.drawers.append(Drawer(name, part, handle, 0.14, 0.025, 0.012, inside=inside))
        self.body = Body("cabinet", "cabinet", tuple(shapes), parts=tuple(d.part for d in self.drawers))


class Stove(Fixture):
    """Burners in a row. Each takes 0.13 m of width and 0.22 m of depth, or 0.14 m of depth without a knob.

    Args:
        burners: The number of burners, from 1 to 5.
        knobs: Whether each burner has a knob in front of it.

    Attributes:
        burners: The places on the burners from left to right, with names such as `left burner`.
        knobs: The knob of each burner, which has the burner's name. Empty without knobs.
        flames: The name of each burner's light. It is lit while the knob is on, or by `Helper.flash`.
    """

    def __init__(self, burners: int = 3, *, knobs: bool = True) -> None:
        self.burners: list[Place] = []
        self.knobs: list[Control] = []
        self.flames: list[str] = []
        depth = 0.11 if knobs else 0.07
        shapes = [box((depth, 0.065 * burners + 0.005, 0.006), (depth - 0.11, 0, 0.006), STEEL, solid=True)]
        dial = (
            cylinder(0.026, 0.002, (0, 0, 0.002), BLACK),
            box((0.024, 0.007, 0.014), (0, 0, 0.018), BLACK, solid=True),
            box((0.012, 0.004, 0.001), (-0.011, 0, 0.0325), WHITE),
        )
        for side, y in row_positions(burners, 0.13):
            name, flame = f"{side} burner", f"{side} flame"
            shapes += [
                cylinder(0.05, 0.001, (-0.04, y, 0.013), BLACK),
                ring(0.018, 0.024, (-0.04, y, 0.0145), GREY),
                ring(0.034, 0.04, (-0.04, y, 0.0145), GREY),
                glowing(ring(0.008, 0.059, (-0.04, y, 0.0152), (1.0, 0.25, 0.05)), flame),
            ]
            self.burners.append(Place(name, Anchor((-0.04, y, 0.012), "stove")))
            self.flames.append(flame)
            if knobs:
                joint = Joint("hinge", (0, 0, 1), (0, 1.5), 0.02, 0.02, lights=(flame, 0.55))
                part = Part(f"{side} knob", "knob", (0.072, y, 0.012), joint, dial)
                handle = Anchor((0, 0, 0.022), "stove", part)
                self.knobs.append(Control(name, part, handle, 1.1, 0.55, 0.3, ("turn on", "turn off")))
        self.body = Body("stove", "stove", tuple(shapes), parts=tuple(knob.part for knob in self.knobs))


class Microwave(Fixture):
    """A microwave, 0.14 m deep and 0.22 m wide.

    Attributes:
        door: The door. It is hinged on the left, and sweeps 0.17 m toward the camera.
    """

    def __init__(self) -> None:
        leaf = (
            box((0.005, 0.079, 0.052), (0.005, 0.079, 0.055), STEEL, solid=True),
            box((0.001, 0.052, 0.036), (0.0105, 0.064, 0.055), BLACK),
            box((0.022, 0.007, 0.035), (0.032, 0.14, 0.07), BLACK, solid=True),
        )
        part = Part(
            "door", "door", (0.07, -0.108, 0), Joint("hinge", (0, 0, -1), (0, 1.5), 0.05, 0.03), leaf, 0.2
        )
        self.door = Control(
            "microwave door", part, Anchor((0.04, 0.14, 0.094), "microwave", part), 0.85, 0.45, 0.12
        )
        keys = [
            box((0.001, 0.005, 0.005), (0.0805, y, z), GREY)
            for y in (0.07, 0.09)
            for z in (0.025, 0.042, 0.059)
        ]
        shapes = (
            box((0.07, 0.11, 0.055), (0, 0, 0.055), WHITE, solid=True),
            box((0.0005, 0.07, 0.044), (0.07, -0.03, 0.055), (0.5, 0.42, 0.2)),
            box((0.005, 0.028, 0.052), (0.075, 0.081, 0.055), BLACK),
            box((0.001, 0.02, 0.009), (0.0805, 0.081, 0.087), COLOURS["green"]),
            *keys,
        )
        self.body = Body("microwave", "microwave", shapes, parts=(part,))


class Shelf(Fixture):
    """A low open rack, 0.1 m deep, that is divided into slots 0.12 m wide.

    Args:
        slots: The number of slots, from 1 to 5.

    Attributes:
        slots: The places from left to right, with names such as `left slot`.
    """

    def __init__(self, slots: int = 3) -> None:
        width = 0.06 * slots + 0.003
        shapes = (
            box((0.05, width, 0.005), (0, 0, 0.04), _SLATE, solid=True),
            box((0.003, width, 0.04), (-0.053, 0, 0.04), _SLATE, solid=True),
            *(
                box((0.05, 0.003, 0.032), (0, 0.12 * (i - slots / 2), 0.032), WHITE, solid=True)
                for i in range(slots + 1)
            ),
        )
        self.body = Body("shelf", "shelf", shapes)
        self.slots = [
            Place(f"{side} slot", Anchor((0.005, y, 0.045), "shelf"), 0.055, "in")
            for side, y in row_positions(slots, 0.12)
        ]


class Turntable(Fixture):
    """A disc of radius 0.16 m, which `Helper.spin` turns. The robot cannot turn it.

    Args:
        places: The number of places on it, from 3 to 5.

    Attributes:
        places: The places, anticlockwise from the front as seen from above, with names such as `back left`.
    """

    def __init__(self, places: int = 3) -> None:
        names = {
            3: ("front", "back right", "back left"),
            4: ("front right", "back right", "back left", "front left"),
            5: ("front", "front right", "back right", "back left", "front left"),
        }[places]
        shapes = [
            solid((0.15, 0.15, 0.006), (0, 0, 0.006)),
            ball((0.014, 0.014, 0.008), (0, 0, 0.012), STEEL),
            lathe([(0.16, 0), (0.16, 0.012), (0, 0.012)], _SLATE, sides=24),
        ]
        self.places: list[Place] = []
        for i, name in enumerate(names):
            angle = 2 * math.pi * (i + (places == 4) / 2) / places
            between = angle + math.pi / places
            at = (0.088 * math.cos(between), 0.088 * math.sin(between), 0.0125)
            shapes.append(box((0.07, 0.004, 0.0005), at, BLACK, (0, 0, math.degrees(between))))
            at = (0.112 * math.cos(angle), 0.112 * math.sin(angle), 0.012)
            self.places.append(Place(name, Anchor(at, "turntable")))
        self.body = Body("turntable", "turntable", tuple(shapes))


class Panel(Fixture):
    """A row of buttons, 0.13 m deep, with a lamp behind each.

    A button is named after its colour (`red button`) if no other has that colour, and otherwise after its
    position (`left button`).

    Args:
        colours: The colours of 1 to 5 buttons, from the left: red, green, blue, yellow, purple or white.
        gap: The distance between the centres of neighbouring buttons, in metres.
        name: The name of the panel's body. Two panels in one scene need different names.

    Attributes:
        buttons: The buttons from left to right.

    Example:
        red, green = s.add(Panel(["red", "green"]), x=-0.03).buttons
    """

    def __init__(self, colours: Sequence[str], gap: float = 0.1, name: str = "panel") -> None:
        self.buttons: list[Button] = []
        shapes = [box((0.065, gap * len(colours) / 2, 0.008), (0, 0, 0.008), (0.25, 0.26, 0.3), solid=True)]
        for colour, (side, y) in zip(colours, row_positions(len(colours), gap), strict=True):
            word = colour if colours.count(colour) == 1 else side
            cap = cylinder(0.025, 0.009, (0, 0, 0.009), COLOURS[colour])
            button = sprung_button(
                f"{word} button", f"{colour} button", name, (0.028, y, 0.016), (cap,), 0.018
            )
            bulb = ball(0.02, (-0.036, y, 0.02), (0.4, 0.4, 0.38))
            glow = ball(0.026, bulb.at, lit_colour(COLOURS[colour])), ball(0.017, (-0.028, y, 0.03), WHITE)
            shapes += [bulb, *(glowing(shape, button.lamp) for shape in glow)]
            self.buttons.append(button)
        self.body = Body(name, "panel", tuple(shapes), parts=tuple(button.part for button in self.buttons))


class Bell(Fixture):
    """A desk bell of radius 0.04 m. The robot rings it to say that it has finished a count; see `counts`.

    Attributes:
        button: The bell, as something to press.
    """

    def __init__(self) -> None:
        brass = (0.93, 0.72, 0.2)
        dome = lathe([(0.036, 0), (0.034, 0.012), (0.026, 0.024), (0.013, 0.031), (0, 0.033)], brass)
        stem = (cylinder(0.003, 0.005, (0, 0, 0.036), STEEL), cylinder(0.009, 0.002, (0, 0, 0.042), STEEL))
        self.button = sprung_button("bell", "bell", "bell base", (0, 0, 0.008), (dome, *stem), 0.044, "ring")
        shapes = (
            cylinder(0.042, 0.004, (0, 0, 0.004), BLACK),
            glowing(ring(0.042, 0.05, (0, 0, 0.002), WHITE), "bell lamp"),
        )
        self.body = Body("bell base", "bell base", shapes, parts=(self.button.part,))


class TouchPad(Fixture):
    """A flat pad, 0.08 m square, that glows while it is touched.

    Args:
        name: What instructions and option labels call it, such as `front left pad`.
        colour: Red, green, blue, yellow, purple or white.

    Attributes:
        button: The pad, as something to press.
    """

    def __init__(self, name: str, colour: str = "white") -> None:
        face = box((0.035, 0.035, 0.006), (0, 0, 0.006), COLOURS[colour])
        glow = glowing(box((0.036, 0.036, 0.002), (0, 0, 0.011), (0.2, 1.0, 0.4)), f"{name} lamp")
        self.button = sprung_button(
            name, f"{colour} pad", f"{name} frame", (0, 0, 0.008), (face, glow), 0.012, "touch", 0.035
        )
        frame = box((0.041, 0.041, 0.004), (0, 0, 0.004), BLACK)
        self.body = Body(f"{name} frame", "pad frame", (frame,), parts=(self.button.part,))


def sprung_button(
    name: str, kind: str, body: str, at: Vec3, visuals: tuple[Shape, ...], height: float,
    verb: str = "press", half: float = 0.022,
) -> Button:  # fmt: skip
    """Builds a sprung button at `at` in the frame of `body`. `half` is its collision box's half-width."""
    lamp = f"{name.removesuffix(' button')} lamp"
    joint = Joint("slide", (0, 0, -1), (0, 0.008), damping=15, spring=250, lights=(lamp, 0.004))
    part = Part(name, kind, at, joint, (*visuals, solid((half, half, height / 2), (0, 0, height / 2))), 0.02)
    return Button(name, part, Anchor((0, 0, height), body, part), lamp, verb)


def lit_colour(colour: Colour) -> Colour:
    """Returns the colour in which a lamp of this colour glows."""
    red, green, blue = ((value / max(colour)) ** 1.5 if any(colour) else 1.0 for value in colour)
    return red, green, blue
