from collections import Counter

from memobench.kit import Fetch, Item, Log, Script, Stove, task

# The seconds of each turn: first those of the pot that cooks for longest, then those of the other pots.
# In only one of the three does that pot have the longest turn, and in only one the most turns.
TURNS = (
    ((3, 3), (4,), (1, 1, 2), (2, 2)),
    ((2, 2, 2), (4,), (1, 3), (2, 2)),
    ((4, 2), (2, 2), (1, 1, 2), (1, 3)),
)


@task("temporal", version=2)
def cooked_longest(s: Script) -> None:
    """Pots take turns on the heat. Serve the only one heated, then the latest, then the longest cooked."""
    stove = s.add(Stove(s.by_level(3, 3, 4), knobs=False), x=-0.11)
    plate = s.place("plate", x=0.04, y=s.rng.uniform(-0.15, 0.15))
    colours = s.rng.sample(["red", "green", "blue", "yellow", "purple"], len(stove.burners))
    pots = [s.item(f"{colour} pot", burner) for colour, burner in zip(colours, stove.burners, strict=True)]
    options = [Fetch(pot, plate) for pot in pots]

    def heat(pot: Item, seconds: int, fact: str, value: object) -> None:
        cue = s.helper.flash(stove.flames[pots.index(pot)], steps=20 * seconds + 2)
        s.note(fact, value, f"The {pot.name} was heated for {seconds} s.", cue)

    instruction = "Take the pot that most recently had a flame under it, and put it on the plate."
    first = s.vary(pots)
    heat(first, 1, "heated", first.name)
    s.act(instruction)
    s.checkpoint("heated", "storage", "heated", options, ("The {answer}.", "The {answer} was on the heat."))

    s.helper.move(first, s.home(first))
    second = s.vary(pot for pot in pots if pot is not first)
    with s.random_timing(7):
        heat(second, 1, "heated", second.name)
        s.decoy(pots, s.by_level(1, 2, 2))
    s.act(instruction)
    text = ("Now the {answer}.", "The {answer} was on the heat most recently.")
    s.checkpoint("heated-last", "update", "heated", options, text)

    def longest(log: Log) -> str:
        totals = Counter[str]()
        for name, seconds in log.history("turn"):
            totals[name] += seconds
        return totals.most_common(1)[0][0]

    s.helper.move(second, s.home(second))
    most_cooked = s.vary(pots)
    ranked = [most_cooked, *s.rng.sample([pot for pot in pots if pot is not most_cooked], len(pots) - 1)]
    turns = [(pot, n) for pot, lengths in zip(ranked, s.rng.choice(TURNS), strict=False) for n in lengths]
    with s.random_timing(4):
        for pot, seconds in s.rng.sample(turns, len(turns)):
            heat(pot, seconds, "turn", (pot.name, seconds))
    s.act("Take the pot that was heated for longest in this round, in all, and put it on the plate.")
    text = ("Serve the {answer}.", "The {answer} has cooked for longest.")
    s.checkpoint("longest", "compression", longest, options, text)
