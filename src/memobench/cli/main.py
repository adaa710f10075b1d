"""The `memobench` command: finds the subcommand, and turns errors into messages and exit codes."""

import io
import sys
from collections.abc import Sequence
from itertools import pairwise

from memobench.cli.stdout import DISK_ERRORS, checked_stdout
from memobench.errors import MemobenchError, UsageError, flag_wording, notes_of, unknown

COMMANDS = {
    "demo": "Diagnose the built-in agents, ending in a table and a report.",
    "tasks": "List the tasks and their checkpoints.",
    "eval": "Evaluate a policy. The same command again resumes.",
    "report": "Show results: of one run, of runs side by side, or of methods over their training seeds.",
    "compare": "Give the differences between two runs, or between two methods.",
    "replay": "Make an annotated video of one episode.",
    "view": "Step through any episode, in a browser.",
    "audit": "Prove that the tasks need memory and that the diagnosis is right.",
    "study": "Run a whole experiment, with its table and plot.",
    "doctor": "Check this machine and your policy server.",
    "serve": "Serve a local policy over a websocket.",
    "collect": "Collect the expert's demonstrations.",
    "export": "Render demonstrations into the format that a trainer loads.",
    "train": "Train a small reference policy, with a memory of your choice.",
    "play": "Play the tasks yourself, in a browser.",
    "labels": "Measure how well labels agree.",
}
"""Command NAME is the function `main` of `memobench.cli.NAME`. `--help` reads this list alone."""

MAY_BE_EMPTY = ("--memory", "--perturb")
"""The flags whose default is the empty list."""

INTERRUPTED = 130
BROKEN_PIPE = 141


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding.lower() != "utf-8":
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with flag_wording(), checked_stdout():
            return _dispatch(list(sys.argv[1:] if argv is None else argv))
    except MemobenchError as error:
        print(*notes_of(error), f"memobench: {error}", sep="\n", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt as interrupt:
        print("memobench: Interrupted.", *notes_of(interrupt), file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:  # The program that reads stdout, such as `head`, has exited.
        return BROKEN_PIPE
    except OSError as error:
        if error.errno not in DISK_ERRORS:
            raise
        print(
            f"memobench: {error.strerror}. Make room on the disk, then repeat the command.", file=sys.stderr
        )
        return 1


def _refuse_empty_values(arguments: list[str]) -> None:
    """Raises `UsageError` for a blank value, which as a path would mean the current folder."""
    for before, argument in pairwise(["", *arguments]):
        flag, value = before if before.startswith("--") and "=" not in before else "", argument
        if argument.startswith("--") and "=" in argument:
            flag, _, value = argument.partition("=")
        if not value.strip() and flag not in MAY_BE_EMPTY:
            what = f"The value of {flag}" if flag.strip("-") else "An argument"
            raise UsageError(f"{what} is empty. If it comes from a shell variable, check that this is set.")


def _dispatch(arguments: list[str]) -> int:
    if not arguments:
        print(_overview(), file=sys.stderr)
        return 2
    name, *rest = arguments
    if name in ("-h", "--help"):
        print(_overview())
        return 0
    if name == "--version":
        from importlib.metadata import version

        print(f"memobench {version('memobench')}")
        return 0
    if name not in COMMANDS:
        raise unknown("command", name, COMMANDS)
    _refuse_empty_values(rest)

    import tyro

    from memobench.cli import commands

    command = getattr(commands, name).main
    try:
        code: int = tyro.cli(
            command, args=rest, prog=f"memobench {name}", config=(tyro.conf.FlagCreatePairsOff,)
        )
    except SystemExit as stop:  # tyro raises this after printing help or a usage message.
        if not isinstance(stop.code, int):
            raise
        return stop.code
    return code


def _overview() -> str:
    return "\n".join(
        [
            "usage: memobench [--version] COMMAND [FLAGS]",
            "",
            "Find out where a robot policy's memory fails.",
            "",
            *(f"  {name:<9}{summary}" for name, summary in COMMANDS.items()),
            "",
            "`memobench COMMAND --help` lists a command's flags.",
        ]
    )
