"""`memobench audit`."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tyro

from memobench.cli.flags import Level, LiberoTasks, Look, Seed, SettingsFlags, Split, Tasks, Unseen, Workers
from memobench.cli.output import check_target, emit
from memobench.errors import UsageError

if TYPE_CHECKING:
    from memobench.audit.run_audit import Audit
    from memobench.core.audit_result import FolderAudit

SCRIPTS = 240
MIN_SCRIPTS, MAX_COUNT = 60, 100_000
"""With fewer scripts, a plain leak could not reach significance."""


def main(
    tasks: Tasks = None,
    json: bool = False,
    out: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None,
    level: Level = "standard",
    split: Split = "test",
    seed: Seed = 0,
    episodes: Annotated[int, tyro.conf.arg(metavar="N")] = 12,
    scripts: Annotated[int, tyro.conf.arg(metavar="N")] = SCRIPTS,
    workers: Workers = None,
    libero_tasks: LiberoTasks = None,
    look: Look = "plain",
    unseen: Unseen = "",
) -> int:
    """Prove that tasks need memory and that the diagnosis is right. Exits with 1 if a check fails.

    Args:
        json: Print JSON in place of the table.
        out: Write the JSON to this file too.
        episodes: How many episodes of each task each agent plays in the simulator, or LIBERO sets up.
        scripts: How many episodes of each task are checked on the event log alone.
        workers: How many tasks are audited at once.
    """
    from memobench.audit.table import audit_sections
    from memobench.process_pool import usable_cores
    from memobench.report.json_csv import to_json
    from memobench.report.terminal import print_sections

    workers = usable_cores() if workers is None else workers
    for flag, value, least in (
        ("episodes", episodes, 1),
        ("scripts", scripts, MIN_SCRIPTS),
        ("workers", workers, 1),
    ):
        if not least <= value <= MAX_COUNT:
            raise UsageError(f"--{flag} is {value}. Give a count from {least} to {MAX_COUNT}.")
    check_target(out)
    settings = SettingsFlags(split=split, seed=seed, level=level, look=look, unseen=unseen).settings()
    result: Audit | FolderAudit
    if libero_tasks is None:
        from memobench.audit.run_audit import audit
        from memobench.tasks.registry import select_tasks

        selected = select_tasks(tasks)
        with _progress(len(selected)) as on_task:
            result = audit(selected, settings, episodes, scripts, workers, on_task)
    else:
        from memobench.envs.libero.audit import audit_folders
        from memobench.envs.libero.suite import check_libero_settings
        from memobench.envs.libero.task_folders import select_folders

        check_libero_settings(settings)
        if scripts != SCRIPTS:
            raise UsageError(
                "--scripts does not apply to --libero-tasks: they have no event log. Leave it out."
            )
        folders = select_folders(libero_tasks, tasks)
        with _progress(len(folders)) as on_task:
            result = audit_folders(folders, episodes, workers, on_task)
    text = to_json(result)
    if json:
        emit(text, None)
    else:
        print_sections(audit_sections(result))
    if out is not None:
        emit(text, out)
    return 0 if result.passed else 1


@contextmanager
def _progress(tasks: int) -> Iterator[Callable[[], object]]:
    """Shows a progress bar, and yields the function to call after each task."""
    from memobench.progress import ProgressDisplay

    done = itertools.count(1)
    with ProgressDisplay().bar("Auditing") as show:
        yield lambda: show(next(done) / tasks, "")
