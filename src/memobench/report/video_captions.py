"""Draws the captions and the timeline around the frames of a replay video."""

from collections.abc import Sequence

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from memobench.core.policy import Image
from memobench.core.record import EpisodeRecord
from memobench.core.trace import Span, Trace
from memobench.metrics.formatting import ending, memory_text
from memobench.report.palette import CUE_COLOUR, OUTCOME_COLOURS

PAPER, INK, FAINT, WATCHING, ACTING = "#ffffff", "#1c2128", "#5d6570", "#e4e7ec", "#aeb5bf"
TOP_LINES, BOTTOM_LINES = 3, 6
OUTCOME_STEPS = 20
_CACHED_BLOCKS = 16


class Captions:
    """The captions of one episode, for frames that are `width` pixels wide.

    Above the camera views are the episode's name and the instruction. Below them are the timeline and the
    current cue or checkpoint.
    """

    def __init__(self, record: EpisodeRecord, trace: Trace, width: int) -> None:
        self.record, self.trace, self.width = record, trace, width
        size = max(8, round(width / 46))
        self.font = ImageFont.load_default(size)
        self.line, self.margin = round(1.35 * size), size // 2 + 2
        self.bar = self._timeline()
        self.blocks: dict[tuple[tuple[str, str], ...], PIL.Image.Image] = {}

    def around(self, view: Image, step: int) -> Image:
        """Returns `view`, of shape (height, width, 3), with the captions of `step` above and below it."""
        record, trace = self.record, self.trace
        phase = ending(record) if step == trace.steps else "watching" if trace.watching[step] else "acting"
        instruction = _during(trace.timeline.instructions, min(step, trace.steps - 1))
        top = self._block([(f"{record.task} {record.index}: {phase}", FAINT), (instruction, INK)], TOP_LINES)
        bar = self.bar.copy()
        ImageDraw.Draw(bar).line([(self._x(step), 0), (self._x(step), bar.height)], INK, 2)
        bottom = self._block(self._commentary(step), BOTTOM_LINES)
        return np.vstack([np.asarray(part) for part in (top, view, bar, bottom)])

    def _commentary(self, step: int) -> list[tuple[str, str]]:
        """Returns the text and the colour of each paragraph under the timeline."""
        cue = _during(self.trace.timeline.cues, step)
        lines = [(f"Cue: {cue}", CUE_COLOUR)] if cue else []
        if self.trace.timeline.bddl_scene:
            return lines + self._goals_met(step)
        opened = [c for c in self.record.checkpoints if c.opened is not None and c.opened <= step]
        # An outcome stays on screen for a second, even when the next choice comes up at once.
        recent = [c for c in opened if c.step is not None and 0 <= step - c.step < OUTCOME_STEPS]
        if current := recent or [c for c in opened if c.step is None or step < c.step]:
            now = current[-1]
            lines.append((f"{now.name} ({now.operation}). True memory: {memory_text(now)}", INK))
            text, colour = f"Expected: {' or '.join(now.expected)}.", FAINT
            if now.step is not None and now.step <= step:
                text += f" Chosen: {now.chosen or 'nothing'}. {now.outcome.capitalize()}."
                colour = OUTCOME_COLOURS[now.outcome]
            lines.append((text, colour))
        return lines

    def _goals_met(self, step: int) -> list[tuple[str, str]]:
        """Returns the paragraphs for an episode that is scored by goals: the next one, and those met so
        far.
        """
        unmet = [c for c in self.record.checkpoints if c.step is None or step < c.step]
        met = [c.name for c in self.record.checkpoints if c not in unmet]
        next_up = [(f"{c.name} ({c.operation}). True memory: {memory_text(c)}", INK) for c in unmet[:1]]
        return [*next_up, (f"Met: {', '.join(met) or 'none'}.", OUTCOME_COLOURS["passed"] if met else FAINT)]

    def _block(self, paragraphs: Sequence[tuple[str, str]], lines: int) -> PIL.Image.Image:
        """Draws paragraphs into an image. It is cached, since text seldom changes and is slow to draw."""
        key = tuple(paragraphs)
        if key not in self.blocks:
            if len(self.blocks) == _CACHED_BLOCKS:
                self.blocks.clear()
            block = PIL.Image.new("RGB", (self.width, lines * self.line + self.margin), PAPER)
            rows = [(row, colour) for text, colour in paragraphs for row in self._wrap(text)]
            for number, (row, colour) in enumerate(rows[:lines]):
                place = self.margin, self.margin // 2 + number * self.line
                ImageDraw.Draw(block).text(place, row, colour, self.font)
            self.blocks[key] = block
        return self.blocks[key]

    def _wrap(self, text: str) -> list[str]:
        """Wraps text to at most two lines, and ends it with an ellipsis if it is longer."""
        rows = [""]
        for word in text.split():
            if rows[-1] and self.font.getlength(f"{rows[-1]} {word}...") > self.width - 2 * self.margin:
                if len(rows) == 2:
                    return [rows[0], rows[1] + "..."]
                rows.append("")
            rows[-1] = f"{rows[-1]} {word}".strip()
        return rows

    def _x(self, step: int) -> float:
        return self.margin + (self.width - 2 * self.margin) * step / max(1, self.trace.steps)

    def _timeline(self) -> PIL.Image.Image:
        bar = PIL.Image.new("RGB", (self.width, self.line + self.margin), PAPER)
        draw, top, bottom = ImageDraw.Draw(bar), self.margin, bar.height - self.margin // 2
        middle = (top + bottom) / 2
        for step, watching in enumerate(self.trace.watching):
            draw.rectangle([self._x(step), top, self._x(step + 1), bottom], WATCHING if watching else ACTING)
        for cue in self.trace.timeline.cues:
            draw.rectangle([self._x(cue.start), top, self._x(max(cue.start, cue.stop)), middle], CUE_COLOUR)
        for checkpoint in self.record.checkpoints:
            if checkpoint.step is not None:
                x, radius = self._x(checkpoint.step), (bottom - top) / 2
                draw.ellipse(
                    [x - radius, top, x + radius, bottom], OUTCOME_COLOURS[checkpoint.outcome], PAPER
                )
        return bar


def _during(spans: Sequence[Span], step: int) -> str:
    return " ".join(span.text for span in spans if span.start <= step < span.stop)
