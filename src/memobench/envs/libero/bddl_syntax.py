"""The bracketed lists that BDDL is written in, each with its place in the file."""

import re
from dataclasses import dataclass, field

from memobench.envs.libero.text_files import MAX_DEPTH, TaskFileError


@dataclass
class Node:
    """A word or, where `word` is None, a list."""

    place: str
    word: str | None = None
    items: list["Node"] = field(default_factory=list)

    @property
    def head(self) -> str | None:
        """The word that a list opens with."""
        return self.items[0].word if self.items else None

    def __str__(self) -> str:
        return f"({' '.join(map(str, self.items))})" if self.word is None else self.word


def read_list(text: str, file: object) -> Node:
    """The one list in `text`. As in LIBERO, words are in lower case and a semicolon opens a comment."""
    top = Node("")
    open_lists = [top]
    for number, line in enumerate(text.split("\n"), 1):
        for token in re.finditer(r"[()]|[^\s()]+", line.partition(";")[0]):
            place, word = f"line {number}, column {token.start() + 1}", token[0].lower()
            if word == ")":
                if open_lists.pop() is top:
                    raise TaskFileError(
                        file, place, "This bracket closes nothing. Remove it, or an earlier one."
                    )
                continue
            node = Node(place, None if word == "(" else word)
            if open_lists[-1] is top and (top.items or word != "("):
                raise TaskFileError(
                    file,
                    place,
                    f"{token[0]!r:.40} stands outside (define ...). Check the brackets before it, or make "
                    "it a comment with a semicolon.",
                )
            open_lists[-1].items.append(node)
            if word == "(":
                if len(open_lists) > MAX_DEPTH:
                    raise TaskFileError(
                        file, place, f"Brackets nest more than {MAX_DEPTH} deep. Flatten them."
                    )
                open_lists.append(node)
    if len(open_lists) > 1:
        raise TaskFileError(file, _unclosed(open_lists[1:]).place, "This bracket is never closed. Close it.")
    if not top.items:
        raise TaskFileError(
            file, "line 1", "The file is empty. Write the task in it, as (define (problem ...) ...)."
        )
    return top.items[0]


def _unclosed(open_lists: list[Node]) -> Node:
    """A section that lacks its bracket swallows the next, and is closed by that of the whole file."""
    last = open_lists[-1].items[-1:] if len(open_lists) == 1 else []
    swallowed = [i for node in last for i in node.items if i.head in (":init", ":goal")]
    return last[0] if swallowed else open_lists[-1]
