"""JSON over HTTP, with a deadline and a size limit for each reply."""

import json
import random
import time
from typing import Any

import httpx

from memobench.errors import InfrastructureError
from memobench.policies.transport.endpoint import MAX_REPLY_BYTES, Endpoint
from memobench.policies.transport.timeouts import ReplyTimeout

BUSY_STATUSES = (429, 502, 503, 529)
FAULT_STATUSES = (408, 500, 504)
MAX_FAULT_RETRIES = 3
"""A fault gets fewer retries than a busy server, since the request itself may be its cause."""
MAX_RETRY_DELAY = 120.0


class HttpStatusError(InfrastructureError):
    """The server answered with an error status. `text` is the body of its reply."""

    def __init__(self, message: str, status: int, text: str) -> None:
        super().__init__(message)
        self.status, self.text = status, text


class HttpClient:
    def __init__(self, endpoint: Endpoint, timeout: ReplyTimeout, *, retries: int = 0) -> None:
        """Prepares a client, which connects at its first request.

        `retries` is how often to repeat a request when the server is busy or fails. Only a stateless
        server allows that.
        """
        self._endpoint = endpoint
        self._timeout = timeout
        self._retries = retries
        self._client: httpx.Client | None = None

    def request(self, method: str, route: str, **body: Any) -> Any:
        """Sends a request and returns the parsed reply. `body` is httpx's `json`, or `data` and `files`."""
        for attempt in range(self._retries + 1):
            response, content = self._send_once(method, route, body)
            status, text = response.status_code, content.decode(errors="replace")
            if attempt == self._retries or not _worth_retrying(status, text, attempt):
                break
            time.sleep(_retry_delay(response, attempt))
        if status in (401, 403):
            raise self._endpoint.unauthorised(status, text)
        if not response.is_success:
            quoted = self._endpoint.quote_error(text.replace("\\n", "\n").replace('\\"', '"'))
            raise HttpStatusError(
                f"The server at {self._endpoint} answered {route} with HTTP {status}: {quoted}", status, text
            )
        if method == "POST":
            self._timeout.first = False
        try:
            return json.loads(text)  # This parser accepts NaN, so a NaN is scored as a policy error.
        except (ValueError, RecursionError) as error:
            raise self._endpoint.error(
                "sent a reply that is not JSON. Check the dialect. "
                f"It sent: {self._endpoint.quote_error(text)}"
            ) from error

    def close(self) -> None:
        if self._client:
            self._client.close()
        self._client = None

    def _send_once(self, method: str, route: str, body: dict[str, Any]) -> tuple[httpx.Response, bytes]:
        endpoint, seconds = self._endpoint, self._timeout.seconds
        self._client = self._client or self._open()
        url, deadline = endpoint.url("http") + route, time.monotonic() + seconds
        content = bytearray()
        try:
            with self._client.stream(method, url, timeout=seconds, **body) as response:
                for piece in response.iter_bytes():
                    content += piece
                    if len(content) > MAX_REPLY_BYTES:
                        raise endpoint.oversized()
                    if time.monotonic() > deadline:
                        raise self._timeout.expired()
        except httpx.TimeoutException as error:
            raise self._timeout.expired() from error
        except httpx.HTTPError as error:
            self._timeout.first = True
            raise endpoint.unreachable(error) from error
        return response, bytes(content)

    def _open(self) -> httpx.Client:
        key = self._endpoint.api_key()
        return httpx.Client(
            headers={"Accept-Encoding": "identity"} | ({"Authorization": f"Bearer {key}"} if key else {}),
            verify=self._endpoint.tls_context() or True,
            trust_env=self._endpoint.proxied,
            # A server may close an idle connection just as we reuse it, which would cost the episode.
            limits=httpx.Limits(max_keepalive_connections=0),
        )


def _worth_retrying(status: int, text: str, attempt: int) -> bool:
    if status in FAULT_STATUSES:
        return attempt < MAX_FAULT_RETRIES
    return status in BUSY_STATUSES and "insufficient_quota" not in text  # Waiting refills no account.


def _retry_delay(response: httpx.Response, attempt: int) -> float:
    """Returns the seconds to wait: the server's `Retry-After`, or else an exponential backoff."""
    retry_after = response.headers.get("Retry-After", "")
    if retry_after.replace(".", "", 1).isdecimal():
        return min(float(retry_after), MAX_RETRY_DELAY)
    jitter = random.SystemRandom().uniform(0.5, 1)  # This keeps workers from all retrying at the same moment.
    return min(2.0**attempt, MAX_RETRY_DELAY) * jitter
