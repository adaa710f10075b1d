"""Audits several tasks at once, each in a process of its own."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

_T = TypeVar("_T")


def in_processes(jobs: Iterable[Callable[[], _T]], workers: int) -> Iterator[_T]:
    """The results, in the order of the jobs."""
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), initializer=_one_core)
    try:
        for future in [pool.submit(job) for job in jobs]:
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _one_core() -> None:
    os.environ.setdefault("LP_NUM_THREADS", "0")
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker at once, with no traceback.
