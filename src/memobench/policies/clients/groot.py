"""`groot://`: the policy server of NVIDIA's GR00T N1.5 to N1.7, with the keys of its LIBERO embodiment."""

from collections import deque
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from memobench.core.actions import checked_chunk
from memobench.core.policy import Camera, Frame, Image, Observation
from memobench.errors import PolicyError, UsageError
from memobench.policies.clients.base import ArmOptions, ServerPolicy, convert_gripper_openness
from memobench.policies.clients.failures import describe_reply, holds_numbers, reported_failure
from memobench.policies.clients.groot_modalities import (
    ACTION_KEYS,
    CAMERA_KEYS,
    STATE_KEYS,
    Modality,
    ModalityConfig,
    read_modality_config,
)
from memobench.policies.transport.codec import Message
from memobench.policies.transport.endpoint import DEFAULT_KEY_VARIABLE, Endpoint
from memobench.policies.transport.groot_codec import pack_groot, unpack_groot
from memobench.policies.transport.timeouts import ReplyTimeout
from memobench.policies.transport.zeromq import ZeromqClient


class GrootOptions(ArmOptions, frozen=True, kw_only=True):
    reset: bool = False
    """Calls the endpoint `reset` before each episode, for a server that was given a memory of its own."""

    @property
    def stateful(self) -> bool:
        return self.reset


class GrootPolicy(ServerPolicy):
    """Keeps the frames that the model's `delta_indices` can reach, so one server can serve many workers.

    The server says what its model takes, so reading `history` or `cameras` connects to it.
    """

    default_port = 5555
    options_type = GrootOptions

    def __init__(self, endpoint: Endpoint, options: GrootOptions, timeout: ReplyTimeout) -> None:
        super().__init__(endpoint, options, timeout)
        self._socket, self._timeout = ZeromqClient(endpoint, timeout), timeout
        self._known_config: ModalityConfig | None = None
        self._frames: deque[Frame] = deque()
        self._flat_keys: bool | None = None
        """Whether the server has --use-sim-policy-wrapper. Only its first actions show that."""

    @property
    def history(self) -> int:  # type: ignore[override]
        return int(self._config.past_steps > 0)

    @property
    def cameras(self) -> tuple[Camera, ...]:  # type: ignore[override]
        return tuple(CAMERA_KEYS[key] for key in self._config.video.modality_keys)

    @property
    def history_cameras(self) -> tuple[Camera, ...]:  # type: ignore[override]
        return self.cameras if any(self._config.video.delta_indices) else ()

    def reset(self) -> None:
        self._socket.close()  # The server may have been started again since the last episode.
        self._known_config = self._flat_keys = None
        self._frames = deque(maxlen=self._config.past_steps + 1)
        if self.stateful:
            self._call("reset", {"options": None})

    def observe(self, frame: Frame) -> None:
        self._frames.append(frame)

    def act(self, observation: Observation) -> NDArray[np.float64]:
        reply = self._call("get_action", self._request(observation))
        self._timeout.first = False
        actions = reply[0] if isinstance(reply, list) and reply else reply
        self.read_notes(reply[-1] if isinstance(reply, list) and reply else reply, observation.notes)
        self._flat_keys = isinstance(actions, dict) and "action.x" in actions
        columns = [self.reply_field(actions, "action." * self._flat_keys + key) for key in ACTION_KEYS]
        if not all(map(holds_numbers, columns)):
            raise self.endpoint.error(
                "sent no arrays of numbers as its actions. Look at its log. "
                f"It sent: {self.endpoint.quote_error(describe_reply(actions))}"
            )
        return convert_gripper_openness(checked_chunk(self._joined(columns), self.action_mode))

    def close(self) -> None:
        self._socket.close()

    def _memobench_metadata(self) -> dict[str, object]:
        """Returns the modality config. GR00T's servers say nothing else about their model."""
        return {"modalities": msgspec.to_builtins(self._config)}

    @property
    def _config(self) -> ModalityConfig:
        if self._known_config is None:
            try:
                config = read_modality_config(self._call("get_modality_config"))
            except (ValueError, RecursionError) as error:
                raise self.endpoint.error(
                    f"sent no modality config ({self.endpoint.quote(error)}). Check the dialect."
                ) from error
            if mismatch := config.mismatch():
                raise UsageError(
                    f"The model at {self.endpoint} {self.endpoint.quote(mismatch)}. "
                    "Serve one that was trained with GR00T's LIBERO embodiment, or on a groot export."
                )
            self._known_config = config
        return self._known_config

    def _request(self, observation: Observation) -> Message:
        config = self._config
        video_frames = self._frames_at(config.video, observation)
        states = np.array([frame.state for frame in self._frames_at(config.state, observation)], np.float32)
        arrays: dict[str, dict[str, NDArray[Any]]] = {
            "video": {
                key: np.stack([self._image(frame, CAMERA_KEYS[key]) for frame in video_frames])
                for key in config.video.modality_keys
            },
            "state": {key: states[:, STATE_KEYS[key]] for key in config.state.modality_keys},
        }
        texts = {key: [observation.prompt] for key in config.language.modality_keys}
        if config.n15:
            return _flattened(arrays) | texts
        batch = {kind: {key: array[None] for key, array in group.items()} for kind, group in arrays.items()}
        # Each kind of server ignores the other's keys, so the first request holds both.
        flat = {} if self._flat_keys is False else _flattened(batch) | texts
        nested = {} if self._flat_keys else batch | {"language": {key: [text] for key, text in texts.items()}}
        return {"observation": flat | nested, "options": None}

    def _frames_at(self, modality: Modality, present: Frame) -> list[Frame]:
        """Returns the frame at each of the modality's steps. The first stands in for earlier ones."""
        frames = self._frames or [present]
        return [
            frames[max(len(frames) - 1 + step, 0)] if step else present for step in modality.delta_indices
        ]

    def _image(self, frame: Frame, camera: Camera) -> Image:
        return self.prepare_image(frame.image if camera == "agentview" else frame.wrist_image)

    def _joined(self, columns: list[Any]) -> NDArray[Any]:
        """Returns (steps, 7) from seven arrays of (1, steps, 1), from which a server may drop either 1."""
        steps = len(self._config.action.delta_indices)
        try:
            return np.stack([np.reshape(column, steps) for column in columns], axis=1)
        except ValueError as error:
            raise PolicyError(
                f"The model's actions do not hold {steps} values for each of {', '.join(ACTION_KEYS)}."
            ) from error

    def _call(self, name: str, data: Message | None = None) -> object:
        request: Message = {"endpoint": name} if data is None else {"endpoint": name, "data": data}
        if key := self.endpoint.api_key():
            request["api_token"] = key
        sent = pack_groot(request, as_npy=data is not None and self._config.as_npy)
        try:
            reply = unpack_groot(self._socket.exchange(sent))
        except ValueError as error:
            raise self.endpoint.error(
                f"sent a reply that cannot be read ({self.endpoint.quote(error)}). Check the dialect. "
                "A GR00T from before September 2025 sends pickles, which are never read: update it."
            ) from error
        if failure := reported_failure(reply):
            if failure.startswith("error: Unauthorized"):
                raise UsageError(
                    f"The server at {self.endpoint} refused access. Put its API token in the environment "
                    f"variable {self.endpoint.key_env or DEFAULT_KEY_VARIABLE}."
                )
            raise self.endpoint.reported(failure)
        return reply


def _flattened(groups: dict[str, dict[str, NDArray[Any]]]) -> Message:
    return {f"{kind}.{key}": array for kind, group in groups.items() for key, array in group.items()}
