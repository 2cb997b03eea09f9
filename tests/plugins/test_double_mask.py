"""Two masks, against every place of a sticker and against the rule written out in full."""

import itertools
import json
import zlib
from collections import Counter

import numpy as np
import pytest
import torch
from scipy.special import expit, logit

import rsframe as rs
from rsframe import proofs
from rsframe_image import DoubleMask, DoubleMaskNC
from rsframe_image.double_mask_proof import prove_two_masks
from rsframe_image.mask_scores import CLOSE, read_answers

TREES = [(2, 8), (2, 2), (3, 6), (2, 6), (6, 6)]


def scores(label, confidence):
    return np.log(np.where(np.arange(3) == label, confidence, (1 - confidence) / 2))


def each(function, reading=lambda logits: logits):
    return rs.FunctionClassifier(lambda zs: reading(np.stack([scores(*function(z)) for z in zs])))


def dice(z, seed):
    return np.random.default_rng([seed, zlib.crc32(np.float32(z).tobytes())])


def hidden(noise, shape):
    """For each mask, the pixels that it hides."""
    masks = np.arange(noise.tree.firsts[-1], dtype=float)
    return noise.queries(np.zeros((len(masks), *shape)), np.stack([masks, masks], 1)) != 0


def ancestors(tree, leaf):
    return [tree.above((leaf, leaf), level)[0] for level in range(tree.last + 1)]


def stickers(shape, side):
    for top, left in itertools.product(*(range(n - side + 1) for n in shape)):
        yield np.s_[..., top : top + side, left : left + side]


@pytest.mark.parametrize(("coarsest", "finest"), TREES)
@pytest.mark.parametrize(("shape", "side"), [((23, 17), 4), ((5, 40), 5), ((6, 7), 1)])
def test_one_line_of_descent_hides_each_sticker(coarsest, finest, shape, side):
    noise = DoubleMask(side, coarsest, finest)
    masks = hidden(noise, shape)
    lines = np.array([masks[ancestors(noise.tree, k)].all(0) for k in range(finest**2)])
    assert all(lines[place].all((1, 2)).any() for place in stickers(shape, side))


def test_six_masks_an_axis_are_no_larger_than_the_published_ones():
    masks = hidden(DoubleMask(32, 6, 6), (224, 224))
    assert len(masks) == 36 and masks.any(1).sum(1).max() == masks.any(2).sum(1).max() == 64


def in_full(noise, answer, x):
    """The rule's class, and whether the whole table is one class, from every entry."""
    masks, known = hidden(noise, x.shape), {}

    def entry(one, other):
        for pair in zip(one, other, strict=True):
            if pair not in known:
                known[pair] = answer(np.where(masks[pair[0]] | masks[pair[1]], noise.fill, x))
            if known[pair][1] >= noise.confidence:
                break
        return known[pair][0]

    lines = [ancestors(noise.tree, leaf) for leaf in range(noise.finest**2)]
    table = np.array([[entry(one, other) for other in lines] for one in lines])
    unanimous = [row[0] for row in table if len(set(row)) == 1]
    return (unanimous or [np.bincount(table.diagonal()).argmax()])[0], len(set(table.flat)) == 1


def test_the_rule_and_the_certificate_are_those_of_the_whole_table():
    noise, seen = DoubleMask(side=2, finest=4), Counter()
    for seed in range(40):
        x = np.zeros((1, 10, 12))
        x[0, seed % 9, seed % 11] = 1

        def answer(z, seed=seed):
            roll = dice(z, seed)
            wrong = roll.random() < (0.8 if z.max() == 1 and seed % 2 else [0, 0.02, 0.1][seed % 3])
            return (2 if wrong else 1), roll.choice([0.5, 0.99])

        h, (label, holds) = each(answer), in_full(noise, answer, x)
        found = DoubleMaskNC(noise).certify(h, x)
        assert (found.label, found.radius, found.alpha) == (label, 2 * holds, 0)
        assert rs.Smoothed(h, noise).predict(x) == label
        seen[label, holds] += 1
    assert len(seen) == 3


@pytest.mark.parametrize("reading", [lambda s: s, np.exp, lambda s: s.argmax(1)])
@pytest.mark.parametrize("wrong", [0, 2])
def test_no_sticker_moves_a_certified_class(reading, wrong):
    """The model is sure of a wrong class whenever it sees any of the sticker."""
    h = each(
        lambda z: (wrong, 0.99) if z.max() == 1 else (1, dice(z, 0).choice([0.5, 0.9])), reading
    )
    x, noise, stuck = np.zeros((9, 11)), DoubleMask(side=3, finest=4), []
    for place in stickers(x.shape, 3):
        stuck.append(x.copy())
        stuck[-1][place] = 1
    found = DoubleMaskNC(noise).certify(h, x)
    assert (found.label, found.radius) == (1, 3)
    assert set(rs.Smoothed(h, noise).predict_batch(stuck)) == {1}
    larger = x.copy()
    larger[2:7, 3:8] = 1
    assert rs.Smoothed(h, noise).predict(larger) == wrong


