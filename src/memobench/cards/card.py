"""The format of a results card, and the reading of one that anybody may have written."""

import json
from collections import Counter
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, Literal

import msgspec

from memobench.core.record import FailureMode
from memobench.core.settings import Settings
from memobench.core.suite import GoalProtocol
from memobench.core.taxonomy import Family
from memobench.errors import UsageError
from memobench.files import DamagedFile, decode_text, read_bytes
from memobench.metrics.diagnosis import Fault
from memobench.results.plan import MAX_EPISODES
from memobench.results.tags import MAX_TAGS
from memobench.studies.causes.rule import CAUSES, Cause
from memobench.tasks.span.axes import AxisName

CARD_FORMAT = 1
KIND = "memobench results card"
SUFFIX = ".card.json"
MAX_BYTES = 1 << 20
MAX_DEPTH = 8
MAX_TEXT = 200
MAX_TASKS = 1000
DIGITS = 6
"""The decimal places to which a card rounds its shares."""
TOLERANCE = 1.5 * 10**-DIGITS
"""Two machines may round a share to neighbouring values."""

Text = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_TEXT)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Count = Annotated[int, msgspec.Meta(ge=0, le=10**12)]
Episodes = Annotated[int, msgspec.Meta(ge=1, le=MAX_EPISODES)]
SettingValue = bool | int | float | Text | Annotated[tuple[Text, ...], msgspec.Meta(max_length=32)] | None
SettingValues = Annotated[dict[Text, SettingValue], msgspec.Meta(max_length=64)]
"""The fields of `Settings`. It is a dict so that a setting of a later version is not lost in reading."""
RateName = Literal[
    "sr", "msr", "mur", "mcr", "msr_ordered", "mur_ordered", "mcr_ordered", "checkpoints", "choice_accuracy"
]  # fmt: skip


class CardRate(msgspec.Struct, frozen=True):
    """A share, its 95% interval over scenes, and the number of trials."""

    value: Share
    low: Share
    high: Share
    n: Count

    def __post_init__(self) -> None:
        if not self.low <= self.value <= self.high:
            raise ValueError("a rate lies outside its own interval")


class CardTask(msgspec.Struct, frozen=True, kw_only=True):
    family: Family
    version: int
    continuing: bool
    rates: dict[RateName, Share]


class CardModel(msgspec.Struct, frozen=True, kw_only=True):
    """Which model was evaluated, as far as its run could tell."""

    policy: Text
    """The policy's SPEC, without addresses, folders and secrets."""
    label: Text | None
    weights: Text | None
    """A digest of the weights, if they were seen."""
    server: Text | None
    """A digest of those entries of the server's metadata that name its checkpoint."""


class CardStudy(msgspec.Struct, frozen=True, kw_only=True):
    """What a card says of each of its studies."""

    same_model: bool
    """Whether the study is known to be of the run's model. If not, only nothing showed that it is another."""
    episodes: Episodes
    settings: SettingValues
    records: Text


class CardCauses(CardStudy, frozen=True, kw_only=True):
    tasks: Annotated[dict[Text, int], msgspec.Meta(max_length=MAX_TASKS)]
    found: Annotated[tuple[Cause, ...], msgspec.Meta(max_length=len(CAUSES))]
    undecided: Annotated[tuple[Cause, ...], msgspec.Meta(max_length=len(CAUSES))]
    made_choices: bool


class CardAxis(msgspec.Struct, frozen=True, kw_only=True):
    """The fields of a `MemorySpan`, and what is needed to read it."""

    value: Count | None
    low: Count | None
    high: Count | None
    capped: bool
    rungs: Annotated[tuple[Count, ...], msgspec.Meta(min_length=1, max_length=64)]
    """The rungs that the study would have played, had all held."""
    answered: bool
    """False if the ladder ended because the policy made too few choices."""


class CardSpan(CardStudy, frozen=True, kw_only=True):
    axes: dict[AxisName, CardAxis]


