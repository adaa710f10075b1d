"""A policy server's address, its API key, and the messages for its errors."""

import ipaddress
import os
import ssl
from dataclasses import dataclass

from memobench.errors import InfrastructureError, UsageError

DEFAULT_KEY_VARIABLE = "MEMOBENCH_API_KEY"
MAX_REPLY_BYTES = 16 << 20
MAX_QUOTE = 600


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
        """Returns the end of a server's text on one line, with the API key hidden, for an error message."""
        words = str(text)
        if key := self.api_key():
            words = words.replace(key, "<key>")
        words = " ".join("".join(c if c.isprintable() else " " for c in words[-4 * MAX_QUOTE :]).split())
        return words if len(words) <= MAX_QUOTE else f"...{words[-MAX_QUOTE:]}"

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

    def unauthorised(self, status: int) -> UsageError:
        return UsageError(
            f"The server at {self} refused access (HTTP {status}). "
            f"Put a valid API key in the environment variable {self.key_env or DEFAULT_KEY_VARIABLE}."
        )

    def oversized(self) -> InfrastructureError:
        return self.error(
            f"sent a reply of more than {MAX_REPLY_BYTES >> 20} MiB. Make it return the actions alone."
        )
