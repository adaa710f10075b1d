"""Sorts cards into boards of those that took the same test, joins a method's seeds, and ranks each board."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean, stdev

import msgspec
from msgspec.structs import replace
from scipy.special import stdtrit

from memobench.cards.card import RateName, ResultsCard, SettingValue
from memobench.core.named_suites import NAMED_SUITES
from memobench.core.settings import Settings
from memobench.core.suite import GoalProtocol
from memobench.metrics.intervals import TAIL
from memobench.results.groups import SEED_TAG
from memobench.results.selection import natural_key
from memobench.text_format import counted, listed

METHOD_TAG = "method"
OWN_SETTINGS = ("replan", "resolution")
"""The settings that belong to a policy. Every other setting is part of the test, known to us or not."""

Cards = Mapping[str, ResultsCard]
"""Cards by the names of their files."""


class MeanRate(msgspec.Struct, frozen=True):
    """The mean of a rate over an entry's cards, with its 95% interval, and each card's own rate."""

    value: float
    low: float
    high: float
    values: tuple[float, ...]


class BoardEntry(msgspec.Struct, frozen=True, kw_only=True):
    """One card, or the cards of one method's training seeds."""

    name: str
    rank: tuple[int, int] = (1, 1)
    """The best and the worst place that the intervals allow."""
    rates: dict[RateName, MeanRate]
    cards: dict[str, ResultsCard]


class RankedBoard(msgspec.Struct, frozen=True, kw_only=True):
    """The entries that took one test, from the best to the worst."""

    title: str
    suite: str | None
    """Such as `lite@1`, if the tasks are exactly those of a suite. It is found from the tasks."""
    ranked_by: RateName
    entries: tuple[BoardEntry, ...]
    notes: tuple[str, ...]


def make_boards(cards: Cards) -> list[RankedBoard]:
    """Returns a board for each test. Those of named suites come first, and then those with the most cards."""
    tests: dict[object, dict[str, ResultsCard]] = {}
    for name in sorted(cards, key=natural_key):
        tests.setdefault(_test_of(cards[name]), {})[name] = cards[name]
    boards = sorted(map(_board, tests.values()), key=lambda b: (b.suite is None, -len(b.entries), b.title))
    uses, numbers = Counter(board.title for board in boards), Counter[str]()
    for place, board in enumerate(boards):
        if uses[board.title] > 1:
            numbers[board.title] += 1
            boards[place] = replace(board, title=f"{board.title} ({numbers[board.title]})")
    return boards


def changed_settings(settings: Mapping[str, SettingValue], usual: Mapping[str, SettingValue]) -> list[str]:
    """Returns each setting that differs from `usual` in words, such as `hands scripted`."""
    return [
        name
        if value is True
        else f"{name} {(','.join(value) or 'none') if isinstance(value, tuple) else value}"
        for name, value in settings.items()
        if name not in usual or value != usual[name]
    ]


def mean_over_seeds(cards: Sequence[ResultsCard], name: RateName) -> MeanRate:
    """Returns the mean, with Student's margin over seeds and the margin over scenes added in quadrature.

    All seeds play the same scenes, so more seeds do not shrink the margin over scenes.
    """
    rates = [card.rates[name] for card in cards]
    values = tuple(rate.value for rate in rates)
    mean, count = fmean(values), len(values)
    of_seeds = float(stdtrit(count - 1, 1 - TAIL)) * stdev(values) / math.sqrt(count) if count > 1 else 0.0
    below = math.hypot(of_seeds, fmean(rate.value - rate.low for rate in rates))
    above = math.hypot(of_seeds, fmean(rate.high - rate.value for rate in rates))
    return MeanRate(mean, max(0.0, mean - below), min(1.0, mean + above), values)


def _test_of(card: ResultsCard) -> object:
    tasks = frozenset((name, task.version, task.family, task.continuing) for name, task in card.tasks.items())
    settings = frozenset(item for item in card.settings.items() if item[0] not in OWN_SETTINGS)
    return tasks, card.episodes, settings, card.goal_protocol


