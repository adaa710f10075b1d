"""Small continuing tasks, which between them use every part of the kit for long episodes."""

from memobench.kit import Bell, Cabinet, Open, Panel, Press, Put, Script, Shut, task

LAMP_TEXT = ("The {answer}.", "The {answer} lit.")


@task("temporal", continuing=True)
def lamps_all_day(s: Script) -> None:
    """A lamp lights, or none does. After some busy time, a chore or a visit, say which."""
    panel = s.add(Panel(["red", "green", "blue"]), x=-0.03, y=-0.08)
    bell = s.add(Bell(), x=-0.02, y=0.2).button
    pads = s.row("pad", 2, x=-0.2, y=0.1)
    block = s.item("yellow block", pads[0])
    s.busy_with(block, pads)

    def flash(fact: str) -> None:
        button = s.vary([*panel.buttons, None])
        cue = s.helper.flash(*[button.lamp] if button else [])
        if button:
            s.note(fact, button.name, f"The {button.name} lit.", cue)

    def ask(fact: str) -> None:
        s.act("Press the button that lit since the last question, or ring if none did.")
        s.checkpoint(fact, "storage", fact, map(Press, panel.buttons), LAMP_TEXT, not_shown=bell)

    flash("lamp-1")
    s.busy(s.by_level(4, 20, 4060))
    ask("lamp-1")

    s.act("Put the block on the right pad.")
    s.require(Put(block, pads[1]))
    with s.meanwhile():
        s.helper.wait(40)
        flash("lamp-2")
    ask("lamp-2")

    flash("lamp-3")
    s.visit(away=[panel])
    s.busy(3)
    s.visit({block: pads[0]})
    ask("lamp-3")


@task("spatial", continuing=True)
def one_drawer_opens(s: Script) -> None:
    """The robot tries two of three drawers, and both are stuck. Open the third."""
    drawers = s.add(Cabinet(3), x=-0.29).drawers
    for n in (1, 2):
        works = s.vary(drawers)
        s.set_broken(*(stuck := [drawer for drawer in drawers if drawer is not works]))
        for drawer in stuck:
            s.act(f"Try the {drawer.name}.")
            s.require(Open(drawer), Shut(drawer))
            s.note(f"stuck {n}", drawer.name, f"The {drawer.name} was stuck.")
        s.busy(10, since=f"stuck {n}")
        s.act("Open the drawer that is not stuck.")
        s.checkpoint(
            f"drawer-{n}",
            "compression",
            lambda log, n=n: {drawer.name for drawer in drawers} - set(log.history(f"stuck {n}")),
            map(Open, drawers),
            ("The {answer}.", "Only the {answer} is not stuck."),
        )
        if n == 1:
            s.helper.shut(works)
