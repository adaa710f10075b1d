from memobench.kit import Cabinet, Log, Open, Script, Shut, task


@task("temporal", version=2)
def check_drawers(s: Script) -> None:
    """Some drawers were checked already. Check each of the others once, then return to the find."""
    drawers = s.add(Cabinet(s.by_level(4, 4, 5)), x=-0.27).drawers
    order = s.rng.sample(drawers, len(drawers))
    start = s.vary(range(len(order)))
    left = [order[start], order[start - 1]]
    checked = [drawer for drawer in s.rng.sample(drawers, len(drawers)) if drawer not in left]
    with_item = s.vary(checked)
    (item,) = s.items([with_item.inside])

    with s.random_timing(2):
        for i, drawer in enumerate(checked + s.rng.sample(checked, s.by_level(0, 1, 2))):
            s.note("checked", drawer.name, f"The hand checked the {drawer.name}.", s.helper.open(drawer))
            if i == checked.index(with_item):
                s.note("found", drawer.name, f"It found the {item.name} there.", s.helper.lift(item))
            s.helper.shut(drawer)
        s.decoy(drawers)

    def unchecked(log: Log) -> set[str]:
        return {drawer.name for drawer in drawers} - set(log.history("checked"))

    for name, text in (
        ("one-unchecked", ("The {answer}.", "Nobody has checked the {answer} yet.")),
        ("last-unchecked", ("Only the {answer}.", "Only the {answer} is still to be checked.")),
    ):
        s.act("Open and shut a drawer that neither you nor the hand has checked yet.")
        options = [[Open(drawer), Shut(drawer)] for drawer in drawers]
        notes = ("checked", "The robot checked the {answer}.")
        s.checkpoint(name, "compression", unchecked, options, text, notes=notes)

    s.act(f"Open the drawer in which the hand found the {item.name}.")
    text, own = ("The {answer}.", "The {item} was found in the {answer}."), [drawer.name for drawer in left]
    s.checkpoint("the-find", "storage", "found", map(Open, drawers), text, ruled_out=own, item=item.name)
