"""A function over many arguments, in fresh processes of one core each."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import TypeVar

from memobench.errors import InfrastructureError
from memobench.runner.job import ONE_THREAD

_A = TypeVar("_A")
_T = TypeVar("_T")


def map_in_processes(
    function: Callable[[_A], _T], arguments: Sequence[_A], workers: int, together: int = 1
) -> Iterator[_T]:
    """The results in order. A process takes so many arguments `together`. One worker needs no process."""
    if (workers := min(workers, len(arguments))) <= 1:
        yield from map(function, arguments)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _settle_in)
    try:
        yield from pool.map(function, arguments, chunksize=together)
    except BrokenExecutor as error:
        raise InfrastructureError(
            "A worker died, perhaps for lack of memory. Repeat the command with fewer --workers."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _settle_in() -> None:
    os.environ.update(ONE_THREAD | dict(os.environ))
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker at once, with no traceback.
