"""One command at a time writes to a folder, and only while the folder of that name is its own."""

import fcntl
import os
import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from memobench import folder_lock
from memobench.errors import InfrastructureError, UsageError
from memobench.files import locked, write_atomic
from memobench.folder_lock import CLAIM, LOCK


@pytest.fixture(params=[None, 37, 38, 95, 524])
def disk(request, monkeypatch):
    """A disk with file locks, or one on which taking a lock fails with this errno."""

    def fail(*_):
        raise OSError(request.param, "No locks")

    if request.param:
        monkeypatch.setattr(fcntl, "flock", fail)


def write(folder, data=b"new"):
    with locked(folder):
        write_atomic(folder / "file", data)


def test_a_second_writer_is_refused_until_the_first_has_ended(tmp_path, disk):
    with locked(tmp_path), pytest.raises(UsageError, match="Another command"):
        write(tmp_path)
    write(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {LOCK, "file"}


@pytest.mark.parametrize("remove", [shutil.rmtree, lambda folder: folder.rename(folder.with_name("moved"))])
def test_an_old_writer_leaves_a_new_folder_of_the_same_name_alone(tmp_path, disk, remove):
    folder = tmp_path / "run"
    with locked(folder), ThreadPoolExecutor() as pool:
        remove(folder)
        with pytest.raises(InfrastructureError, match="deleted, moved"):
            write(folder / "condition")
        assert not folder.exists()
        pool.submit(write, folder).result()
        with pytest.raises(InfrastructureError, match="deleted, moved"):
            write_atomic(folder / "file", b"old")
    assert (folder / "file").read_bytes() == b"new"


@pytest.mark.parametrize("disk", [37], indirect=True)
def test_without_locks_only_a_dead_or_silent_writers_claim_is_taken_over(tmp_path, disk):
    (tmp_path / CLAIM).write_text(f"token {2**22 + 1} {socket.gethostname()}")
    write(tmp_path)
    (tmp_path / CLAIM).write_text(f"token {2**22 + 1} another-node")
    with pytest.raises(UsageError, match="no file locks"):
        write(tmp_path)
    os.utime(tmp_path / CLAIM, (0, 0))
    write(tmp_path)


@pytest.mark.parametrize("disk", [37], indirect=True)
def test_without_locks_a_live_writer_renews_its_claim(tmp_path, disk, monkeypatch):
    monkeypatch.setattr(folder_lock, "RENEW_SECONDS", 0.01)
    with locked(tmp_path):
        os.utime(tmp_path / CLAIM, (0, 0))
        deadline = time.monotonic() + 10
        while not (tmp_path / CLAIM).stat().st_mtime and time.monotonic() < deadline:
            time.sleep(0.01)
        with pytest.raises(UsageError, match="Another command"):
            write(tmp_path)
