from memobench.kit import Fetch, Log, Put, Script, task


@task("procedural", version=2)
def clear_and_serve(s: Script) -> None:
    """Discard what was shown as waste, twice, and then put the rest on the plates."""
    row = s.row("spot", s.by_level(3, 4, 5), x=-0.16)
    items = s.items(row)
    bin_ = s.place("bin", x=0.0, y=-0.19)
    plates = s.row("plate", len(items) - 2, x=0.02, y=0.05 * (len(items) - 3) + 0.02, gap=0.145)

    waste = s.vary(items)
    s.note("waste", waste.name, f"The {waste.name} was shown as waste.", s.helper.move(waste, bin_))
    with s.helper.screen([*row, bin_]) as put:
        put(waste, s.home(waste))
    s.act("Put the item that the hand left in the bin back into it.")
    text = ("The {answer}.", "The {answer} is waste.")
    s.checkpoint("waste", "storage", "waste", [Fetch(item, bin_) for item in items], text)

    s.helper.move(waste, s.off_scene(waste))
    rest = [item for item in items if item is not waste]
    waste = s.vary(rest)
    served = [item for item in rest if item is not waste]
    # The hand only points at where each item should go. Moving it would leave the result in view.
    plan = [(item, bin_) for item in s.rng.sample([waste, *served], len(rest))]
    for item in served:
        plan.insert(s.rng.randint(plan.index((item, bin_)) + 1, len(plan)), (item, plates[0]))
    with s.random_timing(2):
        for item, place in plan:
            s.note("item", item.name, f"The hand lifted the {item.name}.", s.helper.lift(item))
            verdict = "bin" if place is bin_ else "plates"
            s.note("verdict", verdict, f"It pointed at the {verdict}.", s.helper.point(place))

    def still_waste(log: Log) -> set[str]:
        verdicts = dict(zip(log.history("item"), log.history("verdict"), strict=False))
        return {name for name, verdict in verdicts.items() if verdict == "bin"}

    s.act(
        "After lifting an item, the hand pointed at where it should go. Put the one that was still meant "
        "for the bin into it. Then put the others on the plates, keeping their order from left to right."
    )
    text = ("Only the {answer}.", "The others were then sent to the plates, so the {answer} is waste.")
    s.checkpoint("waste-after-all", "compression", still_waste, [Fetch(item, bin_) for item in rest], text)
    s.require(*(Put(item, plate) for item, plate in zip(served, plates, strict=True)))
