"""`memobench collect`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import tyro

from memobench.cli import flags
from memobench.core.named_suites import DEFAULT_EPISODES

SHOWN_FAILURES = 20


def main(
    out: Annotated[Path, tyro.conf.arg(metavar="DEMOS")],
    tasks: flags.Tasks = None,
    episodes: flags.Episodes = DEFAULT_EPISODES,
    split: flags.Split = "train",
    level: flags.Level = "standard",
    delay: flags.Delay = 0.0,
    perturb: flags.Perturb = "",
    actions: Annotated[str, tyro.conf.arg(metavar="{both,delta}")] = "both",
    workers: flags.Workers = None,
    backend: flags.Backend = "local",
    shard: flags.Shard = "0/1",
    open_book: flags.OpenBook = 0.0,
    chores: Annotated[str, tyro.conf.arg(metavar="{expert,policy}")] = "expert",
    look: flags.Look = "plain",
) -> int:
    """Collect the expert's demonstrations. The same command again resumes.

    Args:
        out: The folder for the demonstrations.
        perturb: As in eval. slip and jolt add dropped objects and pushes, with their recoveries.
        actions: The action modes to record. delta is twice as fast, and suits `train` and delta exports.
        workers: How many episodes run at once.
        shard: Run only part I of N, counted from 0. Give each part its own folder, and `export` them all.
        chores: With policy, the chores of a long task are demonstrated as actions, and not only watched.
    """
    settings = flags.SettingsFlags(
        split=split, level=level, delay=delay, perturb=perturb, open_book=open_book, chores=chores, look=look
    ).settings()
    part = flags.parse_shard(shard)

    from memobench.datasets.collection import collect
    from memobench.datasets.counts import counts_table
    from memobench.metrics.formatting import ending
    from memobench.report.terminal import print_sections
    from memobench.sections import Section
    from memobench.text_format import counted

    run = collect(
        out, tasks=tasks, episodes=episodes, settings=settings, actions=actions.strip().lower(),
        workers=workers, backend=backend.strip().lower(), shard=part,
    )  # fmt: skip
    if kept := [record for record in run.records if record.success]:
        total = counted(sum(len(record.checkpoints) for record in kept), "checkpoint instance")
        summary = f"{counted(len(kept), 'demonstration')} with {total}. Next: `memobench export` or `train`."
        print_sections([Section(title="Demonstrations", table=counts_table(kept), sentences=(summary,))])
        sys.stdout.flush()
    problems = list(run.notes)
    if failed := [record for record in run.records if not record.success]:
        problems += [f"{record.task} {record.index}: {ending(record)}" for record in failed[:SHOWN_FAILURES]]
        problems.append(
            f"memobench: The expert failed {counted(len(failed), 'episode')} at every attempt. "
            "No export holds those. Watch one with: "
            f"memobench replay {shlex.quote(str(out))} {failed[0].task} {failed[0].index}"
        )
    if run.missing:
        problems.append(f"memobench: Episodes missing: {len(run.missing)}. Repeat the command to play those.")
    for problem in problems:
        print(problem, file=sys.stderr)
    return int(bool(failed or run.missing))
