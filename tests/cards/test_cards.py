"""Writing a results card, and checking it against its folders."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs
from synthetic_runs import episodes, run_of, stored

from memobench.cards.card import MAX_BYTES, card_text, read_card
from memobench.cards.checking import check_card
from memobench.cards.content import cards_content
from memobench.cards.making import card_of
from memobench.cards.redaction import public_label, public_policy, public_text
from memobench.core.identity import Identity
from memobench.errors import UsageError
from memobench.markdown import to_markdown
from memobench.studies.folder import StudyPlan, write_plan

SAMPLES = Path(__file__).parents[1] / "samples"
SAMPLE = SAMPLES / "card-v1" / "expert.card.json"
SAMPLE_FOLDERS = SAMPLES / "run-v1", SAMPLES / "span-v1"
PASSED = "passed passed passed"
OUTCOMES = [PASSED, "passed stale", "passed stale", "passed stale"] * 20


def evaluated(folder, outcomes=OUTCOMES, policy="trained:gru@aaaaaaaaaaaa", plan=None, **given):
    run = run_of(episodes(outcomes), policy=policy, **given)
    return stored(replace(run, plan=structs.replace(run.plan, **plan or {})), folder)


def causes_study(folder, policy="trained:gru@aaaaaaaaaaaa", plan=None):
    """A study in which the errors at updates go once the answer is in view."""
    conditions = {"baseline": (OUTCOMES, {}), "open-book": ([PASSED] * 80, {"open_book": 1.0})}
    for name, (outcomes, changed) in conditions.items():
        evaluated(folder / name, outcomes, policy, plan, **changed)
    planned = {
        name: run_of(episodes([PASSED]), **changed).plan.settings for name, (_, changed) in conditions.items()
    }
    write_plan(folder, StudyPlan(study="causes", policy=policy, conditions=planned))
    return folder


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    root = tmp_path_factory.mktemp("made")
    folders = evaluated(root / "run"), causes_study(root / "causes")
    (root / "gru.card.json").write_text(card_text(card_of(folders)))
    return root / "gru.card.json", *folders


def places(value, path=()):
    """Yields the path of each value in a JSON document."""
    if isinstance(value, dict) and value:
        for key, part in value.items():
            yield from places(part, (*path, key))
    else:
        yield path


def edited(card, path, change, target):
    fields = part = json.loads(card.read_text())
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = change(part.get(path[-1]))
    target.write_text(json.dumps(fields))
    return target


def test_a_card_holds_what_the_reports_of_its_folders_say(command, made, tmp_path):
    _, run, causes = made
    assert command("report", causes, run, "--out", tmp_path / "a.CARD.json")[0] == 0
    card = json.loads((tmp_path / "a.CARD.json").read_text())
    report, study = (json.loads(command("report", folder, "--format", "json")[1]) for folder in (run, causes))
    assert [card["rates"][name]["value"] for name in ("sr", "msr", "mur", "checkpoints")] == [
        0.25,
        1,
        0.25,
        0.5,
    ]
    assert card["rates"]["sr"] == pytest.approx(report["overall"]["sr"], abs=1e-6)
    assert card["causes"]["found"] == study["causes"] == ["update"] and card["causes"]["same_model"]
    assert card["model"]["weights"] == "a" * 12 and card["failure_modes"] == {"stale_memory": 60}
    code, out, _ = command("report", run, causes, "--check", tmp_path / "a.CARD.json")
    assert code == 0 and "matches" in out


def test_the_sample_of_version_1_reads_and_matches_its_folders():
    assert check_card(SAMPLE, SAMPLE_FOLDERS) == []
    assert read_card(SAMPLE).span.axes["visits"].rungs == (0,)


@pytest.mark.parametrize("name", ["libero-run-v1", "continuing-run-v1", "grown-run-v1"])
def test_every_kind_of_run_has_a_card_that_matches_and_is_ranked(command, name, tmp_path):
    assert command("report", SAMPLES / name, "--format", "card", "--out", tmp_path / "a.json")[0] == 0
    assert check_card(tmp_path / "a.json", [SAMPLES / name]) == []
    code, out, _ = command("report", tmp_path)
    assert code == 0 and ("Ranked by checkpoints passed" if "continuing" in name else "Ranked by SR") in out


def test_an_edit_of_any_field_is_named(tmp_path):
    def change(value):
        return (
            not value if isinstance(value, bool) else value + 1e-4 if isinstance(value, int | float) else "x"
        )

    paths = [
        path for path in places(json.loads(SAMPLE.read_text())) if path[0] not in ("kind", "format_version")
    ]
    assert len(paths) > 80
    for path in [*paths, ("verified",)]:
        problems = check_card(edited(SAMPLE, path, change, tmp_path / "a.json"), SAMPLE_FOLDERS)
        name = "/".join(path)
        assert any(text.startswith((f"{name} is", f"The card has a {name} study")) for text in problems), path


def test_the_command_names_an_edited_number(command, made, tmp_path):
    card, *folders = made
    card = edited(card, ("rates", "mur", "value"), lambda _: 0.26, tmp_path / "a.json")
    code, out, _ = command("report", *folders, "--check", card)
    assert code == 1
    assert out.splitlines()[1:] == ["rates/mur/value is 0.26 on the card, and 0.25 by the records."]


def test_another_run_is_caught_even_with_the_same_rates(made, tmp_path):
    card, _, causes = made
    (problem, _) = check_card(card, [evaluated(tmp_path / "other", OUTCOMES[::-1]), causes])
    assert problem.startswith("The card is of another run")
    renamed = check_card(card, [evaluated(tmp_path / "model", policy="trained:gru@bbbbbbbbbbbb")])
    assert "another model" in renamed[0] and "causes study, which was not given" in renamed[1]


@pytest.mark.parametrize(
    ("part", "pattern"), [("run", "episodes/*/0003.json"), ("causes", "open-book/episodes/*/0003.json")]
)
def test_an_incomplete_run_or_study_gets_no_card_and_bears_none_out(command, made, tmp_path, part, pattern):
    shutil.copytree(made[0].parent, tmp_path, dirs_exist_ok=True)
    folders = tmp_path / "run", tmp_path / "causes"
    assert check_card(made[0], folders) == []
    next((tmp_path / part).glob(pattern)).unlink()
    code, out, _ = command("report", *folders, "--check", made[0])
    assert code == 1 and f"{part} is incomplete" in out
    code, out, err = command("report", *folders, "--format", "card")
    assert (code, out) == (2, "") and f"{part} is incomplete" in err


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (("trained:a@aaaaaaaaaaaa", None), ("trained:a@bbbbbbbbbbbb", None)),
        (("py:m:P", Identity(weights={"net": "1"})), ("py:m:P", Identity(weights={"net": "2"}))),
        (("openpi://a:1", Identity(label="step-1")), ("openpi://a:1", Identity(label="step-2"))),
        (
            ("openpi://a:1", Identity(server={"checkpoint": "1"})),
            ("openpi://a:1", Identity(server={"checkpoint": "2"})),
        ),
    ],
)
def test_a_study_of_another_model_is_refused(tmp_path, ours, theirs):
    run = evaluated(tmp_path / "run", [PASSED], ours[0], {"identity": ours[1]})
    other = causes_study(tmp_path / "other", theirs[0], {"identity": theirs[1]})
    with pytest.raises(UsageError, match=r"causes study in .*other is of another model"):
        card_of([run, other])
    assert "is of another model" in check_card(SAMPLE, [run, other])[0]


def test_a_study_whose_model_is_unknown_is_marked(command, tmp_path):
    unnamed = {"identity": Identity(server={})}
    run = evaluated(tmp_path / "run", [PASSED], "openpi://a:1", unnamed)
    study = causes_study(tmp_path / "study", "openpi://b:2", unnamed)
    assert command("report", run, study, "--out", tmp_path / "a.card.json")[0] == 0
    assert (
        "could not be checked that the causes study is of the same model"
        in command("report", tmp_path / "a.card.json")[1]
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("span-v1 --format card", "only studies were given"),
        ("run-v1 study-v1 --format card", "holds the oracle study"),
        ("run-v1 libero-run-v1 --format card", "are two"),
        ("run-v1 --check run-v1/run.json", "it is not a results card"),
        ("run-v1 --check card-v1/expert.card.json --out a.md", "--out has no effect with --check"),
        ("card-v1 --format rows", "a card holds none"),
        ("card-v1 --format tabular", "--format latex"),
        ("card-v1 --by method", "--by has no effect"),
        ("card-v1 absent", "Nothing matches absent"),
    ],
)
def test_a_wrong_command_is_told_what_to_give(command, monkeypatch, arguments, message):
    monkeypatch.chdir(SAMPLES)
    code, out, err = command("report", *arguments.split())
    assert (code, out) == (2, "") and message in err


def test_a_card_holds_no_secret_address_or_local_folder(tmp_path):
    identity = Identity(label="/home/alice/runs/step-500", server={"checkpoint": "1"})
    tags = {
        "method": "pi",
        "data": r"C:\Users\alice\my data\v2",
        "wandb_key": "hunter2",
        "note": "token=hunter2",
    }
    plan = {"identity": identity, "tags": tags}
    run = evaluated(
        tmp_path / "alice", [PASSED], "openpi://alice.lab:8000?history=5", plan, seed=987654321987
    )
    text = card_text(card_of([run]))
    assert [word for word in ("alice", "hunter2", "8000", "987654321987") if word in text] == []
    assert all(word in text for word in ("openpi://…?history=5", "…/step-500", "…/v2", '"seed": "private-'))


@pytest.mark.parametrize(
    ("name", "public"),
    [
        ("py:/home/alice/my code/policy.py:Mine", "py:policy.py:Mine"),
        (r"py:C:\alice\policy.py:Mine", "py:policy.py:Mine"),
        ("py:plugin(host:9/alice?x=1)", "py:plugin(…)"),
        ("py:package.module:Mine", "py:package.module:Mine"),
        ("chat://alice:8000/v1?model=Qwen/Qwen3-VL", "chat://…?model=Qwen/Qwen3-VL"),
        ("chat://alice:8000?model=/home/alice/ckpt", "chat://…?model=…/ckpt"),
        ("lesion:window=3", "lesion:window=3"),
    ],
)
def test_a_policys_name_keeps_only_what_may_be_published(name, public):
    assert public_policy(name) == public


@pytest.mark.parametrize(
    "text",
    [
        "GRU + SigLIP",
        "google/siglip-base",
        "π0.5 w/ memory",
        "a / b",
        "monkey: see",
        "lr=3e-4, 1/8 of the data",
    ],
)
def test_an_ordinary_name_is_left_alone(text):
    assert public_text(text) == text


def test_labels_that_differ_only_in_their_folders_stay_different():
    first, second = (public_label(f"/data/lr=0.1/o'neil/seed-{seed}/last") for seed in (0, 1))
    assert first != second and first.startswith("…/last #")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_card_saved_by_another_editor_reads_the_same(tmp_path, encoding):
    text = json.dumps(json.loads(SAMPLE.read_text()), indent=4, sort_keys=True).replace("1.0,", "1,")
    (path := tmp_path / "A.JSON").write_bytes(f"\n{text}\n\n".replace("\n", "\r\n").encode(encoding))
    assert read_card(path) == read_card(SAMPLE) and check_card(path, SAMPLE_FOLDERS) == []
    assert cards_content([tmp_path]).complete


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text + " " * MAX_BYTES, "larger than 1 MiB"),
        (lambda _: "[" * 100_000, "nested more than 8 deep"),
        (lambda text: text.replace('"tags"', '"x": [[[[[[[[[]]]]]]]]], "tags"'), "nested more than 8 deep"),
        (lambda text: text.replace('"tags"', '"episodes": 50, "tags"'), "the key 'episodes' twice"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "format version 2"),
        (lambda text: text.replace('"value": 1.0', '"value": NaN'), "malformed"),
        (lambda text: text.replace('"value": 1.0', '"value": 0.99', 1), "sr is not the mean of its tasks"),
        (lambda text: text.replace('"high": 1.0', '"high": 0.9', 1), "outside its own interval"),
        (lambda text: text.replace('"expert"', f'"{"x" * 201}"'), "length <= 200"),
        (lambda text: text[:100], "truncated"),
    ],
)
def test_a_damaged_card_is_named_and_the_others_are_ranked(command, tmp_path, damage, cause):
    shutil.copy(SAMPLE, tmp_path)
    (tmp_path / "bad.card.json").write_text(damage(SAMPLE.read_text()))
    code, out, _ = command("report", tmp_path)
    assert code == 1 and "bad.card.json is left out: " in out and cause in out and "1 card, of 1 test" in out


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(-1, 2) | st.text(max_size=5)
VALUES = SCALARS | st.lists(SCALARS, max_size=2) | st.dictionaries(st.text(max_size=3), SCALARS, max_size=2)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(data=st.data(), value=VALUES)
def test_no_value_in_any_field_breaks_the_leaderboard_or_passes_the_check(tmp_path_factory, data, value):
    fields = json.loads(SAMPLE.read_text())
    path = data.draw(st.sampled_from(sorted({p[:n] for p in places(fields) for n in range(1, len(p) + 1)})))
    folder = tmp_path_factory.mktemp("fuzzed")
    shutil.copy(SAMPLE, folder)
    card = edited(SAMPLE, path, lambda _: value, folder / "a.card.json")
    assert "expert" in to_markdown(cards_content([folder]).sections)
    if path[0] not in ("kind", "format_version") and not check_card(card, SAMPLE_FOLDERS):
        assert read_card(card) == read_card(SAMPLE)
