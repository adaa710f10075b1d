"""Writes docs/tasks.md and its pictures from the registry, and the pictures of the README and other pages."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from memobench.audit.audited_episodes import kind_of
from memobench.core.policy import BuiltinPolicy
from memobench.core.scene import RATE
from memobench.core.settings import Settings
from memobench.core.taxonomy import FAMILIES, LEVELS, OPERATIONS
from memobench.envs.native.expert import Expert
from memobench.envs.native.replay import render_step
from memobench.envs.native.run_episode import run_episode
from memobench.tasks.registry import find_task, select_tasks
from memobench.tasks.task import EpisodeKey

DOCS = Path(__file__).parents[1] / "docs"
FRAMES = 6
KITCHENS = (
    ("moved-between-drawers", "trace-route", "never-touched", "shell-game", "cooked-longest"),
    ("turntable", "lamp-order", "which-bowl", "fetch-from-drawer", "track-the-carton"),
)

INTRODUCTION = """# The tasks

<!-- Made by `make docs`. Edit scripts/gallery.py, or the tasks. -->

This page shows every built-in task: what happens in it, what the robot is told, and which choices test
memory. Give a task's name to `--tasks` to play it alone. [Concepts](concepts.md#words) defines the terms.

The `core` suite has {tasks} tasks with {total} checkpoints at `standard`: {counts}.
Each entry shows frames from the expert's run of the first test episode. A blue bar marks a frame that the
robot only watches, and an orange bar one in which the policy controls it. Chance is the best accuracy that a
policy without memory can reach, at `easy`, `standard` and `hard`. A dash means that the level does not have
that checkpoint. `memobench tasks --json` gives each checkpoint's memory texts. These are the latest
[versions](audit.md#versions) of the tasks. The [`long` suite](#long) follows them.
"""

LONG = """## Long

These are the tasks of [the `long` suite](long.md). Each picture follows one question of an episode at
`standard`, from its cues to the expert's answer, with the time in minutes and seconds. The tables have a row
for each kind of question, with how many there are and their chance at `easy`, `standard` and `hard`.
"""


def page():
    tasks = select_tasks()
    operations = [template.operation for task in tasks for template in task.templates()]
    counts = ", ".join(f"{operations.count(operation)} {operation}" for operation in OPERATIONS)
    lines = [INTRODUCTION.format(tasks=len(tasks), total=len(operations), counts=counts)]
    for family in FAMILIES:
        lines += [f"## {family.capitalize()}", ""]
        for task in (task for task in tasks if task.family == family):
            lines += entry(task)
    lines.append(LONG)
    for task in select_tasks("long"):
        lines += long_entry(task)
    return "\n".join(lines)


def entry(task):
    specs = {level: task.episode_spec(EpisodeKey(task.name, level, "test", 0)) for level in LEVELS}
    chances = [
        {d.checkpoint.name: f"{len(d.right)}/{len(d.checkpoint.options)}" for d in spec.decisions}
        for spec in specs.values()
    ]
    rows, last = [], None
    for decision in specs["standard"].decisions:
        name, words = (
            decision.checkpoint.name,
            "The same" if decision.instruction == last else decision.instruction,
        )
        chance = ", ".join(level.get(name, "–") for level in chances)
        rows.append(f"| `{name}` | {decision.checkpoint.operation} | {chance} | {words} |")
        last = decision.instruction
    return [heading(task), "| Checkpoint | Operation | Chance | Instruction |\n|---|---|---|---|", *rows, ""]


def long_entry(task):
    specs = [task.episode_spec(EpisodeKey(task.name, level, "test", 0)) for level in LEVELS]
    rows = []
    for kind in dict.fromkeys(kind_of(decision.checkpoint.name) for decision in specs[1].decisions):
        levels = [[d for d in spec.decisions if kind_of(d.checkpoint.name) == kind] for spec in specs]
        counts, example = ", ".join(str(len(level)) for level in levels), levels[1][0]
        chance = ", ".join(f"{len(d.right)}/{len(d.checkpoint.options)}" for d, *_ in levels)
        operation = example.checkpoint.operation
        rows.append(f"| `{kind}-N` | {counts} | {operation} | {chance} | {example.instruction} |")
    header = "| Question | Count | Operation | Chance | Instruction of the first |\n|---|---|---|---|---|"
    brief = f'While it watches, the policy is told: "{specs[1].segments[0].instruction}"\n'
    return [heading(task), brief, header, *rows, ""]


def heading(task):
    return f"### {task.name}\n\n{task.summary}\n\n![Frames of {task.name}](images/{task.name}.jpg)\n"


def frame_strip(task):
    """Frames of the cues and the finished choices, in order, without decoys. Spare slots show decisions."""
    record, trace = run_episode(task, 0, BuiltinPolicy(Expert()), Settings())
    cues = [
        cue for cue in trace.timeline.cues if trace.watching[cue.start] and "only pointed" not in cue.text
    ]
    shown = {(2 * cue.stop + cue.start) // 3 for cue in cues}
    steps = sorted(shown | {verdict.step - 1 for verdict in record.checkpoints})
    steps = sorted([*steps, *[0, *(v.opened for v in record.checkpoints)][: max(0, FRAMES - len(steps))]])
    return strip(trace, spread(steps, FRAMES))


def long_frame_strip(task):
    """The cues of the first question that has any, what came between, and the question with its answer."""
    record, trace = run_episode(task, 0, BuiltinPolicy(Expert()), Settings())
    verdict = next(verdict for verdict in record.checkpoints if verdict.cue_spans)
    cues = spread([(2 * stop + start) // 3 for start, stop in verdict.cue_spans], 3)
    between = [(2 * cue.stop + cue.start) // 3 for cue in trace.timeline.cues]
    between += [(chore.start + chore.stop) // 2 for chore in trace.timeline.chores]
    between = sorted(step for step in between if cues[0] + RATE < step < verdict.opened and step not in cues)
    steps = [*cues, *spread(between, FRAMES - 2 - len(cues)), verdict.opened, verdict.step - 1]
    return strip(trace, sorted(steps), timed=True)


def spread(steps, count):
    return [steps[round(i)] for i in np.linspace(0, len(steps) - 1, min(count, len(steps)))]


def strip(trace, steps, timed=False):
    frames = []
    for step in steps:
        frame = Image.fromarray(render_step(trace, step, "agentview", 336)[55:305]).resize(
            (150, 112), Image.Resampling.LANCZOS
        )
        ImageDraw.Draw(frame).rectangle((0, 108, 150, 112), "#2b6cb0" if trace.watching[step] else "#dd6b20")
        if timed:
            minutes, seconds = divmod(step // RATE, 60)
            ImageDraw.Draw(frame).text((3, 1), f"{minutes}:{seconds:02}", "black", ImageFont.load_default(12))
        frames.append(np.pad(frame, ((0, 0), (0, 2), (0, 0)), constant_values=255))
    return Image.fromarray(np.hstack(frames))


def twins_figure():
    """Two episodes of one scene: different cues, the same image, different right choices."""
    width, height, font = 280, 210, ImageFont.load_default(15)
    sheet = Image.new("RGB", (3 * (width + 4) - 4, 2 * (height + 4) + 22), "white")
    for row in range(2):
        record, trace = run_episode(
            find_task("moved-between-drawers"), row, BuiltinPolicy(Expert()), Settings()
        )
        verdict = record.checkpoints[0]
        for column, step in enumerate((trace.timeline.cues[0].stop - 12, verdict.opened, verdict.step - 58)):
            frame = Image.fromarray(render_step(trace, step, "agentview", 840)[70:700])
            corner = (column * (width + 4), 26 + row * (height + 4))
            sheet.paste(frame.resize((width, height), Image.Resampling.LANCZOS), corner)
    titles = ("Two different histories", "The same pixels at the decision", "Two different right choices")
    for column, title in enumerate(titles):
        ImageDraw.Draw(sheet).text((column * (width + 4) + width / 2, 4), title, "black", font, anchor="ma")
    return sheet


def open_book_figure():
    """The mark on an item, on a drawer and for a count, at the size that a policy sees by default."""
    frames = []
    for name in ("pointed-out", "fetch-from-drawer", "microwave-cycles"):
        record, trace = run_episode(find_task(name), 0, BuiltinPolicy(Expert()), Settings(open_book=1))
        frame = render_step(trace, record.checkpoints[0].opened, "agentview", 224)
        frames.append(np.pad(frame, ((1, 1), (1, 1), (0, 0)), constant_values=128))
    return Image.fromarray(np.hstack(frames))


def kitchens_figure():
    """The first cue of ten tasks under the varied look: seen rooms above, and held-out ones below."""
    rows = []
    for names, unseen in zip(KITCHENS, ((), ("rooms",)), strict=True):
        frames = []
        for name in names:
            _, trace = run_episode(
                find_task(name), 0, BuiltinPolicy(Expert()), Settings(look="varied", unseen=unseen)
            )
            cue = trace.timeline.cues[0]
            frame = render_step(trace, (cue.start + cue.stop) // 2, "agentview", 256)[:216]
            frames.append(np.pad(frame, ((2, 2), (2, 2), (0, 0)), constant_values=255))
        rows.append(np.hstack(frames))
    return Image.fromarray(np.vstack(rows)[2:-2, 2:-2])


if __name__ == "__main__":
    (DOCS / "images").mkdir(exist_ok=True)
    (DOCS / "tasks.md").write_text(page(), encoding="utf-8")
    twins_figure().save(DOCS / "images" / "twins.jpg", quality=88, optimize=True)
    open_book_figure().save(DOCS / "images" / "open-book.jpg", quality=88, optimize=True)
    kitchens_figure().save(DOCS / "images" / "kitchens.jpg", quality=90, optimize=True)
    for task in select_tasks("core,long"):
        picture = long_frame_strip(task) if task.continuing else frame_strip(task)
        picture.save(DOCS / "images" / f"{task.name}.jpg", quality=78, optimize=True)
