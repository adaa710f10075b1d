"""The `memobench` command: finds the subcommand, and turns errors into messages and exit codes."""

import io
import sys
from collections.abc import Sequence
from itertools import pairwise

from memobench.cli.stdout import DISK_ERRORS, checked_stdout
from memobench.errors import MemobenchError, UsageError, flag_wording, notes_of, unknown

COMMAND_GROUPS = {
    "Get started": {
        "demo": "Diagnose the built-in agents, ending in a table and a report.",
        "tasks": "List the tasks and their checkpoints.",
        "doctor": "Check this machine and your policy server.",
    },
    "Evaluate a policy": {
        "eval": "Play the tasks with a policy, and say where its memory fails.",
        "study": "Run an experiment, such as why a policy fails or how long it remembers.",
        "serve": "Serve a Python policy over a websocket.",
    },
    "Read and share results": {
        "report": "Show the results of runs as tables, figures or a web page.",
        "compare": "Test the differences between two runs, or between two methods.",
        "view": "Step through any episode, in a browser.",
        "replay": "Make an annotated video of one episode.",
    },
    "Train a policy": {
        "collect": "Collect the expert's demonstrations.",
        "export": "Render demonstrations into the format that a trainer loads.",
        "train": "Train a small reference policy, with a memory of your choice.",
    },
    "Check the tasks": {
        "audit": "Check that tasks need memory, and that their diagnosis is right.",
        "play": "Play the tasks yourself, in a browser.",
        "labels": "Measure how well raters agree on what each checkpoint tests.",
    },
}
"""The summary of each command, under the job that it serves."""

COMMANDS = {name: summary for group in COMMAND_GROUPS.values() for name, summary in group.items()}
"""Command NAME is the function `main` of `memobench.cli.NAME`. `--help` reads this list alone."""

MAY_BE_EMPTY = ("--memory", "--perturb", "--unseen")
"""The flags whose default is the empty list."""

_LOOK_FROM = {
    **dict.fromkeys(
        ("export", "train"), "it takes the look from the demonstrations. Give --look to `collect`"
    ),
    **dict.fromkeys(("report", "compare", "view", "replay"), "it takes the look from the runs. Leave it out"),
    **dict.fromkeys(("tasks", "labels"), "the checkpoints are the same under every look. Leave it out"),
    "serve": "the scenes are made by `eval`. Give it there",
}
"""For each command that makes no scene of its own, why it has no `--look` or `--unseen`."""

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
    for flag in (word.partition("=")[0] for word in rest):
        if flag in ("--look", "--unseen") and name in _LOOK_FROM:
            raise UsageError(f"`{name}` needs no {flag}: {_LOOK_FROM[name]}.")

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
    lines = [
        "usage: memobench [--version] COMMAND [FLAGS]",
        "",
        "Find out where a robot policy's memory fails.",
    ]
    for job, commands in COMMAND_GROUPS.items():
        lines += ["", f"{job}:", *(f"  {name:<9}{summary}" for name, summary in commands.items())]
    return "\n".join([*lines, "", "`memobench COMMAND --help` lists a command's flags."])
