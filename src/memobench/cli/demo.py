"""`memobench demo`."""

import shutil
import sys
from pathlib import Path
from typing import Annotated

import tyro

from memobench.cli import flags
from memobench.cli.output import save, warn
from memobench.errors import UsageError

AGENTS = ("expert", "lesion:no-storage", "lesion:no-update", "lesion:no-compression", "lesion:clumsy")
TASKS = "pointed-out,moved-between-drawers,buffered-swap,stove-cycle"
EPISODES = 12
VIDEOS = 6
"""The most videos. There is one for each way of ending."""
MARKER = ".memobench-demo"
"""This file marks a folder whose runs the demo made, and may therefore replace."""


def main(
    out: Annotated[Path, tyro.conf.arg(metavar="DIR")] = Path("runs/demo"), look: flags.Look = "plain"
) -> int:
    """Diagnose the expert and four agents with a planted fault, ending in a table and a report.

    Args:
        out: The folder for the runs and the report. Those of an earlier demo are replaced.
    """
    from memobench.report import run_tables
    from memobench.report.html import build_page, ways_of_ending
    from memobench.report.terminal import print_sections
    from memobench.runner.evaluate import evaluate

    out, settings = out.expanduser(), flags.SettingsFlags(look=look).settings()
    folders = {agent: out / agent.removeprefix("lesion:") for agent in AGENTS}
    taken = next((path for path in (*folders.values(), out / "report.html") if path.exists()), None)
    if taken and not (out / MARKER).exists():
        raise UsageError(f"{taken} is not from a demo, and the demo would replace it. Give another --out.")
    save(out / MARKER, b"")
    runs = []
    for number, (agent, folder) in enumerate(folders.items(), 1):
        print(f"{number} of {len(AGENTS)}: {agent}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        runs.append(evaluate(agent, folder, tasks=TASKS, episodes=EPISODES, settings=settings))
    print("Drawing the report's videos.", file=sys.stderr)
    page = build_page(runs, min(VIDEOS, ways_of_ending(runs)))
    save(out / "report.html", page.html.encode())
    warn(page.warnings)
    print_sections([run_tables.side_by_side(page.summaries)], run_tables.warnings(page.summaries))
    print("Each lesion is the expert with one planted fault. A diagnosis is made from the records alone.")
    print(f"Report: {(out / 'report.html').resolve()}")
    return 0 if all(run.complete for run in runs) else 1
