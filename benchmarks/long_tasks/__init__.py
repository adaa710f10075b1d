"""The tasks of `long_episodes.py`. An episode lasts about 3 minutes at easy, 7 at standard and 68 at hard."""

from collections.abc import Callable

from memobench.kit import Panel, Press, Script


def lamp_questions(s: Script, count: int, pass_time: Callable[[], object]) -> None:
    panel = s.add(Panel(["red", "green", "blue"]), x=-0.03, y=-0.08)
    pads = s.row("pad", 2, x=-0.2, y=0.1)
    s.busy_with(s.item("yellow block", pads[0]), pads)
    for number in range(1, count + 1):
        fact, button = f"lamp-{number}", s.vary(panel.buttons)
        s.note(fact, button.name, f"The {button.name} lit.", s.helper.flash(button.lamp))
        pass_time()
        s.act("Press the button that lit last.")
        s.checkpoint(fact, "storage", fact, map(Press, panel.buttons), ("The {answer}.", "The {answer} lit."))


def episode_seconds(s: Script) -> int:
    return s.by_level(180, 420, 4080)
