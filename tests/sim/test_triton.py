"""Triton, which torch's CUDA build brings, crashes if its library is loaded after Mesa's."""

import importlib.util
import os
import shutil
import subprocess
import sys

import msgspec._core
import pytest

OPEN = "from memobench.sim import gl; gl.run_on_gl_thread(lambda: None)"
LIST = "import sys; sys.addaudithook(lambda event, given: event == 'ctypes.dlopen' and print(given[0]))"


def python(code, **variables):
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | variables
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def library(tmp_path):
    """The path of the library in a fake `triton` package, which fails if it is imported."""
    (tmp_path / "triton" / "_C").mkdir(parents=True)
    (tmp_path / "triton" / "__init__.py").write_text("raise SystemExit(1)")
    return tmp_path / "triton" / "_C" / "libtriton.so"


def test_the_triton_library_is_loaded_before_opengl(library, tmp_path):
    shutil.copy(msgspec._core.__file__, library)
    loaded = python(f"{LIST}; {OPEN}", PYTHONPATH=str(tmp_path))
    before, found, after = loaded.partition(str(library))
    assert found and "GL" in after and "GL" not in before


def test_a_broken_triton_does_not_stop_rendering(library, tmp_path):
    library.write_text("no library")
    assert python(f"{OPEN}; print(gl.is_open())", PYTHONPATH=str(tmp_path)) == "True\n"


@pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs Triton, from torch's CUDA build")
def test_the_real_triton_can_be_imported_after_rendering():
    assert python(f"{OPEN}; import triton; print(triton.__name__)") == "triton\n"
