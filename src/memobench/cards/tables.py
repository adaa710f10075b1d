"""Builds the sections and the CSV rows of the leaderboard."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

from memobench.cards.card import CardAxis, CardCauses, CardStudy, RateName, ResultsCard
from memobench.cards.leaderboard import OWN_SETTINGS, BoardEntry, MeanRate, RankedBoard, changed_settings
from memobench.metrics.rates import rate_title
from memobench.report.json_csv import Cell
from memobench.sections import Section, Table, printable
from memobench.tasks.span.axes import AXES, AxisName
from memobench.text_format import NONE, counted, listed, percent

COLUMNS = ("board", "entry", "best_rank", "worst_rank", "seeds", "measure", "value", "low", "high")
LIMITS = Section(
    "What a card does not prove",
    (
        "A card is its author's claim. This page checks only that each card's rates agree with each other. "
        "To check a card, get its run's folders, and give them to `memobench report` with --check.",
        "That check shows that the numbers follow from those records. It does not show that the records "
        "came from the named model, that the model was not trained on the test scenes, or that the run was "
        "not the best of many. Only evaluating the model yourself, on private scenes, shows that.",
    ),
)
LEGEND = Section(
    "How to read it",
    (
        "Cards are ranked together only if they have the same tasks, task versions, number of episodes and "
        "settings, apart from a policy's own replan and resolution. Numbers in different tables do not "
        "compare.",
        "Rates are in percent, with 95% intervals. With one seed an interval is over scenes, and leaves out "
        "the luck of training. With several it is over both, and so it may be wider.",
        "An entry is above another only if their intervals do not overlap. A rank such as 2–4 gives the "
        "best and the worst place that this allows, so the entry is tied with others. With the runs at "
        "hand, `memobench compare` can tell smaller differences.",
    ),
)
_SPAN_LEGEND = (
    "A span is the highest rung at which, as at every lower one, choice accuracy is at least halfway from "
    "chance to 100%. Each seed with a span study has its own, and in brackets are the lowest and the "
    "highest that their intervals allow. ≥ marks the highest rung that was tried or answered, and none a "
    "failure at the lowest."
)


def title_of(name: RateName) -> str:
    return {"checkpoints": "Checkpoints passed", "choice_accuracy": "Choice accuracy"}.get(
        name
    ) or rate_title(name)


def ranking(board: RankedBoard) -> Section:
    shown: list[RateName] = [board.ranked_by, "msr", "mur", "mcr", "choice_accuracy"]
    shown = [name for name in shown if any(name in entry.rates for entry in board.entries)]
    chose = "choice_accuracy" in shown
    rows = tuple(
        (
            "–".join(map(str, dict.fromkeys(entry.rank))),
            printable(entry.name),
            str(len(entry.cards)),
            *(_rate_cell(entry, name) for name in shown),
            *[_chance_cell(entry)] * chose,
        )
        for entry in board.entries
    )
    cautions = (f"{entry.name}: {text}" for entry in board.entries for text in _cautions(entry))
    sentences = f"Ranked by {title_of(board.ranked_by).replace('Check', 'check')}.", *board.notes, *cautions
    return Section(
        board.title,
        sentences,
        Table(("Rank", "Entry", "Seeds", *map(title_of, shown), *["Chance"] * chose), rows, labels=2),
    )


def findings(board: RankedBoard) -> Section | None:
    """Returns the causes and spans of a board's entries, or None if no card has a study."""
    cards = [card for entry in board.entries for card in entry.cards.values()]
    if not any(card.causes or card.span for card in cards):
        return None
    axes = [axis for axis in AXES if any(card.span and axis in card.span.axes for card in cards)]
    rows = tuple(
        (printable(entry.name), _causes_cell(entry), *(_span_cell(entry, axis) for axis in axes))
        for entry in board.entries
    )
    header = "Entry", "Causes", *(f"{axis.capitalize()} ({AXES[axis].unit})" for axis in axes)
    about: dict[str, list[str]] = {}
    for entry in board.entries:
        if texts := dict.fromkeys(text for card in entry.cards.values() for text in _about_studies(card)):
            about.setdefault("; ".join(texts), []).append(entry.name)
    sentences = *[_SPAN_LEGEND] * bool(axes), *(f"{listed(names)}: {text}." for text, names in about.items())
    return Section(f"Causes and spans: {board.title}", sentences, Table(header, rows, labels=2))


