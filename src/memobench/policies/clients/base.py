"""What the dialects have in common: options, the image profile and the reading of a chunk of actions."""

import contextlib
from typing import Annotated, ClassVar, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from memobench.core.actions import checked_chunk
from memobench.core.policy import Frame, Image, Observation, Policy
from memobench.errors import PolicyError, UsageError
from memobench.policies.transport.endpoint import Endpoint
from memobench.policies.transport.timeouts import ReplyTimeout

Profile = Literal["upright", "libero"]
"""`libero` mirrors both images left to right, as checkpoints trained on LIBERO expect."""


class ClientOptions(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A SPEC's query string. Each dialect adds fields of its own."""

    tls: bool = False
    key_env: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z_]\w*$")] | None = None

    @property
    def stateful(self) -> bool:
        """Whether a server can hold only one live episode."""
        return False


class ArmOptions(ClientOptions, frozen=True, kw_only=True):
    profile: Profile = "upright"


class ServerPolicy(Policy):
    """A policy behind a server. It connects at `reset`."""

    default_port: ClassVar[int]
    options_type: ClassVar[type[ClientOptions]]

    def __init__(self, endpoint: Endpoint, options: ClientOptions, timeout: ReplyTimeout) -> None:
        self.endpoint = endpoint
        self.stateful = options.stateful
        self.profile: Profile = options.profile if isinstance(options, ArmOptions) else "upright"

    def prepare_image(self, image: Image | None) -> Image:
        """An image as this server expects it."""
        if image is None:
            raise UsageError(
                f"{self.endpoint.dialect}:// carries images only, so --observe state cannot reach it. "
                "Drop that flag, or use a py: policy."
            )
        return apply_profile(image, self.profile)

    def reply_field(self, reply: object, key: str) -> object:
        """A reply without its field comes from a broken server or another dialect, and is never scored."""
        if isinstance(reply, dict) and key in reply:
            return reply[key]
        found = f"the keys {list(reply)}" if isinstance(reply, dict) else repr(reply)
        raise self.endpoint.error(
            f"replied without {key!r}, with {self.endpoint.quote(found)}. Check the dialect and its log."
        )

    def to_chunk(self, actions: object) -> NDArray[np.float64]:
        """A reply's actions as a new array, one action to a row, still in the server's convention."""
        return checked_chunk(actions, self.action_mode)


class WatchAsQueryPolicy(ServerPolicy):
    """For a server that has a memory but no message for history: watched frames are sent as queries."""

    stepwise = True

    def observe(self, frame: Frame) -> None:
        if frame.watching:
            with contextlib.suppress(PolicyError):  # These actions are dropped, so they cannot be wrong.
                self.query(frame, frame.instruction)

    def act(self, observation: Observation) -> NDArray[np.float64]:
        return self.query(observation, observation.prompt)

    def query(self, frame: Frame, prompt: str) -> NDArray[np.float64]:
        raise NotImplementedError


def apply_profile(image: Image, profile: Profile) -> Image:
    return np.ascontiguousarray(image[:, ::-1] if profile == "libero" else image)


def convert_gripper_openness(chunk: NDArray[np.float64]) -> NDArray[np.float64]:
    """Convert a gripper for which 1 is open and 0 is shut."""
    chunk[:, -1] = 1 - 2 * chunk[:, -1]
    return chunk
