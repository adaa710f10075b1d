"""Checks that each cue is clearly visible when it is shown, and out of view at the decision.

Visibility is counted in the pixels of segmentation images.
"""

from collections.abc import Iterator
from typing import get_args

from memobench.audit.audited_episodes import AuditedEpisodes
from memobench.core.audit_result import CheckResult, in_every_case
from memobench.core.scene import RATE, Camera
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.scripted_executor import demonstrate_until
from memobench.sim import cameras
from memobench.tasks.event_log import Event

RESOLUTION = 224
MIN_PIXELS = 20
"""How many pixels each object of a cue must cover, for a second or more."""
BORDER = 12
"""The width in pixels of the image border that does not count, since some models crop it away."""


def check_cues(sample: AuditedEpisodes) -> Iterator[CheckResult]:
    indices = sample.rendered_indices
    unclear: dict[str, list[str]] = {name: [] for name in sample.names}
    lingering: dict[str, list[str]] = {name: [] for name in sample.names}
    for index in indices:
        clear_steps: dict[tuple[int, int, tuple[str, ...]], int] = {}
        env = NativeEnv(sample.task, index, sample.settings)
        for number, name in enumerate(sample.names):
            if number and not sample.task.continuing:  # A continuing episode is played on, and only once.
                env = NativeEnv(sample.task, index, sample.settings)
            if not demonstrate_until(env, number):
                unclear[name].append(f"the expert does not get this far in episode {index}")
                continue
            active, decision = env.judge.active, env.spec.decisions[number]
            assert active is not None
            gone = set(decision.hidden)
            for event in active.checkpoint.evidence(active.events):
                if event.cue is None:
                    continue
                gone |= {*event.cue.gone_after, *decision.stowed.intersection(event.cue.visible)}
                key = (*env.judge.spans[event], event.cue.visible)
                if key not in clear_steps:
                    clear_steps[key] = _clear_steps(env, event)
                if clear_steps[key] < RATE:
                    unclear[name].append(
                        f"in episode {index}, {event.sentence!r} is clear for {clear_steps[key]} steps"
                    )
            for camera in get_args(Camera):
                view = cameras.segment(env.scene, env.pose, camera, RESOLUTION)
                seen = (thing for thing in sorted(gone) if view.mask(thing).any())
                lingering[name] += [f"in episode {index}, {camera} still shows the {thing}" for thing in seen]
    for name in sample.names:
        yield in_every_case("cue", name, "each cue is clear for a second", len(indices), unclear[name])
        yield in_every_case("cue", name, "no cue is left in view", len(indices), lingering[name])


def _clear_steps(env: NativeEnv, event: Event) -> int:
    """Counts the control steps in which an event's cue is clearly visible, up to one second's worth."""
    assert event.cue is not None
    start, stop = env.judge.spans[event]
    clear, last, visible = 0, None, False
    for state in env.states[start:stop]:
        if last is None or (state.pose != last).any():
            view, last = cameras.segment(env.scene, state.pose, "agentview", RESOLUTION), state.pose
            visible = all(
                view.mask(thing)[BORDER:-BORDER, BORDER:-BORDER].sum() >= MIN_PIXELS
                for thing in event.cue.visible
            )
        clear += visible
        if clear == RATE:
            break
    return clear