class ResultsCard(msgspec.Struct, frozen=True, kw_only=True):
    """The content of a card's file. docs/cards.md describes each field."""

    kind: Literal["memobench results card"]
    format_version: int
    model: CardModel
    tags: Annotated[dict[Text, Text], msgspec.Meta(max_length=MAX_TAGS)]
    suites: Annotated[dict[Text, int], msgspec.Meta(max_length=32)]
    episodes: Episodes
    settings: SettingValues
    goal_protocol: GoalProtocol | None = msgspec.field(name="libero")
    versions: Annotated[dict[Text, Text], msgspec.Meta(max_length=32)]
    renderer: Text
    told_records: bool
    records: Text
    rates: dict[RateName, CardRate]
    chance: Share | None
    faults: Annotated[tuple[Fault, ...], msgspec.Meta(max_length=32)]
    failure_modes: dict[FailureMode, Count]
    causes: CardCauses | None
    span: CardSpan | None
    tasks: Annotated[dict[Text, CardTask], msgspec.Meta(min_length=1, max_length=MAX_TASKS)]

    @property
    def ranked_by(self) -> RateName:
        """SR, or the share of checkpoints passed where there is no SR or it needs a whole long episode."""
        whole = not (self.settings.get("probe") or any(task.continuing for task in self.tasks.values()))
        return "sr" if whole else "checkpoints"


def card_text(card: ResultsCard) -> str:
    """Returns the card's file: JSON with a line for each field, rate and task."""

    def line(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    def field(name: str, value: Any) -> str:
        if name not in ("rates", "causes", "span", "tasks") or not value:
            return line(value)
        return "{\n" + ",\n".join(f"    {line(key)}: {line(part)}" for key, part in value.items()) + "\n  }"

    fields = msgspec.to_builtins(card).items()
    return "{\n" + ",\n".join(f"  {line(name)}: {field(name, value)}" for name, value in fields) + "\n}\n"


def looks_like_card(path: Path) -> bool:
    """Returns whether a file is meant as a card, by its name or by its content. It may still be damaged."""
    if path.name.lower().endswith(SUFFIX):
        return True
    with suppress(DamagedFile):
        return f'"{KIND}"' in decode_text(read_bytes(path, MAX_BYTES), "replace")
    return False


def read_fields(path: Path) -> dict[str, Any]:
    """Returns a card's JSON, with none of its values checked. Raises `DamagedFile` if it is not a card."""
    try:
        text = decode_text(read_bytes(path, MAX_BYTES))
        fields = msgspec.json.decode(text)
        _check_depth(fields)
        json.loads(text, object_pairs_hook=_refuse_repeats)
    except RecursionError as error:
        raise DamagedFile(f"it is nested more than {MAX_DEPTH} deep") from error
    except (ValueError, msgspec.DecodeError) as error:
        raise DamagedFile(str(error)) from error
    if not isinstance(fields, dict) or fields.get("kind") != KIND:
        raise DamagedFile("it is not a results card")
    if (version := fields.get("format_version")) != CARD_FORMAT:
        raise DamagedFile(f"it has format version {version!r:.20}, which needs another version of memobench")
    for part in (fields, fields.get("causes"), fields.get("span")):
        if isinstance(part, dict) and isinstance(part.get("settings"), dict):
            # A card that is older than a setting was made with that setting's default.
            part["settings"] = msgspec.json.decode(msgspec.json.encode(Settings())) | part["settings"]
    return fields


def read_card(path: Path) -> ResultsCard:
    """Reads a card. Raises `DamagedFile` if it is none, or if its numbers contradict each other."""
    try:
        card = msgspec.convert(read_fields(path), ResultsCard)
    except (msgspec.ValidationError, UsageError) as error:
        raise DamagedFile(str(error)[: 2 * MAX_TEXT]) from error
    if card.ranked_by not in card.rates:
        raise DamagedFile(f"it lacks the rate {card.ranked_by}")
    for name, rate in card.rates.items():
        if name != "choice_accuracy" and abs(rate.value - _mean_of_tasks(card, name)) > TOLERANCE:
            raise DamagedFile(f"its {name} is not the mean of its tasks' rates")
    return card


def _mean_of_tasks(card: ResultsCard, name: RateName) -> float:
    families: dict[Family, list[float]] = {}
    for task in card.tasks.values():
        if name in task.rates:
            families.setdefault(task.family, []).append(task.rates[name])
    if not families:
        raise DamagedFile(f"it has the rate {name}, and none of its tasks has")
    return fmean(map(fmean, families.values()))


def _check_depth(value: object, depth: int = 1) -> None:
    if isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            raise RecursionError
        for part in value.values() if isinstance(value, dict) else value:
            _check_depth(part, depth + 1)


def _refuse_repeats(pairs: list[tuple[str, object]]) -> None:
    """A person would read the first of two values under one key, and a program the last."""
    for key, count in Counter(key for key, _ in pairs).most_common(1):
        if count > 1:
            raise ValueError(f"it has the key {key!r:.60} twice")
