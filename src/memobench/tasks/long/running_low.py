import random
from collections import Counter
from collections.abc import Iterable

from memobench.kit import Canisters, Log, Put, Script, task

COLOURS = ["red", "green", "blue", "yellow", "purple"]
Move = tuple[str, int]
"""A canister, and 1 for an orange that goes into it or -1 for one that comes out."""


def _stock(moves: Iterable[Move]) -> Counter[str]:
    counts = Counter[str]()
    for name, change in moves:
        counts[name] += change
    return counts


def _emptying(rng: random.Random, stock: Counter[str], empty: str, outs: int) -> list[Move]:
    """Draws moves that take out `outs` oranges, put in one fewer, and leave only `empty` without any."""
    while True:
        left, moves = stock.copy(), list[Move]()
        for change in rng.sample([-1, 1], 2 * outs - 1, counts=[outs, outs - 1]):
            name = rng.choice([name for name in left if left[name] + change >= 0])
            left[name] += change
            moves.append((name, change))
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

    def show(name: str, change: int) -> None:
        cue = (s.helper.drop if change > 0 else s.helper.take_out)(orange, hatches[name])
        s.note("orange", (name, change), f"The {name} {'got' if change > 0 else 'lost'} an orange.", cue)
        history.append((name, change))

    def passing(count: int) -> list[Move]:
        """Draws moves that take one more orange through `count` canisters, and so change no count."""
        return [(name, change) for name in s.rng.sample(names, count) for change in (1, -1)]

    def emptiest(log: Log) -> set[str]:
        stock = _stock(log.history("orange"))
        return {name for name in names if stock[name] == min(stock[other] for other in names)}

    s.brief(
        "The canisters start empty. The hand from the right puts oranges in, and the hand from the left "
        "takes them out. Keep count."
    )
    for name in s.rng.sample(names, len(names)) + s.rng.sample(names, s.by_level(1, 2, 2)):
        show(name, 1)
    for n in range(1, (questions := s.by_level(2, 5, 16)) + 1):
        s.busy(s.rng.uniform(2, s.by_level(13, 8, 16)))
        rng, outs = random.Random(s.rng.random()), s.by_level(2, 3, 4)
        emptying = _emptying(rng, _stock(history), s.vary(names), outs)
        # Oranges that only pass through keep any one move, and all the latest, from pointing to the answer.
        turns = [moves for moves in (emptying, passing(s.by_level(3, 3, 4))) for _ in moves]
        for moves in s.rng.sample(turns, len(turns)):
            show(*moves.pop(0))
        for move in passing(s.by_level(1, 2, 3)):
            s.busy(s.rng.uniform(0.5, 1.5) * s.by_level(3, 8, 5))
            show(*move)
        s.helper.move(orange, plate)
        s.act("Put the orange in the canister that is empty.")
        text = ("The {answer}.", "As many oranges left the {answer} as went into it.")
        options = [Put(orange, hatch) for hatch in canisters.hatches]
        empty = s.checkpoint(f"restock-{n}", "compression", emptiest, options, text)
        s.note("orange", (empty, 1), f"The robot restocked the {empty}.")
        history.append((empty, 1))
        if n < questions:
            s.helper.move_unseen(orange, s.off_scene(orange))
