"""A policy that asks a person, who is shown only what any policy with scripted hands is given."""

import time

from memobench.core.policy import Frame, Observation, Policy
from memobench.core.scene import RATE
from memobench.play.channel import Channel, ChoiceScreen, FrameScreen, ScreenOption, StartScreen
from memobench.policies.transport.codec import encode_jpeg

FRAME_SECONDS = 1 / RATE


class HumanPolicy(Policy):
    history = 1
    cameras = ("agentview",)
    history_cameras = ("agentview",)

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.progress = 0, 0
        """The numbers of episodes done and planned."""
        self._due: float | None = None

    def reset(self) -> None:
        self._due = None

    def observe(self, frame: Frame) -> None:
        """Shows the frame, at real-time speed. A slow machine slows the video, and drops no frame."""
        if self._due is None:
            self._channel.present(StartScreen(frame.instruction, *self.progress))
        screen = FrameScreen(frame.instruction, _jpeg(frame), frame.watching)
        now = time.monotonic()
        due = max(self._due or now, now)
        time.sleep(due - now)
        self._due = due + FRAME_SECONDS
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
