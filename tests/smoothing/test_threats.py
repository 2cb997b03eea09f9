"""Threats, from the noise that they draw to the words in a report."""

import json

import attrs
import numpy as np
import pytest
import torch
from array_api_compat import array_namespace
from click.testing import CliRunner
from scipy import stats

import rsframe as rs
from helpers import below, linear, outcomes, points, read_lines, write_lines
from rsframe import testing
from rsframe.cli import main
from rsframe_gaussian import FirstOrderNC, Gaussian, GeneralizedGaussian
from rsframe_piecewise import WedgePrior
from rsframe_uniform import UniformBall, UniformCube

NOISE, X = Gaussian(1.0), np.zeros(3)
SKEWED = rs.Subspace([[3, 3, 0, 0], [1, 2, 1, 0], [4, 5, 1, 0]])  # The third adds nothing.


def queries(noise, threat, x, backend=None, n=20_000):
    asked = []
    h = rs.FunctionClassifier(lambda z: asked.append(z.copy()) or np.zeros(len(z), int))
    rs.count_votes(h, noise, x, n, 0, threat=threat, backend=backend)
    return np.concatenate(asked)[-n:]


@pytest.mark.parametrize("backend", ["numpy", "torch:cpu"])
@pytest.mark.parametrize(
    "noise, threat, law",
    [
        (NOISE, SKEWED, stats.norm),
        (UniformCube(sigma=1), rs.Subspace(np.eye(4)[1:3]), stats.uniform(-(3**0.5), 12**0.5)),
    ],
)
def test_under_a_subspace_the_noise_is_the_ordinary_one(backend, noise, threat, law):
    z = queries(noise, threat, np.ones(4, np.float32), backend) - 1
    assert threat.dimension((4,)) == 2 and np.allclose(np.cov(z.T), np.eye(4), atol=0.04)
    assert all(stats.kstest(column, law.cdf).pvalue > 1e-4 for column in z.T)


def test_reduced_precision_of_the_model_does_not_reach_the_noise():
    asked, model = [], torch.nn.Linear(4, 2)
    model.register_forward_pre_hook(lambda _, inputs: asked.append(inputs[0].clone()))
    for precision in (None, "bfloat16"):
        h = rs.TorchClassifier(model, precision=precision)
        rs.count_votes(h, NOISE, np.zeros(4, np.float32), 50, 0, threat=SKEWED)
    half = len(asked) // 2
    assert torch.equal(asked[half - 1], asked[-1])


@pytest.mark.parametrize(
    "make, least",
    [
        (lambda **t: rs.NC(NOISE, probes=(), **t), 0.9),
        (lambda **t: rs.NC(NOISE, **t), 1.2),
        (lambda **t: FirstOrderNC(NOISE, **t), 1.2),
        (lambda **t: rs.Best(rs.NC(NOISE, probes=(), **t), rs.MapNC(NOISE, **t)), 3.2),
    ],
)
def test_each_certifier_works_within_a_subspace(make, least):
    """The boundary is 1 away, and 4 away within the first two coordinates."""
    normal = np.r_[0.25, 0, np.full(15, 0.25)]
    h, threat = (
        rs.FunctionClassifier(lambda z: (z @ normal > 1) * 1),
        rs.Subspace(np.eye(17)[:2] * 5),
    )
    found = make(threat=threat, n=40_000).certify(h, np.zeros(17), seed=0)
    assert least < found.radius <= 4 and found.threat == threat and found.evidence.dim == 2
    assert "subspace of dimension 2" in repr(found)


def test_a_grid_over_two_features_of_many():
    threat = rs.Features(only=[0, 30], scale=2)
    grid = rs.GridNC(UniformCube(radius=1), cells=8, reach=1, threat=threat)
    assert 0.3 < grid.certify(below(1.0), np.zeros(50), seed=0).radius <= 0.5


