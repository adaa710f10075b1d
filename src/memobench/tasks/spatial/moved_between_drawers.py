from memobench.tasks.kit import Cabinet, Open, Put, Script, task


@task("spatial")
def moved_between_drawers(s: Script) -> None:
    """The tomato is put away, and fetched. Then it is put back, moved, and fetched again."""
    cabinet = s.add(Cabinet(s.by_level(3, 3, 4)), x=-0.29)
    plate = s.place("plate", x=0.04, y=s.rng.choice([-0.2, 0.2]))
    tomato = s.item("tomato", plate)
    drawers = range(len(cabinet.drawers))
    options = [[Open(drawer), Put(tomato, plate)] for drawer in cabinet.drawers]

    def stow(i: int, verb: str) -> None:
        drawer = cabinet.drawers[i]
        s.helper.open(drawer)
        cue = s.helper.move(tomato, cabinet.insides[i])
        s.note("tomato", drawer.name, f"The tomato was {verb} the {drawer.name}.", cue)
        s.helper.shut(drawer)

    first = s.vary(drawers)
    stow(first, "put in")
    s.act("Open the drawer that holds the tomato, and put the tomato on the plate.")
    s.checkpoint(
        "first-drawer",
        "storage",
        lambda log: log.recall("tomato"),
        options,
        ("The {answer}.", "The tomato is in the {answer}."),
    )

    s.helper.move(tomato, cabinet.insides[first])
    s.helper.shut(cabinet.drawers[first])
    last = s.vary(i for i in drawers if i != first)
    route = [last]
    for _ in range(s.by_level(0, 0, 2)):
        route.insert(0, s.rng.choice([i for i in drawers if i not in (route[0], first)]))
    for here, there in zip([first, *route], route, strict=False):
        s.helper.open(cabinet.drawers[here])
        stow(there, "moved to")
        s.helper.shut(cabinet.drawers[here])
    # The hand ends at a handle chosen by lot, so the drawer that it touched last says nothing.
    s.helper.shut(s.rng.choice(cabinet.drawers))
    s.act("Open the drawer that holds the tomato, and put the tomato on the plate.")
    s.checkpoint(
        "after-the-move",
        "update",
        lambda log: log.recall("tomato"),
        options,
        ("Now the {answer}.", "The tomato was moved, and is now in the {answer}."),
    )
