from itertools import pairwise

from memobench.kit import Cabinet, Drawer, Open, Put, Script, task


@task("spatial")
def moved_between_drawers(s: Script) -> None:
    """The tomato is put away, and fetched. Then it is put back, moved, and fetched again."""
    drawers = s.add(Cabinet(s.by_level(3, 3, 4)), x=-0.29).drawers
    plate = s.place("plate", x=0.05, y=s.rng.choice([-0.16, 0.16]))
    tomato = s.item("tomato", plate)
    options = [[Open(drawer), Put(tomato, plate)] for drawer in drawers]
    instruction = "Open the drawer that holds the tomato, and put the tomato on the plate."

    def stow(drawer: Drawer, verb: str) -> None:
        cue = s.helper.move(tomato, drawer.inside)
        s.note("tomato", drawer.name, f"The tomato was {verb} the {drawer.name}.", cue)

    first = s.vary(drawers)
    with s.helper.opened(first):
        stow(first, "put in")
    s.act(instruction)
    s.checkpoint(
        "first-drawer", "storage", "tomato", options, ("The {answer}.", "The tomato is in the {answer}.")
    )

    s.helper.move(tomato, first.inside)
    s.helper.shut(first)
    route = [s.vary(drawer for drawer in drawers if drawer is not first)]
    for _ in range(s.by_level(0, 1, 3)):
        route.insert(0, s.rng.choice([drawer for drawer in drawers if drawer not in (first, route[0])]))
    for here, there in pairwise([first, *route]):
        with s.helper.opened(here, there):
            stow(there, "moved to")
    # The hand ends at a random handle, so the drawer that it touched last is no clue.
    s.helper.shut(s.rng.choice(drawers))
    s.act(instruction)
    text = ("Now the {answer}.", "The tomato was moved, and is now in the {answer}.")
    s.checkpoint("after-the-move", "update", "tomato", options, text)
