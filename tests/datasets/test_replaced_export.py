"""An export whose unfinished folder is deleted leaves alone the one that takes its place."""

import shutil
from pathlib import Path

import pytest

from memobench.datasets.collection import load_collection
from memobench.datasets.export import export
from memobench.datasets.export_options import parse_options
from memobench.errors import InfrastructureError
from memobench.folder_lock import CLAIM
from memobench.runner.process_backend import ProcessBackend


def test_neither_the_command_nor_its_worker_writes_into_the_new_folder(tmp_path, monkeypatch):
    folder, submit = tmp_path / "set.partial", ProcessBackend.submit

    def replace_folder_and_submit(*arguments):
        shutil.rmtree(folder)
        folder.mkdir()
        (folder / CLAIM).write_text("another command")
        submit(*arguments)

    monkeypatch.setattr(ProcessBackend, "submit", replace_folder_and_submit)
    collection = load_collection([Path(__file__).parents[1] / "samples" / "demos-v1"], episodes=1)
    with pytest.raises(InfrastructureError, match="deleted, moved"):
        export(collection, tmp_path / "set", parse_options("hdf5", resolution=32), workers=1, progress=False)
    assert [path.name for path in tmp_path.rglob("*")] == [folder.name, CLAIM]
