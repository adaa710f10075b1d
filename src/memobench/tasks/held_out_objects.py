"""Swaps the kit's objects in a finished episode for their held-out counterparts, or draws them anew."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

import msgspec

from memobench.core.scene import Body
from memobench.sim import objects
from memobench.sim.held_out_kinds import HELD_OUT
from memobench.sim.object_drawings import counterpart, kit_noun, redrawn
from memobench.sim.shapes import COLOURS
from memobench.tasks.episode_spec import EpisodeSpec
from memobench.tasks.nouns import NounReplacer, mentions
from memobench.tasks.renaming import renamed

_OTHER_NOUNS = {
    "juice": ("juice carton", "carton"),
    "carton": ("milk carton", "milk"),
    "grape bunch": ("bunch of grapes", "grape"),
    "bread": ("loaf of bread", "loaf"),
    "jam": ("jar of jam", "jam jar"),
    "can": ("soda can", "tin can"),
    "pan": ("frying pan",),
}
"""What else a task may call a kind, provided that nothing else in the scene is called so."""
_GENERAL_NOUNS = ("item", "object", "thing")
_COLOUR = "|".join([*COLOURS, "orange", "pink", "brown", "black"])
_UNCOLOURED = [kind for kind in objects.KINDS if kind not in objects.COLOURED_KINDS]
_THING = "|".join([*_UNCOLOURED, *_GENERAL_NOUNS, "fruit", "vegetable", "food", "snack"])
_NAMES_BY_COLOUR = re.compile(
    rf"\b(({_COLOUR}) (one|{_THING})|(is|was|are|were) ({_COLOUR})|colou?r (of|as) the ({_THING}))"
    r"(e?s)?\b",
    re.IGNORECASE,
)


def with_redrawn_objects(spec: EpisodeSpec) -> EpisodeSpec:
    """Returns the episode with the more detailed drawings that the varied look has for some kinds.

    Some of those have other colours, so a task that picks food by its colour keeps the plain drawings of it.
    """
    fixed = _fixed_by_colour(spec)
    bodies = tuple(body if kit_noun(body) in fixed else redrawn(body) for body in spec.scene.bodies)
    return dataclasses.replace(spec, scene=msgspec.structs.replace(spec.scene, bodies=bodies))


def with_held_out_objects(spec: EpisodeSpec) -> EpisodeSpec:
    """Returns the same episode with the counterpart of each kind in `swapped_kinds`, named so everywhere."""
    kinds = swapped_kinds(spec)
    replace = _replacer(kinds, spec.scene.bodies)
    swapped = [body for body in spec.scene.bodies if kit_noun(body) in kinds]
    # A light is found by its item's name, whatever the word after that name makes of it in a sentence.
    marks = {f"{body.name} mark": f"{replace(body.name)} mark" for body in swapped}
    bodies = {body.name: counterpart(body.kind, replace(body.name)) for body in swapped}
    return renamed(spec, lambda text: marks.get(text) or replace(text), bodies) if swapped else spec


def swapped_kinds(spec: EpisodeSpec) -> list[str]:
    """Returns the kinds, without their colours, that can be swapped while every text stays true and clear.

    A kind stays as it is in these cases:

    - Something else in the scene has its noun or its counterpart's, as with a loose bowl and a fixed one.
    - The task calls one of its items by a word of its own, such as `soda` for a can.
    - Its name has no colour, and an instruction picks things by theirs, as in `the red fruit`.
    """
    of_kind = defaultdict[str | None, list[Body]](list)
    for body in spec.scene.bodies:
        of_kind[kit_noun(body)].append(body)
    others = _kinds(of_kind[None])
    names = [piece.name for piece in spec.scene.pieces]
    fixed = _fixed_by_colour(spec)

    def can_swap(kind: str) -> bool:
        replace, new = _replacer([kind], spec.scene.bodies), HELD_OUT[kind].noun
        return (
            not any(mentions(other, kind) for other in others)
            and not any(mentions(other, new) for other in (*others, *names))
            and all(replace(body.name) != body.name or _is_general(body.name) for body in of_kind[kind])
            and len(set(map(replace, names))) == len(set(names))
            and kind not in fixed
        )

    return [kind for kind in of_kind if kind and can_swap(kind)]


def asks_about_swapped_objects(spec: EpisodeSpec) -> bool:
    """Returns whether `with_held_out_objects` changes an item that some question of the episode involves.

    An item is involved if an option moves it, or if the instruction or an event that gives the answer names
    it. An item that only fills busy time is not.
    """
    replace = _replacer(swapped_kinds(spec), spec.scene.bodies)
    for decision in spec.decisions:
        texts = [decision.instruction, *(e.sentence for e in decision.checkpoint.evidence(decision.events))]
        texts += [subtask.words for option in decision.checkpoint.options.values() for subtask in option]
        if any(replace(text) != text for text in texts):
            return True
    return False


def _fixed_by_colour(spec: EpisodeSpec) -> list[str]:
    """Returns the kinds without a colour in their names if an instruction picks things by colour, or none."""
    told = {segment.instruction or "" for segment in spec.segments}
    return _UNCOLOURED if any(map(_NAMES_BY_COLOUR.search, told)) else []


def _replacer(kinds: Iterable[str], bodies: tuple[Body, ...]) -> NounReplacer:
    present = " / ".join(_kinds(bodies))
    nouns: Mapping[str, str] = {
        old: HELD_OUT[kind].noun
        for kind in kinds
        for old in (kind, *(other for other in _OTHER_NOUNS.get(kind, ()) if not mentions(present, other)))
    }
    return NounReplacer(nouns)


def _kinds(bodies: Iterable[Body]) -> list[str]:
    return [kind for body in bodies for kind in (body.kind, *(part.kind for part in body.parts))]


def _is_general(name: str) -> bool:
    """Returns whether a name, such as `left item` or `B2`, says nothing of what its item is."""
    return not re.search(r"[^\W\d_]{2}", name) or any(mentions(name, noun) for noun in _GENERAL_NOUNS)
