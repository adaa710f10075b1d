from collections import Counter

from memobench.kit import Fetch, Log, Script, task


@task("object")
def never_touched(s: Script) -> None:
    """Pick the item that was handled most, then the one that was never touched."""
    items = s.items(s.row("spot", s.by_level(3, 4, 5), x=-0.13))
    side = s.rng.choice([-0.12, 0.12])
    plate, bowl = s.place("plate", x=0.04, y=side), s.place("bowl", x=0.03, y=-side)

    most_handled = s.vary(items)
    untouched = s.vary(item for item in items if item is not most_handled)
    others = [item for item in items if item not in (most_handled, untouched)]
    handled = [most_handled] * s.by_level(2, 3, 4) + others * s.by_level(1, 1, 2)
    for item in s.rng.sample(handled, len(handled)):
        s.note("handled", item.name, f"The hand lifted the {item.name}.", s.helper.lift(item))

    def most(log: Log) -> str:
        return str(Counter(log.history("handled")).most_common(1)[0][0])

    def never(log: Log) -> set[str]:
        return {item.name for item in items} - set(log.history("handled"))

    s.act("Put the item that was lifted most often on the plate, then the one never lifted in the bowl.")
    text = ("The {answer}.", "The {answer} was lifted most often.")
    s.checkpoint("handled-most", "compression", most, [Fetch(item, plate) for item in items], text)
    text = ("Then the {answer}.", "The {answer} was never lifted.")
    options = [Fetch(item, bowl) for item in items if item is not most_handled]
    s.checkpoint("never-handled", "compression", never, options, text)
