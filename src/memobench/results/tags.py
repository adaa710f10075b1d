"""A run's tags: the user's own words for it, such as its method, training seed and training step."""

import re
from collections.abc import Iterable, Mapping
from numbers import Real

from memobench.errors import UsageError, option

MAX_TAGS = 32
MAX_VALUE_LENGTH = 200
KEY = r"[A-Za-z][A-Za-z0-9_.-]{0,63}"

TagValue = str | int | float


def checked_tags(tags: Mapping[str, TagValue] | None) -> dict[str, str]:
    """Returns tags as a run stores them: keys in lower case and in order, and values as text."""
    if tags is not None and not isinstance(tags, Mapping):
        raise UsageError(f"`tags` is {tags!r}. Give a dict, such as {{'method': 'window', 'seed': 0}}.")
    return _checked((tags or {}).items())


def parse_tags(words: Iterable[str]) -> dict[str, str]:
    """Returns the tags in the values of `--tag`. Each value is KEY=VALUE, or several with commas between."""
    pairs = []
    for word in words:
        for part in re.split(rf",\s*(?={KEY}\s*=)", word):
            key, equals, value = part.partition("=")
            if not equals:
                raise UsageError(f"{option('tag')} is {part!r}. Give KEY=VALUE, such as seed=0.")
            pairs.append((key, value))
    return _checked(pairs)


def _checked(pairs: Iterable[tuple[object, object]]) -> dict[str, str]:
    tags: dict[str, str] = {}
    for given, value in pairs:
        if not isinstance(given, str) or not re.fullmatch(KEY, key := given.strip().lower()):
            raise UsageError(
                f"A tag's key is {given!r}. Give up to 64 letters, digits, '_', '.' and '-', "
                "starting with a letter."
            )
        text = str(value).strip() if isinstance(value, str | Real) else ""
        if not (0 < len(text) <= MAX_VALUE_LENGTH and text.isprintable()):
            raise UsageError(
                f"The tag {key} is {repr(value)[:60]}. Give a number, or one line of 1 to "
                f"{MAX_VALUE_LENGTH} characters. If it comes from a variable, check that this is set."
            )
        if tags.setdefault(key, text) != text:
            raise UsageError(f"The tag {key} is given twice, as {tags[key]} and as {text}. Give it once.")
        if len(tags) > MAX_TAGS:
            raise UsageError(f"There are more than {MAX_TAGS} tags. Give fewer.")
    return dict(sorted(tags.items()))
