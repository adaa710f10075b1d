"""Left-over GL variables, and folders that cannot be written."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import memobench
from memobench import cache
from memobench.errors import UsageError
from memobench.sim import gl

RENDER = """
import os
from memobench.sim import gl
import mujoco
model = mujoco.MjModel.from_xml_string("<mujoco/>")
gl.run_on_gl_thread(lambda: mujoco.MjrContext(model, 50).free())
print(os.environ["CUDA_VISIBLE_DEVICES"])
"""


def python(code, **variables):
    clean = {name: value for name, value in os.environ.items() if name != "MEMOBENCH_GL"}
    return subprocess.run([sys.executable, "-c", code], env=clean | variables, capture_output=True, text=True)


@pytest.mark.parametrize(
    "variables",
    [
        {"MUJOCO_GL": "vulkan", "PYOPENGL_PLATFORM": "x"},
        {"MUJOCO_EGL_DEVICE_ID": ""},
        pytest.param({"__EGL_VENDOR_LIBRARY_FILENAMES": "/gone.json", "DISPLAY": ""}, marks=pytest.mark.full),
    ],
)
def test_an_unusable_variable_is_named_and_ignored_and_cuda_is_left_alone(variables):
    done = python(RENDER, **variables, CUDA_VISIBLE_DEVICES="GPU-8f6e")
    assert done.stdout == "GPU-8f6e\n", done.stderr
    assert f"Ignoring {next(iter(variables))}=" in done.stderr


def test_if_nothing_works_the_variables_that_may_be_why_are_named(monkeypatch):
    monkeypatch.setenv("MEMOBENCH_GL", "")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(gl, "_probe_in_subprocess", lambda backend, unset: None)
    with pytest.raises(UsageError, match="CUDA_VISIBLE_DEVICES=''"):
        gl._choose_backend.__wrapped__()


def test_the_controller_compiles_with_nowhere_to_cache_it(tmp_path):
    """Files take the folders' names, since permissions do not stop root."""
    package = tmp_path / "memobench"
    shutil.copytree(Path(memobench.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (blocked := package / "sim/__pycache__").touch()
    code = "import memobench.sim.controller as c; e = c.np.eye(1); print(c._solve(2 * e, e), c.__file__)"
    done = python(code, PYTHONPATH=str(tmp_path), HOME=str(blocked), XDG_CACHE_HOME=str(blocked))
    assert done.stdout.startswith(f"[[0.5]] {package}"), done.stderr


def test_a_library_that_must_write_gets_a_temporary_folder(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    folder = cache.writable_folder.__wrapped__("settings")
    assert folder.is_dir() and not folder.is_relative_to(tmp_path)
