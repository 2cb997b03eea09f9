"""The logs of Cohen's script and its descendants."""

import json
import math

import attrs
import pytest

import rsframe as rs
from helpers import outcomes

HEAD = "idx\tlabel\tpredict\tradius\tcorrect\ttime\n"
BODY = "0\t3\t3\t0.5\t1\t1.5\n1\t7\t7\t0.25\t{}\t1.5\n2\t7\t2\t0.1\t{}\t1.5\n"
LOG = HEAD + BODY.format(1, 0)
COHEN = HEAD + "0\t3\t3\t0.378\t1\t15.4\n20\t7\t-1\t0.0\t0\t0:02:32.5\n"
ROWS = [(0, 3, 3, 0.5), (1, 7, 7, 0.25), (2, 7, 2, 0.1)]


@pytest.fixture
def read(tmp_path):
    def load(text):
        (tmp_path / "log").write_text(text)
        return rs.load_run(tmp_path / "log")

    return load


@pytest.mark.parametrize(
    "text, note",
    [
        (HEAD + BODY.format(1, 1), "1 of 3 rows, first at idx 2"),
        (LOG + "sigma 0.25 accuracy of smoothed classifier 0.6667", "closing text"),
    ],
)
def test_what_is_set_aside_is_told(read, text, note):
    with pytest.warns(rs.SmoothingWarning, match=note):
        run = read(text)
    assert outcomes(run) == ROWS and run.complete is None


@pytest.mark.parametrize("more", ["accuracy 0.67\n3\t1\t1\t0.5\t1\t1\n", "3 1 1 0.5 1 1\n"])
def test_no_row_is_set_aside_as_text(read, more):
    with pytest.raises(ValueError, match="line 5"):
        read(LOG + more)


def test_a_negative_radius_is_an_abstention(read):
    run = read(LOG.replace("0.25", "-1").replace("0.1", "-inf"))
    assert outcomes(run) == [ROWS[0], (1, 7, None, 0), (2, 7, None, 0)]


@pytest.mark.parametrize(
    "text",
    [
        "sigma 0.25\n" + LOG,
        LOG + HEAD,
        LOG + "\t\t\t0.28\t0.67\t4.5\n",
        LOG + "40\t1\t\0\0",
        LOG.replace("\t", "   "),
        LOG.replace("\t3\t3", "\ttensor(3)\t3"),
        HEAD + BODY.format("tensor(False)", 0),
    ],
)
def test_other_layouts_are_refused(read, text):
    with pytest.raises(ValueError, match="log"):
        read(text)


def test_labels_in_brackets(read):
    assert outcomes(read(LOG.replace("\t3\t3", "\t[3]\t[[3.]]"))) == ROWS
    with pytest.raises(ValueError, match="3 4"):
        read(LOG.replace("\t3\t3", "\t[3 4]\t3"))


@pytest.mark.parametrize(
    "name, norm", [("l1_radius", 1), ("radius_L2", 2), ("Linf radius", math.inf), ("radius(l1)", 1)]
)
def test_a_radius_named_for_its_norm(read, name, norm):
    run = read(LOG.replace("radius", name))
    assert (outcomes(run), run.norm) == (ROWS, norm)


def test_several_radii(read):
    text = "idx\tlabel\tpredict\tradius_l1\tradius_{}\n0\t1\t1\t0.9\t0.5\n"
    run = read(text.format("l2"))
    assert (outcomes(run), run.norm) == ([(0, 1, 1, 0.5)], 2)
    with pytest.raises(ValueError, match="keep one"):
        read(text.format("linf"))


def test_a_running_total_under_correct(read):
    assert outcomes(read(HEAD + BODY.format(2, 2))) == ROWS
    assert outcomes(read(HEAD + BODY.format(2, 2) + "3\t1\t1\t0\t2\t1\n"))[3] == (3, 1, None, 0)


@pytest.mark.parametrize(
    "mark, prediction",
    [
        ("0", None),
        ("False", None),
        ("", None),
        ("TRUE", 1),
        ("1.0", 1),
    ],
)
def test_a_radius_of_0_counts_only_if_it_is_marked_correct(read, mark, prediction):
    assert outcomes(read(LOG + f"3\t1\t1\t0.0\t{mark}\t1\n"))[3] == (3, 1, prediction, 0)


