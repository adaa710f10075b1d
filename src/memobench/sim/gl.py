"""Finds an OpenGL back end that works here, and runs all rendering in one context on one thread."""

import ctypes
import importlib
import importlib.util
import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from memobench.errors import UsageError
from memobench.process_pool import set_variables

_T = TypeVar("_T")
_BACKEND_VARIABLE = "MEMOBENCH_GL"
"""The environment variable that holds the chosen back end, so that worker processes need not probe again."""
_MODULES = {"egl": "mujoco.egl", "osmesa": "mujoco.osmesa", "glfw": "mujoco.glfw", "cgl": "mujoco.cgl"}
_PYOPENGL_PLATFORMS = ("egl", "osmesa")
_NO_BACKEND = ("", "disable", "disabled", "off", "false", "0")
"""The values of `MUJOCO_GL` that ask for no particular back end."""
_DRIVER_VARIABLES = (
    "MUJOCO_EGL_DEVICE_ID", "EGL_DEVICE_ID", "EGL_PLATFORM", "__EGL_VENDOR_LIBRARY_FILENAMES",
    "__EGL_VENDOR_LIBRARY_DIRS", "__GLX_VENDOR_LIBRARY_NAME", "LIBGL_DRIVERS_PATH", "LIBGL_ALWAYS_INDIRECT",
    "LIBGL_ALWAYS_SOFTWARE", "GALLIUM_DRIVER", "MESA_LOADER_DRIVER_OVERRIDE", "MESA_GL_VERSION_OVERRIDE",
    "MESA_GLSL_VERSION_OVERRIDE", "DRI_PRIME",
)  # fmt: skip
"""Variables that only OpenGL reads. One that stops it from working is unset."""
_SHARED_VARIABLES = ("CUDA_VISIBLE_DEVICES", "NVIDIA_DRIVER_CAPABILITIES", "DISPLAY", "LD_PRELOAD")
"""Variables that a driver reads and the user's model may read too. They are never changed."""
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
    backend = _choose_backend()[0]
    try:
        return _open(backend)
    except Exception as error:
        raise UsageError(
            f"The OpenGL back end {backend} cannot be opened in this process ({error!r}). If your code "
            f"imports OpenGL or mujoco before memobench does, set MUJOCO_GL={backend} and "
            f"PYOPENGL_PLATFORM={backend}.{_suspects(_BACKEND_VARIABLE)}"
        ) from error


def correct_variables() -> None:
    """Makes the GL variables name a back end that works. Call this before `mujoco` is imported.

    That import fails on a `MUJOCO_GL` that is unusable here, or ties PyOpenGL to it for good.
    """
    if _wanted_backend() in _NO_BACKEND and "PYOPENGL_PLATFORM" not in os.environ:
        return
    try:
        _choose_backend()
    except UsageError:  # It is raised again if anything is to be rendered.
        os.environ["MUJOCO_GL"] = "disable"


def _wanted_backend() -> str:
    return os.environ.get("MUJOCO_GL", "").strip().lower()


@cache
def _choose_backend() -> tuple[str, str]:
    """Returns the first back end that works and its driver, and changes the variables that are in its way."""
    backend, _, driver = os.environ.get(_BACKEND_VARIABLE, "").partition(": ")
    changes: dict[str, str | None] = {}
    if not (inherited := backend in _MODULES and driver):
        backend, driver, unusable = _find_backend()
        changes = dict.fromkeys(unusable)
    if _wanted_backend() not in (*_NO_BACKEND, backend):
        changes["MUJOCO_GL"] = backend
    platform = backend if backend in _PYOPENGL_PLATFORMS else None
    if os.environ.get("PYOPENGL_PLATFORM", platform) != platform:
        changes["PYOPENGL_PLATFORM"] = platform
    if changes and not inherited:
        ignored = _settings(changes)
        print(f"memobench: Ignoring {ignored}, to render with {backend}: {driver}.", file=sys.stderr)
    set_variables(changes | {_BACKEND_VARIABLE: f"{backend}: {driver}"})
    return backend, driver


def _find_backend() -> tuple[str, str, tuple[str, ...]]:
    """Returns a back end that works, its driver, and the variables that must be unset for that."""
    usual = {"linux": ["egl", "osmesa", "glfw"], "darwin": ["cgl", "glfw"]}.get(sys.platform, ["glfw"])
    wanted = _wanted_backend()
    given = tuple(name for name in _DRIVER_VARIABLES if name in os.environ)
    for backend in dict.fromkeys([wanted, *usual] if wanted in _MODULES else usual):
        # One variable is dropped at a time before all are, since the others may be what selects the GPU.
        for unset in dict.fromkeys([(), *((name,) for name in given), given]):
            if driver := _probe_in_subprocess(backend, unset):
                return backend, driver, unset
    raise UsageError(
        f"No OpenGL back end works here. On Debian or Ubuntu, install one with: {INSTALL}{_suspects()}"
    )


def _probe_in_subprocess(backend: str, unset: tuple[str, ...]) -> str | None:
    """Returns the driver's name if the back end works. A broken driver may abort or hang its process."""
    program = f"import {__name__} as gl; print(gl._probe({backend!r}))"
    hidden = (*unset, "PYOPENGL_PLATFORM")
    variables = {name: value for name, value in os.environ.items() if name not in hidden}
    try:
        probe = subprocess.run(
            [sys.executable, "-P", "-c", program], capture_output=True, text=True, errors="replace",
            timeout=120, env=variables | {"MUJOCO_GL": "disable"}, stdin=subprocess.DEVNULL, check=False,
        )  # fmt: skip
    except subprocess.TimeoutExpired:
        return None
    return probe.stdout.strip().splitlines()[-1] if probe.returncode == 0 else None


def _suspects(*others: str) -> str:
    """Returns a line that names the variables which are set and can stop a driver from working."""
    given = _settings((*others, *_DRIVER_VARIABLES, *_SHARED_VARIABLES))
    return f"\nThese variables can also be the cause: {given}" if given else ""


def _settings(names: Iterable[str]) -> str:
    return " ".join(f"{name}={shlex.quote(os.environ[name])}" for name in names if name in os.environ)


def _open(backend: str) -> Any:
    if backend in _PYOPENGL_PLATFORMS:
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
