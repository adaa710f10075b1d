"""Train and score every small policy of docs/results.md, and write that page. The same command resumes.

python benchmarks/memories [--work DIR] [--workers N]
"""

import multiprocessing
import os
import sys
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import arm_jobs
import arm_page
import choice_jobs
import choice_page
import tyro

from memobench.process_pool import ONE_THREAD, usable_cores

ROOT = Path(__file__).parents[2]


def main(work: Path = ROOT / "build" / "results", workers: int | None = None) -> None:
    """Each job gets one core.

    Args:
        work: Where demonstrations, policies and runs are kept.
        workers: How many jobs run at once. By default, one for each core.
    """
    os.environ.update(ONE_THREAD)
    choice_jobs.prepare(work, workers)
    arm_jobs.prepare(work, workers)
    with ProcessPoolExecutor(workers or usable_cores(), multiprocessing.get_context("spawn")) as pool:

        def finish(jobs: Iterable[choice_jobs.ChoiceJob | arm_jobs.ArmJob]) -> None:
            started = {job.name: pool.submit(job.execute, work) for job in jobs if not job.is_done(work)}
            for number, (name, future) in enumerate(started.items(), 1):
                future.result()
                print(f"{name} is done: {number} of {len(started)}.", file=sys.stderr)

        trials = [job for loss in choice_jobs.LOSSES for job in choice_jobs.trials(loss).values()]
        finish(
            [*arm_jobs.JOBS, *choice_jobs.from_state().values(), *choice_jobs.from_pixels().values(), *trials]
        )
        compared = [job for jobs in choice_jobs.alignments(work).values() for job in jobs]
        finish([*choice_jobs.whole_suite(choice_jobs.best_from_state(work)).values(), *compared])
    (ROOT / "docs" / "results.md").write_text(choice_page.markdown(work) + "\n" + arm_page.markdown(work))


if __name__ == "__main__":
    tyro.cli(main)
