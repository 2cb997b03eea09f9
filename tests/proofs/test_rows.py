"""Verdicts on rows that the product made, as they are and after tampering."""

import ast
import copy
import json
import math
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import flint
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import rsframe as rs
from helpers import ROOT, read_lines
from rsframe.models.task import as_task
from rsframe.proofs import FALSE, balls, evidence, reasons, unproved
from rsframe.proofs.arithmetic import precision
from rsframe.runfile.certificates import record_of
from rsframe.smoothing.derived_noise import Tabulated, Truncated
from rsframe.specs.description import describe
from rsframe_gaussian import Gaussian
from rsframe_uniform import UniformBall, UniformCube

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
counts = rs.Observation.from_counts
dims = st.sampled_from([1, 2, 3, 20, 784, 3072, 150_528])
norms = st.sampled_from([1, 2, math.inf])
errors = st.sampled_from([0, 1e-4, 0.01, 0.1, 0.3, 0.45])


def certified(noise, dim, norm, observations):
    """The header and the row that the solver writes for these counts."""
    found = rs.NC(noise, norm=norm).from_evidence(rs.Evidence(dim, observations))
    header = describe({"noise": noise, "norm": norm, "alpha": 0.001})
    return json.loads(json.dumps([header, record_of(found, as_task("classification"), None)]))


def assert_tight(header, row, hair):
    assert unproved(header, row) is None
    assert unproved(header, row | {"radius": row["radius"] * (1 + hair)}) == FALSE


def sample(name):
    return read_lines(ROOT / f"tests/runs/format1/{name}.jsonl")[:2]


@pytest.mark.parametrize("shape", [Gaussian, UniformBall, UniformCube])
@settings(seeded, max_examples=40)
@given(dim=dims, norm=norms, error=errors, two_sided=st.booleans(), n=st.integers(2000, 10**5))
def test_classical_rows_are_proved_and_no_more(shape, dim, norm, error, two_sided, n):
    noise = shape(sigma=0.37)
    seen = counts(noise, n - int(error * n), n, 0.001, two_sided=two_sided)
    assert_tight(*certified(noise, dim, norm, [seen]), 1e-8)


@settings(seeded, max_examples=30)
@given(dims, norms, errors, st.floats(0.1, 5))
def test_designed_probes_and_hedges_are_proved_and_no_more(dim, norm, error, wider):
    noise = UniformBall(sigma=0.5)
    probe = Tabulated([noise.ball_radius(dim) * math.exp(wider / dim)], [0])
    half, rate = Truncated(probe, 0.5), error * math.exp(-wider)
    seen = [
        counts(q, n - int(rate * n), n, risk, two_sided=False)
        for q, n, risk in (
            (probe, 10**5, 0.0009),
            (half, 50_000, 0.00005),
            (Truncated(half, 0.4), 20_000, 0.00005),
        )
    ]
    header, row = certified(noise, dim, norm, seen)
    assume(row["radius"])
    assert_tight(header, row, 1e-5)


def ring(dim, volumes, wrong_volumes):
    noise, n = UniformBall(radius=1), 20_000
    seen = [
        counts(UniformBall(radius=volume ** (1 / dim)), round(n * (1 - wrong / volume)), n, 0.0003)
        for volume, wrong in zip(volumes, wrong_volumes, strict=True)
    ]
    return certified(noise, dim, 2, seen)


@pytest.mark.parametrize("dim", [1, 2, 10, 150_528])
def test_upper_limits_prove_what_lower_limits_cannot(dim):
    header, row = ring(dim, [0.3, 1, 3], [0.3, 0.3, 0.35])
    assert_tight(header, row, 1e-4)
    for seen in row["evidence"]["observations"]:
        seen.update(two_sided=False, alpha=seen["alpha"] / 2)
    assert unproved(header, row) == FALSE


def test_a_radius_beyond_a_dip_is_false():
    """On a line, a wrong length of 1.2 lies between 1 and 2 from the input, and none up to 6."""
    header, row = ring(1, [1, 2, 6], [0, 0.6, 0.6])
    with precision():
        probes = []
        for radius, stored in zip((1, 2, 6), row["evidence"]["observations"], strict=True):
            seen = evidence.Observation(None, stored["hits"], stored["n"], Fraction(3, 10**4), True)
            probes.append(balls.Probe.from_limits(flint.arb(radius), seen.low(), seen.high(), 1))
        assert balls.at_shift(probes, flint.arb(4), 1) > 0.8
    assert_tight(header, row, 1e-4)
    assert unproved(header, row | {"radius": 4}) == FALSE


def test_a_search_that_runs_out_of_steps_decides_nothing(monkeypatch):
    monkeypatch.setattr(balls, "_MOST_LENSES", 3)
    assert unproved(*ring(2, [0.3, 1, 3], [0.3, 0.3, 0.35])) == reasons.UNDECIDED


def test_contradictory_limits_prove_nothing():
    header, row = ring(1, [1, 2, 6], [0, 0.6, 0.6])
    row["evidence"]["observations"][2]["hits"] = 20_000
    assert unproved(header, row | {"radius": 6.5}) == reasons.CONTRADICTION


