from memobench.kit import Bell, Log, Panel, Script, counts, task


@task("temporal", version=2)
def count_flashes(s: Script) -> None:
    """Press as often as the lamp flashed. More flashes follow, and add to the total."""
    side = s.rng.choice([-1, 1])
    colour = s.rng.choice(["red", "green", "blue", "yellow"])
    (button,) = s.add(Panel([colour]), x=-0.03, y=0.09 * side).buttons
    bell = s.add(Bell(), x=-0.02, y=-0.12 * side).button
    most = s.by_level(2, 3, 4)

    def flash(times: int, slots: int) -> None:
        """Flashes in `times` random slots. The number of slots is fixed, so the length reveals no count."""
        lit = s.rng.sample(range(slots), slots)[:times]
        with s.random_timing(2):
            for slot in range(slots):
                if slot in lit:
                    s.note("flash", button.lamp, "The lamp flashed.", s.helper.flash(button.lamp))
                else:
                    s.helper.flash()

    def flashes(log: Log) -> int:
        return len(log.history("flash"))

    instruction = (
        "Press the button once for each time that the lamp has ever lit by itself, then ring the bell."
    )
    firsts, totals = range(1, most + 1), range(most + 1, 2 * most + 1)
    first = s.vary(firsts)
    flash(first, slots=most + 1)
    s.act(instruction)
    text = ("{answer}.", "The count of flashes is {answer}.")
    s.checkpoint("first-count", "compression", flashes, counts(button, firsts, bell), text)

    flash(s.vary(totals) - first, slots=2 * most)
    s.act(instruction)
    text = ("{answer} in all.", "With the new flashes, the count is {answer}.")
    s.checkpoint("running-total", "compression", flashes, counts(button, totals, bell), text)
