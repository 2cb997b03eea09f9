"""Arrays, and data sets that are objects."""

import zipfile

import numpy as np
import pytest
import torch

import rsframe as rs
from helpers import below
from rsframe_gaussian import Gaussian
from rsframe_shapes import Ablation

CERTIFIER = rs.NC(Gaussian(0.1), n=50, n0=10, probes=())


def listed(data):
    return [(np.asarray(data[k][0]).tolist(), data[k][1]) for k in range(len(data))]


def test_npz_divides_only_eight_bit_images(tmp_path):
    x = np.arange(24).reshape(2, 2, 2, 3)
    np.savez(tmp_path / "a.npz", x=x.astype(np.uint8), y=[[3], [4]])
    np.savez(tmp_path / "b.npz", x=x.astype(float), y=[3, 4])
    turned = rs.load_data(tmp_path / "a.npz", channels_last=True)
    assert turned.preprocessing == {"channels_last": True, "divided_by": 255} and turned[1][1] == 4
    assert np.allclose(turned[1][0] * 255, x[1].transpose(2, 0, 1))
    assert np.array_equal(rs.load_data(tmp_path / "b.npz")[1][0], x[1])


@pytest.mark.parametrize(
    "arrays, word",
    [
        ({"images": [[1.0]], "ids": [1]}, "images.*--arrays"),
        ({"x": [[1.0]], "y": [1, 2]}, "each of the 1"),
        ({"x": np.array([[None]]), "y": [1]}, "numbers"),
        ({"x": np.zeros((0, 2)), "y": []}, "no inputs"),
    ],
)
def test_a_faulty_npz_is_named(tmp_path, arrays, word):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(ValueError, match=word):
        rs.load_data(tmp_path / "a.npz")


@pytest.mark.parametrize("x", [[[51, 255]], [[[51, 255]]], np.full((1, 8, 8), 16)])
def test_eight_bit_values_that_may_be_no_pixels(x):
    np.savez("t.npz", x=np.uint8(x), y=[0])
    with pytest.raises(ValueError, match=r"--divide-by 255.*--divide-by 1"):
        rs.load_data("t.npz")
    assert np.array_equal(rs.load_data("t.npz", divide_by=1)[0][0], x[0])
    assert np.allclose(rs.load_data("t.npz", divide_by=255)[0][0] * 255, x[0])


@pytest.mark.parametrize("names", [("images", "labels"), ("X_test", "y_test"), ("arr_0", "arr_1")])
def test_other_names_and_one_hot_labels(names):
    np.savez("t.npz", **{names[1]: np.eye(3)[[2, 0]], names[0]: [[1.0], [2.0]]})
    assert [(x.item(), label) for x, label in rs.load_data("t.npz")] == [(1, 2), (2, 0)]


def test_one_of_several_pairs_of_arrays():
    np.savez("t.npz", x_train=[[1.0]], y_train=[1], x_test=[[2.0]], y_test=[2])
    with pytest.raises(ValueError, match=r"x_train.*--arrays"):
        rs.load_data("t.npz")
    assert rs.load_data("t.npz", arrays="x_test,y_test")[0] == ([2], 2)
    assert rs.load_data("t.npz", arrays=["x_train"])[0] == ([1], None)


def test_labels_in_a_second_file():
    np.save("x.npy", [[1.0], [2.0]])
    for y in [1, 0], np.eye(2)[[1, 0]], ["dog", "cat"]:
        np.save("y.npy", y)
        assert listed(rs.load_data("x.npy:labels=y.npy")) == [([1], 1), ([2], 0)]
    np.save("y.npy", [1])
    with pytest.raises(ValueError, match=r"y\.npy.*each of the 2"):
        rs.load_data("x.npy:labels=y.npy")


def test_inputs_beside_labels_and_one_hot_labels():
    x = np.zeros((2, 3))
    for data in (x, [1, 0]), [(x[0], [0, 1]), (x[1], torch.tensor([1.0, 0]))]:
        run = rs.run(CERTIFIER, below(1), data, progress=False)
        assert [row.label for row in run.rows] == [1, 0]


@pytest.mark.parametrize("name, options", [("t.csv", {}), ("t.npy", {"divide_by": 1})])
def test_token_ids_stay_integers_under_ablation(name, options):
    ids = np.uint8([[200] * 6, [3] * 6])
    np.save("t.npy", ids)
    np.savetxt("t.csv", ids, "%d", ",", header="a,b,c,d,e,f", comments="")
    votes = torch.nn.EmbeddingBag.from_pretrained(torch.zeros(256, 2))
    votes.weight[200, 1] = votes.weight[3, 0] = 1
    certifier = rs.NC(Ablation(keep=1), norm=0, n=300)
    run = rs.run(
        certifier, rs.TorchClassifier(votes), rs.load_data(name, **options), progress=False
    )
    assert [(row.prediction, row.radius) for row in run.rows] == [(1, 2), (0, 2)]


def test_a_dataset_from_a_file(tmp_path):
    (tmp_path / "own_data.py").write_text(
        "import torch\ndef make(n):\n"
        "    return torch.utils.data.TensorDataset(torch.eye(n), torch.arange(n))\n"
    )
    assert listed(rs.load_data(f"{tmp_path}/own_data.py:make:n=2")) == [([1, 0], 0), ([0, 1], 1)]
    with pytest.raises(ValueError, match="resize"):
        rs.load_data(f"{tmp_path}/own_data.py:make:n=2", resize=3)


def test_what_is_too_large_is_refused():
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**9, 10**6)}
    with zipfile.ZipFile("t.npz", "w") as archive, archive.open("x.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(ValueError, match="too large"):
        rs.load_data("t.npz")
    with pytest.raises(ValueError, match="1,000,000,000,000"):
        rs.run(CERTIFIER, below(1), np.broadcast_to(0.0, (2 * 10**12, 1)))
