from memobench.kit import Cabinet, Open, Put, Script, task


@task("spatial")
def fetch_from_drawer(s: Script) -> None:
    """Items are put away. Fetch the named ones."""
    drawers = s.add(Cabinet(s.by_level(3, 4, 5)), x=-0.29).drawers
    plates = s.row("plate", 2, x=0.05, gap=0.3)
    count = s.by_level(2, 3, 4)
    items = s.items([*plates, None, None][:count])

    taken = [s.vary(drawers)]
    taken.append(s.vary(drawer for drawer in drawers if drawer not in taken))
    taken += [drawer for drawer in drawers if drawer not in taken]
    for item, drawer in s.rng.sample(list(zip(items, taken, strict=False)), count):
        with s.helper.opened(drawer):
            cue = s.helper.move(item, drawer.inside)
        s.note(item.name, drawer.name, f"The {item.name} was put in the {drawer.name}.", cue)

    for n, name in enumerate(("first-item", "second-item")):
        item, plate = items[n], plates[n]
        if n:
            s.helper.shut(taken[0])
        s.act(f"Open the drawer that holds the {item.name}, and put the {item.name} on the {plate.name}.")
        s.checkpoint(
            name,
            "storage",
            item.name,
            [[Open(drawer), Put(item, plate)] for drawer in drawers],
            ("The {answer}.", "The {item} is in the {answer}."),
            ruled_out=[drawer.name for drawer in taken[:n]],
            item=item.name,
        )
