from functools import partial

from memobench.kit import Fetch, Item, Log, Put, Script, task

COLOURS = ["red", "green", "blue", "yellow", "purple", "white"]


def _earlier(facts: dict[str, str], log: Log) -> set[str]:
    return {name for name, fact in facts.items() if log.noted(fact)}


def _destination(fact: str, log: Log) -> str:
    return "bin" if log.noted(fact) else "tray"


@task("object", continuing=True)
def seen_before(s: Script) -> None:
    """A stream of items passes. Those that have come before that day go in the bin, new ones on the tray."""
    row, pads = s.row("spot", s.by_level(3, 4, 4), x=-0.2), s.row("pad", 2, x=-0.32, gap=0.3)
    bin_, plate, tray = (
        s.place("bin", -0.025, -0.2),
        s.place("plate", 0.0, 0.0),
        s.place("tray", -0.02, 0.2),
    )
    s.busy_with(s.item("sponge", pads[0]), pads)
    stock = s.items([None] * s.by_level(11, 25, 25))
    for colour in s.by_level(COLOURS[:0], COLOURS, COLOURS):
        stock += [s.item(f"{colour} pot"), s.item(f"{colour} block")]
    pairs, on_table = s.by_level(2, 6, 6), list[Item]()

    def ask(number: int, items: list[Item], facts: dict[str, str]) -> None:
        if len(items) > 1:
            s.act("One item in the row was held up earlier today. Put it in the bin.")
            text = ("The {answer}.", "Only the {answer} has come before.")
            options = [Fetch(item, bin_) for item in items]
            s.checkpoint(f"pick-{number}", "storage", partial(_earlier, facts), options, text)
            return
        item = items[0]
        s.act(f"Put the {item.name} in the bin if it was held up earlier today, or else on the tray.")
        texts = ("The {answer}.", "The {item}: the {answer}.", "{history} The {item} goes to the {answer}.")
        question, places = partial(_destination, facts[item.name]), [Put(item, bin_), Put(item, tray)]
        s.checkpoint(f"sort-{number}", "storage", question, places, texts, item=item.name)

    s.brief("Remember each item that is held up today.")
    for day in range(s.by_level(1, 1, 4)):
        s.visit(moves={item: s.off_scene(item) for item in on_table})
        s.helper.show(f"day {day + 1}")
        facts = {item.name: f"{item.name} on day {day + 1}" for item in stock}
        unused = s.rng.sample(stock, len(stock))
        groups = [[unused.pop() for _ in range(size)] for size in (1, len(row)) * pairs]
        for group in (groups[0], *s.rng.sample(groups[1:], len(groups) - 1)):
            # Where a single item is to be new, one that is never asked about is held up in its place.
            item = s.vary(group if len(group) > 1 else [*group, s.rng.choice(unused)])
            s.note(facts[item.name], True, f"The {item.name} was held up.", s.helper.hold_up(item))
            s.busy(s.rng.uniform(0.3, 1.7) * s.by_level(6, 18, 16))
        s.busy(s.by_level(15, 45, 40))
        for n, group in enumerate(groups):
            with s.helper.screen([bin_, plate, tray, *row]) as put:
                for item in on_table:
                    put(item, s.off_scene(item))
                for item, place in zip(group, row if len(group) > 1 else [plate], strict=True):
                    put(item, place)
            ask(day * pairs + n // 2 + 1, on_table := group, {item.name: facts[item.name] for item in group})
