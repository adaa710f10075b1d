from functools import partial

from memobench.kit import Fetch, Log, Put, Script, task

ORDINALS = ("second", "third", "fourth")


@task("procedural", version=2)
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
    # The hand does not stack them, since one picture of the stack would show the whole order.
    with s.random_timing(s.by_level(14, 15, 19)):
        for bowl in order:
            cue = s.helper.lift(bowl)
            s.note("lifted", bowl.name, f"The hand lifted the {bowl.name}.", cue)
            if bowl is order[0]:
                s.note("bottom", bowl.name, f"The {bowl.name} came first.", cue)
        s.decoy(bowls)

    def nth(n: int, log: Log) -> str:
        return str(log.history("lifted")[n])

    s.act("Stack all the bowls on the pad, in the order in which the hand lifted them.")
    text = ("The {answer}.", "The {answer} goes at the bottom.")
    s.checkpoint("bottom", "storage", "bottom", [Fetch(bowl, pad) for bowl in bowls], text)
    for n, ordinal in enumerate(ORDINALS[: len(bowls) - 2], start=1):
        options = [Fetch(bowl, bases[n]) for bowl in bowls if bowl not in order[:n]]
        text = ("Next the {answer}.", f"The {ordinal} bowl from the bottom is the {{answer}}.")
        s.checkpoint(ordinal, "compression", partial(nth, n), options, text)
    s.require(Put(order[-1], bases[-2]))
