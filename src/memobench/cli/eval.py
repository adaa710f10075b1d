"""`memobench eval`."""

import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

import tyro

from memobench.cli import flags
from memobench.cli.chosen_episodes import describe_chosen, parse_indices
from memobench.core.named_suites import DEFAULT_EPISODES
from memobench.errors import UsageError

SHOWN_ERRORS = 5


def main(
    policy: flags.PolicySpec,
    out: Annotated[
        Path | None, tyro.conf.arg(metavar="RUN", help_behavior_hint="(required, except with --index)")
    ] = None,
    tasks: flags.Tasks = None,
    episodes: flags.Episodes = DEFAULT_EPISODES,
    shard: flags.Shard = "0/1",
    label: flags.Label = None,
    tag: Annotated[tuple[str, ...], tyro.conf.UseAppendAction, flags.optional("KEY=VALUE", "none")] = (),
    chunks: bool = False,
    index: Annotated[str | None, flags.optional("LIST", "none")] = None,
    settings_flags: flags.SettingsGroup = flags.DEFAULT_SETTINGS,
    worker_flags: flags.WorkerGroup = flags.DEFAULT_WORKERS,
    libero: flags.LiberoGroup = flags.DEFAULT_LIBERO,
) -> int:
    """Evaluate a policy. The same command again resumes, and more episodes or tasks add to the run.

    Args:
        out: The folder for the results.
        shard: Run only part I of N, counted from 0. Give each part its own folder, and `report` them all.
        tag: Your own word for the run, such as method=window, seed=0 or step=500. Repeat it for several.
        chunks: Keep every action chunk whole in the episodes' logs, and not only the part that is executed.
        index: Play only these episodes, such as 3 or 0,4-7, in this process. Nothing stored is replaced.
    """
    settings, part = settings_flags.settings(), flags.parse_shard(shard)
    indices = None if index is None else parse_indices(index)
    if out is None and indices is None:
        raise UsageError("--out is missing. Give a folder for the results.")

    from memobench.results.tags import parse_tags
    from memobench.runner.evaluate import evaluate

    run = evaluate(
        policy, out, tasks=tasks, episodes=episodes, settings=settings, shard=part, **worker_flags.options(),
        label=label, tags=parse_tags(tag), chunks=chunks, index=indices, **libero.options(),
    )  # fmt: skip
    if out is None or indices:
        print(*describe_chosen(run), sep="\n")
        return 0

    from memobench.report.terminal import print_table

    if run.records or not run.missing:
        print_table([run])
    else:
        print(f"Incomplete: no episode of {run.name} is scored.", *run.notes, sep="\n")
    sys.stdout.flush()
    errors = Counter(record.error for record in run.records if record.status == "policy_error")
    for message, count in errors.most_common(SHOWN_ERRORS):
        print(f"Policy error in {count} of {len(run.records)} episodes: {message}", file=sys.stderr)
    if len(errors) > SHOWN_ERRORS:
        print(f"The other policy errors are in the records in {out / 'episodes'}.", file=sys.stderr)
    if run.missing:
        print(
            f"memobench: Episodes missing: {len(run.missing)}. Repeat the command to run only those.",
            file=sys.stderr,
        )
        return 1
    return 0
