from memobench.kit import Fetch, Log, Put, Script, task


@task("procedural")
def clear_and_serve(s: Script) -> None:
    """Discard what was shown as waste, twice, and then put the rest on the plates."""
    row = s.row("spot", s.by_level(4, 4, 5), x=-0.16)
    items = s.items(row)
    bin_ = s.place("bin", x=0.0, y=-0.19)
    plates = s.row("plate", len(items) - 2, x=0.02, y=0.05 * (len(items) - 3) + 0.02, gap=0.145)
    corners = [bin_.spot(x, y) for x, y in ((-0.04, 0.0), (0.04, 0.0))]

    waste = s.vary(items)
    s.note("waste", waste.name, f"The {waste.name} was shown as waste.", s.helper.move(waste, bin_))
    with s.helper.screen([*row, bin_]) as put:
        put(waste, s.home(waste))
    s.act("Put the item that the hand left in the bin back into it.")
    text = ("The {answer}.", "The {answer} is waste.")
    s.checkpoint("waste", "storage", "waste", [Fetch(item, bin_) for item in items], text)

    s.helper.move(waste, s.off_scene(waste))
    rest = [item for item in items if item is not waste]
    waste = s.vary(rest)
    taken_out = s.rng.sample([item for item in rest if item is not waste], s.by_level(1, 2, 3))
    # The bin holds two items at a time. The waste goes in at a random point among the other moves.
    moves = [(item, place) for item in taken_out for place in (corners[0], s.home(item))]
    moves.insert(s.rng.randrange(len(moves)), (waste, corners[1]))
    for item, place in moves:
        verb = "went into" if place in corners else "came out of"
        s.note("bin", item.name, f"The {item.name} {verb} the bin.", s.helper.move(item, place))
    with s.helper.screen([*row, bin_]) as put:
        put(waste, s.home(waste))

    def left_in_bin(log: Log) -> set[str]:
        moved = log.history("bin")
        return {name for name in moved if moved.count(name) % 2}

    served = [item for item in rest if item is not waste]
    s.act(
        "Put the item that the hand left in the bin back into it. "
        "Then put the others on the plates, keeping their order from left to right."
    )
    text = ("Only the {answer}.", "The others were taken out again, so the {answer} is waste.")
    s.checkpoint("waste-after-all", "compression", left_in_bin, [Fetch(item, bin_) for item in rest], text)
    s.require(*(Put(item, plate) for item, plate in zip(served, plates, strict=True)))