@pytest.mark.parametrize(
    "make, word",
    [
        (lambda: rs.NC(UniformBall(sigma=1), threat=SKEWED), "independent of the rest"),
        (
            lambda: rs.NC(GeneralizedGaussian(1, 0.5), threat=rs.Subspace(np.eye(4)[:2])),
            "independent",
        ),
        (lambda: rs.MapNC(UniformCube(sigma=1), threat=SKEWED), "takes a Gaussian"),
        (lambda: rs.Smoothed(below(1), UniformBall(sigma=1), threat=SKEWED), "independent"),
        (
            lambda: rs.count_votes(below(1), UniformBall(sigma=1), np.zeros(4), 9, threat=SKEWED),
            "indep",
        ),
        (lambda: rs.NC(NOISE, norm="inf", threat=SKEWED), "choice of a basis"),
        (lambda: rs.NCP(NOISE, WedgePrior(apex=1, offset=0), threat=SKEWED), "prior"),
        (lambda: rs.Best(rs.NC(NOISE), rs.NC(NOISE, threat=SKEWED)), "threat must be None"),
        (lambda: rs.NC(NOISE, threat="brightness"), "load_threat"),
        (lambda: rs.NC(NOISE, threat=SKEWED).certify(below(1), X), "input's size 3"),
        (lambda: rs.Subspace([1, 0, 0]), "one row per direction"),
        (lambda: rs.Subspace([[1, 0, 0], [1, 1e-10, 0], [1, 1, 1e-12]]), "nearly dependent"),
        (lambda: rs.Subspace([[0, 0]]), "not all zero"),
        (lambda: rs.Subspace([[np.nan, 1]]), "finite"),
        (lambda: rs.Features(only=[]), "at least one"),
        (lambda: rs.Features(only=[0, 0]).dimension((3,)), "distinct"),
        (lambda: rs.Features(only=[3]).dimension((3,)), "among the input's 3"),
        (lambda: rs.Features(scale=[1, 2]).dimension((3,)), "one for each"),
        (lambda: rs.Features(scale=[1, 0, 1]).dimension((3,)), "feature 1.*never varies"),
        (lambda: rs.Features(scale="std").dimension((3,)), "needs a data set"),
        (lambda: rs.Features(only=["c"], names="ab").dimension((2,)), "columns are a, b"),
    ],
)
def test_what_has_no_sound_bound_is_refused_with_the_reason(make, word):
    with pytest.raises((ValueError, TypeError), match=word):
        make()


def test_a_subclass_with_another_profile_no_longer_splits():
    class Narrow(Gaussian):
        def log_profile(self, radius, dim):
            return -radius

    with pytest.raises(ValueError, match="independent"):
        rs.NC(Narrow(1.0), threat=SKEWED)


@pytest.mark.parametrize("backend", ["numpy", "torch:cpu"])
def test_only_the_chosen_features_get_noise_each_in_its_scale(backend):
    x = np.array([3, 5e4, 7], np.float32)
    for scale in ([2, 1000, 0], [1000, 2]):
        z = queries(NOISE, rs.Features(scale=scale, only=[1, 0]), x, backend) - x
        assert np.allclose(z.std(axis=0), [2, 1000, 0], rtol=0.03)


def test_a_feature_whose_noise_is_rounded_away_is_refused():
    nc = rs.NC(NOISE, threat=rs.Features(scale=[1, 1e-3, 1]))
    with pytest.raises(ValueError, match="lost in rounding"):
        nc.certify(rs.TorchClassifier(linear()), np.array([0, 1e7, 0], np.float32))


@attrs.frozen
class Stretch(rs.Transform):
    parameters = 1
    units = "doublings"

    def apply(self, batch, shifts):
        return batch * 2**shifts


@attrs.frozen
class Clipped(Stretch):
    def apply(self, batch, shifts):
        return array_namespace(batch).clip(batch + shifts, -9, 9)


@attrs.frozen
class Admitted(Clipped):
    composes = False


def test_a_transform_of_your_own():
    testing.check_threat(Stretch(), np.ones(3))
    found = rs.MapNC(NOISE, threat=Stretch(), n=10_000).certify(below(64), np.ones(3), seed=0)
    assert 5.8 < found.radius <= 6 and not found.assumptions and "doublings" in repr(found)
    smoothed = rs.Smoothed(below(64), NOISE, threat=Stretch())
    assert [smoothed.predict(np.full(3, size), seed=0) for size in (32.0, 128.0)] == [1, 0]


def test_one_that_does_not_compose_is_caught_or_conditional(tmp_path):
    with pytest.raises(AssertionError, match="does not compose"):
        testing.check_threat(Clipped(), X)
    with pytest.raises(ValueError, match="composes = False"):
        rs.NC(NOISE, threat=Clipped()).certify(below(1), X)
    testing.check_threat(Admitted(), X)
    nc, out = rs.NC(NOISE, threat=Admitted(), probes=(), n=500), tmp_path / "run"
    run = rs.run(nc, below(1), points(2), out=out, progress=False)
    assert "conditional" in rs.report(run) and rs.verify(out, classes=[Admitted])
    assert nc.from_evidence(nc.certify(below(1), X).evidence).assumptions