@pytest.mark.parametrize(
    ("name", "verdicts"),
    [
        ("classical", {None}),
        ("designed", {None}),
        ("early", {None}),
        ("best", {None, reasons.ASSUMPTION}),
        ("prior", {None, reasons.ASSUMPTION}),
        ("designed_gaussian", {reasons.PROBE}),
        ("listed", {reasons.PROBE}),
        ("grid", {reasons.GRID}),
    ],
)
def test_released_run_files(name, verdicts):
    header, *rows = read_lines(ROOT / f"tests/runs/format1/{name}.jsonl")
    assert {unproved(header, row) for row in rows} == verdicts


@pytest.mark.parametrize("name", ["listed", "prior"])
def test_the_covered_part_of_the_evidence_may_suffice(name):
    header, row = sample(name)
    assert unproved(header, row | {"radius": 0.3}) is None


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


def changed(lines, path, value):
    parent = lines = copy.deepcopy(lines)
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    return lines


SEEN = (1, "evidence", "observations", 0)


@pytest.mark.parametrize(
    ("path", "value", "verdict"),
    [
        ((0, "threat"), None, None),
        ((0, "threat"), {"name": "subspace", "parameters": {}}, reasons.THREAT),
        ((0, "alpha"), None, None),
        ((0, "alpha"), math.nextafter(0.001, 0), None),
        ((0, "alpha"), 0.001 * (1 - 1e-14), reasons.RISK),
        ((0, "noise", "name"), "laplace", reasons.NOISE),
        ((0, "noise", "parameters", "stretch"), 2, reasons.NOISE),
        ((0, "noise", "parameters", "sigma"), 0.6, reasons.PROBE),
        ((0, "norm"), 3, reasons.MALFORMED),
        ((1, "prediction"), 0, reasons.OTHER_CLASS),
        ((1, "prediction"), None, reasons.MALFORMED),
        ((1, "radius"), "inf", FALSE),
        ((1, "radius"), -1, reasons.MALFORMED),
        ((1, "radius"), math.nan, reasons.MALFORMED),
        ((1, "evidence"), None, reasons.NO_COUNTS),
        ((1, "evidence"), {"name": "map", "parameters": {}}, reasons.KIND),
        ((1, "evidence", "dim"), 1, reasons.MALFORMED),
        (SEEN, {"low": 0.9, "high": 1, "error": 0, "alpha": 0}, reasons.NO_COUNTS),
        ((*SEEN, "rival"), 3, reasons.KIND),
        ((*SEEN, "hits"), 4201, FALSE),
        ((*SEEN, "hits"), 0, FALSE),
        ((*SEEN, "hits"), 5001, reasons.MALFORMED),
        ((*SEEN, "n"), 10**30, reasons.TOO_LARGE),
        ((*SEEN, "two_sided"), True, FALSE),
    ],
)
def test_each_change_has_its_verdict(path, value, verdict):
    assert unproved(*changed(sample("classical"), path, value)) == verdict


def test_the_rows_alpha_stands_in_for_the_headers():
    header, row = sample("designed")
    assert unproved(header | {"alpha": None}, row | {"alpha": 0.00095}) == reasons.RISK


def test_an_abstention_claims_nothing_but_a_prediction_does():
    header, row = changed(sample("classical"), (*SEEN, "hits"), 2500)
    assert unproved(header, row | {"prediction": None, "radius": 0}) is None
    assert unproved(header, row | {"radius": 0}) == FALSE


@pytest.mark.parametrize("name", ["classical", "designed"])
def test_junk_anywhere_gives_a_listed_verdict(name):
    header, row = sample(name)
    lines = [{key: header[key] for key in ("noise", "norm", "alpha")}, row]
    listed = {None, *(text for key, text in vars(reasons).items() if key.isupper())}
    junk = [None, True, "x", [], [[]], {}, -1, 0, 5e-324, 1e308, 10**400, math.inf, math.nan]
    for path in list(places(lines))[1:]:
        for value in junk:
            assert unproved(*changed(lines, path, value)) in listed


def test_threads_agree_and_the_precision_is_restored(monkeypatch):
    header, row = sample("classical")
    rows = [row, row | {"radius": row["radius"] * (1 + 1e-9)}, {}] * 10
    monkeypatch.setattr(flint.ctx, "prec", 20)
    with ThreadPoolExecutor(4) as pool:
        verdicts = list(pool.map(lambda one: unproved(header, one), rows))
    assert verdicts == [None, FALSE, reasons.MALFORMED] * 10
    assert flint.ctx.prec == 20


def test_nothing_is_shared_with_the_solver():
    for path in (ROOT / "rsframe/proofs").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            for module in [node.module] if isinstance(node, ast.ImportFrom) else modules:
                outside = module.split(".")[0] in {"flint", *sys.stdlib_module_names}
                assert outside or module.startswith("rsframe.proofs"), (path, module)


def test_a_radius_from_a_wrong_binomial_limit_is_false():
    """SciPy 1.17's `betaincinv` is too high at 999 errors in this many votes."""
    header, row = certified(Gaussian(0.5), 2, 2, [counts(Gaussian(0.5), 9, 9, 0.001)])
    seen = {"hits": 10**8 - 999, "n": 10**8, "two_sided": False}
    row["evidence"]["observations"][0].update(seen)
    assert unproved(header, row | {"prediction": 1, "radius": 2.121765340091498}) == FALSE
    assert unproved(header, row | {"prediction": 1, "radius": 2.1217219}) is None
