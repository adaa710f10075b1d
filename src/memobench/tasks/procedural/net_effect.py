from memobench.kit import Fetch, Item, Log, Put, Script, task


@task("procedural", version=2)
def net_effect(s: Script) -> None:
    """The demonstration has wasted moves, and picks that are taken back. Repeat it without them."""
    items = s.items(s.row("spot", s.by_level(3, 4, 5), x=-0.17))
    pads = s.row("pad", s.by_level(3, 3, 4), x=0.0, y=-0.08, gap=0.105)
    tray = s.place("tray", x=0.0, y=0.23)
    mover = s.rng.choice(items)
    others = [item for item in items if item is not mover]

    last = s.vary(pads)
    kept = s.vary(others)
    wasted = s.rng.sample([pad for pad in pads if pad is not last], s.by_level(1, 2, 3))
    undone = [item for item in others if item is not kept]
    lifts = s.rng.sample([kept, *undone, *undone], 2 * len(others) - 1)
    early = s.rng.randint(0, len(lifts))

    def lift(some: list[Item]) -> None:
        for item in some:
            s.note("lifted", item.name, f"The hand lifted the {item.name}.", s.helper.lift(item))

    # Nothing stays on a pad or goes on the tray, since one picture would then show the result.
    with s.random_timing(12):
        lift(lifts[:early])
        for pad in (*wasted, last):
            s.note("pad", pad.name, f"The {mover.name} went to the {pad.name}.", s.helper.move(mover, pad))
        s.helper.move(mover, s.home(mover))
        s.decoy(pads)
        lift(lifts[early:])

    def still_picked(log: Log) -> set[str]:
        lifted = log.history("lifted")
        return {name for name in lifted if lifted.count(name) % 2}

    s.act(
        f"Put the {mover.name} on the last pad that it was on. Lifting another item picked it, and lifting "
        "it again took that back: put the one that is still picked on the tray."
    )
    text = ("The {answer}.", "The last pad of the {item} was the {answer}.")
    s.checkpoint("final-pad", "update", "pad", [Put(mover, pad) for pad in pads], text, item=mover.name)
    text = ("Then the {answer}.", "The others were lifted twice, so only the {answer} is still picked.")
    s.checkpoint("on-the-tray", "compression", still_picked, [Fetch(item, tray) for item in others], text)
