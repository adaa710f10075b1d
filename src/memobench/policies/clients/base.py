"""The base classes of the clients, with their shared options and their image and action conversions."""

import contextlib
from typing import Annotated, ClassVar, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from memobench.core.actions import checked_chunk
from memobench.core.policy import Frame, Image, Observation, Policy
from memobench.errors import PolicyError, UsageError, option
from memobench.policies.transport.endpoint import Endpoint
from memobench.policies.transport.timeouts import ReplyTimeout

Profile = Literal["upright", "libero"]
"""`libero` mirrors both images left to right, as checkpoints trained on LIBERO expect."""


class ClientOptions(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The options in a SPEC's query string. Each dialect adds fields of its own."""

    tls: bool = False
    key_env: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z_]\w*$")] | None = None

    @property
    def stateful(self) -> bool:
        """Whether a server can hold only one live episode."""
        return False


class ArmOptions(ClientOptions, frozen=True, kw_only=True):
    """The options of the dialects whose models move the arm."""

    profile: Profile = "upright"


class ServerPolicy(Policy):
    """A policy whose model runs on a server. It connects at `reset`."""

    default_port: ClassVar[int]
    options_type: ClassVar[type[ClientOptions]]

    def __init__(self, endpoint: Endpoint, options: ClientOptions, timeout: ReplyTimeout) -> None:
        self.endpoint = endpoint
        self.stateful = options.stateful
        self.profile: Profile = options.profile if isinstance(options, ArmOptions) else "upright"

    def metadata(self) -> dict[str, object] | None:
        """Returns what the server says about itself, or None if it has no way to. It connects if need be."""
        return None

    def prepare_image(self, image: Image | None) -> Image:
        """Returns the image, uint8 (height, width, 3), mirrored if the server's profile needs that."""
        if image is None:
            raise UsageError(
                f"{self.endpoint.dialect}:// carries images only, so {option('observe', 'state')} cannot "
                "reach it. Drop that flag, or use a py: policy."
            )
        return apply_profile(image, self.profile)

    def reply_field(self, reply: object, key: str) -> object:
        """Returns `reply[key]`.

        A reply without it comes from a broken server or another dialect, so it raises `InfrastructureError`
        and is never scored.
        """
        if isinstance(reply, dict) and key in reply:
            return reply[key]
        found = f"the keys {list(reply)}" if isinstance(reply, dict) else repr(reply)
        raise self.endpoint.error(
            f"replied without {key!r}, with {self.endpoint.quote(found)}. Check the dialect and its log."
        )

    def to_chunk(self, actions: object) -> NDArray[np.float64]:
        """Returns a reply's actions as a new, checked (n, 7 or 8) array in the server's convention."""
        return checked_chunk(actions, self.action_mode)


class WatchAsQueryPolicy(ServerPolicy):
    """A client for a server that has a memory but no message for history.

    Each watched frame is sent as a query, and its actions are dropped.
    """

    stepwise = True

    def observe(self, frame: Frame) -> None:
        if frame.watching:
            with contextlib.suppress(PolicyError):  # These actions are dropped, so they cannot be wrong.
                self.query(frame, frame.instruction)

    def act(self, observation: Observation) -> NDArray[np.float64]:
        return self.query(observation, observation.prompt)

    def query(self, frame: Frame, prompt: str) -> NDArray[np.float64]:
        """Sends one frame, and returns the actions, (n, 7), in memobench's convention."""
        raise NotImplementedError


def apply_profile(image: Image, profile: Profile) -> Image:
    """Returns a contiguous image, mirrored left to right for the profile `libero`."""
    return np.ascontiguousarray(image[:, ::-1] if profile == "libero" else image)


def convert_gripper_openness(chunk: NDArray[np.float64]) -> NDArray[np.float64]:
    """Converts the gripper column in place, from 1 open and 0 shut to −1 open and +1 shut."""
    chunk[:, -1] = 1 - 2 * chunk[:, -1]
    return chunk