def _board(cards: Cards) -> RankedBoard:
    first, notes = next(iter(cards.values())), list[str]()
    by, versions = first.ranked_by, {name: task.version for name, task in first.tasks.items()}
    entries = _named([_entry(group) for group in _methods(cards, notes)])
    entries.sort(key=lambda entry: (-entry.rates[by].value, natural_key(entry.name)))
    scores = [entry.rates[by] for entry in entries]
    ranks = [
        (
            1 + sum(other.low > own.high for other in scores),
            len(scores) - sum(other.high < own.low for other in scores),
        )
        for own in scores
    ]
    suites = (
        f"{s.name}@{s.version}" for s in NAMED_SUITES if s.tasks == versions and not first.goal_protocol
    )
    suite = next(suites, None)
    return RankedBoard(
        title=", ".join(_title(first, suite)),
        suite=suite,
        ranked_by=by,
        entries=tuple(replace(entry, rank=rank) for entry, rank in zip(entries, ranks, strict=True)),
        notes=(*notes, *_notes(cards, suite)),
    )


def _title(card: ResultsCard, suite: str | None) -> Iterator[str]:
    tasks = [f"{name}@{task.version}" for name, task in sorted(card.tasks.items())]
    yield suite or (listed(tasks) if len(tasks) <= 2 else counted(len(tasks), "task"))
    yield f"{counted(card.episodes, 'episode')} each"
    if protocol := card.goal_protocol:
        yield f"on {GoalProtocol.simulator}"
        yield f"memory level {protocol.memory_level}, {protocol.max_steps:,} steps"
    shared = {name: value for name, value in card.settings.items() if name not in OWN_SETTINGS}
    yield from changed_settings(shared, msgspec.structs.asdict(Settings()))


def _methods(cards: Cards, notes: list[str]) -> Iterator[Cards]:
    """Yields the cards of each entry. It adds to `notes` why a card was dropped or seeds were not joined."""
    groups: dict[object, dict[str, ResultsCard]] = {}
    firsts: dict[bytes, str] = {}
    for name, card in cards.items():
        if (first := firsts.setdefault(msgspec.json.encode(card, order="sorted"), name)) != name:
            notes.append(f"{name} is a copy of {first}, and counts once.")
            continue
        tags = frozenset(item for item in card.tags.items() if item[0] != SEED_TAG)
        own = tuple(card.settings[setting] for setting in OWN_SETTINGS)
        groups.setdefault((tags, own) if METHOD_TAG in card.tags else name, {})[name] = card
    for group in groups.values():
        if reason := _not_seeds(list(group.values())):
            notes.append(
                f"The cards of {next(iter(group.values())).tags[METHOD_TAG]} are ranked apart: {reason}."
            )
            yield from ({name: card} for name, card in group.items())
        else:
            yield group


def _not_seeds(cards: Sequence[ResultsCard]) -> str | None:
    """Returns in words why a method's cards cannot count as separate trainings, or None if they can."""
    if len(cards) > 1 and len({card.tags.get(SEED_TAG) for card in cards} - {None}) < len(cards):
        return "they do not each have a tag seed of their own"
    models = [known for card in cards if (known := card.model.weights or card.model.label)]
    return "two of them are of the same model" if len(set(models)) < len(models) else None


def _entry(cards: Cards) -> BoardEntry:
    (file, first), seeds = next(iter(cards.items())), list(cards.values())
    shared = [name for name in first.rates if all(name in card.rates for card in seeds)]
    rates = {name: mean_over_seeds(seeds, name) for name in shared}
    return BoardEntry(name=first.tags.get(METHOD_TAG, file), rates=rates, cards=dict(cards))


def _named(entries: Sequence[BoardEntry]) -> list[BoardEntry]:
    """Adds the name of its first card to each entry whose name another has too."""
    uses = Counter(entry.name for entry in entries)
    return [e if uses[e.name] == 1 else replace(e, name=f"{e.name} ({next(iter(e.cards))})") for e in entries]


def _notes(cards: Cards, suite: str | None) -> Iterator[str]:
    first, *others = cards.values()
    if suite is None:
        tasks = (f"{name}@{task.version}" for name, task in sorted(first.tasks.items()))
        yield f"These tasks are no named suite, and are matched by name and version: {listed(tasks)}."
    packages = sorted({name for card in cards.values() for name in card.versions})
    varied = [
        f"the version of {name}"
        for name in packages[:32]
        if any(card.versions.get(name) != first.versions.get(name) for card in others)
    ]
    if len({card.renderer for card in cards.values()} - {"none"}) > 1:
        varied.append("the renderer")
    if varied:
        yield f"The cards differ in {listed(varied)}, which can change a result."
