import json
import shutil

import pytest
from predictable_policies import Reader

from memobench import Settings, UsageError
from memobench.studies.folder import load_studies, load_study
from memobench.studies.run_study import run_study
from memobench.studies.summary import summarize_study

SETTINGS = Settings(hands="scripted", granularity="fine", level="easy")


def play(out, episodes, shard=(0, 1), tasks="pointed-out", **options):
    return run_study(
        "oracle", Reader(), out, tasks=tasks, episodes=episodes, settings=SETTINGS, shard=shard, **options
    )


@pytest.mark.filterwarnings("ignore:.*cannot tell whether")
def test_the_shards_of_a_study_grow_and_merge_to_the_whole(tmp_path):
    whole, shards = summarize_study(play(tmp_path / "whole", 2)), [tmp_path / "pi" / name for name in "01"]
    for part, folder in enumerate(shards):
        play(folder, 1, (part, 2))  # One of them gets no episode.
    assert summarize_study(load_study(*shards)).complete
    before = shutil.copytree(shards[0], tmp_path / "before")
    for part, folder in enumerate(shards):
        play(folder, 2, (part, 2))
    ((path, study),) = load_studies(shards[::-1]).items()
    assert (path, summarize_study(study)) == (tmp_path / "pi", whole)
    assert not summarize_study(load_study(shards[0])).complete
    with pytest.raises(UsageError, match="differ in episodes"):
        load_study(before, shards[1])
    with pytest.raises(UsageError, match="not shards of one study"):
        load_study(shards[0], tmp_path / "whole")
    with pytest.raises(UsageError, match=r"shard \(0/1 against 1/2\)"):
        play(tmp_path / "whole", 2, (1, 2))
    with pytest.raises(UsageError, match="leaves out pointed-out"):
        play(tmp_path / "whole", 2, tasks="newcomer")


@pytest.mark.full
def test_a_study_that_was_stopped_while_growing_is_incomplete(tmp_path):
    play(tmp_path / "study", 1)
    small = shutil.copytree(tmp_path / "study" / "oracle", tmp_path / "small")
    play(tmp_path / "study", 2)
    shutil.rmtree(tmp_path / "study" / "oracle")
    small.rename(tmp_path / "study" / "oracle")
    summary = summarize_study(load_study(tmp_path / "study"))
    assert (summary.complete, summary.planned, summary.conditions["oracle"].scored) == (False, 2, 1)


@pytest.mark.full
@pytest.mark.parametrize(
    "flags",
    [
        ["span", "--policy", "lesion:window=6", "--axes", "delay", "--at", "4,16"],
        [
            "oracle",
            "--policy",
            "py:predictable_policies:Reader",
            "--hands",
            "scripted",
            "--tasks",
            "pointed-out",
        ],
    ],
)
def test_the_report_on_shards_is_that_of_the_whole_study(command, tmp_path, flags):
    flags = ["study", *flags, "--episodes", 8, "--workers", 1, "--label", "one"]
    assert command(*flags, "--out", tmp_path / "whole" / "pi")[0] == 0
    for part in range(2):
        code, out, _ = command(*flags, "--shard", f"{part}/2", "--out", tmp_path / "pi" / str(part))
        assert code == 0 and f"Shard {part}/2 is done" in out
    given = [[tmp_path / "whole" / "pi"], sorted((tmp_path / "pi").iterdir()), [tmp_path / "pi"]]
    reports = [json.loads(command("report", *folders, "--format", "json")[1]) for folders in given]
    assert reports[0]["complete"] and reports[1] == reports[2] == reports[0]
    assert command("report", tmp_path / "pi" / "0")[0] == 1
