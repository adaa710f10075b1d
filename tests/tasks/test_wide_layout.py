import numpy as np
import pytest

from memobench import Settings
from memobench.core.scene import OFF_SCENE_Y
from memobench.envs.native.feasibility.overlaps import overlaps
from memobench.errors import UsageError
from memobench.kit import Fetch, Panel, Script, Stove, task
from memobench.sim.rotations import rotate_z, yaw_of
from memobench.tasks.registry import find_task, select_tasks
from memobench.tasks.task import EpisodeKey


def start(chosen, index, **settings):
    spec = chosen.episode_spec(EpisodeKey.of(chosen.name, index, Settings(**settings)), questions=1)
    return spec, spec.start


def on_table(spec):
    return [body.name for body in spec.scene.bodies if spec.start[body.name][1] < OFF_SCENE_Y]


def test_the_layout_spreads_several_times_as_far_as_the_plain_one():
    chosen = find_task("lamp-order")
    spread = {
        look: np.std([start(chosen, 5 * scene, look=look)[1]["panel"][:2] for scene in range(40)], axis=0)
        for look in ("plain", "varied")
    }
    assert (spread["varied"] > 2.5 * spread["plain"]).all()


@pytest.mark.parametrize("level", ["easy", "hard"])
def test_widening_makes_nothing_overlap_and_takes_nothing_on_or_off_the_table(level):
    for chosen in select_tasks("core,long"):
        for index in (0, 11):
            plain, wide = (start(chosen, index, level=level, look=look)[0] for look in ("plain", "varied"))
            assert on_table(wide) == on_table(plain), chosen.name
            assert (
                overlaps(wide.scene.bodies, wide.start).keys()
                <= overlaps(plain.scene.bodies, plain.start).keys()
            )
            assert wide.decisions[0].right == plain.decisions[0].right


def test_twins_share_the_layout_and_the_next_scene_has_another():
    chosen = find_task("pointed-out")
    first, twin, other = (
        start(chosen, index, look="varied")[1] for index in (0, 1, chosen.twins("standard"))
    )
    assert all((first[name] == twin[name]).all() for name in first)
    assert (first["plate"] != other["plate"]).any()


def test_fixtures_that_a_task_lines_up_stay_lined_up():
    def offset(look, index):
        poses = start(find_task("burner-left-on"), index, look=look)[1]
        return rotate_z(poses["panel"][:3] - poses["stove"][:3], -yaw_of(poses["stove"][3:]))

    for index in range(0, 40, 4):
        assert offset("varied", index) == pytest.approx(offset("plain", index))


def test_what_is_added_after_the_first_visit_is_set_moves_with_the_rest():
    @task("object", continuing=True)
    def laid_in_two_goes(s: Script) -> None:
        stove = s.add(Stove(2), x=-0.2)
        s.visit(away=[stove])
        s.add(Panel(["red"]), x=-0.2)
        items, plate = s.items(s.row("spot", 2, x=-0.05)), s.place("plate", 0.05, 0.2)
        shown = s.vary(items)
        s.note("lifted", shown.name, "Lifted.", s.helper.lift(shown))
        s.act("Serve it.")
        s.checkpoint("serve", "storage", "lifted", [Fetch(item, plate) for item in items], ("a", "b"))

    plain, wide = (start(laid_in_two_goes, 0, look=look)[1] for look in ("plain", "varied"))
    assert wide["stove"][1] > OFF_SCENE_Y
    assert (wide["panel"][:2] != plain["panel"][:2]).all()


def test_no_training_scene_takes_from_a_held_out_set():
    with pytest.raises(UsageError, match="held out from training"):
        Settings(split="train", unseen=("rooms",))
