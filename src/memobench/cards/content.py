"""Finds the cards that a command's arguments name, and gathers all that `report` can write about them."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NoReturn

import msgspec

from memobench.cards import tables
from memobench.cards.card import SUFFIX, ResultsCard, looks_like_card, read_card
from memobench.cards.leaderboard import RankedBoard, make_boards
from memobench.errors import UsageError
from memobench.files import DamagedFile
from memobench.report.content import Figures, ReportContent, with_figure
from memobench.report.drawing import render
from memobench.results.selection import MAX_DEPTH, holds_runs, matches
from memobench.sections import Section, printable
from memobench.text_format import counted

LEADERBOARD_FORMAT = 1
MAX_CARDS = 2000
MAX_FIGURES = 12
"""The most boards that the HTML page draws. Each takes a fraction of a second."""


class Leaderboard(msgspec.Struct, frozen=True, kw_only=True):
    """Encoded as JSON, it is what `report` prints for cards."""

    complete: bool
    """Whether every file was read as a card."""
    format_version: int = LEADERBOARD_FORMAT
    warnings: tuple[str, ...]
    boards: tuple[RankedBoard, ...]


def asks_for_cards(words: Sequence[str | Path]) -> bool:
    """Returns whether the words name a card, and no run."""
    return not any(map(holds_runs, words)) and any(map(looks_like_card, _json_files(words).values()))


def cards_content(words: Sequence[str | Path]) -> ReportContent:
    """Returns the leaderboard of the cards in some files and folders. A damaged one is named and left out."""
    cards, warnings = _read_cards(words)
    boards = make_boards(cards)

    def figures() -> Figures:
        from memobench.cards.plot import draw_board

        return {
            f"board_{number}": partial(render, partial(draw_board, board=board), paper=True)
            for number, board in enumerate(boards, 1)
        }

    def sections(drawn: Figures, full: bool = True) -> list[Section]:
        found: list[Section | None] = []
        for number, board in enumerate(boards, 1):
            draw = drawn.get(f"board_{number}") if number <= MAX_FIGURES and board.entries[1:] else None
            found += [with_figure(tables.ranking(board), draw), tables.findings(board)]
        details = [tables.LEGEND, tables.LIMITS, *map(tables.models, boards)] if full else []
        opening = (
            f"{counted(len(cards), 'card')}, of {counted(len(boards), 'test')}. Each is its author's claim, "
            "and was not checked against its run here. Entries whose 95% intervals overlap are tied."
        )
        return [Section("Leaderboard", (opening,)), *filter(None, found), *details]

    return ReportContent(
        complete=not warnings,
        warnings=warnings,
        value=Leaderboard(complete=not warnings, warnings=tuple(warnings), boards=tuple(boards)),
        columns=tables.COLUMNS,
        rows=tables.board_rows(boards),
        brief=sections({}, full=False),
        sections=sections({}),
        figures=figures,
        runs=(),
        methods=_no_paper_table,
        page_runs=(),
        page_sections=lambda: sections(figures()),
    )


def _read_cards(words: Sequence[str | Path]) -> tuple[dict[str, ResultsCard], list[str]]:
    if absent := [word for word in words if not matches(Path(word))]:
        raise UsageError(f"Nothing matches {absent[0]}. Give cards, or folders of cards.")
    if len(files := _json_files(words)) > MAX_CARDS:
        raise UsageError(f"There are {len(files):,} JSON files. Give at most {MAX_CARDS:,} cards.")
    cards, warnings = dict[str, ResultsCard](), []
    for name, path in files.items():
        short = name[: -len(SUFFIX if name.lower().endswith(SUFFIX) else path.suffix) or None]
        try:
            cards[name if short in cards or not short else short] = read_card(path)
        except DamagedFile as error:
            warnings.append(printable(f"{name} is left out: {error}."))
    if not cards:
        raise UsageError(" ".join(["No card could be read.", *warnings[:3], "Have each written again."]))
    return cards, warnings


def _json_files(words: Sequence[str | Path]) -> dict[str, Path]:
    """Returns the files by their paths from the folder that they all share, which a page may show."""
    found = []
    for match in (match.absolute() for word in words for match in matches(Path(word))):
        patterns = ("[!.]*/" * depth + "[!.]*.[jJ][sS][oO][nN]" for depth in range(MAX_DEPTH))
        if match.is_dir():
            found += [path for pattern in patterns for path in sorted(match.glob(pattern))]
        elif match.suffix.lower() == ".json" or looks_like_card(match):
            found.append(match)
    paths = list(dict.fromkeys(Path(os.path.normpath(path)) for path in found))
    shared = os.path.commonpath([path.parent for path in paths] or [Path()])
    return {printable(path.relative_to(shared).as_posix()): path for path in paths}


def _no_paper_table() -> NoReturn:
    raise UsageError(
        "Cards have no table of rates by family. For the leaderboard's tables, give --format latex."
    )
