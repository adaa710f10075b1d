"""The public API for writing a task: everything that a task file imports. See docs/writing-tasks.md."""

from memobench.core.record import NOT_SHOWN
from memobench.core.taxonomy import Operation
from memobench.sim.closed_containers import Canisters, Hatch, Pantry
from memobench.sim.entities import Button, Drawer, Item, Place
from memobench.sim.fixtures import Bell, Cabinet, Microwave, Panel, Shelf, Stove, TouchPad, Turntable
from memobench.tasks.broken_parts import Hold
from memobench.tasks.custom.fixtures import CustomFixture
from memobench.tasks.custom.objects import CustomObject
from memobench.tasks.custom.shapes import Box, Cylinder, MeshFile, Sphere
from memobench.tasks.event_log import Log
from memobench.tasks.script import Script
from memobench.tasks.subtasks import Fetch, Open, Press, Put, Shut, counts
from memobench.tasks.swap_sequences import follow, shuffle
from memobench.tasks.task import task

__all__ = [
    "NOT_SHOWN",
    "Bell",
    "Box",
    "Button",
    "Cabinet",
    "Canisters",
    "CustomFixture",
    "CustomObject",
    "Cylinder",
    "Drawer",
    "Fetch",
    "Hatch",
    "Hold",
    "Item",
    "Log",
    "MeshFile",
    "Microwave",
    "Open",
    "Operation",
    "Panel",
    "Pantry",
    "Place",
    "Press",
    "Put",
    "Script",
    "Shelf",
    "Shut",
    "Sphere",
    "Stove",
    "TouchPad",
    "Turntable",
    "counts",
    "follow",
    "shuffle",
    "task",
]
