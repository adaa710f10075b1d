from memobench.kit import Fetch, Log, Script, Turntable, task


@task("spatial")
def turntable(s: Script) -> None:
    """Covered cubes turn on a turntable. Uncover the named one."""
    table = s.add(Turntable(s.by_level(3, 4, 5)), x=-0.11, y=-0.05)
    pad = s.place("pad", x=-0.04, y=0.24)
    places, count = table.places, len(table.places)
    names = [f"{place.name} cup" for place in places]
    colours = s.rng.sample(["red", "green", "blue", "yellow", "purple"], count)
    start = s.vary(range(count))
    cubes = [s.item(f"{colour} cube", places[(start + i) % count]) for i, colour in enumerate(colours)]
    cups = [s.item("white cup", place, f"cup {i}") for i, place in enumerate(places)]
    first, other = cubes[0].name, s.rng.randrange(1, count)

    def ask(cube: str) -> dict[str, Fetch]:
        s.act(f"Lift the cup that covers the {cube}, and put that cup on the pad.")
        return {name: Fetch(s.on(place), pad) for name, place in zip(names, places, strict=True)}

    def spin(notches: int) -> None:
        notches = (notches + 1) % count - 1 or count
        cue, now = s.helper.spin(table, notches), names[places.index(s.where(cubes[0]))]
        s.note("turn", notches, f"The table turned {notches} of {count} places anticlockwise.", cue)
        s.note(first, now, f"A turn brought the {first} to the {now}.", cue)

    for i, cup in enumerate(cups):
        cube = cubes[(i - start) % count].name
        s.note(cube, names[i], f"The {cube} was under the {names[i]}.", s.helper.lift(cup))
    text = ("The {answer}.", "The {cube} is under the {answer}.")
    s.checkpoint("at-rest", "storage", first, ask(first), text, cube=first)

    s.helper.move(s.on(pad), s.where(cubes[0]))
    spin(s.vary(range(1, count)))
    text = ("Now the {answer}.", "After the turn, the {cube} is under the {answer}.")
    s.checkpoint("one-turn", "update", first, ask(first), text, cube=first)

    def after_all_turns(log: Log) -> str:
        return names[(names.index(log.recall(cubes[other].name)) + sum(log.history("turn"))) % count]

    s.helper.move(s.on(pad), s.where(cubes[0]))
    for notches in [s.vary(range(count)), *(s.rng.choice([-1, 1, 2]) for _ in range(s.by_level(0, 1, 3)))]:
        spin(notches)
    text = ("In the end, the {answer}.", "After all the turns, the {cube} is under the {answer}.")
    s.checkpoint(
        "many-turns", "compression", after_all_turns, ask(cubes[other].name), text, cube=cubes[other].name
    )
