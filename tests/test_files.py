"""The one way to write a file."""

import errno
import fcntl
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from PIL import Image

from rsframe.files import Kind, claimed, save_figure, writing

NOTE = Kind("a note", lambda path: path.read_bytes().startswith(b"note"))


@pytest.fixture
def path(tmp_path):
    (tmp_path / "n.txt").write_bytes(b"note 1")
    return tmp_path / "n.txt"


def write(path, content=b"note 2"):
    with writing(path, NOTE) as file:
        file.write(content)


def test_a_file_is_replaced_with_its_mode_and_its_links_and_nothing_is_left_beside(path):
    path.chmod(0o600)
    (link := path.with_name("link")).symlink_to(path)
    write(link)
    assert path.read_bytes() == b"note 2" and path.stat().st_mode & 0o777 == 0o600
    assert link.is_symlink() and sorted(os.listdir(path.parent)) == ["link", "n.txt"]


def test_folders_are_made_and_an_empty_file_is_taken(tmp_path):
    write(tmp_path / "a/b/n.txt", b"")
    write(tmp_path / "a/b/n.txt")
    assert (tmp_path / "a/b/n.txt").read_bytes() == b"note 2"


def test_what_is_not_to_be_replaced(path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(PermissionError, match="write-protected"):
        patch.setattr(os, "access", lambda *_: False)  # Root may write anything.
        write(path)
    path.write_bytes(b"thesis")
    with pytest.raises(FileExistsError, match="not a note"):
        write(path)
    with pytest.raises(ValueError, match="folder"):
        write(path.parent)
    assert path.read_bytes() == b"thesis"


def test_a_full_disk_leaves_the_earlier_file(path, monkeypatch):
    def sync(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", sync)
    with pytest.raises(OSError, match=r"No space.*n\.txt'\n.*as it was"):
        write(path)
    assert path.read_bytes() == b"note 1" and os.listdir(path.parent) == ["n.txt"]


def test_a_killed_writer_leaves_the_earlier_file_and_no_lock(path):
    code = f"""
import sys
from rsframe.files import Kind, writing
with writing({str(path)!r}, Kind("", bool)) as file:
    file.write(b"no"), file.flush(), print(flush=True), sys.stdin.read()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as other:
        other.stdout.readline()
        with pytest.raises(BlockingIOError, match="another process"):
            write(path)
        other.kill()
    assert path.read_bytes() == b"note 1"
    write(path)
    assert path.read_bytes() == b"note 2" and os.listdir(path.parent) == ["n.txt"]


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_without_flock_there_is_still_one_writer(path, monkeypatch, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", flock)
    with claimed(path, NOTE), pytest.raises(BlockingIOError, match=r"delete .*\.held"):
        write(path)
    write(path)
    assert path.read_bytes() == b"note 2" and os.listdir(path.parent) == ["n.txt"]


def test_a_lock_file_that_nfs_keeps_after_its_deletion_lets_no_second_writer_in(path, monkeypatch):
    real_flock, first, third = fcntl.flock, ExitStack(), ExitStack()

    def flock(descriptor, operation):
        """The second writer has opened the lock file. The first leaves, and a third comes."""
        monkeypatch.setattr(fcntl, "flock", real_flock)
        with monkeypatch.context() as nfs:  # NFS only renames a file that is still open.
            nfs.setattr(Path, "unlink", lambda file: file.rename(file.with_name(".nfs0001")))
            first.close()
        third.enter_context(claimed(path, NOTE))
        real_flock(descriptor, operation)

    first.enter_context(claimed(path, NOTE))
    monkeypatch.setattr(fcntl, "flock", flock)
    with third, pytest.raises(BlockingIOError):
        write(path)
    assert path.read_bytes() == b"note 1"
    write(path)
    assert sorted(os.listdir(path.parent)) == [".nfs0001", "n.txt"]


def assert_kept(path):
    content = path.read_bytes()
    with pytest.raises(FileExistsError, match="plot"):
        save_figure(Figure(), path)
    assert path.read_bytes() == content


@pytest.mark.parametrize("suffix", ["png", "pdf", "ps", "eps", "svg"])
def test_a_plot_replaces_our_plot_and_not_the_users_own(tmp_path, suffix):
    path, contents = tmp_path / f"a.{suffix}", set()
    for side in (1, 2):
        save_figure(Figure(figsize=(side, side)), path)
        contents.add(path.read_bytes())
    assert len(contents) == 2
    Figure(figsize=(1, 1)).savefig(path, dpi=200)
    assert_kept(path)


@pytest.mark.parametrize("suffix", ["jpg", "tif", "webp"])
def test_a_format_without_a_mark_is_written_and_never_replaced(tmp_path, suffix):
    save_figure(Figure(figsize=(1, 1)), path := tmp_path / f"a.{suffix}")
    with Image.open(path) as image:
        assert image.size == (200, 200)
    assert_kept(path)


def test_a_pdf_that_holds_our_plot_and_more_is_kept(tmp_path):
    save_figure(Figure(), path := tmp_path / "a.pdf")
    path.write_bytes(path.read_bytes() + b"99 0 obj\n<< /Creator (TeX) >>\nendobj\n")
    assert_kept(path)