def test_no_row_that_is_marked_as_failed_counts(read):
    with pytest.warns(rs.SmoothingWarning, match="first at idx 1"):
        assert outcomes(read(HEAD + BODY.format(0, 0)))[1] == (1, 7, None, 0)


@pytest.mark.parametrize("written", ['"281"', "281.0", " 281 ", "2.81e2"])
def test_classes_as_spreadsheets_write_them(read, written):
    assert outcomes(read(LOG.replace("\t3\t3", f"\t{written}\t281")))[0] == (0, 281, 281, 0.5)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\t", ","),
        lambda text: text.replace("\t", ";").replace(".", ","),
        lambda text: "\n" + text + "\n\n",
    ],
)
def test_cohens_log(tmp_path, change):
    (tmp_path / "log").write_bytes(change(COHEN).encode())
    run = rs.load_run(tmp_path / "log")
    assert outcomes(run) == [(0, 3, 3, 0.378), (20, 7, None, 0)]
    assert [row.seconds for row in run.rows] == [15.4, 152.5]


@pytest.mark.parametrize(
    "line, word",
    [
        ("20\t1\t1\t0.5\t1\t1\n", "each input once"),
        ("40\t1\t1\tnan\t1\t1\n", "line 4, column 'radius'"),
        ("4O\t1\t2\t0.5\t1\t1\n", "column 'idx'"),
        ("40\t1\n", "2 cells"),
    ],
)
def test_a_faulty_log_is_named(tmp_path, line, word):
    (tmp_path / "log").write_text(COHEN + line)
    with pytest.raises(ValueError, match=word):
        rs.load_run(tmp_path / "log")


@pytest.mark.parametrize("rest", ["40\t1\t", "idx\tlab", "4"])
def test_a_log_that_a_crash_ended(read, rest):
    run = read(LOG + rest)
    assert outcomes(run) == ROWS and run.complete is False


def test_a_log_that_is_cut_off_or_empty(tmp_path):
    (tmp_path / "cut").write_text(COHEN + "40\t1\t1\t0.")
    (tmp_path / "empty").write_text(COHEN.splitlines()[0])
    cut, empty = json.loads(rs.report([tmp_path / "cut", tmp_path / "empty"], format="json"))
    assert (cut["points"], cut["complete"], empty["average_radius"]) == (2, False, None)


RUN = rs.Run(
    name="log", rows=[rs.Row(0, 1, 1, 0.99999999), rs.Row(4, 1, None, 0), rs.Row(8, 1, 0, 2)]
)


def test_a_usual_run_is_written_in_cohens_columns(read):
    text = rs.report(attrs.evolve(RUN, data_range=(0, 1)), format="cohen")
    assert text.startswith(HEAD)
    assert outcomes(read(text)) == [(0, 1, 1, 0.999999), *outcomes(RUN)[1:]]
    with pytest.raises(ValueError, match="early"):
        rs.report(attrs.evolve(RUN, stop_at=(1.0,)), format="cohen")


@pytest.mark.parametrize(
    "terms",
    [
        {"norm": 0},
        {"norm": 1},
        {"norm": math.inf},
        {"data_range": (-2.1179, 2.64)},
        {"certificate": "first order and rivals"},
        {"header": {"tolerance": 0.05, "only_correct": True}},
        {"unfinished_training": "epoch 1 of 50", "complete": False, "representative": False},
    ],
)
def test_a_written_log_reads_back_with_its_terms(read, terms):
    run = read(rs.report(attrs.evolve(RUN, **terms), format="cohen"))
    assert {key: getattr(run, key) for key in terms} == terms


def test_terms_in_columns_of_their_own(read):
    text = "idx,label,predict,radius,Norm,Least Input,Greatest Input\n0,1,1,0.5,Linf,-2,2\n"
    assert (read(text).norm, read(text).data_range) == (math.inf, (-2, 2))
    with pytest.raises(ValueError, match="least_input"):
        read(text + "1,1,1,0.5,Linf,0,1\n")
