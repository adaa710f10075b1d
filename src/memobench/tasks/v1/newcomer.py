from memobench.kit import Fetch, Item, Place, Script, task


@task("object")
def newcomer(s: Script) -> None:
    """Behind a screen one item is exchanged. Pick the new one. Then all are exchanged, one by one."""
    row = s.row("spot", s.by_level(3, 4, 5), x=-0.12)
    plate = s.place("plate", x=0.05, y=s.rng.uniform(-0.15, 0.15))
    labels = {spot: spot.name.replace("spot", "item") for spot in row}
    # Twins end with the same row. They differ only in where the removed item stood.
    first = s.vary(row)
    now = dict(zip(row, s.items(None if spot is first else spot for spot in row), strict=True))
    s.items([first])
    later = dict(zip(row, s.items([None] * len(row)), strict=True))

    def exchange(fact: str, spot: Place, new: Item) -> None:
        old = s.on(spot)
        with s.helper.screen(row) as put:
            put(old, s.off_scene(old))
            put(new, spot)
        s.note(fact, labels[spot], f"The {new.name} took the place of the {old.name}.", s.helper.look(new))

    def ask(which: str) -> dict[str, Fetch]:
        s.act(f"Take the item that {which}, and put it on the plate.")
        return {labels[spot]: Fetch(s.on(spot), plate) for spot in row}

    s.helper.look(*map(s.on, row))
    exchange("new", first, now[first])
    text = ("The {answer}.", "The new one is the {answer}.")
    s.checkpoint("exchanged", "storage", "new", ask("is new"), text)

    s.helper.move(now[first], first)
    last = s.vary(row)
    oldest = s.vary(spot for spot in row if spot is not last)
    for spot in [oldest, *(spot for spot in s.rng.sample(row, len(row)) if spot not in (oldest, last)), last]:
        exchange("newer", spot, later[spot])
    text = ("Now the {answer}.", "The newest is the {answer}.")
    s.checkpoint("newest", "update", "newer", ask("joined the row most recently"), text)

    s.helper.move(later[last], last)
    s.checkpoint(
        "oldest",
        "compression",
        lambda log: log.history("newer")[0],
        ask("has now been in the row for longest"),
        ("Longest: the {answer}.", "Of those in the row, the {answer} came first."),
        ruled_out=[labels[last]],
    )
