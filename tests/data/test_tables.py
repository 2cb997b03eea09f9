"""Tables as people save them, and those whose reading is in doubt."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rsframe as rs
from rsframe.data import csv_data

TABLE = "a,kind,b\n12.5,dog,0\n-1.25,cat,3\n"


def table(text, encoding="utf-8", **options):
    Path("t.csv").write_bytes(text.encode(encoding))
    return [(x.tolist(), label) for x, label in rs.load_data("t.csv", **options)]


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r").rstrip(),
        TABLE.replace(",", ";").replace(".", ","),
        TABLE.replace(",", "\t").replace(".", ",").replace("-", "−"),
        "\n\n" + TABLE.replace("\n", ",,\n\n") + ",,,,\n  \n",
        TABLE.replace(",", " , ").replace("kind", '"Kind"'),
        ",a,kind,b\n7,12.5,dog,0\n3,-1.25,cat,3\n",
    ],
)
def test_a_table_as_people_save_it(text):
    assert table(text, label_column="kind") == [([12.5, 0], 1), ([-1.25, 3], 0)]
    data = rs.load_data("t.csv", label_column="kind")
    assert data.columns == ("a", "b") and data.preprocessing == {"classes": ["cat", "dog"]}


@pytest.mark.parametrize(
    "text",
    [
        "Loans\n\na;b\n1;2\n",
        "Loans,\na,b\n1,2\n",
        "Loans, 2020\na,b\n1,2\n",
        "a  b  label\n1  2  0\n",
        "a,label\n1,0\na,label\n2,1\n",
        "a,b\n1,2\nTotal\n",
        "1.5,dog\n2.5,cat\n",
        "a,label,label\n1,0,1\n",
        "a,b\n1,2\x003\n",
        "",
    ],
)
def test_other_layouts_are_refused(text):
    with pytest.raises(ValueError, match=r"t\.csv"):
        table(text)


def test_text_keeps_its_spaces():
    rows = table("a, plan, label\n1, gold, dog\n NA,basic ,cat\n")
    assert str(rows) == str([([1.0, " gold"], 1), ([np.nan, "basic "], 0)])


@pytest.mark.parametrize(
    "text, word",
    [
        (TABLE.replace("kind", "sort"), "--label-column"),
        (TABLE.replace(",3", ",3x"), "line 3, column 'b'"),
        (TABLE.replace("cat", ""), "line 3, column 'kind'"),
        (TABLE.replace("kind,b", ",kind"), "column 2 has no name"),
        (TABLE.replace(",3", ',"1,234"'), "1,234"),
        (TABLE.replace("cat", "Dog"), "spelt"),
        (TABLE.replace("cat", "dog."), "spelt"),
        (TABLE.replace("cat", "1"), "dog"),
        (TABLE + "1,cat", "line 4 has 2 cells"),
        (TABLE.replace("cat", "é"), "UTF-8"),
        (TABLE.replace(",3", ",3,4"), "4 cells"),
        ("a,kind\n", "no rows"),
        ('a,kind,note\n1,dog,"open\n2,cat,shut\n', "not a table"),
    ],
)
def test_a_doubtful_table_is_named(text, word):
    with pytest.raises(ValueError, match=word):
        table(text, "latin-1", label_column="kind")


@pytest.mark.parametrize(
    "text, name", [("1,0.5\n0,0.1\n", "1"), ("0,0.5\n1,0.1\n", "1"), ("dog,1\ndog,2\n", "dog")]
)
def test_a_row_is_not_taken_for_the_header(text, name):
    with pytest.raises(ValueError, match="header"):
        table(text, label_column=name)


def test_the_header_that_pandas_gives_an_array():
    pd.DataFrame(np.eye(5)[[4]]).to_csv("t.csv", index=False)
    assert rs.load_data("t.csv", label_column="4")[0][1] == 1


def test_numbers_keep_every_bit():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 3)) * 10.0 ** rng.integers(-60, 60, (600, 3))
    x[256:512] = rng.integers(0, 9, (256, 3))
    rows = [(row, k * 7) for k, row in enumerate(x.tolist())]
    text = "".join(f"{a!r},{b!r},{label},{c!r}\n" for (a, b, c), label in rows)
    assert table("a,b,label,c\n" + text) == rows
    with pytest.raises(ValueError, match="line 602, column 'b'"):
        table("a,b,label,c\n" + text + "1,inf,0,1\n")


@pytest.mark.parametrize("gap", [0, 300])
def test_thousands_beside_decimal_commas(gap):
    text = "a;b;label\n3;1.400;0\n" + "1;2;0\n" * gap + "4,5;980;1\n"
    with pytest.raises(ValueError, match=r"line 2, column 'b' has '1\.400'.*--decimal"):
        table(text)
    rows = table(text + "-1.234.567,5;0;0\n", decimal="comma")
    assert (rows[0][0], rows[-2][0], rows[-1][0]) == ([3, 1400], [4.5, 980], [-1234567.5, 0])
    with pytest.raises(ValueError, match="4,5"):
        table(text, decimal="point")


def test_marks_that_leave_no_doubt_and_those_that_do():
    assert table("a,b\n1.400,2\n") == table("a;b\n1,400;2,0\n") == [([1.4, 2], None)]
    assert table('a,b\n"1,400.5",2\n', decimal="point") == [([1400.5, 2], None)]
    assert table("a;b;label\n1\xa0400,5;2,5;\n") == [([1400.5, 2.5], None)]
    for text in "a;b\n1.400;2\n", "a\tb\n1.400\t2,5\n", "a;b\n0.25;3,5\n", "a;b\n1.400,5;2\n":
        with pytest.raises(ValueError, match="--decimal"):
            table(text)


def test_text_and_missing_values_are_read_as_pandas_reads_them():
    rows = table("a,town,owner\n1,Ulm,True\nNA,,false\n,Ayr,TRUE\n")
    assert str(rows) == str(
        [([1.0, "Ulm", 1.0], None), ([np.nan, np.nan, 0.0], None), ([np.nan, "Ayr", 1.0], None)]
    )


def test_columns_that_are_no_features():
    text = ',ID,a,label,remarks\n0,7,1.5,cat,"two\nlines, quoted"\n1,8,2.5,dog,\n'
    options = {"ignore_columns": ["1", "id", "Remarks"]}
    assert table(text, **options) == [([1.5], 0), ([2.5], 1)]
    assert rs.load_data("t.csv", **options).columns == ("a",)
    with pytest.raises(ValueError, match="line 5, column 'a'"):
        table(text + "2,9,x,dog,\n", **options)
    with pytest.raises(ValueError, match="one column 'note'"):
        table(text, ignore_columns="note")


@pytest.mark.parametrize("above", [0, 300])
@pytest.mark.parametrize("row, cells", [("1,0", 2), ("1,0,7,,,8", 6)])
def test_a_row_of_another_length_is_refused_wherever_it_stands(above, row, cells):
    with pytest.raises(ValueError, match=f"line {above + 2} has {cells} cells"):
        table("a,label,id\n" + "1,0,7\n" * above + row + "\n1,0,7\n", ignore_columns="id")


def test_an_accent_in_either_form_is_one_class():
    assert table("a,label\n1,caf\u00e9\n1,cafe\u0301\n") == [([1], 0)] * 2


def test_oversized_tables_are_refused(monkeypatch):
    with pytest.raises(ValueError, match="limit"):
        table("a," * 2**23 + "label\n")
    monkeypatch.setattr(csv_data, "TABLE_BYTES", 4)
    with pytest.raises(ValueError, match="limit"):
        table("a,b\n1,2\n")


def test_a_column_whose_text_begins_far_down():
    ones, rows = ",1" * 63, 2**14  # pandas takes so many rows of 64 cells at a time.
    head = "code" + "".join(f",x{k}" for k in range(63))
    Path("t.csv").write_text(f"{head}\n" + f"007{ones}\n" * rows + f"abc{ones}\n" * 2 * rows)
    data = rs.load_data("t.csv")
    assert (data[0][0][0], data[rows][0][0]) == ("007", "abc")


def test_a_header_keeps_no_text_that_one_row_has():
    frame = pd.DataFrame({"name": ["Ann", "Bo", "Cy"], "sex": ["f", "m", "m"], "age": [1.0, 2, 3]})
    assert rs.load_data(frame).description()["text"] == {"0": [""], "1": ["m"]}
