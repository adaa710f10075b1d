"""How a training went, as a table and a figure."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

import msgspec

from memobench.runs.store import write_whole
from memobench.tasks.words import OPERATIONS, Operation


class Point(msgspec.Struct, frozen=True):
    """Means over the steps since the point before."""

    step: int
    seconds: float
    loss: float
    alignment_loss: float
    """Before its weight."""
    accuracy: float
    held_out: dict[Operation, float]
    """Choice accuracy at this step, on the scenes that are kept out of training."""


def write_curves(folder: Path, curve: Sequence[Point]) -> None:
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow([*Point.__struct_fields__[:-1], *(f"held_out_{operation}" for operation in OPERATIONS)])
    for point in curve:
        writer.writerow([*msgspec.structs.astuple(point)[:-1], *map(point.held_out.get, OPERATIONS)])
    write_whole(folder / "curves.csv", table.getvalue().encode())


def draw_curves(folder: Path, curve: Sequence[Point]) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    from memobench.analysis.studies.plots import COLOURS, STYLE

    steps, picture = [point.step for point in curve], io.BytesIO()
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure((9, 3.4), layout="constrained")
        losses, shares = figure.subplots(1, 2)
        losses.plot(steps, [point.loss for point in curve], ".-", color=COLOURS[0], label="head")
        if any(aligned := [point.alignment_loss for point in curve]):
            losses.plot(steps, aligned, ".-", color=COLOURS[1], label="alignment, unweighted")
        shares.plot(steps, [point.accuracy for point in curve], ".-", color=COLOURS[0], label="training")
        for operation, colour in zip(OPERATIONS, COLOURS[1:], strict=True):
            if operation in curve[-1].held_out:
                values = [point.held_out[operation] for point in curve]
                shares.plot(steps, values, ".-", color=colour, label=f"{operation}, held out")
        losses.set(title="Loss", xlabel="Step", ylim=(0, None))
        shares.set(title="Choice accuracy", xlabel="Step", ylim=(0, 1.02))
        losses.legend()
        shares.legend()
        figure.savefig(picture, format="png", dpi=110)
    write_whole(folder / "curves.png", picture.getvalue())
