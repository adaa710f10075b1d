"""`vla-eval://`: version 1 of vla-eval's protocol, with the observations of its LIBERO benchmark."""

import contextlib
import logging
import time
from importlib.metadata import version
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from memobench.core.policy import Frame, Image, Observation
from memobench.errors import InfrastructureError, UsageError
from memobench.policies.clients.base import ArmOptions, WatchAsQueryPolicy
from memobench.policies.clients.failures import describe_reply
from memobench.policies.transport.codec import Message
from memobench.policies.transport.endpoint import Endpoint
from memobench.policies.transport.timeouts import ReplyTimeout
from memobench.policies.transport.websocket import WebSocketClient

PROTOCOL_VERSION = 1

# For each gripper format that a server may declare: the scale and offset after which a positive value closes.
GRIPPERS = {
    "raw": (1, 0),
    "binary_close_positive": (1, 0),
    "binary_close_negative": (-1, 0),
    "binary_close_01": (2, -1),
    "continuous_01": (-2, 1),
}
# vla-eval's own LIBERO benchmark takes Euler deltas as they are, since a small one is nearly an axis-angle.
FORMATS = {
    "position": ("raw", "delta_xyz"),
    "rotation": ("raw", "axis_angle", "euler_xyz"),
    "gripper": GRIPPERS,
}


class VlaEvalOptions(ArmOptions, frozen=True, kw_only=True):
    chunk: Annotated[int, msgspec.Meta(ge=1, le=1000)] | None = None
    """How many actions the server returns, one per request, before its model sees an observation again."""

    @property
    def stateful(self) -> bool:
        return True


def libero_observation(
    image: Image, wrist_image: Image, state: NDArray[np.float32], prompt: str, visit: int = 0
) -> Message:
    """Returns vla-eval's LIBERO observation, with the key `visit` once a second visit has begun."""
    images = {"agentview": image, "wrist": wrist_image}  # Some servers read the cameras by position.
    return {"images": images, "task_description": prompt, "states": state} | (
        {"visit": visit} if visit else {}
    )


def check_observation_params(observation_params: Message) -> None:
    """Raises `UsageError` if a server asks the benchmark for something that memobench cannot give."""
    # X-VLA declares its positions as deltas, and says only here that they are absolute.
    arm_controller = str(observation_params.get("control_mode") or "delta").partition("gripper")[0]
    if observation_params.get("absolute_action") or "delta" not in arm_controller:
        raise UsageError(
            "This server's actions are absolute poses, as its absolute_action or control_mode says, and "
            "memobench would execute them as deltas. Serve a model that gives end-effector deltas."
        )
    if observation_params.get("send_video_history"):
        raise UsageError(
            "This server is vla-eval's bridge to RoboMME, which stores no frame after the first query. "
            "Start RoboMME's own server, and use robomme://."
        )


