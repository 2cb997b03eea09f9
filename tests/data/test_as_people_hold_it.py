"""Labels in a table, rows that are dicts, a DataLoader and Parquet."""

import unicodedata
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import torch
from PIL import Image
from torch.utils import data as torch_data

import rsframe as rs
from rsframe.data.recorded import as_recorded
from rsframe_gaussian import Gaussian


def plain(value, size=(6, 4), mode="RGB"):
    return Image.new("L", size, value).convert(mode)


def seen(data):
    return [(round(255 * float(x.max())), y) for x, y in data]


@pytest.fixture
def table():
    Path("photos/in").mkdir(parents=True)
    accented = unicodedata.normalize("NFD", "é.png")
    for value, name in enumerate(["a.png", "in/b.png", accented, "unlisted.png", "../out.png"]):
        plain(value).save(f"photos/{name}")

    def load(text, **options):
        Path("labels.csv").write_text(text, encoding="utf-8")
        return rs.load_data("photos", labels="labels.csv", **options)

    return load


def test_a_table_chooses_the_pictures_and_their_order(table):
    data = table("id;Label;File\n7;dog;in\\b.png\n8;cat; ./a.png\n9;dog;é.png\n", resize=2)
    assert seen(data) == [(1, 1), (0, 0), (2, 1)] and data[0][0].shape == (3, 2, 3)
    assert data.class_names == {0: "cat", 1: "dog"}
    assert seen(rs.load_data("photos:labels=labels.csv")) == seen(data)


def test_numbers_in_a_table_of_labels_stay_numbers(table):
    assert seen(table("file,label\na.png,10\nin/b.png,2.0\n")) == [(0, 10), (1, 2)]
    targets = table("file;age\na.png;1,5\nin/b.png;2\n", label_column="age", task="regression")
    assert seen(targets) == [(0, 1.5), (1, 2)]
    assert seen(table("file,label\na.png,\n")) == [(0, None)]


@pytest.mark.parametrize(
    "row", ["in/../a.png,cat", "gone.png,cat", "../out.png,cat", "in,cat", ",cat", "in/b.png,"]
)
def test_a_faulty_row_of_labels_is_refused_by_its_line(table, row):
    with pytest.raises(ValueError, match="line 3"):
        table(f"file,label\na.png,cat\n{row}\n")


def test_pictures_in_rows_are_read_as_a_folder_is():
    rows = [
        {"id": 5, "image": plain(10, (8, 12)), "labels": "dog"},
        {"id": 6, "image": plain(20, (9, 5), "L"), "labels": "cat"},
    ]
    data = rs.load_data(rows, resize=4, crop=4)
    assert seen(data) == [(10, 1), (20, 0)] and {x.shape for x, _ in data} == {(3, 4, 4)}
    assert seen(data.without_labels()) == [(10, None), (20, None)]


def test_rows_may_hold_tensors_lists_or_the_cells_of_a_table():
    for x in (torch.tensor([1.0, 2]), [1.0, 2]):
        x, y = rs.load_data([{"pixel_values": x, "label": torch.tensor(3)}]).pair(0)
        assert (x.tolist(), y) == ([1, 2], 3)
    data = rs.load_data([{"a": 1.0, "b": 2.0, "label": 1}, {"b": 4.0, "a": 3.0, "label": 0}])
    assert data.columns == ("a", "b") and data[1][0].tolist() == [3, 4]


def test_rows_whose_label_is_in_doubt_are_refused():
    rows = [{"img": plain(1), "fine_label": 7, "coarse_label": 2}]
    with pytest.raises(ValueError, match="label_column"):
        rs.load_data(rows)
    assert seen(rs.load_data(rows, label_column="fine_label")) == [(1, 7)]


def test_named_classes_keep_their_numbers_and_minus_one_is_no_label():
    class Rows(list):
        features = {"label": SimpleNamespace(names=["zebra", "ant"])}  # noqa: RUF012

    def load(*labels):
        return rs.load_data(Rows({"image": plain(1), "label": one} for one in labels))

    assert load(0, 1).class_names == {0: "zebra", 1: "ant"}
    assert seen(as_recorded(load(0, 1), {})) == [(1, 0), (1, 1)]
    assert seen(load(0, 1).numbered_by(["ant", "zebra"])) == [(1, 1), (1, 0)]
    assert not load(-1, -1).labelled
    with pytest.raises(ValueError, match="row 1"):
        load(0, -1)


PAIRS = [(torch.full((2,), k / 255), k % 2) for k in range(5)]


def test_a_loader_stands_for_its_data_set():
    loader = torch_data.DataLoader(PAIRS, batch_size=2, shuffle=True, drop_last=True)
    assert seen(rs.load_data(loader)) == [(k, k % 2) for k in range(5)]


@pytest.mark.parametrize(
    "options",
    [
        {"sampler": torch_data.SubsetRandomSampler([0, 1])},
        {"sampler": torch_data.SequentialSampler(range(2))},
        {"sampler": torch_data.RandomSampler(PAIRS, replacement=True)},
        {"sampler": torch_data.RandomSampler(PAIRS, num_samples=2)},
        {"batch_sampler": [[0, 1]]},
        {"batch_size": None},
        {"collate_fn": list},
    ],
)
def test_a_loader_that_picks_or_changes_items_is_refused(options):
    with pytest.raises(ValueError, match=r"loader\.dataset"):
        rs.load_data(torch_data.DataLoader(PAIRS, **options))


@pytest.mark.parametrize("form", ["table", "rows", "loader"])
def test_each_form_trains_and_certifies(table, form):
    rows = [{"image": plain(value), "label": value} for value in (0, 1)]
    data = {
        "table": table("file,label\na.png,0\nin/b.png,1\n"),
        "rows": rows,
        "loader": torch_data.DataLoader(rows),
    }[form]
    net, noise = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(72, 2)), Gaussian(0.1)
    before = net[1].weight.detach().clone()
    rs.train(net, data, noise, epochs=1, progress=False)
    run = rs.run(rs.NC(noise, n=20, probes=()), rs.TorchClassifier(net), data, progress=False)
    assert [row.label for row in run.rows] == [0, 1] and not torch.equal(before, net[1].weight)


def test_a_parquet_table_is_read_as_its_frame(monkeypatch):
    frame = pd.DataFrame({"a": [1.0, 2], "tags": [[1], [2]], "label": ["y", "x"]})
    Path("t.parquet").touch()
    monkeypatch.setattr(pd, "read_parquet", lambda path: frame)  # pyarrow is optional.
    with pytest.raises(ValueError, match="tags"):
        rs.load_data("t.parquet")
    data = rs.load_data("t.parquet", ignore_columns=["tags"])
    assert [(x.tolist(), y) for x, y in data] == [([1], 1), ([2], 0)]
