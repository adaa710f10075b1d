"""The built-in memories. Each is a small version of a published mechanism, or of a general kind of memory."""

import inspect

from memobench.errors import UsageError, option
from memobench.learn.memories.bank import BankMemory
from memobench.learn.memories.base import Memory
from memobench.learn.memories.cell_bank import CellBankMemory
from memobench.learn.memories.cell_recurrent import CellGruMemory, CellStateSpaceMemory
from memobench.learn.memories.changes_only import (
    EpisodicChangesMemory,
    KeyframeChangesMemory,
    SampledChangesMemory,
    WindowChangesMemory,
)
from memobench.learn.memories.episodic import EpisodicMemory
from memobench.learn.memories.frame_sampling import NoMemory, SampledFramesMemory, WindowMemory
from memobench.learn.memories.graph import GraphMemory
from memobench.learn.memories.keyframes import KeyframeMemory
from memobench.learn.memories.motion import MotionMemory, ShortMotionMemory
from memobench.learn.memories.oracle import OracleMemory
from memobench.learn.memories.recurrent import GruMemory, StateSpaceMemory
from memobench.learn.memories.symbolic import SymbolicMemory
from memobench.policies.python_policy import import_named_object

MEMORIES: dict[str, type[Memory]] = {
    "none": NoMemory,
    "window": WindowChangesMemory,
    "frames": SampledChangesMemory,
    "bank": CellBankMemory,
    "motion": MotionMemory,
    "keyframes": KeyframeChangesMemory,
    "gru": CellGruMemory,
    "ssm": CellStateSpaceMemory,
    "episodic": EpisodicChangesMemory,
    "symbolic": SymbolicMemory,
    "graph": GraphMemory,
    "oracle": OracleMemory,
}
_SUPERSEDED: dict[tuple[str, int | None], type[Memory]] = {
    ("window", 1): WindowMemory,
    ("frames", 1): SampledFramesMemory,
    ("keyframes", 1): KeyframeMemory,
    ("episodic", 1): EpisodicMemory,
    ("bank", 1): BankMemory,
    ("motion", 1): ShortMotionMemory,
    ("gru", 1): GruMemory,
    ("ssm", 1): StateSpaceMemory,
}
"""The earlier architectures, by name and number. They serve the policies that were stored with them."""


def memory_type(module: str, architecture: int | None = None) -> type[Memory]:
    """Returns the class for a name in `MEMORIES`, or imports the user's class for `py:module:Class`.

    `architecture` picks a version of a built-in memory. The default is the latest.
    """
    found = _SUPERSEDED.get((module, architecture)) or MEMORIES.get(module) or import_named_object(module)
    if not (inspect.isclass(found) and issubclass(found, Memory)):
        raise UsageError(
            f"{option('module', module)} is no subclass of memobench.learn.Memory. Name one that is."
        )
    return found
