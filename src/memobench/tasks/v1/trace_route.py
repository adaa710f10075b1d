from functools import partial
from itertools import product

from memobench.kit import Log, Press, Script, TouchPad, task

ROWS, COLUMNS = ("back", "front"), ("left", "middle", "right")
ORDINALS = ("second", "third", "fourth", "fifth", "sixth")


@task("procedural")
def trace_route(s: Script) -> None:
    """Touch the pads along the shown route, which starts at a corner and goes from neighbour to neighbour."""
    pads = {
        (row, column): s.add(
            TouchPad(f"{ROWS[row]} {COLUMNS[column]} pad"), 0.15 * row - 0.14, 0.15 * column - 0.15
        ).button
        for row, column in product(range(2), range(3))
    }

    def neighbours(cell: tuple[int, int]) -> list[tuple[int, int]]:
        return [other for other in pads if abs(other[0] - cell[0]) + abs(other[1] - cell[1]) == 1]

    choices = [[cell for cell in pads if cell[1] != 1]]
    route = [s.vary(choices[0])]
    for _ in range(s.by_level(2, 3, 6)):
        choices.append(neighbours(route[-1]))
        route.append(s.vary(choices[-1]))
    ends = {0: "start", len(route) - 1: "end"}
    for n, cell in enumerate(route):
        name, cue = pads[cell].name, s.helper.press(pads[cell])
        s.note("route", name, f"The hand touched the {name}.", cue)
        if n in ends:
            s.note(ends[n], name, f"The {ends[n]} of the route was the {name}.", cue)

    def nth(n: int, log: Log) -> str:
        return str(log.history("route")[n])

    s.act("Touch the pads along the same route as the hand.")
    for n, cells in enumerate(choices):
        options = [Press(pads[cell]) for cell in cells]
        off_route = [Press(pad) for cell, pad in pads.items() if cell not in cells]
        if n in ends:
            text = ("The {answer}.", f"The {ends[n]} is the {{answer}}.")
            s.checkpoint(ends[n], "storage", ends[n], options, text, traps=off_route)
        else:
            text = ("Next the {answer}.", f"The {ORDINALS[n - 1]} stop is the {{answer}}.")
            s.checkpoint(
                f"{ORDINALS[n - 1]}-stop", "compression", partial(nth, n), options, text, traps=off_route
            )
