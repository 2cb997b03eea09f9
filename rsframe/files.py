"""The one way to write a file: lock it, write aside, rename; and never replace another kind."""

import errno
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, TypeAlias

import filelock

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PathLike: TypeAlias = str | os.PathLike[str]

# How file systems without `flock` say so, such as Lustre, and NFS without its lock service.
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP)
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_DPI = 200
_PLOT_MARK = "A plot by rsframe"
# For each format in which Matplotlib writes metadata as plain text, the key that takes the mark.
_MARK_KEYS = {"png": "Software"} | dict.fromkeys(("pdf", "svg", "eps", "ps"), "Creator")


class Kind(NamedTuple):
    """What a file is to hold, such as "a plot"; and whether a file that exists may be replaced."""

    words: str
    replaces: Callable[[Path], bool]


class Output:
    """A file that this process has claimed. See `claimed`."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def writing(self) -> Iterator[BinaryIO]:
        """The new content goes aside, and takes the file's place only once it is whole."""
        real = self.path.resolve()
        aside = real.with_name(f".{real.name}.partial")
        try:
            with aside.open("wb") as file:
                if real.exists():
                    shutil.copymode(real, aside)
                yield file
                file.flush()
                os.fsync(file.fileno())
            aside.replace(real)
        except Exception as error:
            if isinstance(error, OSError) and error.errno in _NO_ROOM:
                error.filename = str(self.path)
            if real.exists():
                error.add_note(f"{self.path} is as it was.")
            raise
        finally:
            aside.unlink(missing_ok=True)


@contextmanager
def claimed(path: PathLike, kind: Kind) -> Iterator[Output]:
    """Keep other writers out while the content is made, and refuse a file of another kind."""
    path = Path(path).expanduser()
    with locked(path):
        if path.exists() and path.stat().st_size and not kind.replaces(path):
            raise FileExistsError(f"{path} exists and is not {kind.words}; choose another name")
        if path.exists() and not os.access(path, os.W_OK):  # Renaming over it would succeed.
            raise PermissionError(f"{path} is write-protected; choose another name")
        yield Output(path)


@contextmanager
def writing(path: PathLike, kind: Kind) -> Iterator[BinaryIO]:
    """Claim a file and write it once."""
    with claimed(path, kind) as output, output.writing() as file:
        yield file


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other writers out. With `flock`, the system lifts the lock if this process dies."""
    real = path.resolve()
    if real.exists() and not real.is_file():
        raise ValueError(f"out must be a plain file, but {path} is a folder or a device")
    real.parent.mkdir(parents=True, exist_ok=True)
    descriptors: list[int] = []

    def keep(descriptor: int) -> None:
        # Another writer may have deleted the lock file after this process opened it. On NFS such
        # a file lives on under another name, so only that writer's mark shows it to be deleted.
        if os.fstat(descriptor).st_size:
            raise filelock.Timeout(f".{real.name}.lock")
        descriptors.append(descriptor)

    try:
        lock = _acquired(real, keep)
    except filelock.Timeout as error:
        stale = (
            f". If none is, on any machine, a killed job left the lock: delete {error.lock_file}"
        )
        raise BlockingIOError(
            f"{path} is locked: another process is already writing it"
            + (stale if error.lock_file.endswith(".held") else "")
        ) from None
    try:
        yield
    finally:
        # The mark is a size above 0. It is set only once the name is gone, so that a killed job
        # leaves no marked file, and before the release, so that the next to lock the file sees it.
        with suppress(OSError):
            real.with_name(f".{real.name}.lock").unlink()
            for descriptor in descriptors:
                os.ftruncate(descriptor, 1)
        lock.release()


def _acquired(real: Path, on_flock: Callable[[int], None]) -> filelock.BaseFileLock:
    """filelock's own fallback would serve only one of the file systems that lack `flock`."""
    lock: filelock.BaseFileLock
    try:
        lock = filelock.FileLock(
            real.with_name(f".{real.name}.lock"), fallback_to_soft=False, on_acquired=on_flock
        )
        lock.acquire(timeout=0)
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
        # Here a file's existence is the lock, so it cannot be the one that the first try made.
        lock = filelock.SoftFileLock(real.with_name(f".{real.name}.held"))
        lock.acquire(timeout=0)
    return lock


def _has_plot_mark(path: Path) -> bool:
    """Whether the file's own metadata has the mark. A paper may hold a marked figure elsewhere."""
    content = path.read_bytes()
    # Matplotlib writes a PDF's metadata as its last object, and any other format's at the start.
    metadata = content.rpartition(b" 0 obj")[2] if content.startswith(b"%PDF") else content[:1024]
    return _PLOT_MARK.encode() in metadata


PLOT = Kind("marked as a plot by rsframe", _has_plot_mark)
_UNMARKED_PLOT = Kind(
    f"replaced, as only {', '.join(_MARK_KEYS)} files can be marked as plots", lambda path: False
)


def save_figure(figure: "Figure", path: PathLike) -> None:
    """Write a Matplotlib figure in the format that the path's suffix names.

    A file that exists is replaced only if it has the mark that this function puts in its metadata.
    """
    import matplotlib

    suffix = Path(path).suffix.lower()[1:]
    metadata = {_MARK_KEYS[suffix]: _PLOT_MARK} if suffix in _MARK_KEYS else None
    with (
        writing(path, PLOT if metadata else _UNMARKED_PLOT) as file,
        matplotlib.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}),  # Venues refuse Type 3.
    ):
        figure.savefig(file, format=suffix, dpi=_DPI, metadata=metadata)
