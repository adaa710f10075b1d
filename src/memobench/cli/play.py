"""`memobench play`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import tyro

from memobench.cli import flags


def main(
    out: Annotated[Path, tyro.conf.arg(metavar="RUN")],
    tasks: flags.Tasks = None,
    episodes: flags.Episodes = 2,
    split: flags.Split = flags.DEFAULT_SETTINGS.split,
    seed: flags.Seed = flags.DEFAULT_SETTINGS.seed,
    level: flags.Level = flags.DEFAULT_SETTINGS.level,
    delay: flags.Delay = flags.DEFAULT_SETTINGS.delay,
    resolution: Annotated[int, tyro.conf.arg(metavar="PIXELS")] = flags.DEFAULT_SETTINGS.resolution,
    perturb: flags.Perturb = "",
    port: Annotated[int, tyro.conf.arg(metavar="N")] = 0,
    look: flags.Look = "plain",
    unseen: flags.Unseen = "",
) -> int:
    """Play the tasks yourself. A local page shows each video once, and you choose. The same command resumes.

    Args:
        out: The folder for the results, which are an ordinary run. Give each person their own.
        resolution: The width and height of the image. The default is what a model gets.
        perturb: The perturbations to apply, as in eval.
        port: The port to listen on, at 127.0.0.1. 0 picks a free one.
    """
    settings = flags.SettingsFlags(
        split=split,
        seed=seed,
        level=level,
        delay=delay,
        resolution=resolution,
        perturb=perturb,
        hands="scripted",
        look=look,
        unseen=unseen,
    ).settings()

    from memobench.play.score import score_section
    from memobench.play.session import play
    from memobench.report.terminal import print_sections

    def ready(address: str) -> None:
        print(
            f"Open this in a browser. Ctrl-C stops, and keeps what is done.\n{address}",
            file=sys.stderr,
            flush=True,
        )

    out = out.expanduser()
    print_sections([score_section(play(out, tasks, episodes, settings, port, ready).records)])
    page = shlex.quote(str(out / "report.html"))
    print(f"To see each episode: memobench report {shlex.quote(str(out))} --format html --out {page}")
    return 0
