import os
import signal

import pytest
from hypothesis import settings

# One core for each test process, as in a worker.
for name, value in (("LP_NUM_THREADS", "0"), ("OMP_NUM_THREADS", "1"), ("OPENBLAS_NUM_THREADS", "1")):
    os.environ.setdefault(name, value)

# Run as a background job, the tests and their commands would inherit Ctrl-C ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("memobench", derandomize=True, deadline=None, database=None)
settings.load_profile("memobench")


@pytest.fixture
def command(capsys):
    """Runs `memobench`, and returns its exit code, stdout and stderr."""

    from memobench.cli.main import main

    def run(*arguments):
        capsys.readouterr()
        return main(list(map(str, arguments))), *capsys.readouterr()

    return run


@pytest.fixture
def saved_figures():
    """Ask for this to have an HTML report hold the PDF, SVG and PNG files of its figures."""


@pytest.fixture(autouse=True)
def _without_saved_figures(request):
    """Those files take 3 seconds a page to draw, and dozens of tests build pages for other reasons."""
    with pytest.MonkeyPatch.context() as patch:
        if "saved_figures" not in request.fixturenames:
            patch.setattr("memobench.report.page_files.embedded_figure", lambda *_: {})
        yield
