from memobench.kit import Cabinet, Open, Put, Script, task


@task("spatial")
def fetch_from_drawer(s: Script) -> None:
    """Items are put away. Fetch the named ones, and then return the first to its drawer."""
    drawers = s.add(Cabinet(s.by_level(3, 3, 4)), x=-0.29).drawers
    plates = s.row("plate", 2, x=0.05, gap=0.3)
    count = s.by_level(2, 3, 4)
    items = s.items([*plates, None, None][:count])
    wanted = items[:2]

    taken = [s.vary(drawers)]
    taken.append(s.vary(drawer for drawer in drawers if drawer not in taken))
    taken += [drawer for drawer in drawers if drawer not in taken]
    for item, drawer in s.rng.sample(list(zip(items, taken, strict=False)), count):
        with s.helper.opened(drawer):
            cue = s.helper.move(item, drawer.inside)
        s.note(item.name, drawer.name, f"The {item.name} was put in the {drawer.name}.", cue)

    for name, item, drawer in zip(("first-item", "second-item"), wanted, taken, strict=False):
        plate = s.home(item)
        s.act(f"Open the drawer that holds the {item.name}, and put the {item.name} on the {plate.name}.")
        options = [[Open(each), Put(item, plate)] for each in drawers]
        text = ("The {answer}.", "The {item} is in the {answer}.")
        s.checkpoint(name, "storage", item.name, options, text, item=item.name)
        s.helper.shut(drawer)

    item = wanted[0]
    s.act(f"Open the drawer that the {item.name} came from, and put the {item.name} back in it.")
    options = [[Open(drawer), Put(item, drawer.inside)] for drawer in drawers]
    text = ("Back to the {answer}.", "The {item} came from the {answer}.")
    s.checkpoint("way-home", "storage", item.name, options, text, item=item.name)
