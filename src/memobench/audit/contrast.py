"""Checks that each cue and each option stands out from what is behind it, in many scenes.

A segmentation counts a white plate on a white table as visible, so this check reads the images themselves.
It poses each scene as its script says, without physics, which is cheap enough to try many rooms.
"""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import PIL.Image
from scipy.ndimage import binary_dilation

from memobench.audit.audited_episodes import AuditedEpisodes
from memobench.audit.cue_visibility import MIN_PIXELS, RESOLUTION
from memobench.core.audit_result import CheckResult, in_every_case
from memobench.core.scene import Array, Image, Scene
from memobench.envs.native.animation import watch_poses
from memobench.sim import cameras
from memobench.sim.entities import Item
from memobench.sim.watch_props import AWAY
from memobench.sim.world import resting_pose
from memobench.tasks.episode_spec import Decision, EpisodeSpec, Watch
from memobench.tasks.subtasks import Fetch, Put, Subtask

MIN_DIFFERENCE = 15.0
"""The distance in CIELAB at which a pixel stands out. A person just notices a distance of about 2."""
MIN_SHARE = 0.15
"""The share of a thing's pixels that must stand out. A plate's coloured rim is about this much of it."""
_STRIDE = 6
_SURROUND = 3
"""The width in pixels of the ring with which a moving part is compared, since it cannot be taken away."""


def check_contrast(sample: AuditedEpisodes) -> Iterator[CheckResult]:
    """Tries one episode in each of twice as many scenes as the agents play episodes."""
    scenes = range(2 * sample.episodes)
    cues, options = list[str](), list[str]()
    for scene, spec in zip(scenes, sample.of_scenes(sample.settings.split, scenes), strict=True):
        where = f"in episode {scene * sample.twins + scene % sample.twins}"
        for thing, poses in _cue_poses(spec):
            if fault := _fault(spec.scene, thing, poses):
                cues.append(f"{where}, the {thing} {fault}")
        for thing, pose in _option_poses(spec):
            if fault := _fault(spec.scene, thing, [pose]):
                options.append(f"{where}, the {thing} {fault}")
    yield in_every_case("cue", None, "each cue stands out from its background", len(scenes), cues)
    yield in_every_case("cue", None, "each option stands out from its background", len(scenes), options)


def distinct_pixels(scene: Scene, pose: Array, thing: str) -> tuple[int, int]:
    """Returns how many pixels of a body, part or light stand out in `agentview`, and how many it has."""
    mask = cameras.segment(scene, pose, "agentview", RESOLUTION).mask(thing)
    if not mask.any():
        return 0, 0
    image = _lab(cameras.render(scene, pose, "agentview", RESOLUTION))
    channel, without = scene.layout.channels[thing], pose.copy()
    if thing in scene.layout.lights or any(body.name == thing for body in scene.bodies):
        without[channel] = 0 if thing in scene.layout.lights else AWAY
        behind = _lab(cameras.render(scene, without, "agentview", RESOLUTION))[mask]
    else:
        behind = np.median(image[binary_dilation(mask, iterations=_SURROUND) & ~mask], axis=0)
    return int((np.linalg.norm(image[mask] - behind, axis=-1) >= MIN_DIFFERENCE).sum()), int(mask.sum())


def _fault(scene: Scene, thing: str, poses: Iterable[Array]) -> str | None:
    """Returns None if the thing stands out in any of the poses, and otherwise words its best showing."""
    best = 0, 0
    for pose in poses:
        distinct, covered = distinct_pixels(scene, pose, thing)
        if distinct >= max(MIN_PIXELS / 2, MIN_SHARE * covered):
            return None
        best = max(best, (distinct, covered))
    return f"stands out in {best[0]} of its {best[1]} pixels" if best[1] else "cannot be seen"


def _cue_poses(spec: EpisodeSpec) -> Iterator[tuple[str, list[Array]]]:
    """Yields each thing that a needed cue shows, with poses from the first such cue, middle ones first."""
    needed = {event for d in spec.decisions for event in d.checkpoint.evidence(d.events)}
    seen = set[str]()
    for segment in spec.segments:
        watch = segment if isinstance(segment, Watch) else segment.meanwhile
        cues = [event.cue for event in watch.events if event.cue and event in needed] if watch else []
        firsts = {thing: cue for cue in reversed(cues) for thing in cue.visible if thing not in seen}
        if watch is None or not firsts:
            continue
        seen.update(firsts)
        played = watch_poses(spec.scene, watch, resting_pose(spec.scene, segment.start))
        poses = list(islice(played, max(cue.stop for cue in firsts.values())))
        for thing, cue in firsts.items():
            shown = poses[cue.start : cue.stop : _STRIDE]
            yield thing, shown[len(shown) // 2 :] + shown[: len(shown) // 2]


def _option_poses(spec: EpisodeSpec) -> Iterator[tuple[str, Array]]:
    """Yields each thing that an option goes to, with the pose at the first decision that offers it."""
    drawn = {piece.name for piece in spec.scene.pieces if any(shape.colour for shape in piece.shapes)}
    for decision in spec.decisions:
        for option in decision.checkpoint.options.values():
            if (thing := _target(option[0], decision)) in drawn:
                drawn.remove(thing)
                yield thing, resting_pose(spec.scene, decision.values)


def _target(subtask: Subtask, decision: Decision) -> str | None:
    """Returns the name of the body or part at which the choice is made, unless the task hides it."""
    if isinstance(subtask, Put) and not isinstance(subtask, Fetch):
        anchor = subtask.place.anchor
        return anchor.part.name if anchor.part else anchor.body
    name = subtask.subject.name if isinstance(subtask.subject, Item) else subtask.subject.part.name
    return None if name in decision.hidden else name


def _lab(image: Image) -> Array:
    """Returns an image in CIELAB, with lightness from 0 to 100."""
    stored = np.asarray(PIL.Image.fromarray(image).convert("LAB"))
    return np.dstack([stored[..., 0] / 2.55, stored[..., 1:].astype(np.int8)])
