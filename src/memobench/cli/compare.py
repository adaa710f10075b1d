"""`memobench compare`."""

import glob
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tyro

from memobench.cli.output import Format, OutFile, check_target, choose_format, emit_result
from memobench.errors import UsageError

if TYPE_CHECKING:
    from memobench.results.run import Run


def main(
    run_a: Annotated[Path, tyro.conf.arg(metavar="RUN_A")],
    run_b: Annotated[Path, tyro.conf.arg(metavar="RUN_B")],
    /,
    format: Format = None,
    out: OutFile = None,
) -> int:
    """Give the paired differences between two runs, on the episodes that both have.

    Args:
        run_a: The baseline. For a run in shards, give a pattern in quotes, such as 'runs/base-*'.
        run_b: The other run. Differences are B minus A.
        format: How to write the result.
    """
    format = choose_format(format, out)
    check_target(out)

    from dataclasses import replace

    from memobench.metrics.comparison import compare
    from memobench.report import comparison_tables as tables

    a, b = _load(run_a), _load(run_b)
    if a.name == b.name:
        a, b = replace(a, name=str(run_a)), replace(b, name=str(run_b))
    result = compare(a, b)
    emit_result(
        format, out, value=result, columns=tables.COLUMNS, rows=tables.comparison_rows(result),
        sections=tables.comparison_sections(result), warnings=tables.comparison_warnings(result),
    )  # fmt: skip
    return 0 if result.complete else 1


def _load(pattern: Path) -> "Run":
    from memobench.results.run import load_runs

    matches = [] if pattern.exists() else sorted(glob.glob(str(pattern.expanduser())))  # noqa: PTH207
    runs = load_runs([match for match in matches if Path(match).is_dir()] or [pattern])
    if len(runs) > 1:
        names = ", ".join(run.name for run in runs)
        raise UsageError(f"{pattern} matches several runs: {names}. Give one run, or the shards of one.")
    return runs[0]
