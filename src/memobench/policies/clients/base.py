"""The base classes of the clients, with their shared options and their image and action conversions."""

import contextlib
import logging
from typing import Annotated, ClassVar, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from memobench.core.actions import checked_chunk
from memobench.core.policy import Frame, Image, Observation, Policy
from memobench.errors import PolicyError, UsageError, option
from memobench.policies.clients.failures import describe_reply, holds_numbers, reported_failure
from memobench.policies.prompt_length import SHORTEST_LIMIT, truncation_warning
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
        self._memobench_profile = self.profile
        self._warned_of_prompt = False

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

        A reply that reports an error, or has no value for `key`, comes from a broken server or another
        dialect. It raises `InfrastructureError`, and is never scored.
        """
        if failure := reported_failure(reply):
            raise self.endpoint.reported(failure)
        if isinstance(reply, dict) and reply.get(key) is not None:
            return reply[key]
        raise self.endpoint.error(
            f"replied without {key!r}. Check the dialect and its log. "
            f"It sent: {self.endpoint.quote_error(describe_reply(reply))}"
        )

    def reply_chunk(self, reply: object, key: str) -> NDArray[np.float64]:
        """Returns the actions `reply[key]` as a new, checked (n, 7 or 8) array in the server's convention.

        Numbers are the model's output, so a NaN or a wrong shape raises `PolicyError`. Anything else in their
        place is the server's failure.
        """
        actions = self.reply_field(reply, key)
        if not holds_numbers(actions):
            raise self.endpoint.error(
                f"sent no array of numbers as {key!r}. Look at its log. "
                f"It sent: {self.endpoint.quote_error(describe_reply(reply))}"
            )
        return checked_chunk(actions, self.action_mode)

    def read_notes(self, reply: object, notes: dict[str, object]) -> None:
        """Adds what a reply holds under the key `notes` to those of a query. It need not be a map."""
        found = reply.get("notes") if isinstance(reply, dict) else None
        for name, note in (found if isinstance(found, dict) else {"notes": found}).items():
            if note is not None:
                notes[name] = self.endpoint.without_key(note) if isinstance(note, str) else note

    def warn_of_long_prompt(self, observation: Observation, limit: int = SHORTEST_LIMIT) -> None:
        """Warns, once, if a model that reads `limit` tokens would not reach the end of the oracle's text."""
        unwarned = observation.memory and not self._warned_of_prompt
        if unwarned and (warning := truncation_warning(observation.prompt, limit)):
            self._warned_of_prompt = True
            logging.getLogger(__name__).warning(warning)


class WatchAsQueryPolicy(ServerPolicy):
    """A client for a server that has a memory but no message for history.

    Each watched frame is sent as a query, and its actions are dropped.
    """

    stepwise = True
    _memobench_watched_only = True

    def observe(self, frame: Frame) -> None:
        if frame.watching:
            with contextlib.suppress(PolicyError):  # These actions are dropped, so they cannot be wrong.
                self.query(frame, frame.instruction, {})

    def act(self, observation: Observation) -> NDArray[np.float64]:
        return self.query(observation, observation.prompt, observation.notes)

    def query(self, frame: Frame, prompt: str, notes: dict[str, object]) -> NDArray[np.float64]:
        """Sends one frame, fills `notes`, and returns the actions, (n, 7), in memobench's convention."""
        raise NotImplementedError


def apply_profile(image: Image, profile: Profile) -> Image:
    """Returns a contiguous image, mirrored left to right for the profile `libero`."""
    return np.ascontiguousarray(image[:, ::-1] if profile == "libero" else image)


def convert_gripper_openness(chunk: NDArray[np.float64]) -> NDArray[np.float64]:
    """Converts the gripper column in place, from 1 open and 0 shut to −1 open and +1 shut."""
    chunk[:, -1] = 1 - 2 * chunk[:, -1]
    return chunk
