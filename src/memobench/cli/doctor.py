"""`memobench doctor`."""

import os
from functools import partial
from pathlib import Path
from typing import Annotated

import tyro

from memobench.cli import flags
from memobench.cli.shared_process import shared_with_policy
from memobench.core.named_suites import DEFAULT_EPISODES, episode_count

TIMEOUT = 40.0
STYLES = {"ok": "green", "skipped": "dim", "warning": "bold yellow", "failed": "bold red"}


def main(
    policy: Annotated[str | None, tyro.conf.arg(metavar="SPEC")] = None,
    tasks: flags.Tasks = None,
    episodes: flags.Episodes = DEFAULT_EPISODES,
    workers: Annotated[int | None, flags.optional("N", "as eval")] = None,
    timeout: flags.Timeout = TIMEOUT,
    trained_on: Annotated[Path | None, tyro.conf.arg(metavar="EXPORT")] = None,
    expert_settings: flags.SettingsGroup = flags.DEFAULT_SETTINGS,
) -> int:
    """Check this machine and your policy, and estimate how long eval will take with the same flags.

    It exits with 1 if a check fails. Do not point it at a stateful server that a run is using.

    Args:
        policy: The policy to check, as given to eval.
        workers: The number of workers for the estimate.
        trained_on: The policy's training export, or its memobench.json. Settings that differ get a warning.
    """
    settings = expert_settings.settings()

    from rich.console import Console
    from rich.text import Text

    from memobench.process_pool import ONE_THREAD

    os.environ.setdefault("LP_NUM_THREADS", ONE_THREAD["LP_NUM_THREADS"])  # Render as a worker does.

    from memobench.doctor.run_checks import run_checks
    from memobench.doctor.training_set_check import check_training_set, read_export
    from memobench.envs.native.agents import AgentScheme
    from memobench.errors import no_effect, warn
    from memobench.sections import printable
    from memobench.tasks.registry import select_tasks

    if timeout != TIMEOUT and AgentScheme().accepts((policy or "expert").strip()):
        warn(no_effect("timeout", "there is no model to wait for"))
    chosen, episodes = select_tasks(tasks), episode_count(tasks, episodes)
    data_check = (
        partial(check_training_set, read_export(trained_on), chosen, settings) if trained_on else None
    )
    with shared_with_policy() as stdout:
        console, failed = Console(file=stdout, soft_wrap=True), False
        for check in run_checks(policy, chosen, episodes, settings, workers, timeout, data_check):
            status = (f"{check.status:<9}", STYLES[check.status])
            console.print(Text.assemble(status, (f"{check.name:<11}", "bold"), printable(check.detail)))
            failed |= check.status == "failed"
    return int(failed)
