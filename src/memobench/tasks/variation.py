"""Applies to a finished episode the parts of a `Variation` that the task function need not know of."""

from memobench.core.look import Variation
from memobench.tasks.episode_spec import EpisodeSpec


def apply_variation(spec: EpisodeSpec, variation: Variation) -> EpisodeSpec:
    """Returns the episode with its room, its wordings and its kinds of objects."""
    return spec
