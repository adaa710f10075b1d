"""What a language model is told, and how its answer is read. A change here changes scores."""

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
from memobench.policies.transport.codec import png

Part = dict[str, object]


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
class View:
    """One frame of history, ready to send."""

    step: int
    instruction: str
    part: Part


def text(words: str) -> Part:
    return {"type": "text", "text": words}


def show(frame: Frame) -> Part:
    """The front image or, under `--observe state`, what can be seen in words."""
    if frame.image is not None:
        return _image(frame.image)
    things = [
        f"{s.kind} at {s.position}" + (f" that reads {s.text!r}" if s.text else "")
        for s in frame.objects or ()
    ]
    return text(f"In view, with x, y and z in metres: {'; '.join(things) or 'nothing'}.")


def recount(views: Sequence[View]) -> list[Part]:
    """Views in order, each with its time, and the instruction wherever it changes."""
    parts: list[Part] = []
    instruction = None
    for view in views:
        change = f"The instruction was: {view.instruction}\n" if view.instruction != instruction else ""
        parts += [text(f"{change}At {view.step / RATE:g} s:"), view.part]
        instruction = view.instruction
    return parts


def lettered(options: Sequence[Choice]) -> list[tuple[str, Choice]]:
    """Letters, since a number could be taken for the count that an option names."""
    if len(options) > len(string.ascii_uppercase):
        raise UsageError(
            f"A checkpoint has {len(options)} options, and chat:// can offer 26. Leave out its task."
        )
    return list(zip(string.ascii_uppercase, options, strict=False))


def question(observation: Observation) -> list[Part]:
    options = observation.options
    parts = [text("Now:"), show(observation)]
    if observation.image is not None:
        parts += [
            text("The same view, with the options marked:"),
            _image(marked(observation.image, options)),
        ]
    lines = [
        f"{letter}. {option.words} (row {option.pixel[0]}, column {option.pixel[1]})"
        for letter, option in lettered(options)
    ]
    return [
        *parts,
        text("\n".join([f"Instruction: {observation.prompt}", "Options:", *lines, ASK_FOR_CHOICE])),
    ]


def marked(image: Image, options: Sequence[Choice]) -> Image:
    """Look-alikes have the same words, so only a letter on the picture tells them apart."""
    canvas = PIL.Image.fromarray(image)
    pen = PIL.ImageDraw.Draw(canvas)
    font = PIL.ImageFont.load_default(max(8, len(image) // 20))
    letters: dict[tuple[int, int], list[str]] = {}
    for letter, option in lettered(options):
        letters.setdefault(option.pixel, []).append(letter)
    for (row, column), label in letters.items():
        pen.text((column, row), ",".join(label), "white", font, "mm", stroke_width=2, stroke_fill="black")
    return np.asarray(canvas)


def without_reasoning(reply: str) -> str:
    """A reasoning model may think aloud between tags. Thoughts that were cut off hold no answer."""
    return reply.rpartition("</think>")[2].partition("<think>")[0].strip()


_LEAD = r"""[\s*_`"'(\[{<$:=]{0,20}(?:option[\s*(]{1,5})?"""
# A letter that does not begin a word, a sentence ("a carton", "I think") or a list ("A or B").
_LETTER = (
    r"(?![ai] +\w)([a-z])(?![^\W_]|['’]\w|[ *)]{0,5}(?:[-–/,]|or\b|and\b)[ *(]{0,5}(?:option )?(?-i:[A-Z])\b)"
)
_ANSWER = re.compile(rf"\b(?:answer|choice)\b(?: is\b)?{_LEAD}{_LETTER}", re.IGNORECASE)
_OPENING = re.compile(rf"{_LEAD}{_LETTER}(.*)", re.IGNORECASE | re.DOTALL)


def read_choice(reply: str, options: Sequence[Choice]) -> int | None:
    """The index that `reply` picks, or None unless it plainly picks one option."""
    reply = without_reasoning(reply)
    indices = {letter: index for index, (letter, _) in enumerate(lettered(options))}
    if answers := _ANSWER.findall(reply):
        return indices.get(answers[-1].upper())
    words = [_plain(option.words) for option in options]
    said = _plain(reply).removeprefix("answer ")
    meant = {index for index, option in enumerate(words) if said and option == said}
    opening = _OPENING.match(reply)
    if (
        opening
        and (index := indices.get(opening[1].upper())) is not None
        and _plain(opening[2]) in ("", words[index])
    ):
        meant.add(index)
    return meant.pop() if len(meant) == 1 else None


def _plain(words: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"\(row \d+, column \d+\)", "", words).lower()))


def _image(image: Image) -> Part:
    return {
        "type": "image_url",
        "image_url": {"url": f"data:image/png;base64,{base64.b64encode(png(image)).decode()}"},
    }
