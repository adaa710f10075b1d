from functools import partial

from memobench.kit import Log, Panel, Press, Script, task

ORDINALS = ("second", "third", "fourth", "fifth")


@task("temporal", version=2)
def lamp_order(s: Script) -> None:
    """Press the buttons in the order in which their lamps lit."""
    colours = s.rng.sample(["red", "green", "blue", "yellow", "purple"], s.by_level(4, 4, 5))
    buttons = s.add(Panel(colours, gap=0.11), x=-0.03).buttons

    order = [s.vary(buttons)]
    for _ in range(s.by_level(1, 2, 4)):
        order.append(s.vary(button for button in buttons if button is not order[-1]))
    order.append(s.vary(button for button in buttons if button not in (order[0], order[-1])))
    with s.random_timing(8):
        for i, button in enumerate(order):
            cue = s.helper.flash(button.lamp)
            s.note("lit", button.name, f"The lamp of the {button.name} lit.", cue)
            if i == 0:
                s.note("first", button.name, f"The sequence began with the {button.name}.", cue)
        s.decoy(buttons)

    def nth(n: int, log: Log) -> str:
        return str(log.history("lit")[n])

    s.act("Press the buttons, once each time, in the order in which their lamps lit.")
    text = ("The {answer}.", "The first lamp was that of the {answer}.")
    s.checkpoint("first", "storage", "first", map(Press, buttons), text)
    # The arm's pose reveals the button just pressed, so that one is a trap and does not count toward chance.
    for i, previous in enumerate(order[:-1]):
        options, again = [Press(button) for button in buttons if button is not previous], [Press(previous)]
        if i < len(order) - 2:
            text = ("Next the {answer}.", f"The {ORDINALS[i]} lamp was that of the {{answer}}.")
            s.checkpoint(ORDINALS[i], "compression", partial(nth, i + 1), options, text, traps=again)
        else:
            text = ("Last the {answer}.", "The latest lamp was that of the {answer}.")
            s.checkpoint("last", "update", "lit", options, text, traps=again)
