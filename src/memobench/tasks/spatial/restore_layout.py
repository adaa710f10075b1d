from memobench.kit import Put, Script, task


@task("spatial", version=2)
def restore_layout(s: Script) -> None:
    """Items are cleared from their pads, after one of them has changed pads. Rebuild the layout."""
    pads = s.row("pad", s.by_level(4, 5, 5), x=-0.15)
    cleared_to = s.row("spot", s.by_level(2, 3, 3), x=0.03, gap=0.14)
    layout = [s.vary(pads)]
    while len(layout) < len(cleared_to):
        layout.append(s.vary(pad for pad in pads if pad not in layout))
    free = [pad for pad in pads if pad not in layout]
    origin = s.vary(free)
    *still, mover = items = s.items([*layout[:-1], origin])

    for item in items:
        where = s.where(item).name
        s.note(item.name, where, f"The {item.name} was on the {where}.", s.helper.look(item))
    detour = [pad for pad in free if pad is not origin][: s.by_level(0, 0, 1)]
    with s.random_timing(13):
        for pad in [*detour, layout[-1]]:
            cue = s.helper.move(mover, pad)
            s.note(mover.name, pad.name, f"The {mover.name} was moved to the {pad.name}.", cue)
        # The moved item is cleared first, so that the finished layout is seen only briefly.
        for item in (mover, *s.rng.sample(still, len(still))):
            s.helper.move(item, cleared_to[items.index(item)])
        s.decoy(pads)

    order = ", then ".join(f"the {item.name}" for item in items)
    s.act(f"Put each item back on the pad that it was cleared from: {order}.")
    for i, (name, item) in enumerate(zip(("first-item", "second-item"), still, strict=False)):
        options = [Put(item, pad) for pad in pads if pad not in layout[:i]]
        text = ("The {answer}.", "The {item} belongs on the {answer}.")
        s.checkpoint(name, "storage", item.name, options, text, item=item.name)
    options = [Put(mover, pad) for pad in pads if pad not in layout[:-1]]
    text = ("Now the {answer}.", "The {item} was moved, and belongs on the {answer}.")
    s.checkpoint("moved-item", "update", mover.name, options, text, item=mover.name)
