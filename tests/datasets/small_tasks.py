"""Short tasks. The tests delete their copy of this file before exporting, since exports need no task code."""

from memobench.kit import Panel, Press, Put, Script, task


@task("temporal")
def two_lamps(s: Script) -> None:
    """Two acts under different instructions, with a cue before each."""
    buttons = s.add(Panel(["red", "green"], gap=0.11), x=-0.03).buttons
    for name, operation, instruction in (
        ("first", "storage", "Press the button whose lamp lit."),
        ("second", "update", 'Now press the "café" <b>button</b>, whose lamp lit last.'),
    ):
        lit = s.vary(buttons)
        s.note("lit", lit.name, f"The lamp of the {lit.name} lit.", s.helper.flash(lit.lamp))
        s.act(instruction)
        s.checkpoint(
            name, operation, "lit", map(Press, buttons), ("The {answer}.", f"The {name} was the {{answer}}.")
        )


@task("spatial")
def out_of_reach(s: Script) -> None:
    """In one of each pair of twins the right plate is beyond the arm, so the expert fails."""
    plates = [s.place("plate", x=-0.05, y=0.1, name="near"), s.place("plate", x=0.38, y=0.3, name="far")]
    item = s.item("butter", s.place("spot", x=-0.05, y=-0.1))
    named = s.vary(plates)
    s.note("plate", named.name, f"The card named {named.name}.", s.helper.show(named.name))
    s.act("Put the butter on the plate that the card named.")
    s.checkpoint(
        "plate", "storage", "plate", [Put(item, p) for p in plates], ("{answer}.", "It was {answer}.")
    )
