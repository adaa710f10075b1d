"""Maps a function over many arguments, in fresh processes of one core each."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from memobench.errors import InfrastructureError, flag_wording, option, uses_flag_wording

ONE_THREAD = {
    "LP_NUM_THREADS": "0",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
}
"""Environment variables for workers. There is a worker for each core, so more threads would only compete."""
_A = TypeVar("_A")
_T = TypeVar("_T")


def usable_cores() -> int:
    """Returns the number of cores that this process may use, within its container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # The quota reads `max` where there is none.
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, -(-quota // period))
    return cores


def map_in_processes(
    function: Callable[[_A], _T], arguments: Sequence[_A], workers: int, chunksize: int = 1
) -> Iterator[_T]:
    """Yields the results in order. Each process is sent `chunksize` arguments at a time.

    With one worker or one argument, the function runs in this process.
    """
    if (workers := min(workers, len(arguments))) <= 1:
        yield from map(function, arguments)
        return
    # `multiprocessing` starts each process with `python -c`, which would import from the working folder.
    safe_path = {"PYTHONSAFEPATH": "1"}
    with environment(safe_path):
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_process)
    try:
        with environment(safe_path):
            results = pool.map(partial(_call, function, uses_flag_wording()), arguments, chunksize=chunksize)
        yield from results
    except BrokenExecutor as error:
        raise InfrastructureError(
            f"A worker died, perhaps for lack of memory. Repeat the command with fewer {option('workers')}."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def environment(variables: Mapping[str, str | None]) -> Iterator[None]:
    """Sets environment variables for the length of a block. None unsets one."""
    before = {name: os.environ.get(name) for name in variables}
    set_variables(variables)
    try:
        yield
    finally:
        set_variables(before)


def set_variables(variables: Mapping[str, str | None]) -> None:
    """Sets environment variables. None unsets one."""
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _start_process() -> None:
    os.environ.update(ONE_THREAD | dict(os.environ))
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker at once, with no traceback.


def _call(function: Callable[[_A], _T], flags: bool, argument: _A) -> _T:
    with flag_wording(flags):
        return function(argument)
