"""Lets the policies of one process share their state observations.

All policies play the same scenes, and finding the visible objects takes a third of a short episode's time and
most of a long one's. They depend only on the scene and the pose, so sharing them changes no result.
"""

from collections import defaultdict
from collections.abc import Collection
from weakref import WeakKeyDictionary

from memobench.core.policy import VisibleObject
from memobench.core.scene import Camera, Scene
from memobench.envs.native.observations import Observer, StepState

MOST_POSES = 300_000
"""About 1 GB. At this number, all are dropped."""

_find = Observer._visible_objects
_by_scene = defaultdict[Scene, dict](dict)
_by_observer = WeakKeyDictionary[Observer, dict]()
"""Saves hashing a scene for every frame."""


def share_observations() -> None:
    Observer._visible_objects = _find_once


def _find_once(observer: Observer, step: StepState, wanted: Collection[Camera]) -> tuple[VisibleObject, ...]:
    if observer not in _by_observer:
        if sum(map(len, _by_scene.values())) > MOST_POSES:
            _by_scene.clear()
        _by_observer[observer] = _by_scene[observer._scene]
    known = _by_observer[observer]
    key = step.pose.tobytes(), tuple(wanted), step.time * observer._scene.optics.occlusion
    if key not in known:
        known[key] = _find(observer, step, wanted)
    return known[key]
