"""The memories that `--module` names. Each is a small version of a published mechanism, or of a kind."""

import inspect
import pkgutil

from memobench.errors import UsageError
from memobench.learn.memories.base import Memory
from memobench.policies.python_policy import find_python

_HOMES = {
    "none": "frame_sampling:NoMemory",
    "window": "frame_sampling:Window",
    "frames": "frame_sampling:SampledFrames",
    "bank": "bank:Bank",
    "motion": "motion:Motion",
    "keyframes": "keyframes:Keyframes",
    "gru": "recurrent:Gru",
    "ssm": "recurrent:StateSpace",
    "episodic": "episodic:Episodic",
    "symbolic": "symbolic:Symbolic",
    "graph": "graph:Graph",
    "oracle": "oracle:Oracle",
}


def memory_type(module: str) -> type[Memory]:
    found = pkgutil.resolve_name(f"{__name__}.{_HOMES[module]}") if module in _HOMES else find_python(module)
    if not (inspect.isclass(found) and issubclass(found, Memory)):
        raise UsageError(f"--module {module} is no subclass of memobench.learn.Memory. Name one that is.")
    return found
