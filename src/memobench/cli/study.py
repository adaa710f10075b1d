"""`memobench study`."""

import sys
from pathlib import Path
from typing import Annotated

import tyro

from memobench.cli import flags
from memobench.cli.output import save, warn
from memobench.core.named_suites import DEFAULT_EPISODES, episode_count
from memobench.errors import UsageError, unknown


def main(
    study: Annotated[str, tyro.conf.arg(metavar="{replan,oracle,order,forgetting,causes}")],
    /,
    policy: flags.PolicySpec,
    out: Annotated[Path, tyro.conf.arg(metavar="DIR")],
    tasks: flags.Tasks = None,
    episodes: flags.Episodes = DEFAULT_EPISODES,
    at: Annotated[str | None, flags.optional("LIST", "5,20,35,50 and 0,5,15,30,60,120")] = None,
    label: flags.Label = None,
    settings_flags: flags.SettingsGroup = flags.DEFAULT_SETTINGS,
    worker_flags: flags.WorkerGroup = flags.DEFAULT_WORKERS,
    libero: flags.LiberoGroup = flags.DEFAULT_LIBERO,
) -> int:
    """Run a whole experiment, with its table and plot. The same command again resumes.

    Args:
        study: replan varies how much of a chunk is executed, oracle tells the policy the true memory, order
            shuffles, wipes and swaps its history, forgetting varies the delay and the level, and causes says
            why the policy fails.
        out: The folder for the study. Each condition is an ordinary run inside it.
        at: The replan study's action counts, or the forgetting study's delays in seconds.
    """
    settings, values, out = settings_flags.settings(), _numbers(at), out.expanduser()

    from memobench.studies.conditions import KINDS

    kind = next((kind for kind in KINDS if kind == study.strip().lower()), None)
    if kind is None:
        raise unknown("study", study, KINDS)

    from memobench.report.terminal import print_sections
    from memobench.studies.plots import plot
    from memobench.studies.run_study import run_study
    from memobench.studies.summary import summarize_study
    from memobench.studies.tables import study_sections, study_warnings

    episodes = episode_count(tasks, episodes)
    done = run_study(
        kind, policy, out, tasks=tasks, episodes=episodes, settings=settings, at=values, label=label,
        **worker_flags.options(), **libero.options(),
    )  # fmt: skip
    outcome = summarize_study(done)
    print_sections(study_sections(outcome), study_warnings(outcome))
    sys.stdout.flush()
    if not outcome.complete:
        warn(["Episodes are missing. Repeat the command to run only those."])
        return 1
    for format in ("svg", "pdf"):
        save(out / f"plot.{format}", plot(outcome, format))
    print(f"The plot is in {out / 'plot.svg'} and plot.pdf.", file=sys.stderr)
    return 0


def _numbers(text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(word) for word in text.split(",") if word.strip()]
    except ValueError as error:
        raise UsageError(f"--at is {text!r}. Give numbers separated by commas, as in 5,10,20.") from error
