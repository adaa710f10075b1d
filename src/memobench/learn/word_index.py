"""Words as numbers."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

PHRASE_WORDS = 8
TEXT_WORDS = 256
COMMON_SHARE = 0.6


def split_words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())[:TEXT_WORDS]


def common_words(scenes: Iterable[tuple[str, Iterable[str]]]) -> tuple[str, ...]:
    """Those that most scenes of some task use, from each scene's task and texts.

    Only these get a learned meaning. The rest, such as the names of the items that a scene drew by lot, can
    be matched with each other and nothing more, so a network cannot tell training scenes apart by them.
    """
    uses, totals = defaultdict[str, Counter[str]](Counter), Counter[str]()
    for task, texts in scenes:
        uses[task].update({word for text in set(texts) for word in split_words(text)})
        totals[task] += 1
    return tuple(
        sorted({word for task in uses for word, n in uses[task].items() if n >= COMMON_SHARE * totals[task]})
    )


class WordIndex:
    """Numbers words and phrases from 1, as it meets them. The common words come first."""

    def __init__(self, common: Sequence[str]) -> None:
        self._words = {word: number for number, word in enumerate(common, 1)}
        self._phrases = {"": 0}
        self._table = torch.zeros(1, PHRASE_WORDS, dtype=torch.long)
        self._texts: dict[str, list[int]] = {}

    def words(self, text: str) -> list[int]:
        if text not in self._texts:
            self._texts[text] = [
                self._words.setdefault(word, len(self._words) + 1) for word in split_words(text)
            ]
        return self._texts[text]

    def phrase(self, text: str) -> int:
        return self._phrases.setdefault(text, len(self._phrases))

    @property
    def table(self) -> Tensor:
        """[phrases, PHRASE_WORDS]: the words of each phrase, and then zeros."""
        if new := list(self._phrases)[len(self._table) :]:
            rows = [(self.words(text) + [0] * PHRASE_WORDS)[:PHRASE_WORDS] for text in new]
            self._table = torch.cat([self._table, torch.tensor(rows)])
        return self._table
