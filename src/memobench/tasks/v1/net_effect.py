from memobench.kit import Fetch, Log, Put, Script, task


@task("procedural")
def net_effect(s: Script) -> None:
    """The demonstration has wasted moves. Reach its result without them."""
    row = s.row("spot", s.by_level(3, 4, 5), x=-0.17)
    pads = s.row("pad", s.by_level(3, 3, 4), x=0.0, y=-0.08, gap=0.105)
    tray = s.place("tray", x=0.0, y=0.23)
    items = s.items(row)
    pad_item = s.rng.choice(items)
    others = [item for item in items if item is not pad_item]

    last = s.vary(pads)
    kept = s.vary(others)
    wasted = s.rng.sample([pad for pad in pads if pad is not last], s.by_level(1, 2, 3))
    returned = s.rng.sample([item for item in others if item is not kept], s.by_level(1, 1, 3))
    trips = [(item, place) for item in returned for place in (tray.spot(-0.045, 0), s.home(item))]
    trips.insert(s.rng.randrange(len(trips)), (kept, tray.spot(0.045, 0)))
    hops = [(pad_item, pad) for pad in [*wasted, last]]
    for moves in s.rng.sample([trips] * len(trips) + [hops] * len(hops), len(trips) + len(hops)):
        item, place = moves.pop(0)
        fact, value = ("pad", place.name) if item is pad_item else ("tray", item.name)
        s.note(fact, value, f"The {item.name} went to the {place.name}.", s.helper.move(item, place))
    with s.helper.screen([*row, *pads, tray]) as put:
        put(pad_item, s.home(pad_item))
        put(kept, s.home(kept))

    def left_on_tray(log: Log) -> set[str]:
        moved = log.history("tray")
        return {name for name in moved if moved.count(name) % 2}

    s.act(f"Reach the same result as the hand in only two moves, starting with the {pad_item.name}.")
    text = ("The {answer}.", "The {item} ended on the {answer}.")
    s.checkpoint("final-pad", "update", "pad", [Put(pad_item, pad) for pad in pads], text, item=pad_item.name)
    text = ("Then the {answer}.", "Of all that went on the tray, only the {answer} stayed.")
    s.checkpoint("on-the-tray", "compression", left_on_tray, [Fetch(item, tray) for item in others], text)
