"""Sends chat completion requests, and accepts only the replies that the model finished."""

import logging
import re
from typing import Annotated

import msgspec

from memobench.errors import InfrastructureError
from memobench.policies.clients.chat_prompts import Part, without_reasoning
from memobench.policies.clients.failures import describe_reply, reported_failure
from memobench.policies.transport.endpoint import Endpoint
from memobench.policies.transport.http import HttpClient, HttpStatusError

Parameters = dict[str, object]
"""The fields of a request besides `model` and `messages`, such as `temperature`."""

FINISHED = ("stop", "stop_sequence", "eos", "eos_token", "end", "end_turn", "complete", "completed")
"""The values of `finish_reason` that servers give to a reply which the model itself ended."""
_CUT_OFF = ("length", "max_tokens", "model_length")
_MORE_TOKENS = "Raise max_tokens or max_completion_tokens in the SPEC, or the server's own limit."
_BAD_REQUEST = (400, 413, 422)
# A server may echo the request in any error, and there the name is followed by its value.
_NAMES_TEMPERATURE = re.compile(r"""temperature(?!\\?["']\s*:\s*\d)""", re.IGNORECASE)
_REFUSES_MAX_TOKENS = re.compile(
    r"use\W+max_completion_tokens|unsupported parameter\W+max_tokens|max_tokens\W+is not supported",
    re.IGNORECASE,
)


class ChatCompletions:
    """The route `/chat/completions` of one server. It adapts to the parameters that the model refuses."""

    def __init__(self, endpoint: Endpoint, http: HttpClient, parameters: Parameters) -> None:
        self._endpoint, self._http, self._parameters = endpoint, http, parameters
        self._starts_in_reasoning = False
        """Whether a reply has shown that the chat template supplies the opening `<think>`."""
        self.reasoning = ""
        """The reasoning of the last finished reply, as far as the server gave it."""

    def complete(self, model: str | None, parts: list[Part]) -> str:
        """Returns the text of a finished reply, without its reasoning, or raises `InfrastructureError`."""
        # Some chat templates have no system role, so everything goes in one message.
        request = ({"model": model} if model else {}) | {"messages": [{"role": "user", "content": parts}]}
        parameters, notices = self._parameters, []
        while True:
            try:
                reply = self._http.request("POST", "/chat/completions", json=request | parameters)
                break
            except HttpStatusError as error:
                if error.status not in _BAD_REQUEST:
                    raise
                if not (adapted := _adapt(parameters, error.text)):
                    raise InfrastructureError(f"{error}{_remedy(error, parameters, parts)}") from error
                parameters = adapted[0]
                notices.append(adapted[1])
        self._parameters = parameters  # A change is kept only once the server has accepted it.
        for notice in notices:
            logging.getLogger(__name__).warning("The model at %s %s", self._endpoint, notice)
        return self._finished_text(reply)

    def _finished_text(self, reply: object) -> str:
        endpoint = self._endpoint
        choices = reply.get("choices") if isinstance(reply, dict) else None
        for part in (reply, *(choices[:1] if isinstance(choices, list) else [])):
            if failure := reported_failure(part):
                raise endpoint.reported(failure)
        try:
            completion = msgspec.convert(reply, _Completion)
        except msgspec.ValidationError as error:
            raise endpoint.error(
                f"sent no chat completion: {endpoint.quote(describe_reply(reply))}"
            ) from error
        message, reason = completion.choices[0].message, completion.choices[0].finish_reason
        content = message.content or ""
        pieces = [_Piece(text=content)] if isinstance(content, str) else content
        text = "".join(piece.text for piece in pieces if piece.type in ("text", "output_text"))
        quoted = repr(endpoint.quote(text))
        if refusal := message.refusal or "".join(piece.refusal or "" for piece in pieces):
            raise endpoint.error(f"says that the model refused: {endpoint.quote(refusal)}")
        if reason and reason.lower() not in FINISHED:
            remedy = _MORE_TOKENS if reason.lower() in _CUT_OFF else "Look at its log or its content filter."
            raise endpoint.error(
                f"did not finish its reply (finish_reason {endpoint.quote(reason)!r}): {quoted}. {remedy}"
            )
        # Some servers give no reason, or always the same one.
        limit = self._parameters.get("max_tokens") or self._parameters.get("max_completion_tokens")
        if limit and (completion.usage or {}).get("completion_tokens") == limit:
            raise endpoint.error(f"cut off its reply at {limit} tokens: {quoted}. {_MORE_TOKENS}")
        if self._ends_in_reasoning(text):
            raise endpoint.error(f"sent a reply that ends within its reasoning: {quoted}. {_MORE_TOKENS}")
        if not (answer := without_reasoning(text)):
            raise endpoint.error(
                "sent an empty reply. Look at its log. A model may spend all its tokens on reasoning. "
                f"{_MORE_TOKENS}"
            )
        apart = (message.reasoning_content, message.reasoning, text.rpartition("</think>")[0])
        self.reasoning = (
            next((one for one in apart if one and isinstance(one, str)), "").replace("<think>", "").strip()
        )
        return answer

    def _ends_in_reasoning(self, text: str) -> bool:
        reasoning, closed, answer = text.rpartition("</think>")
        if closed and "<think>" not in reasoning:
            self._starts_in_reasoning = True
        return "<think>" in answer or (self._starts_in_reasoning and not closed)


def _adapt(parameters: Parameters, error: str) -> tuple[Parameters, str] | None:
    """Returns the parameters without the one that the error names, and a notice of that for the user.

    Only the default temperature is dropped, since a run must not claim a setting that it did not use.
    """
    adapted = dict(parameters)
    if "max_tokens" in adapted and _REFUSES_MAX_TOKENS.search(error):
        adapted["max_completion_tokens"] = adapted.pop("max_tokens")
        return adapted, "refuses max_tokens, so that limit is sent as max_completion_tokens."
    if adapted.get("temperature") == 0 and _NAMES_TEMPERATURE.search(error):
        del adapted["temperature"]
        return adapted, (
            "refuses temperature 0, so none is sent, and its replies may differ from run to run. "
            "temperature=null in the SPEC asks for the same, and records it."
        )
    return None


def _remedy(error: HttpStatusError, parameters: Parameters, parts: list[Part]) -> str:
    """Returns a line of advice on a refused request, or an empty string."""
    if "temperature" in parameters and _NAMES_TEMPERATURE.search(error.text):
        return "\nTo send no temperature, put temperature=null in the SPEC."
    images = sum("image_url" in part for part in parts)
    if images and (error.status == 413 or "image" in error.text.lower()):
        return (
            f"\nThe request held {images} images. If the server takes at most N, raise that limit, "
            "or set frames in the SPEC to N less 2."
        )
    return ""


class _Piece(msgspec.Struct):
    type: str = "text"
    text: str = ""
    refusal: str | None = None


class _Message(msgspec.Struct):
    content: str | list[_Piece] | None = None
    reasoning_content: object = None
    reasoning: object = None
    refusal: str | None = None


class _Candidate(msgspec.Struct):
    message: _Message = msgspec.field(default_factory=_Message)
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: Annotated[list[_Candidate], msgspec.Meta(min_length=1)]
    usage: dict[str, object] | None = None