def by_level(coarse, fine):
    """A model with one answer under the coarse masks, and another under the finer ones."""
    noise = DoubleMask(side=2, finest=4)
    masks = hidden(noise, (17, 17))[:4]
    shown = {(one | other).tobytes() for one in masks for other in masks}
    return noise, each(lambda z: coarse if (z != 0).tobytes() in shown else fine)


@pytest.mark.parametrize("off", [-0.01, 0.01])
@pytest.mark.parametrize(("coarse", "fine", "radius"), [(1, 1, 2), (0, 1, 0), (1, 0, 0)])
def test_a_confidence_near_the_threshold_must_hold_either_way(off, coarse, fine, radius):
    near = expit(logit(DoubleMask(1).confidence) + off)
    noise, h = by_level((coarse, near), (fine, 0.99))
    found = DoubleMaskNC(noise).certify(h, np.zeros((17, 17)))
    assert (found.label, found.radius) == (coarse if off > 0 else fine, radius)


@pytest.mark.parametrize(("confidence", "radius"), [(0.335, 0), (0.355, 0), (0.4, 2)])
def test_a_near_tie_at_the_leaves_is_not_certified(confidence, radius):
    """0.355 leads by 0.096 in logits, which is as far as TF32 moves a ResNet-50."""
    found = DoubleMaskNC(DoubleMask(2, finest=2)).certify(
        each(lambda z: (1, confidence)), np.zeros((8, 8))
    )
    assert (found.label, found.radius) == (1, radius)


def test_sixteen_bits_need_a_wider_lead():
    def radius(dtype):
        net = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(64, 2)).requires_grad_(False)
        net[1].weight.zero_()
        net[1].bias.copy_(torch.tensor([0, 0.9]))  # As far as bfloat16 moves a ResNet-50.
        h = rs.TorchClassifier(net.to(dtype))
        return DoubleMaskNC(DoubleMask(2, finest=2)).certify(h, torch.zeros(1, 8, 8)).radius

    assert (radius(torch.float32), radius(torch.bfloat16)) == (2, 0)


def test_scores_that_are_barely_probabilities_settle_no_block():
    def queries(total):
        h = rs.FunctionClassifier(lambda z: np.tile([0.05, total - 0.05], (len(z), 1)))
        return DoubleMaskNC(DoubleMask(2, finest=4)).certify(h, np.zeros((8, 8))).samples

    assert queries(1) == 10 and queries(1.019) == queries(1.1) == 10 + 36 + 136


def marks(z):
    """Class 1 while the model sees a mark."""
    return (1, 0.99 - np.sin(z.sum()) ** 2 / 10) if z.max() == 1 else (0, 0.4)


@pytest.fixture
def data():
    found = [np.zeros((1, *shape), np.float32) for shape in [(32, 32)] * 3 + [(32, 40)]]
    for x, places in zip(found, (3, 2, 1, 3), strict=True):
        x[0, (2, 29, 2)[:places], (2, 29, 13)[:places]] = 1
    return [(x, 1) for x in found]


@pytest.fixture
def path(data, tmp_path):
    rs.run(DoubleMaskNC(DoubleMask(4)), each(marks), data, out=tmp_path / "run.jsonl")
    return tmp_path / "run.jsonl"


def test_a_run_of_two_shapes_is_proved_reported_and_deployed(path, data):
    rows, h = rs.load_run(path).rows, each(marks)
    assert [row.radius for row in rows] == [4, 0, 0, 4]
    verdict = rs.verify(path, prove=True, data=data, model=h)
    assert not verdict.faults and verdict.proved == 4
    deployed = rs.Smoothed.from_run(path, h).predict_batch(x for x, _ in data)
    assert deployed == [row.prediction for row in rows]
    assert json.loads(rs.report([path], format="json"))[0]["radii"] == [0, 4]
    for text in rs.report([path]), rs.report([path], format="html"):
        assert "4×4 px, 1.56% of 32×32" in text


def test_inputs_share_batches(data):
    sizes, h = [], each(marks)
    counting = rs.FunctionClassifier(lambda z: (sizes.append(len(z)), h.function(z))[1])
    DoubleMaskNC(DoubleMask(4)).certify_batch(counting, np.stack([x for x, _ in data[:3]]))
    assert 30 in sizes


