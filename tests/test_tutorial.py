"""Follows docs/tutorial.md from the install to its last step, in a fresh copy of the source."""

import os
import re
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from manual import ROOT

TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text("utf-8")
STEPS = re.findall(r"(?s)(?:Save this as `([\w.]+)`:\n\n)?```(\w+)\n(.*?)```", TUTORIAL)
SEPARATOR = "End of a step."


def script():
    """The page's commands, with each file written where the page says to save it."""
    for name, language, text in STEPS:
        if language == "python":
            yield f"cat > {name} <<'END'\n{text}END"
        elif language == "sh":
            yield text
        else:
            yield f"echo {SEPARATOR}"


def squeezed(text):
    return " ".join(text.split())


@pytest.mark.full
def test_the_tutorial_prints_what_the_page_shows(tmp_path):
    shutil.copytree(ROOT / "src", tmp_path / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    env = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PIP_CONSTRAINT": str(ROOT / "constraints.txt"),
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
    }
    done = subprocess.run(
        ["bash", "-ec", "\n".join(script())], cwd=tmp_path, env=env, input="", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    print(f"CPU seconds: {sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]):.0f}")

    shown = [text for _, language, text in STEPS if language == "text"]
    *printed, _ = done.stdout.split(SEPARATOR)
    assert len(shown) == 4
    for text, output in zip(shown, printed, strict=True):
        for part in text.split("…"):
            assert squeezed(part) in squeezed(output)
    folder = tmp_path / "runs" / "tutorial"
    assert "Fails at update checkpoints" in (folder / "report.html").read_text("utf-8")
    assert (folder / "runs" / "span" / "plot.svg").exists()
