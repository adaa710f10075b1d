"""Each command that draws a stored or a live episode shows its room, as a policy is sent it."""

import io
import shutil
from pathlib import Path

import av
import h5py
import httpx
import numpy as np
import PIL.Image
import pytest
from noting_policies import AlwaysLeft

import memobench
from memobench.datasets.collection import load_collection
from memobench.envs.native.replay import render_step
from memobench.view.server import serve_viewer

SAMPLES = Path(__file__).parents[1] / "samples"
SETTINGS = {"look": "varied", "unseen": ("rooms",), "resolution": 48, "perturb": ("lighting", "camera")}


class Keeping(AlwaysLeft):
    def __init__(self):
        self.images = []

    def observe(self, frame):
        self.images.append(frame.image)

    def choose(self, observation):
        self.images.append(observation.image)
        return 0


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    policy, settings = Keeping(), memobench.Settings(hands="scripted", open_book=1, **SETTINGS)
    folder = tmp_path_factory.mktemp("run")
    options = {"tasks": "pointed-out", "episodes": 1, "workers": 1, "progress": False}
    return memobench.evaluate(policy, folder, settings=settings, **options), policy.images


def test_a_run_and_the_viewer_give_back_the_frames_that_were_sent(played):
    run, sent = played
    assert run.trace("pointed-out", 0).timeline.scene.room and len(sent) > 3
    assert np.array_equal([frame.image for frame in run.frames("pointed-out", 0)], sent)
    with serve_viewer([run], 0) as address:
        reply = httpx.get(f"{address}episodes/0/frames/2/agentview.png", trust_env=False, timeout=60)
    assert np.array_equal(PIL.Image.open(io.BytesIO(reply.raise_for_status().content)), sent[2])


def test_gymnasium_shows_the_same_room(played):
    env = memobench.make_env("pointed-out", flat=True, **SETTINGS)
    assert np.array_equal(env.reset(seed=0)[0]["image"], played[0].image("pointed-out", 0, 0))


def test_an_export_shows_the_room(command, tmp_path):
    demos = SAMPLES / "varied-demos-v1"
    flags = ["--format", "hdf5", "--resolution", 32, "--workers", 1, "--out", tmp_path / "set"]
    assert command("export", demos, *flags)[0] == 0
    collection = load_collection([demos])
    trace = collection.trajectory(collection.demonstrations[0]).trace
    with h5py.File(next((tmp_path / "set").rglob("*.hdf5"))) as file:
        image = file["data/demo_0/obs/agentview_rgb"][20][::-1]
    assert trace.timeline.scene.room and np.array_equal(image, render_step(trace, 20, "agentview", 32))


@pytest.mark.full
def test_a_video_shows_the_room(command, tmp_path):
    folder = shutil.copytree(SAMPLES / "varied-run-v1", tmp_path / "run")
    assert (
        command("replay", folder, "two-lamps", 0, "--resolution", 128, "--out", tmp_path / "it.mp4")[0] == 0
    )
    with av.open(tmp_path / "it.mp4") as video:
        frame = next(video.decode()).to_ndarray(format="rgb24").astype(int)
    image = render_step(memobench.load_runs([folder])[0].trace("two-lamps", 0), 0, "agentview", 128)
    errors = [np.abs(frame[top : top + 128, :128] - image).mean() for top in range(len(frame) - 127)]
    assert min(errors) < 8
