import random
from collections import Counter

from memobench.kit import Canisters, Log, Put, Script, task

COLOURS = ["red", "green", "blue", "yellow", "purple"]
Move = tuple[str | None, str | None]
"""The canister that an orange leaves, and the one that it enters. None is the outside."""


def _stock(moves: list[Move]) -> Counter[str | None]:
    counts = Counter(goal for _, goal in moves)
    counts.subtract(source for source, _ in moves)
    return counts


def _emptying(rng: random.Random, stock: dict[str, int], empty: str, count: int) -> list[Move]:
    """Draws moves that use up one orange, and leave only the canister `empty` without any."""
    while True:
        left, moves, used_at = dict(stock), list[Move](), rng.randrange(count)
        for n in range(count):
            source = rng.choice([name for name in left if left[name]])
            goal = None if n == used_at else rng.choice([name for name in left if name != source])
            left = {name: held - (name == source) + (name == goal) for name, held in left.items()}
            moves.append((source, goal))
        if [name for name in left if not left[name]] == [empty]:
            return moves


@task("temporal", continuing=True)
def running_low(s: Script) -> None:
    """Oranges go into and out of closed canisters. Restock the one that is now empty."""
    canisters = s.add(Canisters(s.rng.sample(COLOURS, s.by_level(3, 5, 5))), x=-0.13)
    hatches = {hatch.name: hatch for hatch in canisters.hatches}
    plate, pads = s.place("plate", x=0.05, y=0.0), s.row("pad", 2, x=0.05, gap=0.42)
    s.busy_with(s.item("sponge", pads[0]), pads)
    orange, names, history = s.item("orange"), list(hatches), list[Move]()

    def show(source: str | None, goal: str | None) -> None:
        if goal is None:
            cue = s.helper.take_out(orange, hatches[str(source)])
        else:
            cue = s.helper.drop(orange, hatches[goal], out_of=hatches.get(str(source)))
        words = f"{f' out of the {source}' if source else ''}{f' into the {goal}' if goal else ''}"
        s.note("orange", (source, goal), f"An orange went{words}.", cue)
        history.append((source, goal))

    def emptiest(log: Log) -> set[str]:
        stock = _stock(log.history("orange"))
        return {name for name in names if stock[name] == min(stock[other] for other in names)}

    def passing(count: int) -> list[Move]:
        """Draws the way of one more orange through `count` canisters. It changes no count in the end."""
        route = s.rng.sample(names, count)
        return list(zip([None, *route], [*route, None], strict=True))

    s.brief("The canisters were empty at the start. Keep count of the oranges in each.")
    for name in s.rng.sample(names, len(names)) + s.rng.sample(names, s.by_level(1, 2, 2)):
        show(None, name)
    for n in range(1, (questions := s.by_level(2, 5, 16)) + 1):
        stock = {name: _stock(history)[name] for name in names}
        s.busy(s.rng.uniform(2, s.by_level(4, 14, 24)))
        emptying = _emptying(random.Random(s.rng.random()), stock, s.vary(names), s.by_level(3, 4, 6))
        # Oranges that only pass through keep any one move, and all the latest, from pointing to the answer.
        turns = [moves for moves in (emptying, passing(len(names))) for _ in moves]
        for moves in s.rng.sample(turns, len(turns)):
            show(*moves.pop(0))
        for move in passing(s.by_level(2, 3, 4)):
            s.busy(s.rng.uniform(0.5, 1.5) * s.by_level(3, 9, 8))
            show(*move)
        s.helper.move(orange, plate)
        s.act("Put the orange in the canister that is empty.")
        text = ("The {answer}.", "As many oranges left the {answer} as went into it.")
        options = [Put(orange, hatch) for hatch in canisters.hatches]
        empty = s.checkpoint(f"restock-{n}", "compression", emptiest, options, text)
        s.note("orange", (None, empty), f"The robot restocked the {empty}.")
        history.append((None, empty))
        if n < questions:
            s.helper.move_unseen(orange, s.off_scene(orange))
