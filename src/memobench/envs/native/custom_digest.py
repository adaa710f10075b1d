"""A digest of the custom objects and fixtures of a task, by which runs notice that a mesh has changed."""

import hashlib
import random
from collections.abc import Hashable
from contextlib import suppress
from functools import lru_cache, partial
from itertools import product

import msgspec

from memobench.core.scene import Body
from memobench.core.taxonomy import LEVELS
from memobench.tasks.basic_script import ScriptCutShort
from memobench.tasks.custom.shapes import mesh_file_stamps
from memobench.tasks.episode_spec import Act, Watch
from memobench.tasks.script import Script
from memobench.tasks.task import Task

_SCENES = 100
"""How many tables of each level are laid, since a task may draw its objects from a pool."""


class _TableOnlyScript(Script):
    """Stops a task function once the table is laid."""

    def _begin(self, segment: Watch | Act) -> None:
        raise ScriptCutShort


def custom_digest(task: Task) -> str | None:
    """Returns a digest of the shapes, textures and masses that the task's user gave, or None for none."""
    if task._built_in:
        return None
    return _digest(task, mesh_file_stamps())


@lru_cache(maxsize=256)
def _digest(task: Task, stamps: Hashable) -> str | None:
    """`stamps` makes this run again after a file has changed, since a task function may then read it anew."""
    bodies = set[Body]()
    for level, scene in product(LEVELS, range(_SCENES)):
        script = _TableOnlyScript(level, f"digest {scene}", partial(_draw, random.Random(scene)))
        script._prepare(task.continuing, None, task._built_in)
        # A fault is reported, with its line, if an episode that has it is planned.
        with suppress(ScriptCutShort, Exception):
            task.write(script)
        bodies.update(body for body in script._bodies.values() if body.custom)
    digests = sorted(hashlib.sha256(msgspec.json.encode(body)).digest() for body in bodies)
    return hashlib.sha256(b"".join(digests)).hexdigest()[:12] if digests else None


def _draw(rng: random.Random, call: int, count: int) -> int:
    return rng.randrange(count)
