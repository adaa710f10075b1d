"""Finds the user's LIBERO, and imports it without its interactive prompt and its file in the home folder."""

import hashlib
import importlib
import importlib.metadata
import importlib.util
import json
import os
import sys
import types
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from functools import cache
from pathlib import Path
from typing import Any

from memobench.cache import is_writable, writable_folder, write_cached
from memobench.errors import UsageError, install_hint, option
from memobench.process_pool import environment

INSTALL = (
    f"{install_hint('libero')}. For a lighter install without torch, and for the fork that the paper's "
    "spatial tasks need, see docs/libero.md."
)


def package_folder() -> Path:
    """Returns the folder of `libero.libero`, without importing it."""
    spec = importlib.util.find_spec("libero")
    for folder in (spec and spec.submodule_search_locations) or ():
        if Path(folder, "libero", "envs").is_dir():
            return Path(folder, "libero")
    raise UsageError(f"{option('libero_tasks')} needs LIBERO, which is not installed. {INSTALL}")


def libero_version() -> str:
    """Returns LIBERO's version with a digest of its source, since forks keep the original's number."""
    folder = package_folder()
    digest = hashlib.sha256()
    for path in sorted((folder / "envs").rglob("*.py")):
        digest.update(path.read_bytes())
    installed = importlib.metadata.distributions(path=[str(folder.parents[1])])
    numbers = [d.version for d in installed if d.name.lower().replace("_", "-") in ("libero", "hf-libero")]
    return f"{numbers[0] if numbers else 'checkout'}+{digest.hexdigest()[:12]}"


@cache
def import_libero() -> Any:
    """Imports and returns the module `libero.libero.envs`."""
    from memobench.sim import gl

    folder = package_folder()
    gl.preload_triton()
    # robosuite imports an OpenGL back end whether it renders or not, and takes EGL unless told otherwise.
    backend = gl.renderer().partition(":")[0].replace("glfw", "glx")  # That is its name for GLFW.
    # It also insists that the EGL device's number is among CUDA's, although the two are counted differently.
    variables = {"MUJOCO_GL": backend, "MUJOCO_EGL_DEVICE_ID": None, **_configuration(folder)}
    _silence_robosuite()
    try:
        with (
            environment(variables),
            _numba_cache(writable_folder("numba")),
            redirect_stdout(sys.stderr),
            warnings.catch_warnings(action="ignore"),
        ):
            module = importlib.import_module("libero.libero.envs")
            find_assets = getattr(sys.modules["libero.libero"], "get_assets_path", lambda: folder / "assets")
            assets = Path(find_assets())
    except Exception as error:
        raise UsageError(f"The LIBERO in {folder} cannot be imported ({error!r}). {INSTALL}") from error
    if not (assets / "scenes").is_dir():
        raise UsageError(
            f"LIBERO's meshes and textures are not in {assets}. Let it download them, which needs the "
            f"network and huggingface_hub, or link the assets folder of a LIBERO checkout into {folder}."
        )
    return module


def _configuration(folder: Path) -> dict[str, str]:
    """Returns the environment variables that point LIBERO to a configuration file, if the user has none.

    Without one, LIBERO prompts for input and writes to the home folder.
    """
    with suppress(OSError, RuntimeError):  # The home folder may be unreadable or unknown.
        if Path(os.environ.get("LIBERO_CONFIG_PATH", "~/.libero"), "config.yaml").expanduser().is_file():
            return {}
    names = {"bddl_files": "bddl_files", "init_states": "init_files", "datasets": "../datasets"}
    paths = {
        key: str(folder / name) for key, name in (names | {"assets": "assets", "benchmark_root": ""}).items()
    }
    file = writable_folder(f"libero-{hashlib.sha256(bytes(folder)).hexdigest()[:12]}") / "config.yaml"
    if not os.access(file, os.R_OK):
        write_cached(file, json.dumps(paths).encode())  # JSON is YAML too.
    if not os.access(file, os.R_OK):
        raise UsageError(
            f"LIBERO's settings cannot be written to {file.parent}. Set XDG_CACHE_HOME to a folder that you "
            "can write to."
        )
    return {"LIBERO_CONFIG_PATH": str(file.parent)}


def _silence_robosuite() -> None:
    """Gives robosuite a private settings module. Without one, it warns in each worker and logs to /tmp."""
    spec = importlib.util.find_spec("robosuite")
    if spec and spec.origin and not Path(spec.origin).with_name("macros_private.py").exists():
        private = types.ModuleType("robosuite.macros_private")
        vars(private).update(FILE_LOGGING_LEVEL=None)
        sys.modules.setdefault(private.__name__, private)


@contextmanager
def _numba_cache(folder: Path) -> Iterator[None]:
    """Has robosuite's functions cached in `folder`. numba refuses to define one that it cannot cache."""
    import numba

    before = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = before if before and is_writable(Path(before)) else str(folder)
    try:
        yield
    finally:
        numba.config.CACHE_DIR = before
