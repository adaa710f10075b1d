"""Runs the jobs of docs/results.md in order, each once, and keeps a ledger of their CPU time."""

import contextlib
import fcntl
import multiprocessing
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
from shared_observations import share_observations

from memobench.files import write_atomic

_POLL_SECONDS = 5


@dataclass(frozen=True)
class Job:
    """A piece of work on one core. `run` is given the work folder, and resumes if it was interrupted."""

    name: str
    run: Callable[[Path], None]
    needs: Sequence[str] = ()
    """The names of the jobs that must be done first."""


class LedgerEntry(msgspec.Struct, frozen=True):
    done: bool = False
    cpu_seconds: float = 0.0
    """Of all attempts together, with the processes that they started."""


def is_done(work: Path, name: str) -> bool:
    return _entry(work, name).done


def cpu_seconds(work: Path, *prefixes: str) -> float:
    """Returns the CPU time so far of the jobs whose names start with one of `prefixes`."""
    ledger = work / "ledger"
    names = (path.relative_to(ledger).as_posix().removesuffix(".json") for path in ledger.rglob("*.json"))
    return sum(_entry(work, name).cpu_seconds for name in names if name.startswith(prefixes))


def run_jobs(jobs: Sequence[Job], work: Path, workers: int) -> list[str]:
    """Runs the jobs that are not done, the earliest that can start first. Returns those that are left undone.

    Several commands can share a work folder: each leaves alone the jobs that another is running.
    """
    context = multiprocessing.get_context("spawn")
    processes = [context.Process(target=_work_through, args=(jobs, work)) for _ in range(workers)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return [job.name for job in jobs if not is_done(work, job.name)]


def _work_through(jobs: Sequence[Job], work: Path) -> None:
    """Tries each job at most once. They share this process, and so what it has imported and loaded."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the time is recorded then too.
    share_observations()
    waiting = list(jobs)
    while waiting := [job for job in waiting if not is_done(work, job.name)]:
        # This is asked first, so that a job which ends meanwhile is not missed.
        busy = any(_is_running(work, name) for job in waiting for name in (job.name, *job.needs))
        ready = (job for job in waiting if all(is_done(work, name) for name in job.needs))
        if tried := next((job for job in ready if _execute(job, work)), None):
            waiting.remove(tried)
        elif busy or any(_is_running(work, job.name) for job in waiting):
            time.sleep(_POLL_SECONDS)
        else:
            return


def _execute(job: Job, work: Path) -> bool:
    """Runs a job and records its time. Returns False if another process has it."""
    with contextlib.ExitStack() as stack:
        if not _lock(stack, work, job.name):
            return False
        before, start = _entry(work, job.name), sum(os.times()[:4])
        done = before.done
        try:
            if not done:
                job.run(work)
                done = True
        except Exception:
            traceback.print_exc()
        finally:
            entry = LedgerEntry(done, round(before.cpu_seconds + sum(os.times()[:4]) - start, 1))
            write_atomic(work / "ledger" / f"{job.name}.json", msgspec.json.encode(entry))
        print(
            f"{job.name}: {'done' if done else 'FAILED'}, {entry.cpu_seconds:.0f} s of CPU", file=sys.stderr
        )
        return True


def _lock(stack: contextlib.ExitStack, work: Path, name: str) -> bool:
    path = work / "ledger" / f"{name}.lock"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        fcntl.flock(stack.enter_context(path.open("ab")), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _is_running(work: Path, name: str) -> bool:
    with contextlib.ExitStack() as stack:
        return not _lock(stack, work, name)


def _entry(work: Path, name: str) -> LedgerEntry:
    path = work / "ledger" / f"{name}.json"
    return msgspec.json.decode(path.read_bytes(), type=LedgerEntry) if path.exists() else LedgerEntry()
