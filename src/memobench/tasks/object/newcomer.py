from memobench.kit import Fetch, Script, task


@task("object", version=2)
def newcomer(s: Script) -> None:
    """Behind a screen one item is exchanged. Pick the new one. Then all are exchanged, one by one."""
    row = s.row("spot", s.by_level(3, 4, 5), x=-0.12)
    plate = s.place("plate", x=0.05, y=s.rng.uniform(-0.15, 0.15))
    labels = {spot: spot.name.replace("spot", "item") for spot in row}
    # Twins end with the same row. They differ only in where the removed item stood.
    first = s.vary(row)
    now = dict(zip(row, s.items(None if spot is first else spot for spot in row), strict=True))
    (old,) = s.items([first])
    later = dict(zip(row, s.items([None] * len(row)), strict=True))

    def ask(which: str) -> dict[str, Fetch]:
        s.act(f"Take the item that {which}, and put it on the plate.")
        return {labels[spot]: Fetch(s.on(spot), plate) for spot in row}

    s.helper.look(*map(s.on, row))
    with s.helper.screen(row) as put:
        put(old, s.off_scene(old))
        put(new := now[first], first)
    s.note("new", labels[first], f"The {new.name} took the place of the {old.name}.", s.helper.look(new))
    text = ("The {answer}.", "The new one is the {answer}.")
    s.checkpoint("exchanged", "storage", "new", ask("is new"), text)

    s.helper.move(new, first)
    last = s.vary(row)
    oldest = s.vary(spot for spot in row if spot is not last)
    between = [spot for spot in s.rng.sample(row, len(row)) if spot not in (oldest, last)]
    with s.random_timing(11):
        # The screen stays down, since a row with one old item left would show where the newest goes.
        with s.helper.screen(row) as put:
            for spot in (oldest, *between, last):
                cue, sentence = s.helper.hold_up(later[spot]), f"The {later[spot].name} joined the row"
                put(now[spot], s.off_scene(now[spot]))
                put(later[spot], spot)
                s.note("joined", labels[spot], f"{sentence}.", cue)
                if spot is oldest:
                    s.note("joined first", labels[spot], f"{sentence} before the others.", cue)
        s.decoy({labels[spot]: later[spot] for spot in row})
    text = ("Now the {answer}.", "The newest is the {answer}.")
    s.checkpoint("newest", "update", "joined", ask("was held up last as it joined the row"), text)

    s.helper.move(later[last], last)
    options = ask("was held up first as it joined the row")
    text = ("First, the {answer}.", "Of those in the row, the {answer} came first.")
    s.checkpoint("oldest", "storage", "joined first", options, text, ruled_out=[labels[last]])
