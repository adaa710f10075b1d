"""Measures whether two episodes show a policy anything different before a decision."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice

import numpy as np

from memobench.audit.cue_visibility import RESOLUTION
from memobench.core.scene import Array, Scene
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.observations import StepState
from memobench.envs.native.playback import segment_poses
from memobench.sim import cameras
from memobench.tasks.episode_spec import EpisodeSpec
from memobench.tasks.timetable import StepRange, Timetable, timetable

MIN_PIXELS, MIN_CONTRAST = 8, 32
"""Two frames can be told apart if this many pixels differ by this many levels, of 255, in some colour."""
_STRIDE = 4
"""Every fourth frame is compared. A cue must last for 20."""
_FramePairs = Iterator[tuple[StepState, StepState]]


def video_fault(first: NativeEnv, second: NativeEnv) -> str | None:
    """Says how alike the videos of two episodes are so far. Returns None if they can be told apart."""
    if first.spec.continuing:
        frames = _cue_frames(first, second)
    elif [state.instruction for state in first.states] != [state.instruction for state in second.states]:
        return None
    else:
        frames = zip(first.states[::_STRIDE], second.states[::_STRIDE], strict=True)
    most, compared = 0, set()
    for one, other in frames:
        if one.instruction != other.instruction:
            return None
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


def _cue_frames(first: NativeEnv, second: NativeEnv) -> _FramePairs:
    """Yields the frames of those events that the present question reads in only one of two episodes."""
    number = len(first.judge.verdicts)
    tables = [timetable(env.spec) for env in (first, second)]
    ours, theirs = (
        {(table.spans[event], event.sentence, str(event.value)) for event in d.checkpoint.evidence(d.events)}
        for table, d in zip(
            tables, (first.spec.decisions[number], second.spec.decisions[number]), strict=True
        )
    )
    for span in sorted({span for span, *_ in ours ^ theirs} or {span for span, *_ in ours}, reverse=True):
        yield from zip(
            _frames(first.spec, tables[0], span), _frames(second.spec, tables[1], span), strict=False
        )


def _frames(spec: EpisodeSpec, table: Timetable, span: StepRange) -> Iterator[StepState]:
    """Yields frames of a span that lies within one segment, without playing the segments before it."""
    number = bisect_right(table.starts, (sum(span) - 1) // 2) - 1
    start, instruction = table.starts[number], spec.segments[number].instruction or ""
    poses = enumerate(segment_poses(spec, number, start), start=start + 1)
    for time, pose in islice(poses, max(0, span[0] - start - 1), span[1] - start - 1, _STRIDE):
        yield StepState(time, pose, instruction, True)


def _content(scene: Scene, pose: Array) -> tuple[object, ...]:
    """Returns all that a frame depends on. The pose ends with the index of the card's text."""
    return scene.bodies, pose[:-1].tobytes(), scene.cards[int(pose[-1])] if scene.cards else ""
