"""A policy that asks a person, who is shown only what any policy with scripted hands is given."""

import time

from memobench.core.policy import Frame, Observation, Policy
from memobench.core.scene import RATE
from memobench.core.trace import Trace, render_changed_steps
from memobench.envs.native.replay import render_step
from memobench.play.channel import Channel, ChoiceScreen, FrameScreen, ScreenOption, StartScreen
from memobench.policies.transport.codec import encode_jpeg

FRAME_SECONDS = 1 / RATE
LEAD_IN_FRAMES, LAST_FRAME_FRAMES = 2 * RATE, RATE // 2
"""For how many frames' time an episode's first and last frames are held."""


class HumanPolicy(Policy):
    history = 1
    cameras = ("agentview",)
    history_cameras = ("agentview",)

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._due = 0.0
        self._frames = 0

    def reset(self) -> None:
        self._frames = 0

    def observe(self, frame: Frame) -> None:
        jpeg = _jpeg(frame)
        if not self._frames:
            self._channel.present(StartScreen(frame.instruction))
            self._show(FrameScreen(frame.instruction, jpeg, "before"), LEAD_IN_FRAMES)
        else:
            self._show(FrameScreen(frame.instruction, jpeg, "watching" if frame.watching else "acting"))
        self._frames += 1

    def show_ending(self, trace: Trace, resolution: int) -> None:
        """Shows the robot act on the last answer. No policy is sent those frames, as no query follows."""
        instruction = trace.timeline.instructions[-1].text

        def render(step: int) -> bytes:
            return encode_jpeg(render_step(trace, step, "agentview", resolution))

        for _, jpeg in render_changed_steps(trace, range(self._frames, len(trace.poses)), render):
            self._show(FrameScreen(instruction, jpeg, "acting"))
        time.sleep(LAST_FRAME_FRAMES * FRAME_SECONDS)

    def _show(self, screen: FrameScreen, frames: int = 1) -> None:
        """Shows a frame for the time of `frames`. A slow machine slows the video, and drops no frame."""
        time.sleep(max(self._due - time.monotonic(), 0))
        self._due = time.monotonic() + frames * FRAME_SECONDS
        self._channel.present(screen)

    def choose(self, observation: Observation) -> int:
        assert observation.image is not None
        side = len(observation.image)
        options = tuple(
            ScreenOption(choice.words, ((choice.pixel[0] + 0.5) / side, (choice.pixel[1] + 0.5) / side))
            for choice in observation.options
        )
        return self._channel.present(ChoiceScreen(observation.instruction, _jpeg(observation), options))


def _jpeg(frame: Frame) -> bytes:
    assert frame.image is not None
    return encode_jpeg(frame.image)
