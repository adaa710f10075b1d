from functools import partial

from memobench.kit import Fetch, Log, Put, Script, task

ORDINALS = ("second", "third", "fourth")


@task("procedural")
def stack_order(s: Script) -> None:
    """Stack the bowls in the shown order."""
    spots = s.row("spot", s.by_level(3, 4, 5), x=-0.15)
    colours = s.rng.sample(["red", "green", "blue", "yellow", "purple", "white"], len(spots))
    bowls = [s.item(f"{colour} bowl", spot) for colour, spot in zip(colours, spots, strict=True)]
    pad = s.place("pad", x=0.02, y=s.rng.uniform(-0.12, 0.12))

    order = [s.vary(bowls)]
    while len(order) < len(bowls):
        order.append(s.vary(bowl for bowl in bowls if bowl not in order))
    bases = [pad, *(bowl.top for bowl in order)]
    for bowl, base in zip(order, bases, strict=False):
        cue = s.helper.move(bowl, base)
        s.note("stacked", bowl.name, f"The {bowl.name} went on the {base.name}.", cue)
        if base is pad:
            s.note("bottom", bowl.name, f"The {bowl.name} was at the bottom.", cue)
    with s.helper.screen([*spots, pad]) as put:
        for bowl in reversed(order):
            put(bowl, s.home(bowl))

    def nth(n: int, log: Log) -> str:
        return str(log.history("stacked")[n])

    s.act("Stack all the bowls on the pad, in the same order as in the video.")
    text = ("The {answer}.", "The {answer} goes at the bottom.")
    s.checkpoint("bottom", "storage", "bottom", [Fetch(bowl, pad) for bowl in bowls], text)
    for n, ordinal in enumerate(ORDINALS[: len(bowls) - 2], start=1):
        options = [Fetch(bowl, bases[n]) for bowl in bowls if bowl not in order[:n]]
        text = ("Next the {answer}.", f"The {ordinal} bowl from the bottom is the {{answer}}.")
        s.checkpoint(ordinal, "compression", partial(nth, n), options, text)
    s.require(Put(order[-1], bases[-2]))
