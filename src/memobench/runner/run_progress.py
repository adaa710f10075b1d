"""Shows the progress of a run on stderr."""

import sys
import time
from collections import Counter
from datetime import timedelta
from typing import Any

from rich.progress import TaskID

from memobench.progress import ProgressDisplay
from memobench.results.plan import Plan
from memobench.runner.job import Finished
from memobench.runner.scheduler import Retry

MAX_TASK_BARS = 12


class RunProgress(ProgressDisplay):
    """A bar for the run and one for each task under way, and at the end a line on where the time went."""

    def __init__(self, plan: Plan, done: Counter[str], shown: bool) -> None:
        super().__init__(shown)
        self._totals = {task: len(indices) for task, indices in plan.indices().items()}
        self._done = done.copy()
        self.planned, self.done = sum(self._totals.values()), done.total()
        self._run_bar = self.bars.add_task(plan.policy, total=self.planned, completed=self.done, remark="")
        self._task_bars: dict[str, TaskID] = {}
        self._reported_errors: set[str] = set()
        self._start = time.monotonic()
        self._played = 0
        self._policy_seconds = self._simulator_seconds = 0.0

    def report_retry(self, retry: Retry) -> None:
        """Prints the cause of a retry. Each distinct message is printed only once.

        An exception in the policy is printed with its traceback, even if progress is not shown.
        """
        if retry.message not in self._reported_errors:
            self._reported_errors.add(retry.message)
            what = "A worker did not start" if retry.key is None else f"Not scored: {retry.key}"
            if retry.notes:
                print(*retry.notes, f"{what}. {retry.message}", sep="\n", file=sys.stderr)
            else:
                self.say(f"{what}. {retry.message}")

    def advance(self, finished: Finished[Any]) -> None:
        task = finished.key.task
        self._done[task] += 1
        self.done += 1
        self._played += 1
        self._policy_seconds += finished.policy_seconds
        self._simulator_seconds += finished.simulator_seconds
        self.bars.update(self._run_bar, advance=1, remark=f"{self.done}/{self.planned}")
        done, total = self._done[task], self._totals[task]
        if task not in self._task_bars and len(self._task_bars) < MAX_TASK_BARS and len(self._totals) > 1:
            self._task_bars[task] = self.bars.add_task(f"  {task}", total=total, remark="")
        if task in self._task_bars:
            self.bars.update(self._task_bars[task], completed=done, remark=f"{done}/{total}")
            if done == total:
                self.bars.remove_task(self._task_bars.pop(task))
        left = (time.monotonic() - self._start) / self._played * (self.planned - self.done)
        self.log(f"{self.done} of {self.planned} episodes, about {_duration(left)} left.")

    def print_summary(self) -> None:
        """Prints the elapsed time, and how it was divided between the policy and the simulator."""
        if not self._played:
            return
        share = self._policy_seconds / (self._policy_seconds + self._simulator_seconds)
        split = (
            f" Over all workers, the policy took {_duration(self._policy_seconds)} ({share:.0%}) and the "
            f"simulator {_duration(self._simulator_seconds)} ({1 - share:.0%})."
        )
        self.say(
            f"Played {self._played} episode{'s' * (self._played != 1)} in "
            f"{_duration(time.monotonic() - self._start)}.{split if self._policy_seconds else ''}"
        )


def _duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 100 else str(timedelta(seconds=round(seconds)))
