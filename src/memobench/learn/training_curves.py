"""Writes a training's losses and accuracies to curves.csv and curves.png."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

import msgspec

from memobench.core.taxonomy import OPERATIONS, Operation
from memobench.files import write_atomic


class CurvePoint(msgspec.Struct, frozen=True):
    """One point of the curves. The training losses and accuracy are means over the steps since the last."""

    step: int
    seconds: float
    loss: float
    alignment_loss: float
    """Not multiplied by its weight."""
    accuracy: float | None
    held_out: dict[Operation, float]
    """A choice head's accuracy by operation at this step, on the scenes that are kept out of training."""
    held_out_loss: float | None = None
    """An arm head's loss on those scenes."""


def write_curves(folder: Path, curve: Sequence[CurvePoint]) -> None:
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    columns = [name for name in CurvePoint.__struct_fields__ if name != "held_out"]
    writer.writerow([*columns, *(f"held_out_{operation}" for operation in OPERATIONS)])
    for point in curve:
        writer.writerow([*(getattr(point, name) for name in columns), *map(point.held_out.get, OPERATIONS)])
    write_atomic(folder / "curves.csv", table.getvalue().encode())


def draw_curves(folder: Path, curve: Sequence[CurvePoint]) -> None:
    import matplotlib.style
    from matplotlib.figure import Figure

    from memobench.report.palette import COLOURS, STYLE

    panels: dict[str, dict[str, list[float | None]]] = {
        "Loss": {
            "head": [point.loss for point in curve],
            "head, held out": [point.held_out_loss for point in curve],
            "alignment, unweighted": [point.alignment_loss for point in curve],
        }
    }
    if curve[-1].accuracy is not None:
        panels["Choice accuracy"] = {"training": [point.accuracy for point in curve]} | {
            f"{operation}, held out": [point.held_out.get(operation) for point in curve]
            for operation in OPERATIONS
        }
    picture, steps = io.BytesIO(), [point.step for point in curve]
    with matplotlib.style.context(["default", STYLE]):  # "default" undoes any matplotlibrc file.
        figure = Figure((4.5 * len(panels), 3.4), layout="constrained")
        row = figure.subplots(1, len(panels), squeeze=False)[0]
        for axes, (title, lines) in zip(row, panels.items(), strict=True):
            for (label, values), colour in zip(lines.items(), COLOURS, strict=False):
                if any(values):
                    axes.plot(steps, values, ".-", color=colour, label=label)
            axes.set(title=title, xlabel="Step", ylim=(0, None))
            if axes.lines:
                axes.legend()
        figure.savefig(picture, format="png", dpi=110)
    write_atomic(folder / "curves.png", picture.getvalue())