@pytest.mark.parametrize(
    "apply, word",
    [
        (lambda batch, shifts: batch + shifts.mean(0), "alone"),
        (lambda batch, shifts: batch.__iadd__(shifts), "its arguments"),
        (lambda batch, shifts: shifts, "shape"),
        (lambda batch, shifts: batch.copy() + shifts, "Tensor"),
    ],
)
def test_check_threat_finds_other_faults(apply, word):
    broken = attrs.frozen(type("Broken", (Stretch,), {"apply": lambda _, *given: apply(*given)}))
    with pytest.raises(AssertionError, match=word):
        testing.check_threat(broken(), X)


def test_a_transform_that_overflows_gives_no_certificate():
    class Unchecked(Stretch):
        composes = False

    with pytest.raises(ValueError, match="NaN or inf"):
        rs.NC(Gaussian(300.0), threat=Unchecked(), probes=()).certify(below(1), -np.ones(3), seed=0)


@pytest.mark.parametrize(
    "threat", [SKEWED, rs.Features(only=[3, 1], scale=[2, 3]), rs.Subspace(np.eye(4)[:1])]
)
def test_the_core_threats_conform(threat):
    testing.check_threat(threat, np.arange(4.0))


def test_the_attack_stays_within_the_threat():
    model = linear(2.0)
    with torch.no_grad():
        model.weight[0] = torch.tensor([0.5, 1, 0])
    change = rs.attack(rs.TorchClassifier(model), NOISE, X, threat=rs.Subspace([[1, 0, 0]]), seed=0)
    assert 4 < change.upper_limit < 4.5 and change.shift.shape == (1,)


def test_training_notes_a_threat_that_changes_the_smoothing(tmp_path):
    threat, path = rs.Features(only=[0], scale=0.1), tmp_path / "w.pt"
    seen, model = [], linear()
    model.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].detach()))
    rs.train(model, points(), NOISE, threat=threat, epochs=2, out=path, progress=False)
    assert not seen[-1][:, 1:].any()
    source = "torch.nn:Linear:in_features=3,out_features=2"
    rs.load_model(source, weights=path, noise=NOISE, threat=threat)
    with pytest.warns(rs.SmoothingWarning, match="threat the features"):
        rs.load_model(source, weights=path, noise=NOISE)


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"{20 + k},{k % 2},{30_000 + 4000 * k},7,{int(k > 4)}\n" for k in range(10))
    (tmp_path / "t.csv").write_text("Age,owner,Net income,same,label\n" + rows)
    (tmp_path / "rich.py").write_text("def make():\n    return lambda x: (x[:, 2] > 48_000) * 1\n")
    return [
        "certify",
        "--model",
        "rich.py:make",
        "--data",
        "t.csv",
        "--noise",
        "gaussian:sigma=0.2",
        "--n",
        "3000",
    ]


def test_a_table_by_name_and_spread(table, tmp_path):
    threat = "--threat=features:scale=std,only=[net income,age]"
    done = CliRunner().invoke(main, [*table, threat, "--max=2", "--out=run.jsonl"])
    assert "(map" in done.stdout and "Net income up to ±11400; or Age up to ±2.87" in done.stdout
    stored, data = rs.load_threat("run.jsonl"), rs.load_data("t.csv")
    assert stored.scale[2] == pytest.approx(np.std(4000 * np.arange(10)), 1e-5)
    assert stored == rs.Features(scale="std", only=["net income", "age"]).fitted(data)
    found = rs.MapNC(Gaussian(0.2), threat=stored, n=3000).certify(
        rs.load_model("rich.py:make"), data[0][0], seed=0
    )
    assert 15_000 < found.changes["Net income"] <= 18_000 and "Net income up to" in repr(found)
    assert found.radius == rs.load_run("run.jsonl").rows[0].radius

    again = CliRunner().invoke(main, [*table, "--threat=run.jsonl", "--max=3", "--out=run.jsonl"])
    assert again.exit_code == 0 and rs.verify("run.jsonl", data=data)
    other = CliRunner().invoke(main, [*table, "--threat=features:only=[age]", "--out=run.jsonl"])
    assert "threat was features" in other.stderr
    flat = CliRunner().invoke(main, [*table, "--threat=features:scale=std", "--out=flat.jsonl"])
    assert "the scale of same" in flat.stderr


