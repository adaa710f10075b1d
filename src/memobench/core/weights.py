"""Finds the torch modules and arrays that a Python object holds, and digests them.

It imports neither torch nor JAX, since an object can hold their arrays only once they are imported.
"""

import functools
import hashlib
import inspect
import sys
import sysconfig
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from memobench.core.policy import Policy

SAMPLE = 1 << 18
"""Of a larger array, about this many evenly spaced numbers are read. Training changes nearly all."""
MIN_DISTINCT = 32
"""An array with more distinct floats than this looks learned, unlike a fixed action or a mean and scale."""
MAX_DEPTH, MAX_OBJECTS = 12, 50_000
MAX_PLACE_DEPTH, MAX_KEYS = 3, 32
"""Arrays that lie deeper than this, in a list, or in a dict with more keys, share a place and a digest."""
PARAMETERS = "parameters()"
"""The end of the place of a torch module's parameters."""

_PLAIN = (str, bytes, int, float, type(None), np.generic, type, ModuleType)
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


class Held(NamedTuple):
    """Digests by place, such as `model.parameters()` or `params.encoder`."""

    weights: dict[str, str]
    arrays: dict[str, str]


class _Place(NamedTuple):
    names: tuple[str, ...] = ()
    closed: bool = False

    def child(self, name: str | None) -> "_Place":
        if name is None or self.closed or len(self.names) == MAX_PLACE_DEPTH:
            return _Place(self.names, True)
        return _Place((*self.names, name[:40]))


def digest_held(policy: Policy) -> Held:
    """Digests what a policy reaches through its attributes, its closures and the globals that it names."""
    hashes: defaultdict[str, Any] = defaultdict(hashlib.sha256)
    learned = set()
    for place, array in _arrays(policy):
        with suppress(Exception):  # A sparse, sharded or donated array cannot be read, and is left out.
            description, sample = _sample(array)
            hashes[place].update(description.encode() + sample.tobytes())
            floats = "float" in description
            if place.endswith(PARAMETERS) or (floats and len(np.unique(sample[:4096])) > MIN_DISTINCT):
                learned.add(place)
    held = Held({}, {})
    for place in sorted(hashes):
        (held.weights if place in learned else held.arrays)[place] = hashes[place].hexdigest()[:12]
    return held


def _sample(array: Any) -> tuple[str, np.ndarray[Any, Any]]:
    """Returns an array's type and shape in words, and some or all of its numbers, whatever its device."""
    flat = array.reshape(-1)
    sample = flat[:: len(flat) // SAMPLE | 1]
    if _is(array, "torch", "Tensor"):
        sample = sample.detach().cpu()
        sample = sample.float() if sample.is_floating_point() and sample.element_size() < 4 else sample
    if (numbers := np.asarray(sample)).dtype.hasobject:
        raise TypeError("The bytes of an array of objects are addresses.")
    return f"{array.dtype}{tuple(array.shape)}", numbers


def _arrays(policy: Policy) -> Iterator[tuple[str, Any]]:
    queue: deque[tuple[_Place, Any, int]] = deque([(_Place(), policy, 0)])
    seen: dict[int, object] = {}
    while queue and len(seen) < MAX_OBJECTS:
        place, value, depth = queue.popleft()
        if _is(value, "numpy", "ndarray") or _is(value, "torch", "Tensor") or _is(value, "jax", "Array"):
            yield ".".join(place.names), value
        elif id(value) not in seen and depth < MAX_DEPTH:
            seen[id(value)] = value
            with suppress(Exception):  # Any object may be met here, and some raise when they are looked at.
                if _is(value, "torch.nn", "Module"):
                    for kind, tensors in ((PARAMETERS, value.parameters()), ("buffers()", value.buffers())):
                        yield from ((".".join((*place.names, kind)), tensor) for tensor in tensors)
                queue.extend(
                    (place.child(name), member, depth + 1)
                    for name, member in list(_members(value))
                    if not issubclass(type(member), _PLAIN)
                )


def _is(value: object, module: str, name: str) -> bool:
    return isinstance(kind := getattr(sys.modules.get(module), name, None), type) and isinstance(value, kind)


def _members(value: Any) -> Iterable[tuple[str | None, object]]:
    """Returns what an object refers to, each with its name if that is worth keeping."""
    if isinstance(value, dict):
        named = len(value) <= MAX_KEYS
        return ((key if named and isinstance(key, str) else None, item) for key, item in value.items())
    if isinstance(value, list | tuple | deque):
        return ((None, item) for item in value)
    if isinstance(value, functools.partial):
        return [("func", value.func), ("args", value.args), *value.keywords.items()]
    if isinstance(value, MethodType):
        return [("self", value.__self__), *_members(value.__func__)]
    if isinstance(value, FunctionType):
        return _function_members(value, not value.__code__.co_filename.startswith(_LIBRARIES))
    package = type(value).__module__.partition(".")[0]
    if isinstance(value, Policy):
        return [*_attributes(value), *_class_members(type(value))]
    if package == "memobench" or package in sys.stdlib_module_names - {"types", "argparse", "__main__"}:
        return ()
    return () if _is(value, "torch.optim", "Optimizer") else _attributes(value)


def _attributes(value: object) -> Iterator[tuple[str, object]]:
    is_module = _is(value, "torch.nn", "Module")
    if not is_module or isinstance(value, Policy):
        for name, member in getattr(value, "__dict__", {}).items():
            if not (is_module and name in ("_parameters", "_buffers", "_modules")):
                yield name, member
    for kind in type(value).__mro__:
        for name, slot in vars(kind).items():
            if isinstance(slot, MemberDescriptorType) and not name.startswith("__") and hasattr(value, name):
                yield name, getattr(value, name)


def _class_members(policy_type: type) -> Iterator[tuple[str, object]]:
    for kind in policy_type.__mro__:
        if issubclass(kind, Policy) and not kind.__module__.startswith("memobench."):
            for name, member in vars(kind).items():
                if isinstance(member, FunctionType):
                    found = _function_members(inspect.unwrap(member), with_globals=True)
                    yield from ((f"{name}:{inner}", item) for inner, item in found)
                elif not name.startswith("__"):
                    yield f"{kind.__name__}:{name}", member


def _function_members(function: FunctionType, with_globals: bool) -> Iterator[tuple[str, object]]:
    yield "defaults", (function.__defaults__, function.__kwdefaults__)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The variable is not set yet.
            yield name, cell.cell_contents
    if with_globals and not str(function.__module__).startswith("memobench."):
        for name in sorted(_names(function.__code__) & function.__globals__.keys()):
            yield name, function.__globals__[name]


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(c) for c in code.co_consts if isinstance(c, CodeType)))
