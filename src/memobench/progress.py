"""Progress bars and messages on stderr."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

from rich import progress
from rich.console import Console

LOG_EVERY = 30.0
"""Seconds between lines of progress where stderr is not a terminal, as in a batch job's log."""


class ProgressDisplay:
    """Shows `bars` on a terminal while it is entered. With `shown` false it prints nothing."""

    def __init__(self, shown: bool = True) -> None:
        self._console = Console(
            stderr=True, quiet=not shown, markup=False, emoji=False, highlight=False, soft_wrap=True
        )
        self._logged = time.monotonic()
        self.bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TextColumn("{task.fields[remark]}", markup=False),
            progress.TimeElapsedColumn(),
            progress.TimeRemainingColumn(),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
            speed_estimate_period=600,
            disable=not (shown and self._console.is_interactive),
        )

    def __enter__(self) -> Self:
        self.bars.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if not self.bars.disable:
            self.bars.stop()

    def say(self, message: str) -> None:
        """Prints a message above the bars."""
        self._console.print(message)

    def log(self, message: str) -> None:
        """Prints a line of progress where no bar is shown, at most once in `LOG_EVERY` seconds."""
        if self.bars.disable and time.monotonic() - self._logged >= LOG_EVERY:
            self._logged = time.monotonic()
            self.say(message)

    @contextmanager
    def bar(self, title: str) -> Iterator[Callable[[float, str], None]]:
        """Shows one bar. Yields a function that takes the fraction done, from 0 to 1, and a status text."""
        task = self.bars.add_task(title, total=1.0, remark="")

        def show(share: float, remark: str) -> None:
            self.bars.update(task, completed=share, remark=f"{share:.0%} {remark}")
            self.log(f"{title}: {share:.0%}. {remark}")

        with self:
            yield show
        self.bars.remove_task(task)
