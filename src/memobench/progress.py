"""What a training says on stderr while it goes on."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from memobench.runner.run_progress import LOG_EVERY, plain_console


class ProgressDisplay:
    def __init__(self, shown: bool) -> None:
        self._console = plain_console(shown)
        self._live = shown and self._console.is_interactive

    def say(self, message: str) -> None:
        self._console.print(message)

    @contextmanager
    def bar(self, title: str) -> Iterator[Callable[[float, str], None]]:
        """Yields a function of the share that is done and a remark. A log gets a line now and then."""
        bars = Progress(
            TextColumn(title), BarColumn(), TaskProgressColumn(), TimeRemainingColumn(),
            TextColumn("{task.description}", markup=False), console=self._console, transient=True,
            redirect_stdout=False, refresh_per_second=4,
        )  # fmt: skip
        task, logged = bars.add_task("", total=1.0), time.monotonic()

        def show(share: float, remark: str) -> None:
            nonlocal logged
            bars.update(task, completed=share, description=remark)
            if not self._live and time.monotonic() - logged >= LOG_EVERY:
                logged = time.monotonic()
                self.say(f"{title}: {share:.0%}. {remark}")

        if self._live:
            bars.start()
        try:
            yield show
        finally:
            if self._live:
                bars.stop()
