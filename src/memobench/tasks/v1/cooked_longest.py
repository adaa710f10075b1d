from collections import Counter

from memobench.kit import Fetch, Item, Log, Script, Stove, task


@task("temporal")
def cooked_longest(s: Script) -> None:
    """Pots take turns on the heat. Serve the only one heated, then the latest, then the longest cooked."""
    stove = s.add(Stove(1, knobs=False), x=0.06, y=-0.12)
    plate = s.place("plate", x=0.02, y=0.14)
    spots = s.row("spot", s.by_level(3, 3, 4), x=-0.16, gap=0.14)
    colours = s.rng.sample(["red", "green", "blue", "yellow", "purple"], len(spots))
    pots = [s.item(f"{colour} pot", spot) for colour, spot in zip(colours, spots, strict=True)]
    options = [Fetch(pot, plate) for pot in pots]

    def cook(pot: Item, seconds: int) -> None:
        s.helper.move(pot, stove.burners[0])
        s.helper.leave()
        cue = s.helper.flash(stove.flames[0], steps=20 * seconds + 4)
        s.note("on the heat", pot.name, f"The {pot.name} was heated.", cue)
        s.note("cooked", (pot.name, seconds), f"The {pot.name} cooked for {seconds} s.", cue)
        s.helper.move(pot, s.home(pot))

    first = s.vary(pots)
    cook(first, 1)
    s.act("Take the pot that was most recently on the heat, and put it on the plate.")
    s.checkpoint(
        "heated", "storage", "on the heat", options, ("The {answer}.", "The {answer} was on the heat.")
    )

    s.helper.move(first, s.home(first))
    second = s.vary(pot for pot in pots if pot is not first)
    cook(second, 1)
    s.helper.point(s.rng.choice(pots))
    s.act("Take the pot that was most recently on the heat, and put it on the plate.")
    text = ("Now the {answer}.", "The {answer} was on the heat most recently.")
    s.checkpoint("heated-last", "update", "on the heat", options, text)

    def longest(log: Log) -> str:
        totals = Counter[str]()
        for name, seconds in log.history("cooked"):
            totals[name] += seconds
        return totals.most_common(1)[0][0]

    s.helper.move(second, s.home(second))
    most_cooked = s.vary(pots)
    # That pot is ahead by two seconds or more, whichever pots had the first two turns.
    skipped = s.by_level(pots[pots.index(most_cooked) - 1], None, None)
    turns = [(pot, 5 if pot is most_cooked else 1) for pot in pots if pot is not skipped]
    turns += [(pot, 1) for pot in s.rng.sample(pots, s.by_level(0, 0, 2))]
    for pot, seconds in s.rng.sample(turns, len(turns)):
        cook(pot, seconds)
    s.act("Take the pot that has been on the heat for longest, in all, and put it on the plate.")
    text = ("Serve the {answer}.", "The {answer} has cooked for longest.")
    s.checkpoint("longest", "compression", longest, options, text)
