"""The server's side of a connection: turns openpi's and RoboMME's messages into calls of a policy."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from memobench.core.actions import checked_choice, checked_chunk
from memobench.core.policy import ActionMode, Frame, Image, Observation, Policy
from memobench.core.record import EpisodeRecord
from memobench.core.settings_check import has_method
from memobench.errors import PolicyError, UsageError, option
from memobench.policies.clients.openpi_family import MEMOBENCH_KEY, RECORD_KEY
from memobench.policies.transport.codec import Message
from memobench.policies.transport.frame_messages import frame_from, notes_field, observation_from


@dataclass
class SharedPolicy:
    """The one policy that all connections share."""

    policy: Policy
    stateful: bool
    owner: "ProtocolHandler | None" = None
    """The connection whose episode a stateful policy currently holds."""


class ProtocolHandler:
    """Answers the requests of one connection. Each protocol has a subclass."""

    dialect: ClassVar[str]
    default_action_mode: ClassVar[ActionMode]

    def __init__(self, shared: SharedPolicy) -> None:
        self.shared = shared
        self.policy = shared.policy
        self._started = False

    def requirements(self) -> Message:
        """Returns the SPEC options that the policy needs. They are sent to each client when it connects."""
        return {"dialect": self.dialect, "actions": self.policy.action_mode}

    def answer(self, request: Message) -> Message:
        raise NotImplementedError

    def begin_episode(self) -> None:
        self._started, self.shared.owner = True, self
        self.policy.reset()

    def continue_episode(self) -> None:
        """Checks that the policy still holds this connection's episode.

        A client that never sends a reset gets one at its first request.
        """
        if not self._started:
            self.begin_episode()
        elif self.shared.stateful and self.shared.owner is not self:
            raise UsageError(
                "Another client has begun an episode, and this policy can hold only one. "
                "Start one server for each worker."
            )

    def frame(self, image: object, wrist_image: object, state: object, prompt: object) -> Frame:
        """Builds a frame. The protocol carries only one of `state` and `joints`, and the other is NaN."""
        given, absent = np.asarray(state, np.float32), np.full(8, np.nan, np.float32)
        if given.shape != (8,):
            raise UsageError(f"The state has shape {given.shape}. Send 8 numbers.")
        joint = self.policy.action_mode == "joint"
        return Frame(
            image=_image(image),
            wrist_image=None if wrist_image is None else _image(wrist_image),
            state=absent if joint else given,
            joints=given if joint else absent,
            instruction=str(prompt),
            watching=False,
        )

    def observation(self, request: Message) -> Observation:
        keys = ("observation/image", "observation/state", "prompt", "observation/wrist_image")
        image, state, prompt, wrist_image = (required_field(request, key) for key in keys)
        extra = request.get(MEMOBENCH_KEY, [{}])[-1]
        frame = with_extra_fields(self.frame(image, wrist_image, state, prompt), extra)
        return Observation(**vars(frame), prompt=str(prompt), memory=extra.get("memory"))

    def act(self, history: list[Frame], observation: Observation) -> Message:
        """Queries the policy. Invalid actions are sent as `policy_error`, for the client to score."""
        if not has_method(self.policy, "act"):
            raise UsageError(
                f"This policy only chooses, and cannot move the arm. Give {option('hands', 'scripted')}."
            )
        try:
            for frame in history:
                self.policy.observe(frame)
            chunk = checked_chunk(self.policy.act(observation), self.policy.action_mode)
        except PolicyError as error:
            return {"policy_error": str(error)} | notes_field(observation)
        return {"actions": chunk} | notes_field(observation)

    def end_episode(self, request: Message) -> Message:
        """Tells the policy the record of this connection's episode."""
        self.continue_episode()
        self.policy.episode_ended(msgspec.convert(request[RECORD_KEY], EpisodeRecord))
        return {RECORD_KEY: True}