def models(board: RankedBoard) -> Section:
    """Returns a row for each card: its model, its own settings and rate, and the digest of its records."""
    rows = []
    for entry in board.entries:
        for file, card in entry.cards.items():
            model, rate = card.model, card.rates[board.ranked_by]
            known = {"label": model.label, "weights": model.weights, "server": model.server}
            identity = (
                ", ".join(f"{key} {value}" for key, value in known.items() if value) or "not identified"
            )
            own = ", ".join(f"{name} {card.settings[name]}" for name in OWN_SETTINGS)
            tags = ", ".join(f"{key}={value}" for key, value in card.tags.items()) or NONE
            rows.append(
                (
                    _two_lines(file, f"records {card.records[:12]}"),
                    _two_lines(model.policy, identity),
                    _two_lines(tags, own),
                    ", ".join(card.faults) or NONE,
                    f"{percent(rate.value)}\n[{percent(rate.low)}, {percent(rate.high)}]",
                )
            )
    header = "Card", "Model", "Tags and settings", "Faults", title_of(board.ranked_by)
    return Section(f"Cards: {board.title}", table=Table(header, tuple(rows), labels=4))


def board_rows(boards: Sequence[RankedBoard]) -> Iterator[tuple[Cell, ...]]:
    """Yields a row of `COLUMNS` for each rate of each entry."""
    for board in boards:
        for entry in board.entries:
            for name, rate in entry.rates.items():
                yield (
                    board.title,
                    entry.name,
                    *entry.rank,
                    len(entry.cards),
                    name,
                    rate.value,
                    rate.low,
                    rate.high,
                )


def _two_lines(main: str, detail: str) -> str:
    return f"{printable(main)}\n{printable(detail)}"


def _rate_cell(entry: BoardEntry, name: RateName) -> str:
    rate: MeanRate | None = entry.rates.get(name)
    if rate is None:
        return NONE
    return f"{percent(rate.value)}\n[{percent(rate.low)}, {percent(rate.high)}]"


def _chance_cell(entry: BoardEntry) -> str:
    chances = [card.chance for card in entry.cards.values() if card.chance is not None]
    return percent(fmean(chances)) if chances else NONE


def _cautions(entry: BoardEntry) -> Iterator[str]:
    cards = entry.cards.values()
    if any(card.model.policy == "expert" or card.model.policy.startswith("lesion:") for card in cards):
        yield "this is a built-in agent, which reads the event log and not the observations."
    if errors := sum(card.failure_modes.get("policy_error", 0) for card in cards):
        yield f"{counted(errors, 'episode')} ended in a policy error, not a memory failure."
    if any(card.told_records for card in cards):
        yield "it was told the right answers after each episode. Its scores stand only if it kept none."


def _causes_cell(entry: BoardEntry) -> str:
    studies = [card.causes for card in entry.cards.values() if card.causes]

    def tally(words: Iterable[str]) -> str:
        several = len(entry.cards) > 1
        counts = Counter(words).most_common()
        return ", ".join(f"{word} ({count} of {len(studies)})" if several else word for word, count in counts)

    def named(study: CardCauses) -> Sequence[str]:
        return study.found or ["none found" if study.made_choices and not study.undecided else "cannot tell"]

    left_open = tally(cause for study in studies for cause in study.undecided)
    found = tally(word for study in studies for word in named(study)) or NONE
    return f"{found}\nleft open: {left_open}" if left_open else found


def _span_cell(entry: BoardEntry, axis: AxisName) -> str:
    spans = [c.span.axes[axis] for c in entry.cards.values() if c.span and axis in c.span.axes]
    if not spans:
        return NONE

    def rung(number: int | None) -> str:
        return "none" if number is None else f"{number:,}"

    def value(span: CardAxis) -> str:
        if span.value is None:
            return "none" if span.answered else "no answer"
        return "≥ " * (span.capped or not span.answered) + rung(span.value)

    def order(number: int | None) -> int:
        return -1 if number is None else number

    low, high = min((span.low for span in spans), key=order), max((span.high for span in spans), key=order)
    return f"{' / '.join(map(value, spans))}\n[{rung(low)}, {rung(high)}]"


def _about_studies(card: ResultsCard) -> Iterator[str]:
    """Yields a clause for each way in which a study is not simply of the card's own test and model."""
    studies: dict[str, CardStudy | None] = {"causes": card.causes, "span": card.span}
    for kind, study in studies.items():
        if study and (changed := changed_settings(study.settings, card.settings)):
            yield f"the {kind} study had {listed(changed)}"
        if study and not study.same_model:
            yield f"it could not be checked that the {kind} study is of the same model as the run"
    if card.causes and card.causes.tasks != {name: task.version for name, task in card.tasks.items()}:
        tasks = [f"{name}@{version}" for name, version in card.causes.tasks.items()]
        named = listed(tasks) if 0 < len(tasks) <= 6 else counted(len(tasks), "task")
        yield f"the causes study was on {named}"
    for axis, span in card.span.axes.items() if card.span else ():
        if span.rungs != tuple(AXES[axis].rungs):
            yield f"the span study had only these rungs of {axis}: {', '.join(map(str, span.rungs))}"
