"""Writes the task of each rung. All have the same question, so that only one demand differs between them."""

from memobench.core.scene import RATE
from memobench.sim.entities import Item, Place
from memobench.sim.fixtures import Shelf, Stove
from memobench.sim.groceries import GROCERIES
from memobench.tasks.event_log import Cue
from memobench.tasks.helper_hand import HAND, Helper
from memobench.tasks.script import Script
from memobench.tasks.span.axes import AXES, AxisName, task_name
from memobench.tasks.subtasks import Put
from memobench.tasks.task import Task

KINDS = (*GROCERIES, "carton", "juice", "bottle", "red pot", "blue bowl", "green cube")
"""As many kinds as the highest load needs. A new grocery would change these tasks, and need a new version."""
_LOOK_ALIKES = 4
_CUE_STEPS, _TRIP_STEPS, _TRIP_RISE = 2 * RATE, 12, 0.1
_SUMMARIES = {
    "delay": "{} seconds of busy time pass before the question.",
    "load": "Things shown in this way: {}. Any may be asked for.",
    "interference": "Other things are shown in the same way, {} before it and as many after.",
    "visits": "Visits to other tables before the question: {}.",
}


def _write(s: Script, delay: int = 4, load: int = 1, interference: int = 0, visits: int = 0) -> None:
    colours = s.rng.sample(["red", "green", "blue", "yellow"], 4)
    pads = [s.place(f"{colour} pad", x=-0.11, y=0.12 * n - 0.18) for n, colour in enumerate(colours)]
    start = s.place("plate", x=0.04, y=s.rng.uniform(-0.1, 0.1))
    plates = s.row("plate", 2, x=-0.25, gap=0.3)
    block = s.item("purple block", plates[0])
    s.busy_with(block, plates)
    things = [s.item(kind) for kind in s.rng.sample(KINDS, load + _LOOK_ALIKES * bool(interference))]
    (asked, *others), look_alikes = things[:load], things[load:]
    other_tables = _other_tables(s) if visits else []
    elsewhere = [thing for fixture, item, _ in other_tables for thing in (fixture, item)]
    if visits:
        s.visit(away=elsewhere)

    def show(item: Item, pad: Place, fact: str) -> None:
        s.note(fact, pad.name, f"The {item.name} stood on the {pad.name}.", _show_on(s.helper, item, pad))

    def interfere() -> None:
        for _ in range(interference):
            show(s.rng.choice(look_alikes), s.rng.choice(pads), "decoy")

    s.brief(f"Remember on which pad {'each thing' if load > 1 else f'the {asked.name}'} stands.")
    # The cue comes at no fixed step, so that keeping the start of an episode does not pass a long delay.
    s.busy(s.rng.randint(1, max(8, delay // 4)))
    interfere()
    shown, answer = [(item, s.rng.choice(pads)) for item in others], s.vary(pads)
    # The thing that is asked for comes at each position equally often, which a random draw would not ensure.
    shown.insert(s.vary(range(load)) if others else 0, (asked, answer))
    for item, pad in shown:
        show(item, pad, item.name)
    interfere()
    for number in range(visits):
        fixture, item, places = other_tables[number % len(other_tables)]
        s.visit(away=[*pads, start, *plates, block, *(t for t in elsewhere if t not in (fixture, item))])
        s.helper.move(item, s.rng.choice([place for place in places if place != s.where(item)]))
    if visits:
        s.visit(away=elsewhere)
    _bring(s.helper, asked, start)
    if visits:
        s.busy(2)
    else:
        s.busy(delay, since="decoy" if interference else shown[-1][0].name)
    s.act(f"Put the {asked.name} on the pad where it stood.")
    text = ("The {answer}.", "The {item} stood on the {answer}.")
    s.checkpoint("its-pad", "storage", asked.name, [Put(asked, pad) for pad in pads], text, item=asked.name)


def _bring(helper: Helper, item: Item, place: Place) -> None:
    """Brings an item in faster than `Helper.move`, so that the other axes add as little delay as they can."""
    helper._carry(item, helper._state[item.name], place.pose(helper._state), _TRIP_STEPS, _TRIP_RISE)
    helper._state.put(item, place)


def _show_on(helper: Helper, item: Item, pad: Place) -> Cue:
    """Stands an item on a pad for a moment, and takes it out of the scene again."""
    state = helper._state
    rest, outside = state[item.name], state.places[item]
    _bring(helper, item, pad)
    start = helper.wait(_CUE_STEPS)
    helper._carry(item, state[item.name], rest, _TRIP_STEPS, _TRIP_RISE)
    state.put(item, outside)
    return Cue(start, start + _CUE_STEPS, (item.name, HAND), (HAND,))


def _other_tables(s: Script) -> list[tuple[Stove | Shelf, Item, list[Place]]]:
    """Adds the tables of the unrelated visits: a fixture, an item, and the places between which it moves."""
    stove, shelf = s.add(Stove(3, knobs=False), x=-0.12), s.add(Shelf(4), x=-0.18)
    return [
        (stove, s.item("purple pot", stove.burners[0]), stove.burners),
        (shelf, s.item("yellow bowl", shelf.slots[0]), shelf.slots),
    ]


def _task(axis: AxisName, rung: int) -> Task:
    summary = f"A thing stands on a pad for two seconds. Put it back there. {_SUMMARIES[axis].format(rung)}"
    return Task(
        task_name(axis, rung), "spatial", 1, summary, lambda s: _write(s, **{axis: rung}), continuing=True
    )


RUNG_TASKS = [_task(axis.name, rung) for axis in AXES.values() for rung in axis.rungs]
