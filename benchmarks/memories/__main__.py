"""Train and score every small policy of docs/results.md, and write that page. The same command resumes.

python benchmarks/memories [--work DIR] [--workers N]
"""

import multiprocessing
import os
import sys
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import arm
import arm_page
import lab
import page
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
    lab.prepare(work, workers)
    arm.prepare(work, workers)
    with ProcessPoolExecutor(workers or usable_cores(), multiprocessing.get_context("spawn")) as pool:

        def finish(jobs: Iterable[lab.Job | arm.ArmJob]) -> None:
            started = {job.name: pool.submit(job.do, work) for job in jobs if not job.is_done(work)}
            for number, (name, future) in enumerate(started.items(), 1):
                future.result()
                print(f"{name} is done: {number} of {len(started)}.", file=sys.stderr)

        trials = [job for loss in lab.LOSSES for job in lab.trials(loss).values()]
        finish([*arm.JOBS, *lab.from_state().values(), *lab.from_pixels().values(), *trials])
        compared = [job for jobs in lab.alignments(work).values() for job in jobs]
        finish([*lab.whole_suite(lab.best_from_state(work)).values(), *compared])
    (ROOT / "docs" / "results.md").write_text(page.written(work) + "\n" + arm_page.written(work))


if __name__ == "__main__":
    tyro.cli(main)
