from memobench.kit import Fetch, Script, task


@task("temporal", version=2)
def first_and_last(s: Script) -> None:
    """Items arrive one by one. The first goes in the bowl, the last on the plate, the second on a tray."""
    spots = s.row("spot", s.by_level(4, 5, 5), x=-0.15)
    bowl, plate, tray = s.place("bowl", 0.02, -0.19), s.place("plate", 0.04, 0.0), s.place("tray", 0.01, 0.2)
    items = s.items([None] * len(spots))
    spot_of = dict(zip(items, spots, strict=True))

    first = s.vary(items)
    last = s.vary(item for item in items if item is not first)
    second = s.vary(item for item in items if item not in (first, last))
    rest = [item for item in s.rng.sample(items, len(items)) if item not in (first, second, last)]
    with s.random_timing(13):
        # The screen hides the row as it fills up, since a row with one gap would show which item is last.
        with s.helper.screen(spots) as put:
            for item in (first, second, *rest, last):
                cue = s.helper.hold_up(item)
                put(item, spot_of[item])
                s.note("arrival", item.name, f"The {item.name} arrived.", cue)
                if item is first:
                    s.note("first", item.name, f"The {item.name} came before all others.", cue)
        s.decoy(items, s.by_level(1, 1, 4))

    s.act("Of the items that were held up, put the first in the bowl.")
    text = ("The {answer}.", "The first to arrive was the {answer}.")
    s.checkpoint("first", "storage", "first", [Fetch(item, bowl) for item in items], text)

    s.helper.move(first, spot_of[first])
    s.decoy(items)
    s.act("Of the items that were held up, put the last on the plate.")
    text = ("The {answer}.", "The last to arrive was the {answer}.")
    s.checkpoint("last", "update", "arrival", [Fetch(item, plate) for item in items], text)

    s.helper.move(last, spot_of[last])
    s.act("Of the items that were held up, put the second on the tray.")
    s.checkpoint(
        "second",
        "compression",
        lambda log: log.history("arrival")[1],
        [Fetch(item, tray) for item in items],
        ("The {answer}.", "The second to arrive was the {answer}."),
        ruled_out=[first.name, last.name],
    )
