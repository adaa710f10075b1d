"""`memobench serve`."""

import contextlib
import signal
import sys
from pathlib import Path
from typing import Annotated

import tyro

from memobench.cli.flags import BatchSize, PolicySpec, optional
from memobench.cli.shared_process import shared_with_policy


def main(
    policy: PolicySpec,
    port: Annotated[int, tyro.conf.arg(metavar="N")] = 8000,
    host: str = "127.0.0.1",
    protocol: Annotated[str | None, optional("{openpi,robomme}", "robomme for joint actions")] = None,
    certificate: Annotated[Path | None, tyro.conf.arg(metavar="PEM")] = None,
    batch_size: BatchSize = None,
) -> int:
    """Serve a local policy over a websocket, and print the SPEC that reaches it.

    If MEMOBENCH_API_KEY is set, clients must send that key.

    Args:
        port: The port to listen on. 0 picks a free one.
        host: The address to listen on. 0.0.0.0 lets other machines connect.
        protocol: The protocol to serve.
        certificate: A file with a certificate and its private key, for TLS.
    """
    from memobench.core.batch_policy import checked_batch_size
    from memobench.core.policy_spec import load_policy
    from memobench.policies.server import serve

    def ready(spec: str) -> None:
        print("Serving until Ctrl-C. Give this to --policy, in quotes:", file=sys.stderr)
        print(spec, file=stdout, flush=True)

    if batch_size is not None:
        checked_batch_size(batch_size)
    certificate = certificate and certificate.absolute()  # The policy may change the working folder.
    with (
        shared_with_policy() as stdout,
        contextlib.closing(load_policy(policy)) as loaded,
        contextlib.suppress(KeyboardInterrupt),
    ):
        # A script's background job inherits SIGINT ignored, and could then not be stopped.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
        protocol = protocol and protocol.strip().lower()
        serve(
            loaded,
            host=host,
            port=port,
            protocol=protocol,
            certificate=certificate,
            ready=ready,
            batch_size=batch_size,
        )
    return 0
