from memobench.kit import Fetch, Script, task

COLOURS = ["red", "green", "blue", "yellow", "purple"]


@task("procedural", version=2)
def assembly(s: Script) -> None:
    """The hand picks out the pieces of a house: blocks in order, and a roof after trying others. Build it."""
    back = s.row("spot", s.by_level(3, 4, 5), x=-0.17)
    front = [s.place("spot", x=0.0, y=y, name=f"roof spot {y}") for y in (-0.24, -0.13, 0.13, 0.24)]
    pad = s.place("pad", x=0.0, y=0.0)
    blocks = [s.item(f"{c} block", spot) for c, spot in zip(s.rng.sample(COLOURS, 5), back, strict=False)]
    roofs = [
        s.item(f"{c} roof", spot)
        for c, spot in zip(s.rng.sample(COLOURS, s.by_level(3, 3, 4)), front, strict=False)
    ]

    base = s.vary(blocks)
    upper = s.vary(block for block in blocks if block is not base)
    roof = s.vary(roofs)
    spare = s.rng.sample([block for block in blocks if block not in (base, upper)], s.by_level(1, 1, 2))
    tried = s.rng.sample([other for other in roofs if other is not roof], s.by_level(1, 2, 3))

    # The house is never built in the video, since one picture of it would answer every question.
    with s.random_timing(16):
        for block in (base, upper, *spare):
            cue = s.helper.lift(block)
            s.note("block", block.name, f"The hand lifted the {block.name}.", cue)
            if block is base:
                s.note("base", block.name, f"The {block.name} came first.", cue)
        for each in (*tried, roof):
            s.note("roof", each.name, f"The hand lifted the {each.name}.", s.helper.lift(each))
        s.decoy(roofs)

    s.act("Build a house on the pad: the first block that was lifted, the second, and the last roof lifted.")
    text = ("The {answer}.", "The base is the {answer}.")
    s.checkpoint("base", "storage", "base", [Fetch(block, pad) for block in blocks], text)
    uppers = [Fetch(block, base.top) for block in blocks if block is not base]
    text = ("Next the {answer}.", "The second block is the {answer}.")
    s.checkpoint("upper-floor", "compression", lambda log: log.history("block")[1], uppers, text)
    text = ("On top, the {answer}.", "The roof that was lifted last is the {answer}.")
    s.checkpoint("roof", "update", "roof", [Fetch(each, upper.top) for each in roofs], text)
