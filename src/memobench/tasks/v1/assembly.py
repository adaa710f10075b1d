from memobench.kit import Fetch, Script, task

COLOURS = ["red", "green", "blue", "yellow", "purple"]


@task("procedural")
def assembly(s: Script) -> None:
    """Repeat a shown assembly: a tower of blocks, and the roof that was kept after others were tried."""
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
    tried = s.rng.sample([other for other in roofs if other is not roof], s.by_level(1, 2, 3))

    cue = s.helper.move(base, pad)
    s.note("base", base.name, f"The {base.name} was the base.", cue)
    s.note("piece", base.name, f"The {base.name} was laid.", cue)
    s.note("piece", upper.name, f"The {upper.name} was laid.", s.helper.move(upper, base.top))
    for each in [*tried, roof]:
        cue = s.helper.move(each, upper.top)
        s.note("roof", each.name, f"The {each.name} was put on top.", cue)
        s.note("piece", each.name, f"The {each.name} was laid.", cue)
        if each is not roof:
            s.helper.move(each, s.home(each))
    with s.helper.screen([*back, *front]) as put:
        for piece in (roof, upper, base):
            put(piece, s.home(piece))

    s.act("Build the finished house from the video on the pad, from the bottom up.")
    text = ("The {answer}.", "The base is the {answer}.")
    s.checkpoint("base", "storage", "base", [Fetch(block, pad) for block in blocks], text)
    uppers = [Fetch(block, base.top) for block in blocks if block is not base]
    text = ("Next the {answer}.", "The second piece is the {answer}.")
    s.checkpoint("upper-floor", "compression", lambda log: log.history("piece")[1], uppers, text)
    text = ("On top, the {answer}.", "The roof that was kept is the {answer}.")
    s.checkpoint("roof", "update", "roof", [Fetch(each, upper.top) for each in roofs], text)
