"""`memobench play`."""

import sys
from pathlib import Path
from typing import Annotated

import tyro

from memobench.cli.flags import DEFAULT_SETTINGS, Delay, Episodes, Level, Perturb, SettingsFlags, Split, Tasks


def main(
    out: Annotated[Path, tyro.conf.arg(metavar="RUN")],
    tasks: Tasks = None,
    episodes: Episodes = 2,
    split: Split = DEFAULT_SETTINGS.split,
    level: Level = DEFAULT_SETTINGS.level,
    delay: Delay = DEFAULT_SETTINGS.delay,
    resolution: Annotated[int, tyro.conf.arg(metavar="PIXELS")] = DEFAULT_SETTINGS.resolution,
    perturb: Perturb = "",
    port: Annotated[int, tyro.conf.arg(metavar="N")] = 0,
) -> int:
    """Be the policy yourself: a local page shows each video once, and you choose. The same command resumes.

    Args:
        out: The folder for the results, which are an ordinary run. Give each person their own.
        resolution: The side of the picture. The default is what a model gets.
        perturb: As in eval.
        port: On 127.0.0.1. 0 takes any free port.
    """
    settings = SettingsFlags(
        split=split, level=level, delay=delay, resolution=resolution, perturb=perturb, hands="scripted"
    ).settings()

    from memobench.play.session import play
    from memobench.report.terminal import print_table

    def ready(address: str) -> None:
        print(
            f"Open this in a browser. Ctrl-C stops, and keeps what is done.\n{address}",
            file=sys.stderr,
            flush=True,
        )

    print_table([play(out.expanduser(), tasks, episodes, settings, port, ready)])
    return 0
