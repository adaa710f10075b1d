"""Draws a scene's room at random, from its seed alone, so that twins and paired episodes share it."""

import random
from functools import lru_cache

import mujoco
import numpy as np

from memobench.core.look import Variation
from memobench.core.room import Finishes, Furnishing, Pattern, Room, RoomSurface
from memobench.core.scene import TABLE_HEIGHT, Colour, Vec3
from memobench.sim import rotations
from memobench.sim.mujoco_models import AGENTVIEW_POSITION
from memobench.sim.rooms.contrast import MIN_DIFFERENCE, UNLIKE, difference
from memobench.sim.rooms.furnishings import WIDTHS
from memobench.sim.rooms.styles import HELD_OUT, SEEN, SKINS, Palette, RoomSet
from memobench.sim.shapes import WHITE, ZERO

ORBIT = (1.0, 2.0, 4.0)
"""The most that `agentview` circles the middle of the table about x, y and z, in degrees."""
RETREAT = 0.04
"""The most that it moves away from there, as a share of its distance. It never comes closer."""
BRIGHTNESS = (0.94, 1.08)
_JITTER = 0.015
"""The most that is added to or taken from each channel of a surface's colour."""
_LOOKED_AT = np.array([-0.15, 0.0, TABLE_HEIGHT + 0.05])
_NEAR_END, _FAR_END = 0.2, 1.05
"""The camera sees the counter between these distances to each side, in metres. The robot hides its middle."""


def draw_room(variation: Variation, scene_seed: str) -> Room:
    """Returns the room of a scene: a held-out one if `variation` asks for that, or else a seen one."""
    return _draw_room(scene_seed, "rooms" in variation.unseen, variation.varied)


@lru_cache(maxsize=256)  # The search for a twin writes hundreds of episodes of one scene.
def _draw_room(scene_seed: str, held_out: bool, moves_camera: bool) -> Room:
    rng, choices = Variation.rng(scene_seed, "room"), HELD_OUT if held_out else SEEN
    pattern = rng.choice(list(choices.tables))
    table = _surface(rng, pattern, choices.tables[pattern], accent=0.86)

    def against_table(palette: Palette) -> Colour:
        return _apart(rng, palette, table.colour, table.accent)

    wall = _surface(rng, rng.choice(choices.walls), choices.wall_colours, accent=0.76)
    worktop = _surface(rng, rng.choice(choices.worktops), choices.worktop_colours, accent=0.8)
    shift, turn = _camera(Variation.rng(scene_seed, "camera")) if moves_camera else (ZERO, ZERO)
    skin = _scaled(rng.choice(_unlike(SKINS, table.colour, table.accent)), 1.0)
    screen, pad = against_table(_unlike(choices.cloths, skin)), against_table(choices.dark)
    return Room(
        table=table,
        wall=wall,
        worktop=worktop,
        floor=_surface(rng, rng.choice(choices.floors), choices.floor_colours, accent=0.7),
        paint=_scaled(rng.choice(choices.wall_colours), 1.0),
        cupboards=rng.choice(choices.cupboards),
        cupboard_colour=_apart(rng, choices.cupboard_colours, table.colour, worktop.colour),
        counter_height=round(rng.uniform(0.72, 0.76), 3),
        furnishings=_furnishings(rng, choices, wall.colour),
        finishes=Finishes(
            cabinet=against_table(_unlike(choices.woods, skin)),
            drawer=against_table(choices.pale),
            appliance=against_table(choices.pale),
            rack=against_table(choices.medium),
            panel=against_table(choices.dark),
            pad=pad,
            bowl=against_table(_unlike(choices.medium, WHITE)),
            tray=against_table(_unlike(choices.medium + choices.pale, WHITE, pad)),
            screen=screen,
        ),
        skin=skin,
        sleeve=against_table(_unlike(choices.cloths, screen, skin)),
        light=_scaled(rng.choice(choices.tints), rng.uniform(*BRIGHTNESS)),
        light_slope=(round(rng.uniform(-0.4, 0), 3), round(rng.choice((-1, 1)) * rng.uniform(0.2, 0.55), 3)),
        shift=shift,
        turn=turn,
    )


def _scaled(colour: Colour, factor: float) -> Colour:
    """Returns the colour times `factor`, rounded so that it is stored in few digits."""
    red, green, blue = (round(value * factor, 3) for value in colour)
    return red, green, blue


def _surface(rng: random.Random, pattern: Pattern, palette: Palette, accent: float) -> RoomSurface:
    red, green, blue = (value + rng.uniform(-_JITTER, _JITTER) for value in rng.choice(palette))
    colour = red, green, blue
    return RoomSurface(pattern, _scaled(colour, 1.0), _scaled(colour, accent), rng.getrandbits(24))


def _apart(rng: random.Random, palette: Palette, *neighbours: Colour) -> Colour:
    """Draws one of the colours that stand out from all of `neighbours`, or else the one that does most."""
    margins = {colour: min(difference(colour, other) for other in neighbours) for colour in palette}
    needed = min(MIN_DIFFERENCE, max(margins.values()))
    return _scaled(rng.choice([colour for colour in palette if margins[colour] >= needed]), 1.0)


def _unlike(palette: Palette, *others: Colour) -> Palette:
    """Returns the colours that cannot be taken for any of `others`."""
    return tuple(colour for colour in palette if all(difference(colour, other) >= UNLIKE for other in others))


def _furnishings(rng: random.Random, choices: RoomSet, wall: Colour) -> tuple[Furnishing, ...]:
    """Fills the counter and the wall on each side of the robot. No kind appears twice."""
    on_counter = rng.sample(choices.on_counter, len(choices.on_counter))
    on_wall = rng.sample(choices.on_wall, len(choices.on_wall))
    places = []
    for number, side in enumerate(rng.sample((-1, 1), 2)):
        end = _FAR_END
        if number == 0 and rng.random() < 0.4:
            end = rng.uniform(0.58, 0.7)
            places.append((choices.tall, side * (end + WIDTHS[choices.tall] / 2)))
        if rng.random() < 0.75:
            kind = on_wall.pop()
            places.append((kind, side * rng.uniform(_NEAR_END + WIDTHS[kind] / 2, max(0.5, end - 0.3))))
        y = _NEAR_END + rng.uniform(0.02, 0.12)
        for kind in on_counter.copy():
            if y + WIDTHS[kind] <= end:
                places.append((kind, side * (y + WIDTHS[kind] / 2)))
                on_counter.remove(kind)
                y += WIDTHS[kind] + rng.uniform(0.03, 0.14)
    colours = choices.furnishing_colours
    return tuple(Furnishing(kind, round(y, 3), _apart(rng, colours, wall)) for kind, y in places)


def _camera(rng: random.Random) -> tuple[Vec3, Vec3]:
    """Returns a shift and a turn with which `agentview` still looks at the middle of the table."""
    roll, pitch, yaw = (round(rng.uniform(-limit, limit), 2) for limit in ORBIT)
    offset, turned = AGENTVIEW_POSITION - _LOOKED_AT, np.zeros(3)
    mujoco.mju_rotVecQuat(turned, offset, rotations.from_degrees((roll, pitch, yaw)))
    x, y, z = (turned * (1 + rng.uniform(0, RETREAT)) - offset).round(4).tolist()
    return (x, y, z), (roll, pitch, yaw)
