from functools import partial
from typing import Any

from memobench.kit import Button, Cabinet, Hold, Log, Open, Press, Script, Stove, TouchPad, task

COLOURS = ("red", "green", "blue", "yellow", "purple")


def untried(names: list[str], fact: str, log: Log) -> set[str]:
    return set(names) - set(log.history(fact))


@task("procedural", continuing=True)
def what_failed(s: Script) -> None:
    """The robot finds drawers stuck, knobs jammed and pads dead. Visits later, use the one that is left."""
    count = s.by_level(3, 5, 5)
    cabinet, stove = s.add(Cabinet(count), x=-0.3), s.add(Stove(count), x=-0.2)
    colours = s.rng.sample(COLOURS, count)
    pads = [
        s.add(TouchPad(f"{c} pad", c), -0.14, 0.12 * (i - (count - 1) / 2)) for i, c in enumerate(colours)
    ]
    tables: dict[str, tuple[list[Any], list[Any], str, str]] = {
        "drawer": ([cabinet], cabinet.drawers, "Open", "stuck"),
        "burner": ([stove], stove.knobs, "Turn on", "jammed"),
        "pad": (pads, [pad.button for pad in pads], "Touch", "dead"),
    }
    plates = s.row("plate", 2, x=0.06, gap=0.3)
    s.busy_with(s.item("blue block", plates[0]), plates)
    s.brief("At each table only one thing works, until it has been asked for. Remember what fails.")
    kinds = s.rng.sample(list(tables), 3)[: s.by_level(2, 3, 3)]
    lengths = s.by_level([43] * 2, [86] * 3 + [60] * 3, [96] * 18)
    trials = len(lengths)
    broken: dict[str, list[Any]] = {}

    for n in range(trials + len(kinds)):
        kind = kinds[n % len(kinds)]
        fixtures, things, verb, fault = tables[kind]
        s.visit(away=[f for other, *_ in tables.values() if other is not fixtures for f in other])
        end = s.now + (lengths[n] + s.rng.uniform(0, 2) if n < trials else 20)
        if n >= len(kinds):
            s.busy(s.rng.uniform(3, 6))
            s.set_broken(*broken[kind])
            s.act(f"{verb} the one {kind} that is not {fault}.")
            works = s.checkpoint(
                f"works-{n - len(kinds) + 1}",
                "compression",
                partial(untried, [thing.name for thing in things], f"failed in visit {n - len(kinds)}"),
                [Press(thing) if isinstance(thing, Button) else Open(thing) for thing in things],
                ("The {answer}.", "Only the {answer} has not failed."),
            )
            if n + 1 == trials + len(kinds):
                break
            for thing in things:
                if thing.name == works and not isinstance(thing, Button):
                    s.helper.shut(thing)
        if n < trials:
            sound = s.vary(things)
            broken[kind] = [thing for thing in s.rng.sample(things, count) if thing is not sound]
            s.set_broken(*broken[kind])
            for thing in broken[kind]:
                s.act(f"{verb} the {thing.name}.")
                s.require(Hold(thing) if isinstance(thing, Button) else Open(thing))
                s.note(f"failed in visit {n}", thing.name, f"The {thing.name} was {fault}.")
        s.busy(until=end)
