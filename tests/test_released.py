"""The public names, flags and stored formats of the released version still work."""

import csv
import json
import re
import shutil
from pathlib import Path

import public
import pytest

import memobench
from memobench.audit import run_audit
from memobench.audit.shortcuts.search import check_shortcuts
from memobench.cli.main import COMMANDS
from memobench.datasets.manifest import read_manifest
from memobench.envs.native.replay import render_step
from memobench.results.plan import NO_RENDERER

SAMPLES = Path(__file__).parent / "samples"
DOCS = "\n".join(path.read_text("utf-8") for path in (SAMPLES.parents[1] / "docs").glob("*.md"))


def test_no_public_name_flag_or_field_is_lost_or_changed():
    assert sorted(public.recorded() - public.kept()) == []


def test_nothing_becomes_public_by_accident():
    assert sorted(public.promises() - public.recorded()) == [], "If that is meant, run tests/public.py."


def test_every_public_name_and_flag_is_in_the_docs():
    flags = set(re.findall("--[a-z-]+", " ".join(public.flags())))
    names = {*memobench.__all__, *memobench.kit.__all__, *memobench.learn.__all__}
    assert [word for word in flags | names if not re.search(rf"[`. ]{word}(?![\w-])", DOCS)] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_help_has_its_pinned_flags(command, name):
    code, out, _ = command(name, "--help")
    pinned = re.findall(rf"(?m)^command {name} (--[a-z-]+)", public.FILE.read_text("utf-8"))
    assert code == 0 and set(re.findall(r"(?m)^[│ ] (--[a-z-]+)", out)) == set(pinned)


def assert_holds(new, old, where="the output"):
    """Everything that was written is written still. More may have been added."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert key in new, f"{where} lacks {key}"
            assert_holds(new[key], value, f"{where}/{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for number, pair in enumerate(zip(new, old, strict=True)):
            assert_holds(*pair, f"{where}/{number}")
    else:
        assert new == (pytest.approx(old) if isinstance(old, float) else old), where


def filled_sheet(path):
    rows = list(csv.DictReader((SAMPLES / "labels-v1.csv").read_text("utf-8").splitlines()))
    path.write_text("id,label\n" + "".join(f"{row['id']},storage\n" for row in rows))
    return path


@pytest.mark.parametrize(
    ("sample", "arguments"),
    [
        ("report", "report run-v1 --format json"),
        ("study-report", "report study-v1 --format json"),
        ("comparison", "compare study-v1/baseline study-v1/oracle --format json"),
        ("agreement", "labels SHEET --format json"),
        ("tasks", "tasks --tasks pointed-out@1 --json"),
        ("audit", "audit --tasks pointed-out@1 --episodes 1 --scripts 60 --json"),
    ],
)
def test_json_output_keeps_what_version_1_had(command, sample, arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(SAMPLES)
    # The sample is from before the search for shortcuts, which version 1 of its task fails.
    monkeypatch.setattr(run_audit, "_CHECKS", [c for c in run_audit._CHECKS if c is not check_shortcuts])
    sheet = filled_sheet(tmp_path / "sheet.csv")
    code, out, _ = command(*(sheet if word == "SHEET" else word for word in arguments.split()))
    assert code == 0
    new, old = json.loads(out), json.loads((SAMPLES / "outputs-v1" / f"{sample}.json").read_bytes())
    if sample == "audit":  # Checks have been added, and `detail` is prose that may be reworded.
        claims = {finding["claim"] for finding in old["tasks"][0]["findings"]}
        new["tasks"][0]["findings"] = [f for f in new["tasks"][0]["findings"] if f["claim"] in claims]
        for finding in old["tasks"][0]["findings"]:
            del finding["detail"]
        assert all(finding["detail"] for finding in new["tasks"][0]["findings"])
    assert_holds(new, old)


def test_an_exports_manifest_of_version_1_reads_and_is_still_written(command, tmp_path):
    sample = SAMPLES / "export-v1" / "memobench.json"
    assert (read_manifest(sample).options.format, read_manifest(sample).frames) == ("lerobot-v2", 105)
    flags = ["--format", "lerobot-v2", "--resolution", 32, "--drop-watched", "--workers", 1]
    assert command("export", SAMPLES / "demos-v1", *flags, "--out", tmp_path / "set")[0] == 0
    new, old = (json.loads(path.read_bytes()) for path in (tmp_path / "set" / "memobench.json", sample))
    assert new["files"].keys() == old.pop("files").keys()
    assert_holds(new, {key: value for key, value in old.items() if key not in ("renderer", "versions")})


def test_an_unfinished_training_of_version_1_goes_on(command, tmp_path, monkeypatch):
    monkeypatch.setattr("memobench.learn.cached_frames.cache_folder", lambda: tmp_path / "cache")
    folder = shutil.copytree(SAMPLES / "training-v1", tmp_path / "policy")
    flags = ["--observe", "state", "--module", "window", "--width", 8, "--steps", 4, "--device", "cpu"]
    code, out, err = command("train", SAMPLES / "demos-v1", "--out", folder, *flags)
    assert code == 0 and "Going on from step 2" in err and "4 steps" in out


class First(memobench.Policy):
    def choose(self, observation):
        return 0


def test_a_run_by_state_records_its_renderer_and_resumes_from_one_that_did_not(tmp_path):
    def evaluate():
        settings = memobench.Settings(observe="state", hands="scripted")
        return memobench.evaluate(First(), tmp_path, tasks="count-flashes", episodes=2, settings=settings)

    def rename_renderer(name):
        plan = json.loads((tmp_path / "run.json").read_bytes())
        (tmp_path / "run.json").write_text(json.dumps(plan | {"renderer": name}))

    whole = evaluate()
    assert whole.plan.renderer != NO_RENDERER
    (tmp_path / "episodes" / "count-flashes" / "0001.json").unlink()
    rename_renderer("egl: another driver")
    with pytest.raises(memobench.UsageError, match="differ in renderer"):
        evaluate()
    rename_renderer(NO_RENDERER)
    assert evaluate().records == whole.records


def test_a_continuing_episode_of_version_1_reads_and_is_drawn():
    (run,) = memobench.load_runs([SAMPLES / "continuing-run-v1"])
    (record,), trace = run.records, run.trace("span-visits-1", 0)
    assert record.continuing and record.checkpoints[0].cue_spans and len(trace.timeline.visits) == 2
    lit, dark = (render_step(trace, trace.timeline.visits[0] - n, "agentview", 32) for n in (0, 5))
    assert lit.any() and not dark.any()
