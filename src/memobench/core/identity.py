"""What is known about which model a policy is, beyond its name, and the comparison of two such accounts."""

import hashlib
import re
from collections.abc import Iterable

import msgspec

from memobench.errors import UsageError, option

LABEL_ATTRIBUTE = "memobench_label"
MAX_LABEL = 200
MAX_NAMED = 3

# Both are searched for in the keys of a server's metadata, which are written in snake case.
NAMES_MODEL = re.compile(
    r"(?<![a-z])(checkpoint|ckpt|weights|digest|sha|hash|revision|label|model(\.?|.(id|name|path|dir))$)(?![a-z])"
)
_DESCRIBES_MODEL = re.compile(
    r"(?<![a-z])(model|policy|config|name|variant|version|run|exp|experiment|step|epoch|path|dir|tag|commit"
    r"|repo|adapter|lora|seed|action|observation|norm|unnorm)(?![a-z])"
)


class Identity(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The `identity` of `run.json`. Each dict holds digests, by the place where the value was found."""

    label: str | None = None
    """The user's own name for the model."""
    class_name: str | None = None
    """For a `Policy` object: the name that its runs had when all objects were named after their class."""
    weights: dict[str, str] = {}
    """The parameters of torch modules, and arrays that look learned."""
    arrays: dict[str, str] = {}
    """Other arrays, which do not suffice to tell a model."""
    attributes: dict[str, str] = {}
    """The numbers and strings of a policy that has weights. They may or may not affect what it does."""
    state: tuple[str, ...] = ()
    """The places whose values were seen to change in an episode. They are never compared."""
    server: dict[str, str] | None = None
    """The server's metadata, or None if none was obtained."""
    provisional: bool = False
    """True until a `py:` policy is loaded, since it may have a label of its own."""

    def joined(self, other: "Identity") -> "Identity":
        """Returns what two accounts of one model say together."""
        state = {*self.state, *other.state}

        def join(ours: dict[str, str], theirs: dict[str, str]) -> dict[str, str]:
            return {place: value for place, value in sorted((theirs | ours).items()) if place not in state}

        return Identity(
            label=self.label or other.label,
            class_name=self.class_name,
            weights=join(self.weights, other.weights),
            arrays=join(self.arrays, other.arrays),
            attributes=join(self.attributes, other.attributes),
            state=tuple(sorted(state)),
            server=other.server if self.server is None else self.server,
            provisional=self.provisional and other.provisional,
        )


def identity_difference(first: Identity | None, second: Identity | None) -> str | None:
    """Returns in words what shows that two policies are different models, or None if nothing does.

    Equal labels outweigh small arrays and a server's metadata, but not weights.
    """
    if first is None or second is None:
        return None
    if first.label != second.label and all(one.label or not one.provisional for one in (first, second)):
        return f"label ({first.label or 'none'} against {second.label or 'none'})"
    arrays = _changed(
        first.weights | first.arrays, second.weights | second.arrays, first.state + second.state
    )
    if weights := [place for place in arrays if place in first.weights or place in second.weights]:
        return f"the policy's weights ({_listed(weights)})"
    if first.label or second.label:
        return None
    if arrays:
        return f"what the policy holds ({_listed(arrays)})"
    keys = [
        k for k in _changed_metadata(first, second) if NAMES_MODEL.search(k) or _DESCRIBES_MODEL.search(k)
    ]
    return f"the server's metadata ({_listed(keys)})" if keys else None


def identity_doubt(first: Identity | None, second: Identity | None) -> str | None:
    """Returns in words why two policies with no `identity_difference` may still differ, or None."""
    if first is None or second is None:
        return "an earlier version of memobench stored no identity of the policy"
    if first.provisional or second.provisional:
        return None if first.label and first.label == second.label else "the policy's weights were not seen"
    if changed := unexplained_changes(first, second):
        return changed
    ours, theirs = (one.weights.keys() - {*first.state, *second.state} for one in (first, second))
    if first.label or (ours and ours == theirs):
        return None
    if first.server is None or second.server is None:
        return "neither the policy's weights nor a server's name for them could be compared"
    return None if any(map(NAMES_MODEL.search, first.server)) else "the server does not name its checkpoint"


def unexplained_changes(first: Identity, second: Identity) -> str | None:
    """Returns in words the differences that are too weak for `identity_difference`, or None."""
    held = (one.arrays | one.attributes for one in (first, second))
    if places := _changed(next(held), next(held), first.state + second.state):
        return f"the policy differs in {_listed(places)}"
    keys = _changed_metadata(first, second)
    return f"the server's metadata differs in {_listed(keys)}" if keys else None


def checked_label(label: object, name: str | None = None) -> str | None:
    """Returns a label without surrounding spaces. `name` is what an error calls it, if not the argument."""
    if label is None:
        return None
    if not (isinstance(label, str) and 0 < len(label.strip()) <= MAX_LABEL and label.strip().isprintable()):
        raise UsageError(
            f"{name or option('label')} is {label!r:.80}. "
            f"Give a line of 1 to {MAX_LABEL} characters that names the checkpoint."
        )
    return label.strip()


def digest(value: object) -> str:
    """Returns a short digest of the `repr` of a value."""
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]


def _changed(first: dict[str, str], second: dict[str, str], state: tuple[str, ...]) -> list[str]:
    return sorted(
        place for place in (first.keys() & second.keys()) - set(state) if first[place] != second[place]
    )


def _changed_metadata(first: Identity, second: Identity) -> list[str]:
    if first.server is None or second.server is None:
        return []
    return sorted({key for key, _ in first.server.items() ^ second.server.items()})


def _listed(places: Iterable[str]) -> str:
    names = list(places)
    return ", ".join(names[:MAX_NAMED]) + (f" and {len(names) - MAX_NAMED} more" * (len(names) > MAX_NAMED))
