import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_the_citation_gives_this_version_and_the_paper():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    lines = (ROOT / "CITATION.cff").read_text("utf-8").splitlines()
    assert {f"version: {project['version']}", f"license: {project['license']}"} <= set(lines)
    assert any("arXiv:2609.07047" in line for line in lines)


@pytest.mark.full
def test_the_citation_is_valid(tmp_path):
    """cffconvert needs an old jsonschema, so it has an environment of its own."""
    tools = tmp_path / "venv" / "bin"
    subprocess.run([sys.executable, "-m", "venv", tools.parent], check=True)
    subprocess.run([tools / "pip", "install", "-q", "--no-compile", "cffconvert==2.0.0"], check=True)

    def validate(path):
        command = [tools / "cffconvert", "--validate", "--infile", path]
        return subprocess.run(command, capture_output=True, text=True)

    assert "valid according to schema version 1.2.0" in validate(ROOT / "CITATION.cff").stdout
    (tmp_path / "CITATION.cff").write_text((ROOT / "CITATION.cff").read_text().replace("authors:", "author:"))
    assert validate(tmp_path / "CITATION.cff").returncode != 0