def without_an_answer(row):
    row["evidence"]["parameters"]["answers"].pop()
    row["samples"] -= 1


def with_the_leaves_alone(row):
    leaves = itertools.combinations_with_replacement(range(60, 124), 2)
    row["evidence"]["parameters"] |= {"classes": None, "answers": [[*two, 1, 1] for two in leaves]}
    row["samples"] = 2080


@pytest.mark.parametrize(
    ("index", "edit"),
    [
        (0, lambda row: row.update(radius=5)),
        (1, lambda row: row.update(radius=4)),
        (1, lambda row: row.update(prediction=2)),
        (0, without_an_answer),
        (0, with_the_leaves_alone),
    ],
)
def test_both_checks_find_an_edited_row(path, index, edit):
    header, *rows = map(json.loads, path.read_text().splitlines())
    assert proofs.unproved(header, rows[index], prove_two_masks) is None
    edit(rows[index])
    assert proofs.unproved(header, rows[index], prove_two_masks)
    path.write_text("".join(json.dumps(line) + "\n" for line in (header, *rows)))
    assert list(dict(rs.verify(path).faults)) == [index]


def test_training_draws_pairs_of_one_level_from_every_level():
    noise = DoubleMask(side=2)
    masks = hidden(noise, (17, 17))
    levels = {}
    for level in range(noise.tree.last + 1):
        levels |= {(masks[a] | masks[b]).tobytes(): level for a, b in noise.tree.pairs(level)}
    shown = rs.add_noise(torch.zeros(300, 17, 17), noise, seed=0).numpy() != 0
    assert {levels[one.tobytes()] for one in shown} == set(range(5))


@pytest.mark.parametrize(
    ("options", "shape", "word"),
    [
        ({"side": 9}, (8, 20), "side"),
        ({"side": 2}, (16, 16, 3), "channels"),
        ({"side": 2, "coarsest": 3}, (8, 8), "finest"),
        ({"side": 2, "finest": 64}, (8, 8), "finest"),
        ({"side": 2, "confidence": 70}, (8, 8), "confidence"),
    ],
)
def test_bad_options_are_named(options, shape, word):
    with pytest.raises(ValueError, match=word):
        DoubleMaskNC(DoubleMask(**options)).certify(each(marks), np.zeros(shape))


def test_a_random_model_and_a_sampling_certifier_are_refused():
    h = rs.FunctionClassifier(lambda z: np.ones(len(z), int), stochastic=True)
    with pytest.raises(ValueError, match="stochastic"):
        DoubleMaskNC(DoubleMask(2)).certify(h, np.zeros((8, 8)))
    with pytest.raises(ValueError, match="double-mask"):
        rs.NC(DoubleMask(2)).certify(each(marks), np.zeros((8, 8)))


@pytest.mark.parametrize(
    ("coarse", "fine"),
    [((0, 0.699), (1, 0.99)), ((1, 0.701), (0, 0.99)), ((1, 0.5), (1, 0.335))],
)
def test_the_second_check_refuses_what_rounding_could_turn(coarse, fine):
    """A wrong answer that is nearly sure; a right one that is barely sure; a tie at the leaves."""
    noise = DoubleMask(side=2, finest=4)
    tree, answers = noise.tree, []
    for level in range(tree.last + 1):
        (answer,) = read_answers(scores(*(fine if level else coarse))[None], 0.7, False)
        answers += [[*pair, *answer] for pair in tree.pairs(level)]
    header = {
        "noise": {"name": "double-mask", "parameters": {"side": 2, "coarsest": 2, "finest": 4}},
        "threat": {"name": "square-sticker"},
        "norm": 0,
        "classes": 3,
    }
    row = {"prediction": 1, "radius": 0, "evidence": {"parameters": {"answers": answers}}}
    assert proofs.unproved(header, row, prove_two_masks) is None
    assert proofs.unproved(header, row | {"radius": 2}, prove_two_masks) == proofs.FALSE


@pytest.mark.parametrize(("confidence", "radius"), [(0.335, 0), (0.4, 2)])
def test_a_sure_answer_that_is_nearly_tied_is_not_certified(confidence, radius):
    certifier = DoubleMaskNC(DoubleMask(2, finest=4, confidence=0.2))
    assert certifier.certify(each(lambda z: (1, confidence)), np.zeros((8, 8))).radius == radius


def test_small_logits_that_could_drift_into_probabilities_count_as_close():
    (answer,) = read_answers(np.array([[0.8, 0.155]]), 0.8, False)
    assert answer.flags == CLOSE
