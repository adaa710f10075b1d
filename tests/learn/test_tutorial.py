import re
import shlex
from pathlib import Path

import pytest
from cli_process import memobench

from memobench import load_runs, summarize

GUIDE = Path(__file__).parents[2] / "docs" / "training.md"


@pytest.mark.full
def test_the_tutorial_ends_in_the_report_that_it_promises(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OMP_NUM_THREADS")
    for line in re.search(r"```sh\n(.*?)```", GUIDE.read_text(), re.DOTALL)[1].splitlines():
        result = memobench(*shlex.split(line)[1:])
        assert result.returncode == 0, result.stderr
    remembering, memoryless = (summarize(load_runs([f"runs/{name}"])[0]) for name in ("graph", "none"))
    assert remembering.overall.sr.value >= 0.8
    assert memoryless.overall.msr.value == pytest.approx(0.25)
    assert "Never shown the cue" in Path("report.html").read_text()
