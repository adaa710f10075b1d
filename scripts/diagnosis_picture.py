"""Draws the README's picture of a diagnosis: the table that `memobench demo` prints, from the same runs."""

import io
import tempfile
from functools import partial
from pathlib import Path

from PIL import Image

from memobench import evaluate, summarize
from memobench.cli.demo import AGENTS, EPISODES, TASKS
from memobench.report.drawing import render
from memobench.report.palette import INK, OUTCOME_COLOURS
from memobench.report.run_tables import side_by_side

ROOT = Path(__file__).parents[1]
COLUMN_EDGES = (0, 1.35, 4.85, 6.05, 7.5, 8.7, 9.6)
ROW_INCHES = 0.4


def demo_table(out):
    folders = {agent: out / agent.removeprefix("lesion:") for agent in AGENTS}
    runs = [evaluate(agent, folder, tasks=TASKS, episodes=EPISODES) for agent, folder in folders.items()]
    return side_by_side([summarize(run) for run in runs]).table


def draw_table(figure, table):
    """Each cell holds a verdict over its count. A fault is red, and a verdict of ok is green."""
    figure.set_size_inches(COLUMN_EDGES[-1], ROW_INCHES * (len(table.rows) + 1))
    axes = figure.subplots()
    axes.set(xlim=(0, COLUMN_EDGES[-1]), ylim=(len(table.rows) + 1, 0.3))
    axes.set_axis_off()
    for row, cells in enumerate((table.header, *table.rows)):
        axes.axhline(row + 1, color=OUTCOME_COLOURS["unreached"] if row else INK, linewidth=0.8)
        for column, cell in enumerate(cells):
            verdict, _, count = cell.partition("\n")
            left, right = COLUMN_EDGES[column : column + 2]
            fault = (row - 1, column) in table.alerts
            if fault or verdict.split()[0] == "ok":
                shade = OUTCOME_COLOURS["wrong" if fault else "passed"]
                axes.fill_between((left, right - 0.04), row + 0.06, row + 0.94, color=shade, alpha=0.2, lw=0)
            style = {"color": INK, "va": "center", "weight": "bold" if fault or not row else "normal"}
            axes.text(left + 0.06, row + (0.33 if count else 0.55), verdict, **style)
            axes.text(left + 0.06, row + 0.73, count, color=INK, va="center", size=8)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as out:
        table = demo_table(Path(out))
    image = Image.open(io.BytesIO(render(partial(draw_table, table=table), "png"))).convert("RGB")
    image.reduce(2).quantize(64).save(ROOT / "docs" / "images" / "diagnosis.png", optimize=True)
