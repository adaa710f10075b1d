import shutil
from unittest import mock

import pytest
from demo_replay import SMALL_TASKS

from memobench.cli.main import main
from memobench.tasks.registry import find_task


@pytest.fixture(scope="session")
def two_lamps():
    return find_task("two-lamps", str(SMALL_TASKS))


@pytest.fixture(scope="session")
@mock.patch("memobench.envs.native.suite.refuse_infeasible", lambda *_: None)
def demos(tmp_path_factory):
    """Three episodes of each small task, of which `out-of-reach` has a failure. Leave them as they are.

    That task is let through the check that would refuse it, to stand for an expert that slips.
    """
    folder = tmp_path_factory.mktemp("demos")
    source = shutil.copy(SMALL_TASKS, folder / "gone.py")
    assert (
        main(
            [
                "collect",
                "--tasks",
                str(source),
                "--episodes",
                "3",
                "--out",
                str(folder / "demos"),
                "--workers",
                "1",
            ]
        )
        == 1
    )
    source.unlink()
    return folder / "demos"
