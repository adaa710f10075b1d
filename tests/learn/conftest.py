import numpy as np
import pytest

from memobench.core.settings import Settings
from memobench.datasets.collection import collect


@pytest.fixture(scope="session")
def frame_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="module")
def own_cache(frame_cache):
    """The robot's meshes stay in the user's cache, and the frames drawn here go to one of their own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("memobench.learn.cached_frames.cache_folder", lambda: frame_cache)
        yield frame_cache


@pytest.fixture(scope="session")
def easy_demos(tmp_path_factory):
    """Tasks with unlike numbers of options and checkpoints, and with look-alikes that change places."""
    folder = tmp_path_factory.mktemp("easy") / "demos"
    settings = Settings(split="train", level="easy")
    collect(folder, tasks="shell-game,pointed-out", episodes=2, settings=settings, actions="delta", workers=1)
    return folder


@pytest.fixture
def one_hot_texts(monkeypatch):
    """Gives the alignment losses a one-hot embedding of each text, so that no text model is needed."""
    monkeypatch.setattr(
        "memobench.learn.memory_text_loss.embed_texts", lambda texts, *_, **__: np.eye(len(texts), dtype="f4")
    )
