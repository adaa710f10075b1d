from memobench.kit import Log, Place, Put, Script, Shelf, task


@task("spatial", version=2)
def put_back(s: Script) -> None:
    """An item is taken from its shelf slot. Return it there; later, find the slot that it has never had."""
    slots = s.add(Shelf(s.by_level(4, 5, 5)), x=-0.18).slots
    pad = s.place("pad", x=0.02, y=s.rng.uniform(-0.15, 0.15))
    first = s.vary(slots)
    (item,) = s.items([first])
    options = [Put(item, slot) for slot in slots]

    def shelve(slot: Place) -> None:
        s.note("slot", slot.name, f"The {item.name} was moved to the {slot.name}.", s.helper.move(item, slot))

    s.note("slot", first.name, f"The {item.name} stood in the {first.name}.", s.helper.look(item))
    s.helper.move(item, pad)
    s.act(f"Put the {item.name} back in the slot that it was last in.")
    text = ("The {answer}.", "The {item} was taken from the {answer}.")
    s.checkpoint("its-slot", "storage", "slot", options, text, item=item.name)

    second = s.vary(slot for slot in slots if slot is not first)
    with s.random_timing(16):
        shelve(second)
        s.helper.move(item, pad)
        s.decoy(slots)
    s.act(f"Put the {item.name} back in the slot that it was last in.")
    text = ("Now the {answer}.", "The {item} was last in the {answer}.")
    s.checkpoint("new-slot", "update", "slot", options, text, item=item.name)

    def unused(log: Log) -> set[str]:
        return {slot.name for slot in slots} - set(log.history("slot"))

    spare = s.vary(slot for slot in slots if slot not in (first, second))
    fresh = [slot for slot in s.rng.sample(slots, len(slots)) if slot not in (first, second, spare)]
    with s.random_timing(2):
        for slot in [*fresh, *[first, second, *fresh][: s.by_level(0, 0, 3)]]:
            shelve(slot)
        s.helper.move(item, pad)
    s.act(f"Put the {item.name} in the one slot that it has never been in.")
    text = ("Only the {answer}.", "The {item} has been in every slot but the {answer}.")
    used = [first.name, second.name]
    s.checkpoint("unused-slot", "compression", unused, options, text, ruled_out=used, item=item.name)
