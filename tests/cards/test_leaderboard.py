"""The leaderboard: which cards are ranked together, the intervals and ties, and each format."""

import csv
import io
import json

import numpy as np
import pytest
from browser import Page, browser, console_errors  # noqa: F401
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from synthetic_runs import MARKUP, episodes, run_of

from memobench.cards.card import CardAxis, CardCauses, CardSpan, card_text, read_card
from memobench.cards.leaderboard import make_boards, mean_over_seeds
from memobench.cards.making import make_card
from memobench.cards.sources import CardSources
from memobench.cards.tables import findings
from memobench.core.named_suites import find_suite
from memobench.sections import printable


def card(wins, total=40, *, settings=None, **tags):
    """Returns the card of a run of one task in which `wins` episodes succeed, each in a scene of its own."""
    run = run_of(
        episodes(["passed"] * wins + ["wrong"] * (total - wins), ["storage"], twins=1), **settings or {}
    )
    return replace(make_card(CardSources(run, {})), tags={key: str(value) for key, value in tags.items()})


def saved(folder, cards):
    for name, each in cards.items():
        (folder / f"{name}.card.json").write_text(card_text(each), "utf-8")
    return folder


def ranks(cards):
    (board,) = make_boards(cards)
    return [(entry.name, entry.rank) for entry in board.entries]


def test_entries_whose_intervals_overlap_share_their_places():
    cards = {"low": card(2), "middle": card(22), "high": card(30), "top": card(38)}
    assert ranks(cards) == [("top", (1, 2)), ("high", (1, 3)), ("middle", (2, 3)), ("low", (4, 4))]


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 12), min_size=1, max_size=5))
def test_a_range_of_ranks_holds_the_entrys_place_whatever_the_files_are_called(wins):
    found = ranks({f"c{number}": card(won, 12, number=number) for number, won in enumerate(wins)})
    assert all(best <= place <= worst for place, (_, (best, worst)) in enumerate(found, 1))
    again = ranks({f"c{-number}": card(won, 12, number=number) for number, won in enumerate(wins)})
    assert [rank for _, rank in again] == [rank for _, rank in found]


@pytest.mark.parametrize(
    "changed",
    [
        {"hands": "scripted"}, {"observe": "state"}, {"level": "easy"}, {"split": "val"}, {"seed": 7},
        {"memory": ("oracle",)}, {"perturb": ("slip",)}, {"open_book": 0.5}, {"delay": 5}, {"probe": True},
    ],
)  # fmt: skip
def test_cards_with_other_settings_are_never_ranked_together(changed):
    plain, other = sorted(
        make_boards({"a": card(9), "b": card(9, settings=changed)}), key=lambda b: len(b.title)
    )
    assert plain.title == "t@1, 40 episodes each" and next(iter(changed)) in other.title


def test_other_tasks_versions_sizes_and_unknown_settings_get_boards_of_their_own(tmp_path):
    first = card(9)
    cards = {
        "first": first,
        "own-settings": card(8, settings={"replan": 10, "resolution": 64}),
        "older": replace(card(7), settings={"replan": 5}),
        "later": replace(first, settings=first.settings | {"gravity": "moon"}),
        "version": replace(first, tasks={"t": replace(first.tasks["t"], version=2)}),
        "task": replace(first, tasks={"u": first.tasks["t"]}),
        "size": card(9, 20),
    }
    boards = make_boards(
        {name: read_card(saved(tmp_path, {name: c}) / f"{name}.card.json") for name, c in cards.items()}
    )
    assert [len(board.entries) for board in boards] == [3, 1, 1, 1, 1]
    assert [entry.name for entry in boards[0].entries] == ["first", "own-settings", "older"]


def test_a_boards_suite_comes_from_its_tasks_and_not_from_a_claim():
    first = card(9)
    tasks = {name: replace(first.tasks["t"], version=v) for name, v in find_suite("lite@1").tasks.items()}
    boards = make_boards({"claims": replace(first, suites={"core": 2}), "is": replace(first, tasks=tasks)})
    assert [board.suite for board in boards] == ["lite@1", None]


def test_the_seeds_of_a_method_are_one_entry_and_a_copy_counts_once():
    cards = {f"s{seed}": card(wins, method="gru", seed=seed) for seed, wins in enumerate((16, 20, 24))}
    (board,) = make_boards(cards | {"t": cards["s0"], "later": card(30, method="gru", seed=0, step=9)})
    later, seeds = board.entries
    assert (later.name, seeds.name) == ("gru (later)", "gru (s0)") and "t is a copy of s0" in board.notes[0]
    assert seeds.rates["sr"].values == (0.4, 0.5, 0.6)
    assert seeds.rates["sr"].high == pytest.approx(0.5 + np.hypot(4.303 * 0.1 / 3**0.5, 0.147), abs=0.005)