def test_a_script_names_columns_too(table):
    nc = rs.NC(Gaussian(0.2), threat=rs.Features(scale="std", only=["Age"]), probes=(), n=200)
    run = rs.run(nc, rs.load_model("rich.py:make"), rs.load_data("t.csv"), sample=2, progress=False)
    assert run.per_unit == {"Age": 2.87228}


def run(threat, n=300, **options):
    nc = rs.NC(NOISE, probes=(), n=n, threat=threat)
    return rs.run(nc, below(3), points(), progress=False, **options)


def test_reports_name_the_threat_and_merge_no_others(tmp_path):
    runs = [run(None), run(rs.Subspace([[1, 0, 0]])), run(rs.Subspace([[0, 1, 0]]))]
    assert "best" not in rs.report(runs).split()
    assert rs.report([*runs, run(rs.Subspace([[1, 0, 0]]), n=400)]).split().count("best") == 1
    for form in ("table", "markdown", "latex", "csv", "json"):
        text = rs.report(runs, format=form, plot=tmp_path / "a.svg")
        assert "subspace of dimension 1" in text and "input's units" in text
    assert "against a subspace" in (tmp_path / "a.svg").read_text()
    assert json.loads(rs.report(runs[0], format="json"))[0]["threat"] == ""
    with pytest.raises(ValueError, match="alone"):
        rs.report(runs[1], format="cohen")


def test_a_threat_travels_to_workers_and_cannot_be_edited_away(tmp_path):
    threat, out = rs.Features(only=[0], scale=2), tmp_path / "run"
    assert outcomes(run(threat, workers=1, out=out)) == outcomes(run(threat)) and rs.verify(out)
    header, *rows = read_lines(out)
    with pytest.raises(ValueError, match="threat"):
        rs.verify(write_lines(out, [header | {"threat": None}, *rows]))
    for change in ({"threat": "all features"}, {"per_unit": {"feature 0": 20}}):
        assert not rs.verify(
            write_lines(out, [header | {"units": header["units"] | change}, *rows])
        )
    del header["certifier"]["parameters"]["threat"], header["threat"]
    assert not rs.verify(write_lines(out, [header, *rows]))


def test_a_basis_from_a_file(tmp_path):
    np.save(tmp_path / "rows.npy", np.array(SKEWED.basis).reshape(3, 2, 2))
    assert rs.load_threat(f"subspace:basis={tmp_path}/rows.npy") == SKEWED
    (tmp_path / "rows.npy").write_text("1 2 3")
    with pytest.raises(ValueError, match=r"rows\.npy is damaged"):
        rs.load_threat(f"subspace:basis={tmp_path}/rows.npy")


@attrs.frozen
class Scaling(rs.Transform):
    parameters = 1

    def apply(self, batch, shifts):
        return batch * (1 + shifts * np.array([0, 1]))


def test_a_large_column_hides_no_failure_to_compose():
    with pytest.raises(ValueError, match="does not compose"):
        rs.NC(NOISE, threat=Scaling()).certify(below(1), np.array([1e6, 0.01]))


def test_composition_is_checked_out_to_the_radius():
    certifier = rs.MapNC(Gaussian(0.05), threat=Clipped(), n=20_000)
    assert certifier.certify(below(4), X, seed=0).radius > 3.9
    with pytest.raises(ValueError, match="does not compose"):
        certifier.certify(below(99), X, seed=0)


def test_votes_that_ignored_the_threat_get_no_row():
    @attrs.frozen
    class Forgetful(rs.SampledCertifier):
        def certify(self, h, x, *, seed=None):
            votes = rs.count_votes(h, NOISE, x, 99, seed)
            seen = rs.Observation.from_counts(NOISE, votes[1], 99, 0.001)
            return self.recompute(rs.Evidence(3, [seen]), False)

    with pytest.raises(ValueError, match="another threat"):
        rs.run(Forgetful(NOISE, threat=rs.Features(scale=100)), below(3), points(), progress=False)


def test_features_are_never_confused():
    with pytest.raises(ValueError, match="order"):
        rs.Features(only=[1, 0], scale=[10, 1]).dimension((2,))
    assert list(rs.Features(names="aa", scale=[1, 100]).per_unit((2,)).values()) == [1, 100]
    with pytest.raises(ValueError, match="no names"):
        rs.Features(only=["a"]).fitted(points())
