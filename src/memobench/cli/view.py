"""`memobench view`."""

import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import tyro

from memobench.errors import UsageError


def main(
    runs: Annotated[tuple[Path, ...], tyro.conf.arg(metavar="RUN...", help_behavior_hint="(required)")],
    /,
    port: Annotated[int, tyro.conf.arg(metavar="N")] = 0,
) -> int:
    """Step through any episode in a browser, with the frames as sent, the actions and the policy's notes.

    Args:
        runs: Folders made by `memobench eval`, or a folder that holds them.
        port: The port to listen on, at 127.0.0.1. 0 picks a free one.
    """
    if not runs:
        raise UsageError("There is no RUN to view. Give a folder that `memobench eval --out` made.")

    from memobench.results.selection import select_runs
    from memobench.view.server import serve_viewer

    with serve_viewer(select_runs(runs), port) as address, suppress(KeyboardInterrupt):
        print(f"Open this in a browser. Ctrl-C stops.\n{address}", file=sys.stderr, flush=True)
        threading.Event().wait()
    return 0
