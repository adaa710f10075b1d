"""Draws the figure of docs/span.md from one trial of three agents: python benchmarks/span/figure.py"""

import io
from functools import partial

from PIL import Image
from trials import Trial

from memobench.report.drawing import render
from memobench.studies.span.plot import draw_spans
from memobench.studies.span.statement import statement
from memobench.studies.span.summary import SpanSummary
from memobench.tasks.span.axes import AXES

AGENTS = ("lesion:window=60", "lesion:capacity=4", "lesion:decay=400")


def summary(trial, agent):
    ladders = {axis: trial.ladder(agent, axis) for axis in AXES}
    return SpanSummary(
        complete=True, name=agent, policy=agent, settings=trial.settings,
        spans={axis: ladder.span(AXES[axis].unit) for axis, ladder in ladders.items()},
        ladders={axis: ladder.rungs for axis, ladder in ladders.items()},
    )  # fmt: skip


if __name__ == "__main__":
    summaries = [summary(Trial(0), agent) for agent in AGENTS]
    image = Image.open(io.BytesIO(render(partial(draw_spans, summaries=summaries), "png"))).convert("RGB")
    image.reduce(2).quantize(64).save("docs/images/span.png", optimize=True)
    print(*statement(summaries[0].spans, summaries[0].ladders), sep="\n")
