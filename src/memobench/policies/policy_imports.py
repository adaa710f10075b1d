"""Lets a policy import the modules in its folder, without letting those replace anybody else's imports.

Python puts a script's folder first on `sys.path`. A stray `av.py` or `glfw.py` there would then be imported
by memobench and by every library. So the folder goes last, and comes first only for the policy's own code.
"""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from itertools import takewhile
from pathlib import Path
from types import FrameType, ModuleType

_MACHINERY = ("importlib", "_frozen_importlib")


def import_from_folder(module: str, folder: Path) -> ModuleType:
    """Imports a module from `folder`, or else from the Python path."""
    if str(folder) not in sys.path:
        sys.meta_path.insert(0, _SiblingFinder(folder))
        sys.path.append(str(folder))
    importlib.invalidate_caches()
    return importlib.import_module(module)


class _SiblingFinder:
    """Finds a top-level module in the folder, if `import_from_folder` or a module from there asks for it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._original_path = set(sys.path)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if path is not None or str(self._folder) not in sys.path or not self._asked_by_policy():
            return None
        # What the policy has itself put at the front of the path stays ahead of its folder.
        ahead = takewhile(lambda entry: entry not in self._original_path, sys.path)
        spec = PathFinder.find_spec(name, [*ahead, str(self._folder)])
        return spec if spec and spec.origin else None  # A folder with no `__init__.py` hides no package.

    def _asked_by_policy(self) -> bool:
        frame: FrameType | None = sys._getframe(2)  # The caller of `find_spec`.
        while frame and str(frame.f_globals.get("__name__")).partition(".")[0] in _MACHINERY:
            frame = frame.f_back
        if frame is None:
            return False
        if frame.f_code is import_from_folder.__code__:
            return bool(frame.f_locals["folder"] == self._folder)
        # Comparing the name too leaves out the packages of a virtual environment inside the folder.
        top = str(frame.f_globals.get("__name__")).partition(".")[0]
        file = Path(frame.f_code.co_filename)
        return top != "memobench" and (
            file == self._folder / f"{top}.py" or self._folder / top in file.parents
        )
