"""`memobench study`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import tyro

from memobench.cli import flags
from memobench.cli.output import save, warn
from memobench.cli.shared_process import shared_with_policy
from memobench.core.named_suites import DEFAULT_EPISODES, episode_count
from memobench.errors import UsageError, option, unknown

if TYPE_CHECKING:
    from memobench.studies.folder import Study


def main(
    study: Annotated[
        str, tyro.conf.arg(metavar="{replan,oracle,order,forgetting,causes,span,generalization}")
    ],
    /,
    policy: flags.PolicySpec,
    out: Annotated[Path, tyro.conf.arg(metavar="DIR")],
    tasks: flags.Tasks = None,
    episodes: flags.Episodes = DEFAULT_EPISODES,
    at: Annotated[str | None, flags.optional("LIST", "5,20,35,50 and 0,5,15,30,60,120")] = None,
    axes: Annotated[str | None, flags.optional("LIST", "delay,load,interference,visits")] = None,
    shard: flags.Shard = "0/1",
    label: flags.Label = None,
    settings_flags: flags.SettingsGroup = flags.DEFAULT_SETTINGS,
    worker_flags: flags.WorkerGroup = flags.DEFAULT_WORKERS,
    libero: flags.LiberoGroup = flags.DEFAULT_LIBERO,
) -> int:
    """Run a whole experiment, with its table and plot. The same command again resumes.

    Not every flag fits every study. A study refuses a setting that it varies itself. span has its own tasks
    and timetables, so it refuses --tasks, --level, --delay, --cues, --probe and the flags for LIBERO.

    Args:
        study: replan varies how much of a chunk is executed, oracle tells the policy the true memory, order
            shuffles, wipes and swaps its history, forgetting varies the delay and the level, causes says why
            the policy fails, span measures how long and how much it remembers, and generalization tries
            rooms, objects and wordings that no training scene has. For that, give the --look of the training.
        out: The folder for the study. Each condition is an ordinary run inside it.
        at: The replan study's action counts, the forgetting study's delays in seconds, or the rungs of one
            axis of the span study.
        axes: What the span study measures.
        shard: Run only part I of N, counted from 0. Give each part its own folder, and `report` them all.
    """
    settings, values, out = settings_flags.settings(), _numbers(at), out.expanduser()
    part = flags.parse_shard(shard)

    from memobench.studies.conditions import KINDS

    kind = next((kind for kind in KINDS if kind == study.strip().lower()), None)
    if kind is None:
        raise unknown("study", study, KINDS)
    if kind == "span":
        for flag, value in {"tasks": tasks, **libero.options()}.items():
            if value is not None:
                raise UsageError(f"{option(flag)} does not apply to the span study, which has its own tasks.")
        words = None if axes is None else [word.strip().lower() for word in axes.split(",") if word.strip()]
        return _span(
            policy,
            out,
            episodes=+episodes,
            settings=settings,
            axes=words,
            at=values,
            label=label,
            shard=part,
            **worker_flags.options(),
        )
    if axes is not None:
        raise UsageError(f"--axes applies only to the span study, not to {kind}. Leave it out.")

    from memobench.report.terminal import full_report_hint, print_sections
    from memobench.studies.content import brief_study
    from memobench.studies.plots import plot
    from memobench.studies.run_study import run_study
    from memobench.studies.summary import summarize_study
    from memobench.studies.tables import study_sections, study_warnings

    episodes = episode_count(tasks, episodes)
    done = run_study(
        kind, policy, out, tasks=tasks, episodes=episodes, settings=settings, at=values, label=label,
        shard=part, **worker_flags.options(), **libero.options(),
    )  # fmt: skip
    if part[1] > 1:
        return _end_shard(done, part)
    outcome = summarize_study(done)
    sections = brief_study(outcome, study_sections(outcome))
    print_sections(sections, study_warnings(outcome), footer=full_report_hint([out] * outcome.complete))
    sys.stdout.flush()
    if not outcome.complete:
        warn(["Episodes are missing. Repeat the command to run only those."])
        return 1
    for format in ("svg", "pdf"):
        save(out / f"plot.{format}", plot(outcome, format))
    print(f"The plot is in {out / 'plot.svg'} and plot.pdf.", file=sys.stderr)
    return 0


def _span(policy: str, out: Path, **arguments: Any) -> int:
    from memobench.report.terminal import full_report_hint, print_sections
    from memobench.studies.span.content import span_content
    from memobench.studies.span.run_span import run_span

    out = out.resolve()  # The policy may be loaded in this process, and change the working folder.
    with shared_with_policy():
        study = run_span(policy, out, **arguments)
    if arguments["shard"][1] > 1:
        return _end_shard(study, arguments["shard"])
    content = span_content({out: study})
    print_sections(content.brief, content.warnings, footer=full_report_hint([out]))
    sys.stdout.flush()
    for draw in content.figures().values():
        for format in ("svg", "pdf"):
            save(out / f"plot.{format}", draw(format))
        print(f"The plot is in {out / 'plot.svg'} and plot.pdf.", file=sys.stderr)
    return 0 if content.complete else 1


def _end_shard(study: "Study", part: tuple[int, int]) -> int:
    """A shard has no results of its own, so this only says whether its episodes are done."""
    runs = study.runs.values()
    if any(run.missing for run in runs):
        notes = dict.fromkeys(note for run in runs for note in run.notes)
        warn([*notes, "Episodes are missing. Repeat the command to run only those."])
        return 1
    print(f"Shard {part[0]}/{part[1]} is done. For the results, give all the shards to `memobench report`.")
    return 0


def _numbers(text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(word) for word in text.split(",") if word.strip()]
    except ValueError as error:
        raise UsageError(f"--at is {text!r}. Give numbers separated by commas, as in 5,10,20.") from error
