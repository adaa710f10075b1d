"""Finds an OpenGL back end that works here, and runs all rendering in one context on one thread."""

import ctypes
import importlib
import importlib.util
import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from memobench.errors import UsageError

_T = TypeVar("_T")
_BACKEND_VARIABLE = "MEMOBENCH_GL"
"""The environment variable that holds the chosen back end, so that worker processes need not probe again."""
_MODULES = {"egl": "mujoco.egl", "osmesa": "mujoco.osmesa", "glfw": "mujoco.glfw", "cgl": "mujoco.cgl"}
INSTALL = "sudo apt-get install -y libegl1 libgl1 libgl1-mesa-dri"


def renderer() -> str:
    """Returns the back end and the driver as a run records them, such as `egl: llvmpipe`."""
    backend, driver = _choose_backend()
    return f"{backend}: {driver}"


def run_on_gl_thread(job: Callable[[], _T]) -> _T:
    """Runs `job` on the thread that owns the OpenGL context, and returns its result.

    A context belongs to one thread. Giving it a thread of its own lets any thread render, and stops the
    user's own GL code from making another context current in its place.
    """

    def run() -> _T:
        _context()
        return job()

    return _thread().submit(run).result()


def is_open() -> bool:
    """Returns whether this process has opened its context."""
    return bool(_context.cache_info().currsize)


def preload_triton() -> None:
    """Loads Triton's shared library, if it is installed. Call this before a context is opened.

    Triton comes with torch's CUDA build, which imports it lazily. Mesa makes its own LLVM symbols global to
    the process, and if Triton is loaded after that, its LLVM binds to them and crashes.
    """
    with suppress(ImportError, ValueError, OSError):  # A broken Triton must not stop rendering.
        spec = importlib.util.find_spec("triton")
        for folder in (spec and spec.submodule_search_locations) or ():
            ctypes.CDLL(str(Path(folder, "_C", "libtriton.so")))


@cache
def _thread() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, "memobench-gl")


@cache
def _context() -> Any:
    """Opens this process's only context. It is never freed, since drivers crash if that happens at exit."""
    preload_triton()
    return _open(_choose_backend()[0])


@cache
def _choose_backend() -> tuple[str, str]:
    """Returns the first back end that works, and its driver.

    Each is tried in a subprocess, since a broken driver may abort or hang.
    """
    if _BACKEND_VARIABLE in os.environ:
        backend, _, driver = os.environ[_BACKEND_VARIABLE].partition(": ")
        return backend, driver
    wanted = os.environ.get("MUJOCO_GL", "").strip().lower()
    usual = {"linux": ["egl", "osmesa", "glfw"], "darwin": ["cgl", "glfw"]}.get(sys.platform, ["glfw"])
    environment = {k: v for k, v in os.environ.items() if k not in ("MUJOCO_GL", "PYOPENGL_PLATFORM")}
    for backend in dict.fromkeys([wanted, *usual] if wanted in _MODULES else usual):
        try:
            probe = subprocess.run(
                [sys.executable, "-m", __name__, backend], capture_output=True, text=True, timeout=120,
                env=environment | {"MUJOCO_GL": "disable"}, check=False,
            )  # fmt: skip
        except subprocess.TimeoutExpired:
            continue
        if probe.returncode == 0:
            driver = probe.stdout.strip().splitlines()[-1]
            os.environ[_BACKEND_VARIABLE] = f"{backend}: {driver}"
            return backend, driver
    raise UsageError(f"No OpenGL back end works here. On Debian or Ubuntu, install one with: {INSTALL}")


def _open(backend: str) -> Any:
    if backend in ("egl", "osmesa"):
        os.environ["PYOPENGL_PLATFORM"] = backend
    opened = importlib.import_module(_MODULES[backend]).GLContext(16, 16)
    opened.free = lambda: None
    opened.make_current()
    return opened


def _probe(backend: str) -> str:
    """Opens a context with `backend`, checks that MuJoCo can use it, and returns the driver's name."""
    import mujoco

    _open(backend)
    from OpenGL import GL

    mujoco.MjrContext(mujoco.MjModel.from_xml_string("<mujoco/>"), mujoco.mjtFontScale.mjFONTSCALE_50).free()
    # Drop the part in brackets, which gives only the compiler's version and the CPU's vector width.
    return str(GL.glGetString(GL.GL_RENDERER).decode().split(" (")[0])


if __name__ == "__main__":
    print(_probe(sys.argv[1]))
