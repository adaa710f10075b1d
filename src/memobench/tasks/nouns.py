"""Replaces nouns in English text, and keeps their number, their capitals and the article before them."""

import re
from collections.abc import Mapping

_DETERMINER = re.compile(
    r"\b(the|an?|each|every|any|no|this|its|another|other|same|one|first|second|last|left|middle|right)\s+$",
    re.IGNORECASE,
)
_AFTER_A_NOUN = "on|in|into|onto|to|from|of|at|by|under|with|that|which|and|or|is|was|has|mark|spot|pad"
_BEFORE_AN_OBJECT = "the|an?|it|them|your|any"


def plural(noun: str) -> str:
    if noun.endswith(("ch", "sh", "s", "x", "tomato", "potato", "mango", "chili")):
        return f"{noun}es"
    return f"{noun[:-1]}ies" if re.search("[^aeiou]y$", noun) else f"{noun}s"


def article(noun: str) -> str:
    return "an" if noun[0].lower() in "aeiou" else "a"


def mentions(text: str, noun: str) -> bool:
    """Returns whether the text has the noun, in the singular or the plural, as whole words."""
    return bool(re.search(_whole_words(f"{noun}|{plural(noun)}"), text, re.IGNORECASE))


class NounReplacer:
    """A function of a text that replaces some nouns. Format fields such as `{answer}` are left alone.

    Args:
        nouns: The new noun for each old one, both in the singular and in lower case.
    """

    def __init__(self, nouns: Mapping[str, str]) -> None:
        self._new = {**{plural(old): plural(new) for old, new in nouns.items()}, **nouns}
        longest_first = "|".join(sorted(self._new, key=len, reverse=True)).replace(" ", r"[\s_-]")
        pattern = rf"\{{\w[^{{}}\s]*\}}|(?P<article>\ban?\s+)?(?P<noun>{_whole_words(longest_first)})"
        self._pattern = re.compile(pattern, re.IGNORECASE)

    def __call__(self, text: str) -> str:
        return self._pattern.sub(self._replace, text) if self._new else text

    def _replace(self, found: re.Match[str]) -> str:
        old = found["noun"]
        new = old and self._new.get(re.sub(r"[\s_-]", " ", old.lower()))
        if not new or _is_verb(old, found.string[: found.start("noun")], found.string[found.end() :]):
            return found[0]
        before = re.sub("^an?", article(new), (found["article"] or "").lower())
        if old.isupper():
            return (before + new).upper()
        return (before.capitalize() if found[0][0].isupper() else before) + (
            new.capitalize() if old[0].isupper() else new
        )


def _whole_words(pattern: str) -> str:
    """Digits and underscores end a word too, as in the name `cup_1`."""
    return rf"(?<![^\W\d_])(?:{pattern})(?![^\W\d_])"


def _is_verb(word: str, before: str, after: str) -> bool:
    """Tells `you can see` and `do not block the lamp` from `the can` and `block 2`."""
    if _DETERMINER.search(before):
        return False
    if word.lower() == "can":
        verb_follows = re.match(rf"['’]t\b| (?!({_AFTER_A_NOUN})\b)[a-z]{{2}}", after, re.IGNORECASE)
        return bool(verb_follows or re.search(r"\b(you|it|they|we)\s+$", before, re.IGNORECASE))
    is_also_verb = word.lower() in ("block", "blocks", "jam", "jams", "butter", "sponge")
    after_adjective = re.search(r"\bthe \w+ $", before, re.IGNORECASE) and not word.endswith("s")
    return is_also_verb and not after_adjective and bool(re.match(rf" ({_BEFORE_AN_OBJECT})\b", after))
