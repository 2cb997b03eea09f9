"""Torn, damaged and foreign files: what is done stays, and only a torn line is cut off."""

import errno
import os

import pytest

import rsframe as rs
from helpers import below, outcomes, points, read_lines, write_lines
from rsframe.files import locked
from rsframe_gaussian import Gaussian

NC = rs.NC(Gaussian(0.5), probes=(), n=200)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run.jsonl"


def run(out=None, **options):
    return rs.run(NC, below(1), points(), out=out, seed=0, progress=False, **options)


def test_a_file_cut_anywhere_resumes_to_the_same_rows(out):
    whole, content = outcomes(run(out)), out.read_bytes()
    ends = [k + d for k, byte in enumerate(content) if byte == 10 for d in (-1, 0, 1, 2)]
    for size in (0, 1, 40, *ends[:9], len(content) - 1):
        out.write_bytes(content[:size])
        assert outcomes(run(out)) == whole == outcomes(rs.load_run(out)), size
        assert len(read_lines(out)) == 7


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_an_interruption_or_a_full_disk_loses_nothing(out, monkeypatch, error):
    def sync(descriptor):
        if out.read_bytes().count(b"\n") > 3:
            os.truncate(out, out.stat().st_size - 30)
            raise error

    with monkeypatch.context() as patch, pytest.raises(type(error)):
        patch.setattr(os, "fsync", sync)
        patch.setattr("rsframe.runfile.file._SYNC_SECONDS", 0)
        run(out)
    assert len(rs.load_run(out).rows) == 2 and "unfinished" in rs.report(out)
    assert outcomes(run(out)) == outcomes(run())


@pytest.mark.parametrize("end", [b"\r", b"\r\n", b"\n\n", b"\r\r\n"])
@pytest.mark.parametrize("start, torn", [(b"", b""), (b"\xef\xbb\xbf", b'{"index": 4, "lab\0\0')])
def test_any_line_ends_resume(out, start, end, torn):
    run(out, max=4)
    saved = start + out.read_bytes().replace(b"\n", end)
    out.write_bytes(saved + torn)
    assert outcomes(run(out)) == outcomes(run(None)) and out.read_bytes().startswith(saved)
    assert rs.verify(out)


def test_a_row_cut_at_any_byte_is_a_fragment(out):
    run(out, max=2)
    content = out.read_bytes()
    for size in range(content.rindex(b'{"index": 1') + 1, len(content) - 1):
        out.write_bytes(content[:size])
        assert len(rs.load_run(out).rows) == 1, size


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text.replace("\n", ""),
        lambda text: text.replace("\n", " ")[:-9],
        lambda text: text.replace('\n{"index": 3', '{"index": 3'),
        lambda text: text.replace('}\n{"index": 3', '{"index": 3'),
        lambda text: text.replace('{"index": 3, ', '{"index": 3 '),
        lambda text: text[:-2] + ",}\n",
        lambda text: text[:-2] + ",}",
        lambda text: text[:-1] + ",\n",
        lambda text: text[:-2] + '"}\n',
        lambda text: text[:-6] + ": 4}\n",
        lambda text: text + "a note of mine",
        lambda text: text.encode("utf-16").decode("latin-1"),
    ],
)
def test_other_damage_is_never_cut_off(out, damage):
    run(out, max=4)
    out.write_bytes(saved := damage(out.read_text()).encode("latin-1"))
    with pytest.raises(ValueError, match=r"damaged|not a run file"):
        run(out)
    assert out.read_bytes() == saved


@pytest.mark.parametrize(
    "content", ["my notes", "{notes", '{"a": 1}\n', "\nnotes\n", '{"format": 4}\n']
)
def test_other_files_are_left_alone(out, content):
    out.write_text(content)
    with pytest.raises(ValueError, match=r"not a run file|format 4"):
        run(out)
    assert out.read_text() == content


def test_damage_in_the_middle_is_named(out):
    run(out)
    out.write_text(out.read_text().replace('{"index": 2', '{"index" 2'))
    with pytest.raises(ValueError, match="line 4 is damaged"):
        run(out)


def test_two_writers_are_refused(out):
    with locked(out), pytest.raises(OSError, match="another process"):
        run(out)


@pytest.mark.parametrize(
    "line, key, value",
    [
        (0, "assumptions", "none"),
        (0, "seed", -1),
        (0, "stop_at", [[0.5]]),
        (1, "prediction", 1.5),
        (1, "prediction", True),
        (1, "radius", -1),
        (1, "radius", float("nan")),
        (1, "samples", 10**30),
        (1, "chosen", [0, 10**13, 1]),
        (1, "votes", [{"stage": "class", "smoothing": True, "counts": {"cat": 1}}]),
    ],
)
def test_a_value_of_the_wrong_kind_is_named(out, line, key, value):
    run(out, max=1)
    lines = read_lines(out)
    lines[line][key] = value
    with pytest.raises(ValueError, match=f"line {line + 1} is damaged: .*{key}"):
        rs.load_run(write_lines(out, lines))


def test_whole_numbers_may_be_saved_as_floats(out):
    whole = run(out)
    header, *rows = read_lines(out)
    floats = ("index", "label", "prediction", "samples", "dim", "planned")
    write_lines(out, [header, *(row | {key: float(row[key]) for key in floats} for row in rows)])
    assert run(out) == whole and rs.verify(out, data=points(), model=below(1))
