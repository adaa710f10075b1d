"""memobench as a user installs it: away from the checkout, with no extras and no constraints."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.full


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def python_of(version):
    """One on the path, or pyenv's, or else one from conda-forge."""
    own = ROOT / ".venvs" / f"python-{version}" / "bin" / "python"
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    for python in (shutil.which(f"python{version}"), *pyenv.glob(f"versions/{version}.*/bin/python"), own):
        found = python and Path(python).exists()
        if found and not subprocess.run([python, "-c", "import ensurepip"], capture_output=True).returncode:
            return python
    assert shutil.which("micromamba"), f"Install Python {version}, or micromamba to fetch it."
    run("micromamba", "create", "-qy", "-p", own.parents[1], "-c", "conda-forge", f"python={version}")
    return own


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """The wheel is built from the working tree. Git gives what is committed."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, ROOT)
    return {"wheel": next(folder.glob("memobench-*.whl")), "git": f"git+{ROOT.as_uri()}"}


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("version", ["3.11", "3.13"])
def test_the_demo_runs_from_a_plain_install(sources, version, source, tmp_path):
    programs = tmp_path / "venv" / "bin"
    run(python_of(version), "-m", "venv", programs.parent)
    run(programs / "pip", "install", "--quiet", "--no-compile", sources[source])
    user = {"cwd": tmp_path, "env": {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}}
    where = run(programs / "python", "-c", "import memobench, sys; print(memobench, sys.version)", **user)
    assert str(programs.parent) in where and f"> {version}." in where

    out = run(programs / "memobench", "demo", **user)
    for row in (
        "expert +No fault found",
        "no-storage +Fails at storage",
        "no-update +Fails at update",
        "no-compression +Fails at compression",
        "clumsy +Clumsy hands",
    ):
        assert re.search(f"(?m)^{row}", out)
    assert (tmp_path / "runs/demo/report.html").read_text("utf-8").count('"video":"') == 6

    train = [programs / "memobench", "train", "demos", "--out", "policy"]
    refused = subprocess.run(train, capture_output=True, text=True, **user)
    assert refused.returncode == 2 and "pip install '.[learn]'" in refused.stderr
    shutil.rmtree(programs.parent)
