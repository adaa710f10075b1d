import shutil

import pytest
from demo_replay import SMALL_TASKS

from memobench.cli.main import main
from memobench.tasks.registry import find_task


@pytest.fixture(scope="session")
def two_lamps():
    return find_task("two-lamps", str(SMALL_TASKS))


@pytest.fixture(scope="session")
def demos(tmp_path_factory):
    """Three episodes of each small task, of which `out-of-reach` has a failure. Leave them as they are."""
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
