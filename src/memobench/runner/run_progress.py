"""What a run says on stderr while it goes on."""

import time
from collections import Counter
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

from memobench.results.plan import Plan
from memobench.runner.job import Scored
from memobench.runner.scheduler import Retry

LOG_EVERY = 30.0
"""Seconds between lines of progress where stderr is not a terminal, as in a batch job's log."""
MAX_TASK_BARS = 12


def plain_console(shown: bool) -> Console:
    """On stderr. A user's text stays text."""
    return Console(stderr=True, quiet=not shown, markup=False, emoji=False, highlight=False, soft_wrap=True)


class RunProgress:
    """A bar for the run and one for each task under way; then a line on where the time went."""

    def __init__(self, plan: Plan, done: Counter[str], shown: bool) -> None:
        self._console = plain_console(shown)
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TimeRemainingColumn(),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
            speed_estimate_period=600,
            disable=not (shown and self._console.is_interactive),
        )
        self._totals = {task: len(indices) for task, indices in plan.indices().items()}
        self._done = done.copy()
        self._whole = self._bars.add_task(plan.policy, total=self.planned, completed=self.done)
        self._task_bars: dict[str, TaskID] = {}
        self._causes: set[str] = set()
        self._start = self._logged = time.monotonic()
        self._played = 0
        self._policy_seconds = self._simulator_seconds = 0.0

    @property
    def planned(self) -> int:
        return sum(self._totals.values())

    @property
    def done(self) -> int:
        return self._done.total()

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def say(self, message: str) -> None:
        self._console.print(message)

    def fault(self, retry: Retry) -> None:
        """Each cause is told once, however many episodes it strikes."""
        if retry.message not in self._causes:
            self._causes.add(retry.message)
            what = "A worker did not start" if retry.key is None else f"Not scored: {retry.key}"
            self.say(f"{what}. {retry.message}")

    def advance(self, scored: Scored) -> None:
        task = scored.record.task
        self._done[task] += 1
        self._played += 1
        self._policy_seconds += scored.policy_seconds
        self._simulator_seconds += scored.simulator_seconds
        self._bars.advance(self._whole)
        if task not in self._task_bars and len(self._task_bars) < MAX_TASK_BARS and len(self._totals) > 1:
            self._task_bars[task] = self._bars.add_task(f"  {task}", total=self._totals[task])
        if task in self._task_bars:
            self._bars.update(self._task_bars[task], completed=self._done[task])
            if self._done[task] == self._totals[task]:
                self._bars.remove_task(self._task_bars.pop(task))
        now = time.monotonic()
        if self._bars.disable and now - self._logged >= LOG_EVERY:
            self._logged = now
            left = (now - self._start) / self._played * (self.planned - self.done)
            self._console.print(f"{self.done} of {self.planned} episodes, about {_duration(left)} left.")

    def sum_up(self) -> None:
        if not self._played:
            return
        share = self._policy_seconds / (self._policy_seconds + self._simulator_seconds)
        split = (
            f" Over all workers, the policy took {_duration(self._policy_seconds)} ({share:.0%}) and the "
            f"simulator {_duration(self._simulator_seconds)} ({1 - share:.0%})."
        )
        self._console.print(
            f"Played {self._played} episode{'s' * (self._played != 1)} in "
            f"{_duration(time.monotonic() - self._start)}.{split if self._policy_seconds else ''}"
        )


def _duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 100 else str(timedelta(seconds=round(seconds)))
