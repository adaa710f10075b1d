import shutil
import sys
from pathlib import Path

import pytest
from libero_policies import TASKS

from memobench.cli.main import main

BENCHMARKS = Path(__file__).parents[3] / "benchmarks"


@pytest.fixture(scope="module")
def libero():
    """Real LIBERO, on the path of this process and of its workers. It is installed at the first use."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(BENCHMARKS)
        import libero_packages

        folder = libero_packages.set_up()
        patch.setattr(sys, "path", [*sys.path, str(folder)])
        yield folder / "libero" / "libero"


@pytest.fixture
def tasks(tmp_path):
    """A copy of the sample tasks, to change."""
    return Path(shutil.copytree(TASKS, tmp_path / "tasks"))


@pytest.fixture
def command(capsys):
    """Runs `memobench` in this process, and gives its exit code, stdout and stderr."""

    def run(*arguments):
        capsys.readouterr()
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return run
