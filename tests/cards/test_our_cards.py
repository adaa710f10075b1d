"""The cards that `make results` writes, which are the leaderboard's first entries."""

import json
from pathlib import Path

from memobench.learn.train_config import MODULES

CARDS = Path(__file__).parents[2] / "cards"


def test_every_memory_is_ranked_with_three_seeds(command):
    code, out, _ = command("report", CARDS, "--format", "json")
    page = json.loads(out)
    assert code == 0 and page["complete"]
    on_lite = [entry for board in page["boards"] if board["suite"] == "lite@1" for entry in board["entries"]]
    assert {entry["name"]: len(entry["cards"]) for entry in on_lite} == dict.fromkeys(MODULES, 3)
