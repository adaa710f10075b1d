"""Checks a card against the folders that it was made of, by computing every field again."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from memobench.cards.card import TOLERANCE, card_text, read_fields
from memobench.cards.making import make_card
from memobench.cards.sources import UnfitSources, load_sources
from memobench.errors import UsageError
from memobench.files import DamagedFile
from memobench.results.selection import expanded
from memobench.sections import printable

MAX_LISTED = 20
_ABSENT = object()


def check_card(path: Path, folders: Sequence[str | Path]) -> list[str]:
    """Returns a sentence for each way in which the folders do not bear out the card. It may be empty.

    Raises:
        UsageError: if the file is not a card, or the folders are not one run and its studies.
    """
    try:
        claimed = read_fields(expanded(path))
    except DamagedFile as error:
        raise UsageError(
            printable(
                f"Cannot read the card {path}: {error}. Give a file from `memobench report --format card`."
            )
        ) from error
    try:
        sources = load_sources(folders)
    except UnfitSources as error:
        return [printable(str(error))]
    actual, problems = json.loads(card_text(make_card(sources))), []
    if claimed.get("model") != actual["model"]:
        problems.append(f"The card names another model than the one that {sources.run.name} evaluated.")
    if claimed.get("records") != actual["records"]:
        problems.append(
            f"The card is of another run: its digest is not that of the records in {sources.run.name}."
        )
    for kind in ("causes", "span"):
        ours, theirs = claimed.get(kind), actual[kind]
        if ours and not theirs:
            problems.append(f"The card has a {kind} study, which was not given. Add its folder.")
        elif theirs and not ours:
            problems.append(f"The card has no {kind} study. Leave out that folder, or write the card again.")
        else:
            if isinstance(ours, dict) and theirs and ours.get("records") != theirs["records"]:
                problems.append(
                    f"The card is of another {kind} study: its digest is not that of these records."
                )
            continue
        actual[kind] = claimed[kind] = None
    fields = list(_differences(claimed, actual, ""))
    more = [f"{len(fields) - MAX_LISTED:,} more fields differ."] * (len(fields) > MAX_LISTED)
    return [printable(text) for text in (*problems, *fields[:MAX_LISTED], *more)]


def _differences(claimed: object, actual: object, path: str) -> Iterator[str]:
    if isinstance(claimed, dict) and isinstance(actual, dict):
        for key in actual | claimed:
            place = f"{path}/{key[:60]}" if path else key[:60]
            yield from _differences(claimed.get(key, _ABSENT), actual.get(key, _ABSENT), place)
    elif not _equal(claimed, actual):
        yield f"{path} is {_shown(claimed)} on the card, and {_shown(actual)} by the records."


def _equal(claimed: object, actual: object) -> bool:
    """A tool that rewrites JSON may turn 1.0 into 1, which changes nothing. But true is not 1."""
    if isinstance(claimed, bool) or isinstance(actual, bool):
        return claimed is actual
    if isinstance(claimed, int | float) and isinstance(actual, float):
        return bool(actual - TOLERANCE <= claimed <= actual + TOLERANCE)
    return claimed == actual


def _shown(value: object) -> str:
    text = "absent" if value is _ABSENT else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 80 else text[:79] + "…"
