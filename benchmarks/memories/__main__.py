"""Run every experiment of docs/results.md, and write that page and our cards. The same command resumes.

python benchmarks/memories [--work DIR] [--workers N] [--only PATTERN ...] [--page-only]
"""

import os
import sys
from fnmatch import fnmatch
from pathlib import Path

import alignment
import memory_jobs
import page
import replanning
import tyro
from jobs import run_jobs

from memobench.process_pool import ONE_THREAD, usable_cores

ROOT = Path(__file__).parents[2]
JOBS = (*memory_jobs.jobs(), *replanning.jobs(), *alignment.jobs())


def main(
    work: Path = ROOT / "build" / "results",
    workers: int | None = None,
    only: tuple[str, ...] = (),
    page_only: bool = False,
) -> None:
    """Each job gets one core.

    Args:
        work: Where demonstrations, policies and runs are kept. Several commands can share it.
        workers: How many jobs run at once. By default, one for each core.
        only: Runs only the jobs whose names begin like one of these, such as 'memories/*/span', and
            writes no page.
        page_only: Runs nothing, and writes the page and the cards from the jobs that are done.
    """
    os.environ.update(ONE_THREAD)
    work = work.resolve()
    chosen = [job for job in JOBS if not only or any(fnmatch(job.name, f"{pattern}*") for pattern in only)]
    if not chosen:
        sys.exit(f"No job fits --only. Their names are such as {JOBS[0].name} and {JOBS[-1].name}.")
    left = [] if page_only else run_jobs(chosen, work, workers or usable_cores())
    if not only:
        page.write(work, JOBS, ROOT)
    if left:
        sys.exit(f"These jobs failed, or need one that is not done: {', '.join(left)}. Repeat the command.")


if __name__ == "__main__":
    tyro.cli(main)
