"""Parses the bracketed lists of BDDL, and keeps the line and column of each for messages."""

import re
from dataclasses import dataclass, field
from functools import partial

from memobench.envs.libero.text_files import MAX_DEPTH, TaskFileError


@dataclass
class BddlNode:
    """A word or, where `word` is None, a list."""

    place: str
    word: str | None = None
    items: list["BddlNode"] = field(default_factory=list)

    @property
    def head(self) -> str | None:
        """The first word of a list."""
        return self.items[0].word if self.items else None

    def __str__(self) -> str:
        return f"({' '.join(map(str, self.items))})" if self.word is None else self.word


def read_list(text: str, file: object) -> BddlNode:
    """Returns the one top-level list. As in LIBERO, words are lower-cased and `;` starts a comment."""
    error = partial(TaskFileError, file)
    top = BddlNode("")
    open_lists = [top]
    for number, line in enumerate(text.split("\n"), 1):
        for token in re.finditer(r"[()]|[^\s()]+", line.partition(";")[0]):
            place, word = f"line {number}, column {token.start() + 1}", token[0].lower()
            if word == ")":
                if open_lists.pop() is top:
                    raise error(place, "This bracket closes nothing. Remove it, or an earlier one.")
                continue
            node = BddlNode(place, None if word == "(" else word)
            if open_lists[-1] is top and (top.items or word != "("):
                raise error(
                    place,
                    f"{token[0]!r:.40} stands outside (define ...). Check the brackets before it, or make "
                    "it a comment with a semicolon.",
                )
            open_lists[-1].items.append(node)
            if word == "(":
                if len(open_lists) > MAX_DEPTH:
                    raise error(place, f"Brackets nest more than {MAX_DEPTH} deep. Flatten them.")
                open_lists.append(node)
    if len(open_lists) > 1:
        raise error(_unclosed(open_lists[1:]).place, "This bracket is never closed. Close it.")
    if not top.items:
        raise error("line 1", "The file is empty. Write the task in it, as (define (problem ...) ...).")
    return top.items[0]


def _unclosed(open_lists: list[BddlNode]) -> BddlNode:
    """Returns the list that most likely lacks its closing bracket.

    An unclosed section takes in the next section and the file's last bracket, so only the outermost list
    seems to be open.
    """
    last = open_lists[-1].items[-1:] if len(open_lists) == 1 else []
    swallowed = [i for node in last for i in node.items if i.head in (":init", ":goal")]
    return last[0] if swallowed else open_lists[-1]
