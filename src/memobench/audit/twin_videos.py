"""Measures whether two episodes show a policy anything different before a decision."""

import numpy as np

from memobench.audit.cue_visibility import RESOLUTION
from memobench.core.scene import Array, Scene
from memobench.envs.native.env import NativeEnv
from memobench.sim import cameras

MIN_PIXELS, MIN_CONTRAST = 8, 32
"""Two frames can be told apart if this many pixels differ by this many levels, of 255, in some colour."""
_STRIDE = 4
"""Every fourth frame is compared. A cue must last for 20."""


def video_fault(first: NativeEnv, second: NativeEnv) -> str | None:
    """Says how alike the videos of two episodes are so far. Returns None if they can be told apart."""
    if [state.instruction for state in first.states] != [state.instruction for state in second.states]:
        return None
    most, compared = 0, set()
    for one, other in zip(first.states[::_STRIDE], second.states[::_STRIDE], strict=True):
        contents = _content(first.scene, one.pose), _content(second.scene, other.pose)
        if contents[0] == contents[1] or contents in compared:
            continue
        compared.add(contents)
        ours = cameras.render(first.scene, one.pose, "agentview", RESOLUTION).astype(int)
        theirs = cameras.render(second.scene, other.pose, "agentview", RESOLUTION)
        most = max(most, int((np.abs(ours - theirs).max(axis=2) >= MIN_CONTRAST).sum()))
        if most >= MIN_PIXELS:
            return None
    return f"differ by at most {most} pixels in a frame" if most else "look identical"


def _content(scene: Scene, pose: Array) -> tuple[object, ...]:
    """Returns all that a frame depends on. The pose ends with the index of the card's text."""
    return scene.bodies, pose[:-1].tobytes(), scene.cards[int(pose[-1])] if scene.cards else ""
