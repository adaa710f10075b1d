"""A policy server's address, its API key, and the messages for its errors."""

import ipaddress
import os
import ssl
from dataclasses import dataclass
from itertools import dropwhile

from memobench.errors import InfrastructureError, UsageError

DEFAULT_KEY_VARIABLE = "MEMOBENCH_API_KEY"
MAX_REPLY_BYTES = 16 << 20
MAX_QUOTE = 600
MAX_TRACEBACK = 8000


class ReportedError(InfrastructureError):
    """A server answered a request with an error of its own."""


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    """The address of one server, and how to connect to it."""

    dialect: str
    host: str
    port: int
    path: str = ""
    tls: bool = False
    key_env: str | None = None
    """The environment variable that holds the API key. None for the default one, which may be unset."""

    @property
    def location(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.port}{self.path}"

    def __str__(self) -> str:
        return f"{self.dialect}://{self.location}"

    def url(self, scheme: str) -> str:
        """Returns the URL. `scheme` is `ws` or `http`, and gains an `s` under TLS."""
        return f"{scheme}{'s' * self.tls}://{self.location}"

    @property
    def loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def proxied(self) -> bool:
        """Whether the proxy variables apply. A cluster's proxy seldom reaches the cluster's own nodes."""
        return self.tls and not self.loopback

    def tls_context(self) -> ssl.SSLContext | None:
        return ssl.create_default_context() if self.tls else None

    def api_key(self) -> str | None:
        variable = self.key_env or DEFAULT_KEY_VARIABLE
        key = os.environ.get(variable, "").strip()
        if self.key_env and not key:
            # The name is not repeated, since it may be a key that was pasted in its place.
            raise UsageError(
                "The environment variable that key_env names is not set. Export the API key under that name."
            )
        if not (key.isascii() and key.isprintable()):
            raise UsageError(f"The API key in {variable} holds a character that no header can. Set it again.")
        return key or None

    def quote(self, text: object) -> str:
        """Returns a server's text on one short line, with the API key hidden, for an error message."""
        return _shorten(" ".join(self._printable(text).split()), MAX_QUOTE)

    def quote_error(self, text: object) -> str:
        """Quotes a server's error. For a Python traceback, the exception is followed by all of its lines."""
        lines = self._printable(text).strip().splitlines()
        frames = [number for number, line in enumerate(lines) if line.lstrip().startswith('File "')]
        if not frames:
            return self.quote(text)
        exception = " ".join(dropwhile(lambda line: line.startswith(" "), lines[frames[-1] + 1 :]))
        return "\n".join([self.quote(exception), _shorten("\n".join(lines), MAX_TRACEBACK)])

    def without_key(self, text: str) -> str:
        """Returns a server's text with the API key hidden."""
        return text.replace(key, "<key>") if (key := self.api_key()) else text

    def _printable(self, text: object) -> str:
        words = self.without_key(str(text))
        return "".join(c if c.isprintable() or c == "\n" else " " for c in _shorten(words, 4 * MAX_TRACEBACK))

    def reported(self, text: object) -> InfrastructureError:
        return ReportedError(f"The server at {self} reported an error: {self.quote_error(text)}")

    def error(self, what: str) -> InfrastructureError:
        """Returns an error that reads "The server at ADDRESS", followed by `what`."""
        return InfrastructureError(f"The server at {self} {what}")

    def unreachable(self, error: object) -> InfrastructureError:
        remedy = "Check that it is running, and check the host, the port and the dialect."
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            remedy = "To trust a certificate of your own, name its file in SSL_CERT_FILE."
        elif self.tls and "SSL" in str(error):
            remedy = "If it does not use TLS, remove tls=true."
        return self.error(f"cannot be reached ({self.quote(error)}). {remedy}")

    def unauthorised(self, status: int, text: str) -> UsageError:
        reason = f": {self.quote(text)}" if text.strip() else ""
        return UsageError(
            f"The server at {self} refused access (HTTP {status}{reason}). "
            f"Put a valid API key in the environment variable {self.key_env or DEFAULT_KEY_VARIABLE}."
        )

    def oversized(self) -> InfrastructureError:
        return self.error(
            f"sent a reply of more than {MAX_REPLY_BYTES >> 20} MiB. Make it return the actions alone."
        )


def _shorten(text: str, length: int) -> str:
    """Leaves out the middle of a long text, since the cause of an error may be at either end."""
    return text if len(text) <= length else f"{text[: length // 2]} ... {text[-(length // 2) :]}"
