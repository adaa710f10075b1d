"""The contrast check fails where a cue or an option has the colour of what is behind it."""

import msgspec
import numpy as np
import pytest

from memobench import Settings
from memobench.audit.audited_episodes import AuditedEpisodes
from memobench.audit.contrast import check_contrast, distinct_pixels
from memobench.audit.cue_visibility import check_cues
from memobench.audit.failures import explain
from memobench.core.look import Variation
from memobench.core.scene import TABLE_HEIGHT, Scene
from memobench.kit import Panel, Press, Put, task
from memobench.sim import objects
from memobench.sim.object_drawings import redrawn
from memobench.sim.random_room import draw_room
from memobench.sim.world import resting_pose

TABLE = (0.86, 0.68, 0.5)
TEXT = ("The {answer}.", "The right one is the {answer}.")


def repaint(s, name, colour, which=lambda shape: True):
    def painted(piece):
        shapes = (
            msgspec.structs.replace(each, colour=colour) if which(each) else each for each in piece.shapes
        )
        return msgspec.structs.replace(piece, shapes=tuple(shapes))

    body = s._bodies[name]
    s._bodies[name] = msgspec.structs.replace(painted(body), parts=tuple(map(painted, body.parts)))


def pads_task(fault=None):
    @task("spatial")
    def two_pads(s):
        pads = [s.place("pad", 0.0, y, name) for name, y in (("one", -0.1), ("two", 0.1 + (fault == "far")))]
        tomato = s.item("tomato", s.place("spot", -0.15, 0.2))
        if fault == "table":
            repaint(s, "two", TABLE)
        pad = s.vary(pads)
        s.note("it", pad.name, "It was shown.", s.helper.point(tomato))
        s.act("Put it back.")
        s.checkpoint("back", "storage", "it", [Put(tomato, each) for each in pads], TEXT)

    return two_pads


def lamps_task(fault=None):
    @task("temporal")
    def two_lamps(s):
        buttons = s.add(Panel(["red", "blue"]), x=-0.03).buttons
        if fault == "black":
            repaint(s, "panel", (0.0, 0.0, 0.0), lambda shape: shape.colour is not None)
        button = s.vary(buttons)
        s.note("it", button.name, "It lit.", s.helper.flash(button.lamp))
        s.act("Press it.")
        s.checkpoint("press", "storage", "it", [Press(each) for each in buttons], TEXT)

    return two_lamps


def failures(check, chosen, **settings):
    results = check(AuditedEpisodes(chosen, Settings(**settings), episodes=1))
    return " ".join(explain(result) for result in results if not result.passed)


@pytest.mark.parametrize("look", ["plain", "varied"])
@pytest.mark.parametrize("sound", [pads_task(), lamps_task()], ids=["pads", "lamps"])
def test_a_sound_task_passes(sound, look):
    assert not failures(check_contrast, sound, look=look)


def test_an_option_of_the_tables_colour_is_found():
    assert "Some option is hidden" in (found := failures(check_contrast, pads_task("table")))
    assert "the two stands out in" in found


def test_an_option_outside_the_picture_is_found():
    assert "the two cannot be seen" in failures(check_contrast, pads_task("far"))


def test_a_black_lamp_and_button_on_a_black_panel_are_found_although_the_segmentation_shows_them():
    assert not failures(check_cues, lamps_task("black"))
    found = failures(check_contrast, lamps_task("black"))
    assert "Some cue is hidden" in found
    assert "Some option is hidden" in found


def test_a_room_whose_table_has_the_colour_of_the_pads_is_found(monkeypatch):
    def careless_room(variation, seed):
        room = draw_room(variation, seed)
        table = msgspec.structs.replace(room.table, colour=room.finishes.pad, accent=room.finishes.pad)
        return msgspec.structs.replace(room, table=table)

    monkeypatch.setattr("memobench.tasks.variation.draw_room", careless_room)
    assert "the one stands out in" in failures(check_contrast, pads_task(), look="varied")


def test_the_shaded_side_of_a_white_cup_stands_out_from_a_grey_table():
    room = draw_room(Variation("varied"), "turntable/standard/test/scene 4")
    assert np.ptp(room.table.colour) < 0.1
    scene = Scene((redrawn(objects.item("white cup", "cup").body),), room=room)
    pose = resting_pose(scene, {"cup": np.array([-0.15, 0, TABLE_HEIGHT + 0.085, 1, 0, 0, 0])})
    distinct, covered = distinct_pixels(scene, pose, "cup")
    assert distinct > covered / 2
