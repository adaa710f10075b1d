"""Everything that a task file needs, in one import."""

from memobench.sim.fixtures import Bell, Cabinet, Microwave, Panel, Shelf, Stove, TouchPad, Turntable
from memobench.sim.handles import Button, Drawer, Item, Place
from memobench.tasks.deeds import Fetch, Open, Press, Put, Shut, counts
from memobench.tasks.events import Log
from memobench.tasks.script import Script
from memobench.tasks.shuffles import follow, shuffle
from memobench.tasks.task import task
from memobench.tasks.words import Operation

__all__ = [
    "Bell",
    "Button",
    "Cabinet",
    "Drawer",
    "Fetch",
    "Item",
    "Log",
    "Microwave",
    "Open",
    "Operation",
    "Panel",
    "Place",
    "Press",
    "Put",
    "Script",
    "Shelf",
    "Shut",
    "Stove",
    "TouchPad",
    "Turntable",
    "counts",
    "follow",
    "shuffle",
    "task",
]
