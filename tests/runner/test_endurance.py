"""Memory and open files over long runs."""

import gc
import statistics

import psutil
import pytest
from cli_process import episode_files, running, wait_until
from openpi_server import OpenpiServer

from memobench.core.settings import Settings
from memobench.envs.native.env import NativeEnv
from memobench.tasks.registry import select_tasks

pytestmark = pytest.mark.full

MIB = 1 << 20


def usage(process):
    return process.memory_info().rss / MIB, process.num_fds()


def assert_flat(name, samples):
    """The last quarter against the second: the first fills the caches."""
    quarter = len(samples) // 4
    early, late = (
        [statistics.median_high(column) for column in zip(*part, strict=True)]
        for part in (samples[quarter : 2 * quarter], samples[-quarter:])
    )
    print(f"{name}: {early[0]:.1f} to {late[0]:.1f} MiB, {early[1]} to {late[1]} open files")
    assert late[0] - early[0] < 20
    assert late[1] <= early[1]


def test_a_thousand_resets():
    tasks, samples = select_tasks("pointed-out,stove-cycle,moved-between-drawers,buffered-swap"), []
    for count in range(1000):
        episode = NativeEnv(tasks[count % len(tasks)], count // len(tasks), Settings())
        episode.frame(("agentview", "wrist"))
        if count % 5 == 0:
            gc.collect()
            samples.append(usage(psutil.Process()))
    assert_flat("resets", samples)


def test_two_hundred_episodes_against_a_server(tmp_path):
    flags = ["--tasks", "pointed-out", "--episodes", 200, "--replan", 50, "--resolution", 64, "--workers", 1]
    samples = {}
    with (
        OpenpiServer(horizon=50) as server,
        running("eval", "--policy", server.spec, "--out", tmp_path, *flags) as process,
    ):
        driver = psutil.Process(process.pid)
        for count in range(2, 196, 2):
            wait_until(lambda count=count: len(episode_files(tmp_path)) >= count)
            for member in (driver, *driver.children()):
                samples.setdefault(member.pid, []).append(usage(member))
        _, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    assert_flat("driver", samples.pop(driver.pid))
    (worker,) = samples.values()
    assert_flat("worker", worker)
