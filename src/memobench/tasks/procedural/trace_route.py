from functools import partial
from itertools import product

from memobench.kit import Log, Press, Script, TouchPad, task

ROWS, COLUMNS = ("back", "front"), ("left", "middle", "right")
ORDINALS = ("second", "third", "fourth", "fifth", "sixth")


@task("procedural", version=2)
def trace_route(s: Script) -> None:
    """Touch the pads along the shown route, which starts at a corner and ends on another pad."""
    pads = [
        s.add(TouchPad(f"{ROWS[row]} {COLUMNS[column]} pad"), 0.15 * row - 0.14, 0.15 * column - 0.15).button
        for row, column in product(range(2), range(3))
    ]
    choices = [[pad for pad in pads if "middle" not in pad.name]]
    route = [s.vary(choices[0])]
    for left in reversed(range(s.by_level(2, 3, 6))):
        choices.append([pad for pad in pads if pad is not route[-1]])
        route.append(s.vary(pad for pad in choices[-1] if left or pad is not route[0]))
    with s.random_timing(16):
        for n, pad in enumerate(route):
            cue = s.helper.press(pad)
            s.note("route", pad.name, f"The hand touched the {pad.name}.", cue)
            if n == 0:
                s.note("start", pad.name, f"The start of the route was the {pad.name}.", cue)
        s.decoy(pads)

    def nth(n: int, log: Log) -> str:
        return str(log.history("route")[n])

    s.act("Touch the pads that lit up under the hand, in the same order.")
    for n, possible in enumerate(choices):
        options, traps = map(Press, possible), [Press(pad) for pad in pads if pad not in possible]
        if n == 0:
            text = ("The {answer}.", "The start is the {answer}.")
            s.checkpoint("start", "storage", "start", options, text, traps=traps)
        elif n < len(route) - 1:
            text = ("Next the {answer}.", f"The {ORDINALS[n - 1]} stop is the {{answer}}.")
            s.checkpoint(
                f"{ORDINALS[n - 1]}-stop", "compression", partial(nth, n), options, text, traps=traps
            )
        else:
            text = ("Last the {answer}.", "The route ends on the {answer}.")
            s.checkpoint("end", "update", "route", options, text, traps=traps)
