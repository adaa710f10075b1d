"""How a training went, as a table and a figure."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

import msgspec

from memobench.core.vocabulary import OPERATIONS, Operation
from memobench.files import write_atomic


class CurvePoint(msgspec.Struct, frozen=True):
    """Means over the steps since the point before."""

    step: int
    seconds: float
    loss: float
    alignment_loss: float
    """Before its weight."""
    accuracy: float | None
    held_out: dict[Operation, float]
    """Choice accuracy at this step, on the scenes that are kept out of training."""
    held_out_loss: float | None = None
    """In its place, for a head that moves the arm."""


def write_curves(folder: Path, curve: Sequence[CurvePoint]) -> None:
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    plain = [name for name in CurvePoint.__struct_fields__ if name != "held_out"]
    writer.writerow([*plain, *(f"held_out_{operation}" for operation in OPERATIONS)])
    for point in curve:
        writer.writerow([*(getattr(point, name) for name in plain), *map(point.held_out.get, OPERATIONS)])
    write_atomic(folder / "curves.csv", table.getvalue().encode())


def draw_curves(folder: Path, curve: Sequence[CurvePoint]) -> None:
    import matplotlib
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
    picture = io.BytesIO()
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure((4.5 * len(panels), 3.4), layout="constrained")
        for axes, (title, lines) in zip(
            figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
        ):
            for (label, values), colour in zip(lines.items(), COLOURS, strict=False):
                if any(values):
                    axes.plot([point.step for point in curve], values, ".-", color=colour, label=label)
            axes.set(title=title, xlabel="Step", ylim=(0, None))
            if axes.lines:
                axes.legend()
        figure.savefig(picture, format="png", dpi=110)
    write_atomic(folder / "curves.png", picture.getvalue())
