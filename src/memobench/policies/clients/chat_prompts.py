"""Builds the prompts for a language model, and parses its answer. A change here changes scores."""

import base64
import re
import string
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont

from memobench.core.policy import Choice, Frame, Image, Observation
from memobench.core.scene import RATE
from memobench.errors import UsageError
from memobench.policies.transport.codec import encode_png

Part = dict[str, object]
"""One item of a chat message's content: a text or an image."""


ROLE = (
    "You direct a robot arm at a table. A helper's hand, a lamp or a card may show things that you will need "
    "later, when they can no longer be seen."
)
ASK_FOR_NOTES = (
    "You will not see these views again, only your notes. Write your notes anew, in under 200 words. Keep "
    "what still matters from the old ones, and add what happened, in order. Reply with the notes alone."
)
ASK_FOR_CHOICE = 'Choose one option. End your reply with "Answer:" and the letter of that option.'


@dataclass(frozen=True)
class HistoryFrame:
    """One frame of history, ready to send."""

    step: int
    instruction: str
    part: Part


def text(words: str) -> Part:
    return {"type": "text", "text": words}


def frame_part(frame: Frame) -> Part:
    """Returns the front image or, with state observations, a text that lists the visible objects."""
    if frame.image is not None:
        return _image_part(frame.image)
    objects = [
        f"{s.kind} at {s.position}" + (f" that reads {s.text!r}" if s.text else "")
        for s in frame.objects or ()
    ]
    return text(f"In view, with x, y and z in metres: {'; '.join(objects) or 'nothing'}.")


def instruction_in_visit(frame: Frame) -> str:
    """Returns a history frame's instruction, with the number of its visit from the second on."""
    return frame.instruction + f" (This is visit {frame.visit + 1}.)" * bool(frame.visit)


def history_parts(frames: Sequence[HistoryFrame]) -> list[Part]:
    """Returns the frames in order, each with its time, and the instruction wherever it changes."""
    parts: list[Part] = []
    instruction = None
    for frame in frames:
        change = f"The instruction was: {frame.instruction}\n" if frame.instruction != instruction else ""
        parts += [text(f"{change}At {frame.step / RATE:g} s:"), frame.part]
        instruction = frame.instruction
    return parts


def assign_letters(options: Sequence[Choice]) -> list[tuple[str, Choice]]:
    """Labels the options with letters. A number could be confused with a count that an option names."""
    if len(options) > len(string.ascii_uppercase):
        raise UsageError(
            f"A checkpoint has {len(options)} options, and chat:// can offer 26. Leave out its task."
        )
    return list(zip(string.ascii_uppercase, options, strict=False))


def question_parts(observation: Observation) -> list[Part]:
    """Returns the current frame, a copy with the options marked, the instruction and the list of options."""
    options = observation.options
    parts = [text("Now:"), frame_part(observation)]
    if observation.image is not None:
        marked = mark_options(observation.image, options)
        parts += [text("The same view, with the options marked:"), _image_part(marked)]
    lines = [
        f"{letter}. {option.words} (row {option.pixel[0]}, column {option.pixel[1]})"
        for letter, option in assign_letters(options)
    ]
    question = "\n".join([f"Instruction: {observation.prompt}", "Options:", *lines, ASK_FOR_CHOICE])
    return [*parts, text(question)]


def mark_options(image: Image, options: Sequence[Choice]) -> Image:
    """Draws each option's letter on its target, since objects that look alike have the same description."""
    canvas = PIL.Image.fromarray(image)
    draw = PIL.ImageDraw.Draw(canvas)
    font = PIL.ImageFont.load_default(max(8, len(image) // 20))
    letters: dict[tuple[int, int], list[str]] = {}
    for letter, option in assign_letters(options):
        letters.setdefault(option.pixel, []).append(letter)
    for (row, column), label in letters.items():
        draw.text((column, row), ",".join(label), "white", font, "mm", stroke_width=2, stroke_fill="black")
    return np.asarray(canvas)


def without_reasoning(reply: str) -> str:
    """Removes a reasoning model's `<think>` text. Reasoning that was cut off holds no answer."""
    return reply.rpartition("</think>")[2].partition("<think>")[0].strip()


_LEAD = r"""[\s*_`"'(\[{<$:=]{0,20}(?:option[\s*(]{1,5})?"""
# A letter that does not begin a word, a sentence ("a carton", "I think") or a list ("A or B").
_LETTER = (
    r"(?![ai] +\w)([a-z])(?![^\W_]|['’]\w|[ *)]{0,5}(?:[-–/,]|or\b|and\b)[ *(]{0,5}(?:option )?(?-i:[A-Z])\b)"
)
_ANSWER = re.compile(rf"\b(?:answer|choice)\b(?: is\b)?{_LEAD}{_LETTER}", re.IGNORECASE)
_OPENING = re.compile(rf"{_LEAD}{_LETTER}(.*)", re.IGNORECASE | re.DOTALL)


def read_choice(reply: str, options: Sequence[Choice]) -> int | None:
    """Returns the index of the option that `reply` picks, or None unless it clearly picks exactly one."""
    reply = without_reasoning(reply)
    indices = {letter: index for index, (letter, _) in enumerate(assign_letters(options))}
    if answers := _ANSWER.findall(reply):
        return indices.get(answers[-1].upper())
    words = [_normalise(option.words) for option in options]
    normalised = _normalise(reply).removeprefix("answer ")
    matches = {index for index, option in enumerate(words) if normalised and option == normalised}
    opening = _OPENING.match(reply)
    index = indices.get(opening[1].upper()) if opening else None
    if opening and index is not None and _normalise(opening[2]) in ("", words[index]):
        matches.add(index)
    return matches.pop() if len(matches) == 1 else None


def _normalise(words: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"\(row \d+, column \d+\)", "", words).lower()))


def _image_part(image: Image) -> Part:
    url = f"data:image/png;base64,{base64.b64encode(encode_png(image)).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}
