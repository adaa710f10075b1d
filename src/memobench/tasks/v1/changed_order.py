from memobench.kit import Fetch, Item, Log, Script, task


@task("object")
def changed_order(s: Script) -> None:
    """A card orders an item. A later card corrects the next order, and a third order has cancellations."""
    items = s.items(s.row("spot", s.by_level(3, 4, 5), x=-0.12))
    plate = s.place("plate", x=0.05, y=s.rng.uniform(-0.15, 0.15))
    options = [Fetch(item, plate) for item in items]
    instruction = "Put the item that the latest cards have left on order on the plate."

    def card(fact: str, heading: str, item: Item) -> None:
        cue = s.helper.show(f"{heading}\n{item.name}")
        s.note(fact, item.name, f"A card said: {heading} {item.name}.", cue)

    served = s.vary(items)
    card("first order", "order", served)
    s.act(instruction)
    s.checkpoint(
        "ordered", "storage", "first order", options, ("The {answer}.", "The order is the {answer}.")
    )

    s.helper.move(served, s.home(served))
    served = s.vary(items)
    dropped = s.rng.sample([item for item in items if item is not served], s.by_level(1, 1, 3))
    for i, item in enumerate([*dropped, served]):
        card("second order", "change to" if i else "order", item)
    s.act(instruction)
    text = ("Now the {answer}.", "The order was changed to the {answer}.")
    s.checkpoint("corrected", "update", "second order", options, text)

    def left_on_order(log: Log) -> set[str]:
        named = log.history("third order")
        return {name for name in named if named.count(name) == 1}

    s.helper.move(served, s.home(served))
    served = s.vary(items)
    cancelled = s.rng.sample([item for item in items if item is not served], s.by_level(1, 2, 3))
    for item in s.rng.sample([served, *cancelled], len(cancelled) + 1):
        card("third order", "order", item)
    for item in cancelled:
        card("third order", "cancel", item)
    s.act(instruction)
    text = ("Only the {answer}.", "After the cancellations, only the {answer} is on order.")
    s.checkpoint("not-cancelled", "compression", left_on_order, options, text)
