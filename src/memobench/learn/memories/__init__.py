"""The built-in memories. Each is a small version of a published mechanism, or of a general kind of memory."""

import inspect

from memobench.errors import UsageError, option
from memobench.learn.memories.bank import BankMemory
from memobench.learn.memories.base import Memory
from memobench.learn.memories.episodic import EpisodicMemory
from memobench.learn.memories.frame_sampling import NoMemory, SampledFramesMemory, WindowMemory
from memobench.learn.memories.graph import GraphMemory
from memobench.learn.memories.keyframes import KeyframeMemory
from memobench.learn.memories.motion import MotionMemory
from memobench.learn.memories.oracle import OracleMemory
from memobench.learn.memories.recurrent import GruMemory, StateSpaceMemory
from memobench.learn.memories.symbolic import SymbolicMemory
from memobench.policies.python_policy import import_named_object

MEMORIES: dict[str, type[Memory]] = {
    "none": NoMemory,
    "window": WindowMemory,
    "frames": SampledFramesMemory,
    "bank": BankMemory,
    "motion": MotionMemory,
    "keyframes": KeyframeMemory,
    "gru": GruMemory,
    "ssm": StateSpaceMemory,
    "episodic": EpisodicMemory,
    "symbolic": SymbolicMemory,
    "graph": GraphMemory,
    "oracle": OracleMemory,
}


def memory_type(module: str) -> type[Memory]:
    """Returns the class for a name in `MEMORIES`, or imports the user's class for `py:module:Class`."""
    found = MEMORIES.get(module) or import_named_object(module)
    if not (inspect.isclass(found) and issubclass(found, Memory)):
        raise UsageError(
            f"{option('module', module)} is no subclass of memobench.learn.Memory. Name one that is."
        )
    return found
