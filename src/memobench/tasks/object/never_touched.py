from collections import Counter

from memobench.kit import Fetch, Log, Script, task


@task("object", version=2)
def never_touched(s: Script) -> None:
    """Pick the item that was never touched, then the one that was handled most."""
    items = s.items(s.row("spot", s.by_level(3, 4, 5), x=-0.13))
    side = s.rng.choice([-0.12, 0.12])
    plate, bowl = s.place("plate", x=0.04, y=side), s.place("bowl", x=0.03, y=-side)

    untouched = s.vary(items)
    touched = [item for item in items if item is not untouched]
    lifts = [s.vary(touched), *touched, *touched]
    with s.random_timing(3):
        for item in s.rng.sample(lifts, len(lifts)):
            s.note("handled", item.name, f"The hand lifted the {item.name}.", s.helper.lift(item))

    def most(log: Log) -> str:
        return str(Counter(log.history("handled")).most_common(1)[0][0])

    def never(log: Log) -> set[str]:
        return {item.name for item in items} - set(log.history("handled"))

    s.act("Put the item that was never lifted in the bowl, then the one lifted most often on the plate.")
    text = ("The {answer}.", "The {answer} was never lifted.")
    s.checkpoint("never-handled", "compression", never, [Fetch(item, bowl) for item in items], text)
    text = ("Then the {answer}.", "The {answer} was lifted most often.")
    s.checkpoint("handled-most", "compression", most, [Fetch(item, plate) for item in touched], text)
