"""The wordings of an instruction, and which of them a scene uses. `wordings.txt` has the built-in ones."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files

from memobench.core.look import Variation
from memobench.errors import BenchmarkError

_NAME_WORD = r"(?!(?:the|that|where)\b)[\w-]+"
_NAME = rf"{_NAME_WORD}(?: {_NAME_WORD}){{0,3}}"
"""What a field matches: a name, and never a clause."""


@dataclass(frozen=True)
class Wordings:
    """The ways to say one instruction, which all mean the same."""

    seen: tuple[str, ...]
    """Those that training scenes draw from. The first is the instruction itself, which `plain` uses."""
    held_out: tuple[str, ...] = ()

    @classmethod
    def given(cls, instruction: str, seen: Sequence[str], held_out: Sequence[str]) -> "Wordings":
        """Returns the wordings that a task gives. Raises `BenchmarkError` unless they are distinct texts."""
        for name, texts in (("seen", seen), ("held_out", held_out)):
            if not isinstance(texts, list | tuple) or not all(
                isinstance(t, str) and t.strip() for t in texts
            ):
                raise BenchmarkError(f"`{name}` is {texts!r:.200}. Give a list of sentences.")
        trained_on = {_words(text) for text in (instruction, *seen)}
        if repeated := [text for text in held_out if _words(text) in trained_on]:
            raise BenchmarkError(
                f"The wording {repeated[0]!r} is in `held_out`, but training scenes have it too. Reword it."
            )
        return cls(tuple(dict.fromkeys((instruction, *seen))), tuple(held_out))

    def filled(self, fields: Mapping[str, str]) -> "Wordings":
        seen, held_out = ([text.format_map(fields) for text in each] for each in (self.seen, self.held_out))
        return Wordings(tuple(seen), tuple(held_out))

    def of_scene(self, variation: Variation, scene_seed: str) -> str:
        """Returns the wording that a scene uses. Without a held-out one, `unseen` leaves it as it is.

        One draw serves the whole scene. So an instruction that comes twice is worded alike, and a wording
        tells nothing about the history or about how far the episode has got.
        """
        if "wordings" in variation.unseen and self.held_out:
            choices = self.held_out
        elif variation.varied:
            choices = self.seen
        else:
            return self.seen[0]
        return choices[int(variation.rng(scene_seed, "wording").random() * len(choices))]


@cache
def templates() -> dict[str, Wordings]:
    """Returns the built-in wordings with their fields unfilled, by the instruction that a task writes."""
    found = {}
    for block in files(__package__).joinpath("wordings.txt").read_text("utf-8").split("\n\n"):
        instruction, *others = block.strip().splitlines()
        if not instruction.startswith("#"):
            texts: dict[str, list[str]] = {"seen": [instruction], "held out": []}
            for kind, _, text in (line.partition(": ") for line in others):
                texts[kind].append(text)
            found[instruction] = Wordings(tuple(texts["seen"]), tuple(texts["held out"]))
    return found


@cache
def pattern(template: str) -> re.Pattern[str]:
    """Returns the pattern of the texts that a template can give, with a named group for each field."""
    parts = re.split(r"\{(\w+)\}", template)
    fields = parts[1::2]
    parts[::2] = map(re.escape, parts[::2])
    parts[1::2] = [
        f"(?P={name})" if name in fields[:n] else f"(?P<{name}>{'in|on' if name == 'on' else _NAME})"
        for n, name in enumerate(fields)
    ]
    return re.compile("".join(parts))


@lru_cache(maxsize=4096)
def built_in_wordings(instruction: str) -> Wordings:
    """Returns the wordings of an instruction of a built-in task."""
    for template, wordings in templates().items():
        if match := pattern(template).fullmatch(instruction):
            return wordings.filled(match.groupdict())
    raise BenchmarkError(f"The instruction {instruction!r} has no wordings. Add it to tasks/wordings.txt.")


@lru_cache(maxsize=4096)
def drawn_among(text: str) -> tuple[str, ...]:
    """For a built-in wording that only `varied` gives, returns all its seen ones without their fields."""
    for wordings in templates().values():
        if any(pattern(other).fullmatch(text) for other in wordings.seen[1:]):
            return tuple(re.sub(r"\{\w+\}", "", each) for each in wordings.seen)
    return ()


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", text.lower()))
