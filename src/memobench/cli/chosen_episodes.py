"""Reads `eval --index`, and words the episodes that it has played."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from memobench.errors import UsageError

if TYPE_CHECKING:
    from memobench.results.run import Run


def parse_indices(text: str) -> list[int]:
    """Reads a list such as `0,4-7`. A range includes both its ends."""
    indices: list[int] = []
    for word in filter(str.strip, text.split(",")):
        match = re.fullmatch(r"\s*([0-9]{1,5})\s*(?:-\s*([0-9]{1,5})\s*)?", word)
        if match is None or not (found := range(int(match[1]), int(match[2] or match[1]) + 1)):
            raise UsageError(f"--index is {text!r:.80}. Give indices from 0 to 99999, as in 3 or 0,4-7.")
        indices = list(dict.fromkeys([*indices, *found]))
    return indices


def describe_chosen(run: "Run") -> Iterator[str]:
    """Yields a line for each episode and for each checkpoint that it reached, and then the run's notes."""
    for record in run.records:
        ending = record.failure_mode or "success"
        yield f"{record.task} {record.index}: {ending}" + (f". {record.error}" if record.error else "")
        for one in record.checkpoints:
            if one.step is not None:
                chose = f", chose {one.chosen}" if one.chosen else ""
                right = "" if one.outcome == "passed" else f", right was {' or '.join(one.expected)}"
                yield f"  {one.name} ({one.operation}): {one.outcome} at step {one.step}{chose}{right}"
    yield from run.notes
