from functools import partial

from memobench.kit import Fetch, Item, Log, Panel, Put, Script, Shut, Stove, task

NO_POT = "no pot"


def due(since: dict[str, int], now: int, log: Log) -> set[str]:
    """Finds the pot whose count is up in round `now`. `since` gives the round of each pot's card."""

    def is_up(order: str, start: int) -> bool:
        blinks = sum(len(log.history(f"blink {n}")) for n in range(start, now + 1))
        return log.noted(order) and log.recall(order) == blinks

    return {pot for pot, start in since.items() if is_up(f"{pot} from round {start}", start)} or {NO_POT}


@task("temporal", continuing=True)
def pot_on_the_heat(s: Script) -> None:
    """A card says after how many green blinks a pot is done. Turn it off then, amid other work."""
    stove = s.add(Stove(3), x=-0.19, y=-0.05)
    green, red = s.add(Panel(["green", "red"]), x=0.04, y=-0.05).buttons
    pads = [s.place("pad", x, 0.26, f"{end} pad") for end, x in (("back", -0.14), ("front", 0.02))]
    block = s.item("white block", pads[0])
    colours = s.rng.sample(["yellow", "blue", "purple"], 3)
    knobs = {
        s.item(f"{c} pot", burner): knob
        for c, burner, knob in zip(colours, stove.burners, stove.knobs, strict=True)
    }
    s.busy_with(block, pads)
    s.brief("A card says after how many more blinks of the green lamp a pot is done. Keep count.")
    rounds, shortest, longest = s.by_level((3, 13, 17), (8, 22, 50), (25, 24, 72))
    blinks = [s.rng.randint(1, 2) for _ in range(rounds + 1)]
    answers: list[Item | None] = []
    since: dict[str, int] = {}

    def put_on(pot: Item, start: int) -> None:
        """Lights the burner, and shows the number of blinks up to the next round whose answer is this pot."""
        while pot not in answers[start:] and len(answers) < rounds:
            answers.append(s.vary([*knobs, None]))
        count = sum(blinks[start : [*answers, pot].index(pot, start) + 1])
        s.helper.open(knobs[pot])
        card = s.helper.show(f"{pot.name}:\n{count} blink{'s' * (count > 1)}".upper())
        s.note(
            f"{pot.name} from round {start}",
            count,
            f"The {pot.name} would be done after {count} more blinks.",
            card,
        )
        since[pot.name] = start

    def blink(n: int) -> None:
        s.note(f"blink {n}", 1, "The green lamp blinked.", s.helper.flash(green.lamp))

    for pot in knobs:
        put_on(pot, 0)
    start = s.now - 9
    for n in range(rounds):
        end = start + s.rng.uniform(shortest, longest)
        s.busy(until=start + 10)  # Twins are in step from here, whether or not a pot was put on again.
        s.busy(until=s.rng.uniform(start + 10, end - 2))
        if blinks[n] == 2:
            blink(n)
        else:
            s.helper.flash(red.lamp)
        s.busy(until=end)
        s.act("Put the block on the front pad.")
        s.require(Put(block, pads[1]))
        with s.meanwhile():
            s.helper.wait(s.rng.randint(10, 70))
            blink(n)

        s.act("If a pot is done, turn off its burner. Otherwise put the block on the back pad.")
        s.checkpoint(
            f"due-{n + 1}",
            "compression",
            partial(due, dict(since), n),
            {pot.name: Shut(knob) for pot, knob in knobs.items()} | {NO_POT: Fetch(block, pads[0])},
            ("Done: {answer}.", "The count of blinks is up for: {answer}."),
        )
        start = s.now
        if (answer := answers[n]) and n + 1 < rounds:
            put_on(answer, n + 1)
            s.helper.move(block, pads[0])
