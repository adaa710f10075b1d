from memobench.kit import Log, Panel, Press, Script, Stove, task


@task("temporal", version=2)
def burner_left_on(s: Script) -> None:
    """Burners are switched on and off, each flame showing only briefly. Switch off the one still on."""
    count = s.by_level(3, 3, 4)
    stove = s.add(Stove(count, knobs=False), x=-0.16)
    panel = s.add(Panel(["white"] * count, gap=0.13), x=-0.04)
    names = [burner.name for burner in stove.burners]
    buttons = dict(zip(names, panel.buttons, strict=True))
    options = {name: Press(button) for name, button in buttons.items()}
    instruction = (
        "A button switches its burner on, with a short flame, or off. Switch off the burner that is on."
    )

    def switch(fact: str, name: str, on: bool) -> None:
        i = names.index(name)
        press = s.helper.press(panel.buttons[i])
        s.helper.leave()
        flame = s.helper.flash(*stove.flames[i : i + on])
        if on or fact == "switched":
            s.note(fact, name, f"The {name} was switched {'on' if on else 'off'}.", flame if on else press)

    switch("lit", s.vary(names), on=True)
    s.act(instruction)
    s.checkpoint("only-burner", "storage", "lit", options, ("The {answer}.", "The {answer} was switched on."))

    second = s.vary(names)
    first = s.vary(name for name in names if name != second)
    with s.random_timing(s.by_level(14, 14, 17)):
        switch("lit next", first, on=True)
        switch("lit next", first, on=False)
        switch("lit next", second, on=True)
        s.decoy(buttons, s.by_level(1, 2, 2))
    s.act(instruction)
    text = ("Now the {answer}.", "The first burner is off again, and the {answer} is on.")
    s.checkpoint("other-burner", "update", "lit next", options, text)

    def still_on(log: Log) -> set[str]:
        switched = log.history("switched")
        return {name for name in switched if switched.count(name) % 2}

    left_on = s.vary(names)
    # All are switched on in a random order. Each of the others is switched off at some later point.
    others = s.rng.sample([name for name in names if name != left_on], count - 1)
    presses = others.copy()
    presses.insert(s.rng.randrange(count), left_on)
    for name in others:
        presses.insert(s.rng.randint(presses.index(name) + 1, len(presses)), name)
    with s.random_timing(2):
        for i, name in enumerate(presses):
            switch("switched", name, on=name not in presses[:i])
    s.act(instruction)
    text = ("Only the {answer}.", "Of all that were switched, only the {answer} is still on.")
    s.checkpoint("left-on", "compression", still_on, options, text)
