"""A continuing task of an hour, with 48 questions in 6 visits, for tests of the pages that show one."""

from memobench.kit import Bell, Panel, Press, Put, Script, task

VISITS, QUESTIONS = 6, 8


@task("temporal", continuing=True)
def hour_of_lamps(s: Script) -> None:
    """In each visit, lamps light and are asked about a minute later."""
    panel = s.add(Panel(["red", "green", "blue"]), x=-0.03, y=-0.08)
    bell = s.add(Bell(), x=-0.02, y=0.2).button
    pads = s.row("pad", 2, x=-0.2, y=0.1)
    block = s.item("yellow block", pads[0])
    for visit in range(VISITS):
        s.visit({block: pads[0]})
        s.act("Put the block on the right pad.")
        s.require(Put(block, pads[1]))
        for number in range(visit * QUESTIONS + 1, (visit + 1) * QUESTIONS + 1):
            fact, button = f"lamp-{number}", s.vary([*panel.buttons, None])
            cue = s.helper.flash(*[button.lamp] if button else [])
            if button:
                s.note(fact, button.name, f"The {button.name} lit.", cue)
            s.busy(65)
            s.act("Press the button that lit since the last question, or ring if none did.")
            texts = "The {answer}.", "The {answer} lit."
            s.checkpoint(fact, "storage", fact, map(Press, panel.buttons), texts, not_shown=bell)
