"""Rule 3: a cue can be seen, and then cannot. Counted in segmentation pixels."""

from collections.abc import Iterator
from typing import get_args

from memobench.audit.sample import Sample
from memobench.core.audit_result import CheckResult, exact
from memobench.core.scene import RATE, Camera
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.scripted_executor import demonstrate_until
from memobench.sim import cameras
from memobench.tasks.event_log import Event

RESOLUTION = 224
CLEAR = 20
"""Pixels that each thing of a cue must cover, for a second or more."""
BORDER = 12
"""Pixels at the edge that do not count: some models crop them away."""


def check_cues(sample: Sample) -> Iterator[CheckResult]:
    count = sample.task.twins(sample.settings.level)
    indices = range(0, sample.few * (count + 1), count + 1)
    unclear: dict[str, list[str]] = {name: [] for name in sample.names}
    lingering: dict[str, list[str]] = {name: [] for name in sample.names}
    for index in indices:
        looked_at: dict[tuple[int, int, tuple[str, ...]], int] = {}
        for number, name in enumerate(sample.names):
            episode = NativeEnv(sample.task, index, sample.settings)
            if not demonstrate_until(episode, number):
                unclear[name].append(f"the expert does not get this far in episode {index}")
                continue
            active, decision = episode.judge.active, episode.spec.decisions[number]
            assert active is not None
            gone = set(decision.hidden)
            for event in active.checkpoint.evidence(active.events):
                if event.cue is None:
                    continue
                gone |= {*event.cue.passing, *decision.stowed.intersection(event.cue.things)}
                key = (*episode.judge.spans[event], event.cue.things)
                if key not in looked_at:
                    looked_at[key] = _clear_steps(episode, event)
                if looked_at[key] < RATE:
                    unclear[name].append(
                        f"in episode {index}, {event.sentence!r} is clear for {looked_at[key]} steps"
                    )
            for camera in get_args(Camera):
                view = cameras.view(episode.scene, episode.pose, camera, RESOLUTION)
                seen = (thing for thing in sorted(gone) if view.mask(thing).any())
                lingering[name] += [f"in episode {index}, {camera} still shows the {thing}" for thing in seen]
    for name in sample.names:
        yield exact("cue", name, "each cue is clear for a second", len(indices), unclear[name])
        yield exact("cue", name, "no cue is left in view", len(indices), lingering[name])


def _clear_steps(episode: NativeEnv, event: Event) -> int:
    """Up to a second's worth."""
    assert event.cue is not None
    start, stop = episode.judge.spans[event]
    clear, last, visible = 0, None, False
    for moment in episode.states[start:stop]:
        if last is None or (moment.pose != last).any():
            view, last = cameras.view(episode.scene, moment.pose, "agentview", RESOLUTION), moment.pose
            visible = all(
                view.mask(thing)[BORDER:-BORDER, BORDER:-BORDER].sum() >= CLEAR for thing in event.cue.things
            )
        clear += visible
        if clear == RATE:
            break
    return clear
