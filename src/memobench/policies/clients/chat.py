"""`chat://`: a vision-language model behind an OpenAI-compatible endpoint, which picks among options."""

import dataclasses
from typing import Annotated, Literal

import msgspec

from memobench.core.policy import Frame, Observation
from memobench.errors import InfrastructureError, PolicyError, UsageError
from memobench.policies.clients import chat_prompts as prompts
from memobench.policies.clients.base import ClientOptions, ServerPolicy
from memobench.policies.clients.chat_completions import ChatCompletions
from memobench.policies.clients.chat_frames import KeptFrames
from memobench.policies.clients.chat_prompts import HistoryFrame, Part
from memobench.policies.transport.endpoint import Endpoint
from memobench.policies.transport.http import HttpClient, HttpStatusError
from memobench.policies.transport.timeouts import ReplyTimeout

RETRIES = 8
LISTING_SECONDS = 10.0
MAX_NOTES = 4000
DEFAULT_FRAMES = {"frames": 32, "notes": 8}
PARAMETERS = ("temperature", "max_tokens", "max_completion_tokens", "reasoning_effort")
"""The options that are passed on in each request."""


class ChatOptions(ClientOptions, frozen=True, kw_only=True):
    model: str | None = None
    """The model's name. It may be left out if the server has only one."""
    memory: Literal["frames", "notes"] = "frames"
    frames: Annotated[int, msgspec.Meta(ge=1, le=1000)] | None = None
    """The most frames of history in one request."""
    history: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 10
    temperature: Annotated[float, msgspec.Meta(ge=0, le=2)] | None = 0.0
    """`null` in a SPEC sends none."""
    max_tokens: Annotated[int, msgspec.Meta(ge=1, le=10_000_000)] | None = None
    max_completion_tokens: Annotated[int, msgspec.Meta(ge=1, le=10_000_000)] | None = None
    reasoning_effort: Annotated[str, msgspec.Meta(pattern=r"^\w+$")] | None = None

    def __post_init__(self) -> None:
        if self.max_tokens and self.max_completion_tokens:
            raise UsageError(
                "max_tokens and max_completion_tokens are two names of one limit. Give only one."
            )


class ChatPolicy(ServerPolicy):
    """Keeps the memory on the client's side, so one server can handle any number of episodes at once."""

    default_port = 8000
    options_type = ChatOptions
    cameras = ("agentview",)
    history_cameras = ("agentview",)

    def __init__(self, endpoint: Endpoint, options: ChatOptions, timeout: ReplyTimeout) -> None:
        super().__init__(endpoint, options, timeout)
        self.history = options.history
        self._options = options
        self._max_frames = options.frames or DEFAULT_FRAMES[options.memory]
        api = dataclasses.replace(endpoint, path=endpoint.path or "/v1")
        self._http = HttpClient(api, timeout, retries=RETRIES)
        self._listing = HttpClient(api, ReplyTimeout(endpoint, LISTING_SECONDS, LISTING_SECONDS))
        parameters = {name: value for name in PARAMETERS if (value := getattr(options, name)) is not None}
        self._completions = ChatCompletions(endpoint, self._http, parameters)
        self._model = options.model
        self._frames = KeptFrames()
        self._frame_count = 0
        self._notes = ""

    def reset(self) -> None:
        self._frames, self._frame_count, self._notes = KeptFrames(), 0, ""
        if self._model is None:
            self._model = self._only_model()

    def _memobench_metadata(self) -> dict[str, object] | None:
        """Returns the model's entry in the server's list of models."""
        try:
            listing = msgspec.convert(self._listing.request("GET", "/models"), _Entries).data
        except (
            InfrastructureError,
            UsageError,
            msgspec.ValidationError,
        ):  # A key may lack the right to list.
            return None
        entries = [entry for entry in listing if self._options.model in (None, entry.get("id"))]
        if len(entries) != 1:
            return None
        # The other fields, such as prices, change while the model stays the same.
        return {"model": {key: entries[0].get(key) for key in ("id", "root", "parent", "digest", "meta")}}

    def observe(self, frame: Frame) -> None:
        step, instruction = self._frame_count * self.history, prompts.instruction_in_visit(frame)
        self._frames.append(HistoryFrame(step, instruction, prompts.frame_part(frame)))
        self._frame_count += 1
        if self._options.memory == "notes" and len(self._frames) >= self._max_frames:
            self._update_notes()

    def choose(self, observation: Observation) -> int:
        if self._options.memory == "notes":
            self._update_notes()
            past = [self._notes_part()]
            notes: dict[str, object] = {"notes": self._notes}
        else:
            sample = self._frames.sample(self._max_frames)
            past = prompts.history_parts(sample)
            notes = {"frames": [frame.step // self.history for frame in sample]}
        reply = self._complete([*past, *prompts.question_parts(observation)])
        notes = {"reply": reply, "reasoning": self._completions.reasoning or None} | notes
        self.read_notes({"notes": notes}, observation.notes)
        index = prompts.read_choice(reply, observation.options)
        if index is None:
            raise PolicyError(
                f"The model's reply does not pick one of the {len(observation.options)} options: "
                f"{self.endpoint.quote(reply)!r}"
            )
        return index

    def close(self) -> None:
        self._http.close()
        self._listing.close()

    def _notes_part(self) -> Part:
        return prompts.text(f"Your notes so far: {self._notes or 'none.'}")

    def _update_notes(self) -> None:
        if self._frames:
            request = [
                self._notes_part(),
                *prompts.history_parts(self._frames.sample(len(self._frames))),
                prompts.text(prompts.ASK_FOR_NOTES),
            ]
            self._notes = self._complete(request)[:MAX_NOTES]
            self._frames = KeptFrames()

    def _complete(self, parts: list[Part]) -> str:
        return self._completions.complete(self._model, [prompts.text(prompts.ROLE), *parts])

    def _only_model(self) -> str:
        """Returns the name of the server's only model, or an empty name if it does not list its models."""
        try:
            listing = msgspec.convert(self._http.request("GET", "/models"), _Models)
        except (HttpStatusError, msgspec.ValidationError):
            return ""
        names = [model.id for model in listing.data]
        if len(names) > 1:
            raise UsageError(
                f"The server at {self.endpoint} has {len(names)} models. Add ?model=NAME to the SPEC, "
                f"with one of: {self.endpoint.quote(', '.join(names))}."
            )
        return "".join(names)


class _Model(msgspec.Struct):
    id: str


class _Entries(msgspec.Struct):
    data: list[dict[str, object]]


class _Models(msgspec.Struct):
    data: list[_Model]