class VlaEvalPolicy(WatchAsQueryPolicy):
    default_port = 8000
    options_type = VlaEvalOptions

    def __init__(self, endpoint: Endpoint, options: VlaEvalOptions, timeout: ReplyTimeout) -> None:
        super().__init__(endpoint, options, timeout)
        self.history = min(options.chunk or 1, 10)
        self.chunking_warning: str | None = None
        """The warning that the server's model may be missing frames, once there is a sign of that."""
        self._chunk = options.chunk
        self._socket = WebSocketClient(endpoint, timeout, text_keys=True)
        self._gripper = GRIPPERS["raw"]
        self._sequence = 0
        self._steps = 0
        self._started: float | None = None
        self._hello: Message = {}

    def _memobench_metadata(self) -> Message:
        if not self._socket.is_open:
            self.reset()
        return self._hello

    def reset(self) -> None:
        self._end_episode()
        if not self._socket.is_open:
            self._socket.open()
            try:
                self._handshake()
            except BaseException:
                self._socket.close()
                raise

    def act(self, observation: Observation) -> NDArray[np.float64]:
        self.warn_of_long_prompt(observation)
        return super().act(observation)

    def query(self, frame: Frame, prompt: str, notes: dict[str, object]) -> NDArray[np.float64]:
        images = self.prepare_image(frame.image), self.prepare_image(frame.wrist_image)
        if self._started is None:
            # The task's name and the episode's number could give the answer away, so neither is sent.
            self._send("episode_start", {"task": {"name": frame.instruction, "suite": "memobench"}})
            self._started, self._steps = time.monotonic(), 0
        # Asking for a whole chunk empties the server's buffer, so that its model sees the next frame we send.
        observation = libero_observation(*images, frame.state, prompt, frame.visit)
        replies = [self._exchange("observation", observation, "action") for _ in range(self._chunk or 1)]
        self._socket.end_first_timeout()
        self._steps += len(replies)
        for reply in replies:
            self.read_notes(reply, notes)
        chunks = [self.reply_chunk(reply, "action" if "action" in reply else "actions") for reply in replies]
        if self._chunk and len(chunks[0]) > 1:
            raise UsageError(f"The server at {self.endpoint} returns whole chunks. Remove the option chunk.")
        chunk = np.concatenate(chunks)
        if len(chunk) == 1 and not self._chunk and not self.chunking_warning:
            self.chunking_warning = (
                f"The server at {self.endpoint} answers with one action. If it buffers chunks of N, its "
                "model sees one frame in N and plays stale actions after watching: add ?chunk=N. "
                "If not, add ?chunk=1."
            )
            logging.getLogger(__name__).warning(self.chunking_warning)
        scale, offset = self._gripper
        chunk[:, -1] = scale * chunk[:, -1] + offset
        return chunk

    def close(self) -> None:
        self._end_episode()
        self._socket.close()

    def _handshake(self) -> None:
        ours = {"harness_version": f"memobench {version('memobench')}", "protocol_version": PROTOCOL_VERSION}
        try:
            self._hello = self._exchange("hello", ours | {"benchmark": "memobench"}, "hello")
            theirs = msgspec.convert(self._hello, _Hello)
        except msgspec.ValidationError as error:
            raise self.endpoint.error(f"sent a malformed hello ({error}). Check the dialect.") from error
        if theirs.protocol_version != PROTOCOL_VERSION:
            raise UsageError(
                f"The server at {self.endpoint} speaks version {theirs.protocol_version} of vla-eval's "
                f"protocol, and memobench version {PROTOCOL_VERSION}. Use vla-eval 0.8."
            )
        check_observation_params(theirs.observation_params)
        self._check_model_server(theirs)
        for part, spec in theirs.action_spec.items():
            if part not in FORMATS and spec.format.startswith("absolute"):
                raise UsageError(
                    f"The server at {self.endpoint} gives its actions as {self.endpoint.quote(spec.format)}. "
                    "Serve a model that gives end-effector deltas."
                )
        declared = {part: theirs.action_spec.get(part, _Format()).format for part in FORMATS}
        for part, supported in FORMATS.items():
            if declared[part] not in supported:
                given = self.endpoint.quote(declared[part])
                raise UsageError(
                    f"The server at {self.endpoint} gives its {part} as {given}. "
                    f"Serve a model that gives one of: {', '.join(supported)}."
                )
        self._gripper = GRIPPERS[declared["gripper"]]

    def _check_model_server(self, hello: "_Hello") -> None:
        """Checks for those of vla-eval's model servers that are known to misread the state."""
        if hello.model_server == "GR00TModelServer" and hello.harness_version.startswith("0.8."):
            raise UsageError(
                f"The server at {self.endpoint} is vla-eval 0.8's GR00T server, which takes a state of "
                "8 values for a position and a quaternion, and so scrambles memobench's. "
                "Serve GR00T with vla-eval's lerobot.py."
            )
        if (
            hello.model_server == "VLANeXtModelServer"
            and (self._chunk or 1) > 1
            and not self.chunking_warning
        ):
            self.chunking_warning = (
                f"The server at {self.endpoint} keeps the state of every request, so its history holds "
                f"each state {self._chunk} times. Give chunk=1 for a true history of states."
            )
            logging.getLogger(__name__).warning(self.chunking_warning)

    def _end_episode(self) -> None:
        started, self._started = self._started, None
        if started is not None:
            seconds = round(time.monotonic() - started, 3)
            result = {"metrics": {}, "steps": self._steps, "elapsed_sec": seconds}
            with contextlib.suppress(InfrastructureError):  # A lost connection ends the episode as well.
                self._send("episode_end", result)

    def _send(self, kind: str, payload: Message) -> None:
        self._sequence += 1
        self._socket.send({"type": kind, "payload": payload, "seq": self._sequence, "timestamp": time.time()})

    def _exchange(self, kind: str, payload: Message, expected: str) -> Message:
        self._send(kind, payload)
        reply = self._socket.receive()
        answer = reply.get("payload")
        if reply.get("type") == expected and reply.get("seq") == self._sequence and isinstance(answer, dict):
            return answer
        self._socket.close()  # Another reply may be on its way.
        if reply.get("type") == "error":
            raise self.endpoint.reported(describe_reply(answer))
        raise self.endpoint.error(
            f"answered {kind} number {self._sequence} with {self.endpoint.quote(reply)}. Check the dialect."
        )


class _Format(msgspec.Struct):
    format: str = "raw"


class _Hello(msgspec.Struct):
    protocol_version: int = PROTOCOL_VERSION
    harness_version: str = ""
    model_server: str = ""
    observation_params: dict[str, object] = {}
    action_spec: dict[str, _Format] = {}
