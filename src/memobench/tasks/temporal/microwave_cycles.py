from memobench.kit import Bell, Microwave, Script, counts, task


@task("temporal", version=2)
def microwave_cycles(s: Script) -> None:
    """Open and shut the door as often as a card said, then ring. Later cards correct it, or add up."""
    microwave = s.add(Microwave(), x=-0.25, y=-0.06)
    bell = s.add(Bell(), x=-0.06, y=0.22).button
    numbers = range(1, 1 + s.by_level(3, 4, 5))
    options = counts(microwave.door, numbers, bell)

    def order(fact: str, times: int, heading: str) -> None:
        words = f"{times} time{'s' * (times > 1)}"
        cue = s.helper.show(f"{heading}\n{words}")
        s.note(fact, times, f"A card said: {heading} {words}.", cue)

    first = s.vary(numbers)
    order("order", first, "order")
    instruction = "Open and shut the microwave as many times as were last ordered, then ring the bell."
    s.act(instruction)
    s.checkpoint(
        "ordered", "storage", "order", options, ("{answer}.", "The number on the card was {answer}.")
    )

    with s.random_timing(13):
        for _ in range(s.by_level(1, 1, 2)):
            order("order", s.rng.choice(numbers), "make it")
        order("order", s.vary(n for n in numbers if n != first), "make it")
    table = s.rng.choice(numbers)
    s.note("decoy", table, f"A card said: for table {table}.", s.helper.show(f"for table\n{table}"))
    s.act(instruction)
    text = ("Now {answer}.", "A later card changed the number to {answer}.")
    s.checkpoint("corrected", "update", "order", options, text)

    totals = range(2, 1 + s.by_level(3, 4, 5))
    total = s.vary(totals)
    part = 1 + int(s.rng.random() * (total - 1))
    with s.random_timing(2):
        order("part", part, "first")
        order("part", total - part, "and")
    s.act("Open and shut the microwave as many times as the last two cards add up to, then ring the bell.")
    options = counts(microwave.door, totals, bell)
    text = ("{answer} in all.", "The two cards add up to {answer}.")
    s.checkpoint("added-up", "compression", lambda log: sum(log.history("part")), options, text)
