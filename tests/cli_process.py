"""Runs the `memobench` command in a process of its own, as a user does."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "The awaited event never came."
        time.sleep(0.02)
    return result


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def episode_files(folder, pattern="*.json"):
    return {
        path.relative_to(folder): path.read_bytes() for path in Path(folder).glob(f"episodes/*/{pattern}")
    }


@contextlib.contextmanager
def running(*arguments, env=None):
    """Starts the command as the leader of a process group, with the test support modules importable."""
    path = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]))
    with subprocess.Popen(
        [sys.executable, "-m", "memobench", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYTHONPATH": path} | (env or {}),
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def memobench(*arguments):
    with running(*arguments) as process:
        stdout, stderr = process.communicate()
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)
