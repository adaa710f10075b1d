"""Applies to a finished episode the parts of a `Variation` that the task function need not know of."""

import dataclasses

import msgspec

from memobench.core.look import Variation
from memobench.sim.random_room import draw_room
from memobench.tasks.episode_spec import EpisodeSpec
from memobench.tasks.held_out_objects import with_held_out_objects, with_redrawn_objects


def apply_variation(spec: EpisodeSpec, variation: Variation) -> EpisodeSpec:
    """Returns the episode with its room, its wordings and its kinds of objects."""
    if "objects" in variation.unseen:
        spec = with_held_out_objects(spec)
    if variation.varied:
        spec = with_redrawn_objects(spec)
    if variation.draws_room:
        scene = msgspec.structs.replace(spec.scene, room=draw_room(variation, spec.seed))
        spec = dataclasses.replace(spec, scene=scene)
    return spec
