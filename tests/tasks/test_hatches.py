"""Items pass through hatches, and no camera sees them afterwards."""

import pytest

from memobench import Settings
from memobench.audit.audited_episodes import AuditedEpisodes
from memobench.audit.cue_visibility import check_cues
from memobench.audit.twins import check_twins
from memobench.core.policy import BuiltinPolicy
from memobench.envs.native.expert import Expert
from memobench.envs.native.run_episode import run_episode
from memobench.errors import BenchmarkError
from memobench.kit import Canisters, Open, Pantry, Put, task

TEXT = ("The {answer}.", "The right one is the {answer}.")


@task("spatial")
def from_the_pantry(s):
    pantry, plate = s.add(Pantry(3), x=-0.27), s.place("plate", 0.05, 0.16)
    banana, n = s.item("banana"), s.vary(range(3))
    cue = s.helper.drop(banana, pantry.hatches[n], out_of=pantry.hatches[n - 1])
    s.note("banana", pantry.drawers[n].name, "The banana was moved.", cue)
    s.helper.move_unseen(banana, pantry.hatches[n].below)
    s.act("Fetch the banana.")
    s.checkpoint("it", "storage", "banana", [[Open(d), Put(banana, plate)] for d in pantry.drawers], TEXT)


@task("spatial")
def into_a_canister(s):
    hatches = s.add(Canisters(["red", "green", "blue"]), x=-0.18).hatches
    egg, spare = s.item("egg", s.place("plate", 0.05, 0.16)), s.item("egg", name="spare egg")
    hatch = s.vary(hatches)
    s.note("gap", hatch.name, "An egg was taken out.", s.helper.take_out(spare, hatch))
    s.act("Replace the egg.")
    s.checkpoint("it", "storage", "gap", [Put(egg, each) for each in hatches], TEXT)


@pytest.mark.parametrize("hatch_task", [from_the_pantry, into_a_canister], ids=lambda each: each.name)
def test_the_expert_passes_and_nothing_shows_the_contents(hatch_task):
    sample = AuditedEpisodes(hatch_task, Settings(), episodes=1, scripts=3)
    assert sample.plays()[0].record.success
    assert [f for f in (*check_cues(sample), *check_twins(sample)) if not f.passed] == []


def test_a_drop_through_another_hatch_is_a_wrong_choice():
    agent = BuiltinPolicy(Expert("no-storage"))
    verdicts = [run_episode(into_a_canister, i, agent, Settings())[0].checkpoints[0] for i in range(3)]
    assert sorted(verdict.outcome for verdict in verdicts) == ["passed", "wrong", "wrong"]


@pytest.mark.parametrize(
    ("move", "words"),
    [
        (lambda s, egg, hatch: s.helper.move_unseen(egg, hatch.below), "jump in plain view"),
        (lambda s, egg, hatch: s.helper.drop(egg, hatch), "must be outside the scene"),
    ],
)
def test_an_item_in_view_cannot_vanish(move, words):
    @task("spatial")
    def vanishing(s):
        move(s, s.item("egg", s.place("plate", 0, 0)), s.add(Pantry(1), x=-0.27).hatches[0])

    with pytest.raises(BenchmarkError, match=words):
        vanishing.templates()
