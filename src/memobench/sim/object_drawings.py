"""Gives an object of the kit another drawing. Its collision shapes, its mass and its ring of light stay."""

from collections.abc import Callable
from functools import cache

import msgspec

from memobench.core.scene import Body, Colour, Shape
from memobench.sim import objects
from memobench.sim.held_out_kinds import HELD_OUT
from memobench.sim.redrawn_kinds import REDRAWN
from memobench.sim.shapes import COLOURS


def kit_noun(body: Body) -> str | None:
    """Returns the kind of a loose object of the kit without its colour, or None for any other body."""
    noun = _split(body.kind)[1]
    return noun if body.mass and not body.custom and noun in objects.KINDS else None


@cache
def counterpart(kind: str, name: str) -> Body:
    """Returns the held-out object that stands for a kind of the kit, such as `red hat` for `red cup`."""
    held_out = HELD_OUT[noun := _split(kind)[1]]
    body = _drawn(objects.item(kind, name).body, held_out.drawing)
    return msgspec.structs.replace(body, kind=kind.removesuffix(noun) + held_out.noun)


def redrawn(body: Body) -> Body:
    """Returns a body as the varied look draws it."""
    noun = kit_noun(body)
    return _drawn(body, REDRAWN[noun]) if noun in REDRAWN else body


def _drawn(body: Body, drawing: list[Shape] | Callable[[Colour], list[Shape]]) -> Body:
    visuals = drawing(COLOURS[_split(body.kind)[0]]) if callable(drawing) else drawing
    kept = [shape for shape in body.shapes if shape.solid or shape.light]
    return msgspec.structs.replace(body, shapes=(*visuals, *kept))


def _split(kind: str) -> tuple[str, str]:
    """Returns a kind's colour, which may be empty, and its noun."""
    colour, _, noun = kind.partition(" ")
    return (colour, noun) if colour in COLOURS else ("", kind)
