"""The fixed sets of names: task families, memory operations, levels, splits and granularities."""

import fnmatch
import re
from typing import Literal, get_args

Family = Literal["temporal", "spatial", "object", "procedural"]
Operation = Literal["storage", "update", "compression"]
Level = Literal["easy", "standard", "hard"]
Split = Literal["train", "val", "test"]
Granularity = Literal["coarse", "medium", "fine"]

FAMILIES: tuple[Family, ...] = get_args(Family)
OPERATIONS: tuple[Operation, ...] = get_args(Operation)
LEVELS: tuple[Level, ...] = get_args(Level)
SPLITS: tuple[Split, ...] = get_args(Split)
GRANULARITIES: tuple[Granularity, ...] = get_args(Granularity)


def split_version(word: str) -> tuple[str, int | None]:
    """Splits a word of a task selector, such as `lamp-order@1`, into its pattern and any version."""
    match = re.fullmatch(r"(.+)@([0-9]{1,9})", word)
    return (match[1], int(match[2])) if match else (word, None)


def selects(pattern: str, name: str, family: Family) -> bool:
    """Returns whether a lower-case pattern (a glob, a family or `all`) selects the given task."""
    return pattern in (family, "all") or fnmatch.fnmatchcase(name, pattern)


MAX_TWINS = 5
"""The most episodes that can share a scene."""
