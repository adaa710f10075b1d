from memobench.kit import Cabinet, Drawer, Item, Log, Open, Put, Script, task


@task("spatial", version=2)
def empty_drawer(s: Script) -> None:
    """Things go in and out of the drawers. Use the one that is now empty."""
    drawers = s.add(Cabinet(s.by_level(3, 3, 4)), x=-0.29).drawers
    plate = s.place("plate", x=0.05, y=s.rng.choice([-0.16, 0.16]))
    stock = s.items([None] * (len(drawers) + 2))

    def offer(item: Item) -> list[list[Open | Put]]:
        s.helper.move(item, plate)
        s.act(f"Open the drawer that is empty, and put the {item.name} in it.")
        return [[Open(drawer), Put(item, drawer.inside)] for drawer in drawers]

    def take_out(fact: str, drawer: Drawer) -> None:
        item = s.on(drawer.inside)
        s.note(fact, drawer.name, f"The {drawer.name} was emptied.", s.helper.move(item, s.off_scene(item)))

    def unfilled(log: Log) -> set[str]:
        return {drawer.name for drawer in drawers} - set(log.history("filled"))

    empty = s.vary(drawers)
    for drawer in (each for each in s.rng.sample(drawers, len(drawers)) if each is not empty):
        with s.helper.opened(drawer):
            cue = s.helper.move(stock.pop(), drawer.inside)
        s.note("filled", drawer.name, f"The {drawer.name} was filled.", cue)
    text = ("Only the {answer}.", "Every drawer was filled but the {answer}.")
    s.checkpoint("never-filled", "compression", unfilled, offer(stock.pop()), text)

    s.helper.shut(empty)
    with s.helper.opened(empty := s.vary(drawers)):
        take_out("emptied", empty)
    s.checkpoint(
        "emptied", "storage", "emptied", offer(stock.pop()), ("The {answer}.", "The {answer} is empty.")
    )

    s.helper.shut(empty)
    empty = s.vary(drawers)
    others = [drawer for drawer in drawers if drawer is not empty]
    last = s.vary(others)
    rest = s.rng.sample([drawer for drawer in others if drawer is not last], len(drawers) - 2)
    shut_later = s.rng.sample([empty, *rest], len(drawers) - 1)
    with s.random_timing(13):
        for drawer in drawers:
            s.helper.open(drawer)
        take_out("gap", empty)
        for source in [*rest[: s.by_level(0, 1, 2)], last]:
            cue = s.helper.move(s.on(source.inside), empty.inside)
            s.note("gap", source.name, f"What was in the {source.name} went into the {empty.name}.", cue)
            empty = source
        # The empty drawer is shut first, so that it is seen empty only briefly.
        for drawer in (last, *shut_later):
            s.helper.shut(drawer)
        s.decoy(drawers)
    text = ("Now the {answer}.", "The gap has moved to the {answer}.")
    s.checkpoint("gap-moved", "update", "gap", offer(stock.pop()), text)