def test_cards_that_are_not_separate_trainings_are_not_joined():
    assert len(ranks({"a": card(9, method="m", seed=0), "b": card(8, method="m", seed=0)})) == 2
    assert len(ranks({"a": card(9, method="m"), "b": card(8, method="m", seed=0)})) == 2
    same = {str(seed): card(9, method="m", seed=seed) for seed in (0, 1)}
    (board,) = make_boards(
        {name: replace(c, model=replace(c.model, weights="w")) for name, c in same.items()}
    )
    assert len(board.entries) == 2 and "of the same model" in board.notes[0]


@pytest.mark.parametrize(("seeds", "spread"), [(1, 0), (3, 0), (3, 0.15), (5, 0.1)])
def test_the_interval_covers_a_methods_true_rate(seeds, spread):
    """The seeds share their scenes' luck wholly, which is the worst case for the margin over scenes."""
    rng, cards = np.random.default_rng(0), [card(wins) for wins in range(41)]
    covered = []
    for _ in range(1000):
        luck, skills = rng.random(40), rng.normal(0.6, spread, seeds)
        rate = mean_over_seeds([cards[(luck < skill).sum()] for skill in skills], "sr")
        covered.append(rate.low <= 0.6 <= rate.high)
    assert np.mean(covered) >= 0.93


def with_studies(plain, text="horizon", span=30):
    common = {
        "same_model": True,
        "episodes": 24,
        "settings": plain.settings | {"hands": text},
        "records": "r",
    }
    axis = CardAxis(value=span, low=None, high=60, capped=False, rungs=(5, 30, 60), answered=True)
    causes = CardCauses(
        **common, tasks={text: 1}, found=("horizon",), undecided=("update",), made_choices=True
    )
    return replace(plain, causes=causes, span=CardSpan(**common, axes={"delay": axis}))


def test_causes_and_spans_are_given_for_each_seed_with_the_settings_of_their_studies():
    cards = {
        str(n): with_studies(card(9 + n, method="m", seed=n), "scripted", span)
        for n, span in enumerate((30, None))
    }
    section = findings(*make_boards(cards))
    assert section.table.rows == (
        ("m", "horizon (2 of 2)\nleft open: update (2 of 2)", "30 / none\n[none, 60]"),
    )
    assert "; the span study had hands scripted;" in section.sentences[-1]


@pytest.fixture
def hostile(tmp_path):
    plain = card(30, method=MARKUP, seed=MARKUP)
    marked = replace(
        with_studies(plain, MARKUP),
        model=replace(plain.model, policy=MARKUP, label=MARKUP, weights=MARKUP),
        settings=plain.settings | {MARKUP: MARKUP, "replan": MARKUP},
        tasks={MARKUP: plain.tasks["t"]},
        versions={MARKUP: MARKUP},
        records=MARKUP,
    )
    return saved(tmp_path, {"<b>": marked, "a": card(4), "b": card(38)})


def test_a_strangers_text_stays_text_in_every_format(command, hostile):
    outputs = {
        f: command("report", hostile, "--full", "--format", f)
        for f in ("table", "md", "latex", "csv", "json")
    }
    assert all(
        code == 0 and "\x1b" not in out and str(hostile) not in out for code, out, _ in outputs.values()
    )
    assert "<img" not in outputs["md"][1].replace("\\<", "") and "\\input" not in outputs["latex"][1]
    assert "'" + printable(MARKUP) in {row["entry"] for row in csv.DictReader(io.StringIO(outputs["csv"][1]))}
    assert [len(board["entries"]) for board in json.loads(outputs["json"][1])["boards"]] == [2, 1]
    assert "does not show that the records came" in outputs["md"][1]


def test_the_page_shows_text_as_text_sorts_and_fits_a_phone(command, hostile, browser):  # noqa: F811
    assert command("report", hostile, "--out", hostile / "board.html")[0] == 0
    page = Page(browser)
    browser.get((hostile / "board.html").as_uri())
    assert browser.title == "memobench: Leaderboard" and len(page.all("img")) == 1
    assert printable(MARKUP) in page.texts("td") and "What a card does not prove" in page.texts("h2")
    assert page.texts("#section-2 td:nth-child(2)") == ["b", "a"]
    page.click("#section-2 th button", 3)
    assert page.texts("#section-2 td:nth-child(2)") == ["a", "b"]
    page.emulate(390)
    assert page.off_the_side() == [] and console_errors(browser) == []
