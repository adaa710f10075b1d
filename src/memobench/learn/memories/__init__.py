"""The memories that `--module` names. Each is a small version of a published mechanism, or of a kind."""

import inspect
import pkgutil

from memobench.errors import UsageError
from memobench.learn.memories.base import Memory
from memobench.policies.python_policy import find_python

_HOMES = {
    "none": "frame_sampling:NoMemory",
    "window": "frame_sampling:WindowMemory",
    "frames": "frame_sampling:SampledFramesMemory",
    "bank": "bank:BankMemory",
    "motion": "motion:MotionMemory",
    "keyframes": "keyframes:KeyframeMemory",
    "gru": "recurrent:GruMemory",
    "ssm": "recurrent:StateSpaceMemory",
    "episodic": "episodic:EpisodicMemory",
    "symbolic": "symbolic:SymbolicMemory",
    "graph": "graph:GraphMemory",
    "oracle": "oracle:OracleMemory",
}


def memory_type(module: str) -> type[Memory]:
    found = pkgutil.resolve_name(f"{__name__}.{_HOMES[module]}") if module in _HOMES else find_python(module)
    if not (inspect.isclass(found) and issubclass(found, Memory)):
        raise UsageError(f"--module {module} is no subclass of memobench.learn.Memory. Name one that is.")
    return found
