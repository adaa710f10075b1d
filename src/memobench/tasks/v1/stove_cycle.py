from memobench.kit import Log, Open, Put, Script, Shut, Stove, task


@task("temporal")
def stove_cycle(s: Script) -> None:
    """A card names a burner. Turn it on, then off, then put the pan on it. Before and after look alike."""
    stove = s.add(Stove(s.by_level(2, 3, 4)), x=-0.1, y=-0.04)
    pan = s.item("pan", s.place("spot", x=-0.04, y=s.by_level(0.2, 0.25, 0.31)))
    knobs = {f"turn on the {knob.name}": Open(knob) for knob in stove.knobs}
    burners = {f"put the pan on the {burner.name}": Put(pan, burner) for burner in stove.burners}

    named = s.vary(stove.knobs)
    card = s.helper.show(named.name.removesuffix(" burner").replace(" ", "\n"))
    s.note("burner", named.name, f"The card named the {named.name}.", card)
    s.note("next step", "turn on", "It was still to be heated.", card)

    def next_step(log: Log) -> str:
        return f"{log.recall('next step')} the {log.recall('burner')}"

    instruction = "Turn the burner that the card named on and then off. After that, put the pan on it."
    s.act(instruction)
    text = ("Next, {answer}.", "The named burner has not been heated yet, so {answer}.")
    s.checkpoint("named-burner", "storage", next_step, knobs, text, traps=burners)
    s.require(Shut(named))
    s.note("next step", "put the pan on", "The robot turned it on and off.")

    # The instruction and the image are as before, so only memory says that the burner has been heated.
    s.act(instruction)
    text = ("Now {answer}.", "The named burner has been on and off, so {answer}.")
    s.checkpoint("already-heated", "update", next_step, burners, text, traps=knobs)