class OpenpiHandler(ProtocolHandler):
    dialect = "openpi"
    default_action_mode = "delta"

    def requirements(self) -> Message:
        reset = {"reset": True} if self.shared.stateful and not self.policy.history else {}
        choices = {"choices": True} if not has_method(self.policy, "act") else {}
        return super().requirements() | {"history": self.policy.history} | reset | choices

    def answer(self, request: Message) -> Message:
        if RECORD_KEY in request:
            return self.end_episode(request)
        if request.get("reset"):
            self.begin_episode()
        self.continue_episode()
        if "choose" in request:
            return self._choose(request)
        if "frames" in request:
            return self._observe(request)
        history = []
        if self.policy.history:
            keys = ("image", "wrist_image", "state", "prompt", "watching")
            rows = zip(*(required_field(request, f"history/{key}") for key in keys), strict=True)
            history = [replace(self.frame(*row[:4]), watching=bool(row[4])) for row in rows]
        return self.act(all_with_extra_fields(history, request), self.observation(request))

    def _observe(self, request: Message) -> Message:
        """Takes a piece of history that comes ahead of a query."""
        try:
            for frame in request["frames"]:
                self.policy.observe(frame_from(frame))
        except PolicyError as error:
            return {"policy_error": str(error)}
        return {"observed": len(request["frames"])}

    def _choose(self, request: Message) -> Message:
        observation = observation_from(request["choose"])
        try:
            for frame in required_field(request, "frames"):
                self.policy.observe(frame_from(frame))
            choice = checked_choice(self.policy.choose(observation), len(observation.options))
        except PolicyError as error:
            return {"policy_error": str(error)} | notes_field(observation)
        return {"choice": choice} | notes_field(observation)


class RobommeHandler(ProtocolHandler):
    dialect = "robomme"
    default_action_mode = "joint"

    def __init__(self, shared: SharedPolicy) -> None:
        super().__init__(shared)
        self._pending: list[Frame] = []
        self._count = 0
        self._failure: PolicyError | None = None

    def answer(self, request: Message) -> Message:
        if RECORD_KEY in request:
            return self.end_episode(request)
        if request.get("reset"):
            self._pending, self._count, self._failure = [], 0, None
            self.begin_episode()
            return {"reset_finished": True}
        self.continue_episode()
        if request.get("add_buffer"):
            self._store(request)
            if MEMOBENCH_KEY in request:  # These frames have their instructions, so they need not wait.
                self._observe_pending()
            return {"add_buffer_finished": True}
        if self._failure:
            return {"policy_error": str(self._failure)}
        observation = self.observation(request)
        if MEMOBENCH_KEY not in request and (subgoal := request.get("simple_subgoal")):
            observation = replace(observation, memory=subgoal, prompt=f"{observation.prompt} {subgoal}")
        # A buffer carries no instruction, so its frames are held back until the query brings one.
        history = [replace(f, instruction=f.instruction or observation.instruction) for f in self._pending]
        self._pending = []
        reply = self.act(history, observation)
        if "actions" in reply:
            reply["actions"][:, -1] *= -1
        return reply

    def _observe_pending(self) -> None:
        """A buffer's reply cannot carry a `PolicyError`, so one is kept for the next query."""
        frames, self._pending = self._pending, []
        try:
            for frame in () if self._failure else frames:
                self.policy.observe(frame)
        except PolicyError as error:
            self._failure = error

    def _store(self, request: Message) -> None:
        rows = zip(required_field(request, "images"), required_field(request, "state"), strict=True)
        frames = [
            replace(self.frame(views[0], None, state, ""), watching=step < request.get("exec_start_idx", 0))
            for step, (views, state) in enumerate(rows, self._count)
        ]
        for frame in all_with_extra_fields(frames, request):
            if self.policy.history and self._count % self.policy.history == 0:
                self._pending.append(frame)
            self._count += 1


HANDLERS: dict[str, type[ProtocolHandler]] = {"openpi": OpenpiHandler, "robomme": RobommeHandler}


def required_field(request: Message, key: str) -> Any:
    if key not in request:
        raise UsageError(f"The request has no key {key!r}. Its keys are {list(request)}.")
    return request[key]


def with_extra_fields(frame: Frame, extra: Message) -> Frame:
    """Returns the frame with the fields that only memobench's own client sends."""
    names = ("state", "joints", "instruction", "watching", "visit")
    return replace(frame, **{name: extra[name] for name in names if name in extra})


def all_with_extra_fields(frames: list[Frame], request: Message) -> list[Frame]:
    return (
        list(map(with_extra_fields, frames, request[MEMOBENCH_KEY])) if MEMOBENCH_KEY in request else frames
    )


def _image(value: object) -> Image:
    image: NDArray[Any] = np.asarray(value)
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3:
        raise UsageError(f"An image is {image.dtype} of shape {image.shape}. Send uint8, height × width × 3.")
    return image
