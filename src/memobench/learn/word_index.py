"""Splits texts into words, and gives words and phrases integer ids."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from memobench.tasks.wordings import drawn_among

MAX_PHRASE_WORDS = 8
MAX_TEXT_WORDS = 256
COMMON_SHARE = 0.6


def split_words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())[:MAX_TEXT_WORDS]


def common_words(scenes: Iterable[tuple[str, Iterable[str]]]) -> tuple[str, ...]:
    """Returns the words that most scenes of some task use, given each scene's task name and texts.

    Only these get an embedding of their own. Other words, such as the names of a scene's randomly drawn
    items, can only be matched with each other, so a network cannot tell training scenes apart by them.
    The words of a built-in instruction's seen wordings all count, though a scene has only one wording.
    """
    uses, totals = defaultdict[str, Counter[str]](Counter), Counter[str]()
    wordings = set[str]()
    for task, texts in scenes:
        distinct = set(texts)
        uses[task].update({word for text in distinct for word in split_words(text)})
        wordings.update(*map(drawn_among, distinct))
        totals[task] += 1
    common = {word for task in uses for word, n in uses[task].items() if n >= COMMON_SHARE * totals[task]}
    return tuple(sorted(common.union(*map(split_words, wordings))))


class WordIndex:
    """Numbers words and phrases from 1, in the order in which they are first seen, the common words first.

    A phrase is a short text that names a token, such as an object's name. Id 0 is padding.
    """

    def __init__(self, common: Sequence[str]) -> None:
        self._words = {word: number for number, word in enumerate(common, 1)}
        self._phrases = {"": 0}
        self._table = torch.zeros(1, MAX_PHRASE_WORDS, dtype=torch.long)
        self._texts: dict[str, list[int]] = {}

    def word_ids(self, text: str) -> list[int]:
        if text not in self._texts:
            self._texts[text] = [self._words.setdefault(w, len(self._words) + 1) for w in split_words(text)]
        return self._texts[text]

    def phrase_id(self, text: str) -> int:
        return self._phrases.setdefault(text, len(self._phrases))

    @property
    def phrase_words(self) -> Tensor:
        """The word ids of each phrase so far, [phrases, MAX_PHRASE_WORDS], padded with zeros."""
        if new := list(self._phrases)[len(self._table) :]:
            rows = [(self.word_ids(text) + [0] * MAX_PHRASE_WORDS)[:MAX_PHRASE_WORDS] for text in new]
            self._table = torch.cat([self._table, torch.tensor(rows)])
        return self._table
