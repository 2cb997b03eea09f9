"""Hold a threat against what a certificate assumes of it."""

from collections.abc import Sequence

import numpy as np

from rsframe.models.checks import checked_input
from rsframe.numerics.arrays import Array, Floats, on_host
from rsframe.sampling.backends import get_backend
from rsframe.sampling.perturbation import composition_fault
from rsframe.smoothing.threat import Distortion, Span, Threat, checked_threat
from rsframe.specs.description import describe, rebuild
from rsframe.testing.common import BACKENDS, blamed_on, expect

_ROWS = 16
_BOXES, _MOST_NUMBERS = 48, 2**20
_ROUNDING = 1e-9  # Of the largest coordinate.


def check_threat(
    threat: Threat,
    x: Array,
    *,
    sigma: float = 1.0,
    backends: Sequence[str] | None = None,
    seed: int = 0,
) -> None:
    """Check around the input `x`, with shifts of about `sigma`, that the threat composes.

    Of a `Distortion`, check instead that its results lie within its enclosures. Also check that it
    treats each row alone, on the `backends` alike, and comes back from a run file. Those are by
    default NumPy and torch, but for a distortion NumPy alone, which is all that certifying uses.
    Choose an `x` with fine detail, since a flat one hides the errors of interpolation.
    """
    with blamed_on(threat):
        checked_threat(threat)
        stored = rebuild(describe(threat), "threats", [type(threat)])
        expect(stored == threat, "it must be equal to the threat that its fields make")
        point, rng = checked_input(x).astype(float), np.random.default_rng(seed)
        shifts = sigma * rng.normal(size=(_ROWS, threat.dimension(point.shape)))
        if isinstance(threat, Distortion):
            shifts = shifts.clip(-threat.limit, threat.limit)
            _check_enclosure(threat, point, sigma, rng)
            backends = backends or BACKENDS[:1]
        backends = backends or BACKENDS
        batch = point * rng.uniform(0.5, 1, size=(_ROWS, *point.shape))

        def applied(rows: Floats, by: Floats, name: str = backends[0]) -> Floats:
            given = [get_backend(name).asarray(one.copy()) for one in (rows, by)]
            before = [on_host(one).copy() for one in given]
            result = on_host(threat.apply(*given))
            expect(result.shape == rows.shape, f"apply gives the shape {result.shape} on {name}")
            unchanged = all(map(np.array_equal, map(on_host, given), before))
            expect(unchanged, "apply must not change its arguments")
            return result

        first = applied(batch, shifts)
        expect(np.all(np.isfinite(first)), "apply gives NaN or inf")
        alone = [applied(batch[k : k + 1], shifts[k : k + 1]) for k in range(_ROWS)]
        variations = {
            "when asked again": applied(batch, shifts),
            "when each row is asked alone": np.concatenate(alone),
            **{f"on {name}": applied(batch, shifts, name) for name in backends[1:]},
        }
        for how, other in variations.items():
            same = np.allclose(first, other, 0, 1e-5 * np.abs(first).max())
            expect(same, f"the result of apply changes {how}")
        if threat.composes and threat.holds_noise:
            fault = composition_fault(threat, point, shifts)
            expect(not fault, fault or "")
        if isinstance(threat, Span):
            lengths = np.linalg.norm((first - batch).reshape(_ROWS, -1), axis=1)
            same = np.allclose(lengths, np.linalg.norm(shifts, axis=1))
            expect(same, "a shift must move the input by its own length")


def _check_enclosure(threat: Distortion, x: Floats, sigma: float, rng: np.random.Generator) -> None:
    """On boxes of many widths, near 0 and out to the limit, at their corners and within."""
    farthest, count = min(threat.limit, 64 * max(sigma, 1)), threat.dimension(x.shape)
    middles = rng.uniform(-1, 1, (_BOXES, count)) * rng.choice([0, sigma, farthest], (_BOXES, 1))
    halves = np.geomspace(1e-4 * min(sigma, farthest), 2 * farthest, _BOXES)[:, None]
    low, high = (
        (middles + way * halves * rng.random(middles.shape)).clip(-farthest, farthest)
        for way in (-1, 1)
    )
    below, above = threat.enclose(x.copy(), low.copy(), high.copy())
    shape = (_BOXES, *x.shape)
    expect(np.shape(below) == np.shape(above) == shape, f"enclose must give two arrays of {shape}")
    points = int(np.clip(_MOST_NUMBERS // _BOXES // x.size, 4, 4096))
    for box in range(_BOXES):
        shares = rng.random((points, count))
        shares[::2] = shares[::2].round()
        shares[0], shares[2] = 0, 1
        shifts = (low[box] + shares * (high - low)[box]).clip(low[box], high[box])
        results = on_host(threat.apply(np.repeat(x[None], points, 0), shifts))
        expect(np.all(np.isfinite(results)), "apply gives NaN or inf")
        past = (
            np.maximum(below[box] - results, results - above[box]).reshape(points, -1).max(axis=1)
        )
        expect(
            past.max() <= _ROUNDING * np.abs(results).max(),
            f"the enclosure of the box from {low[box]} to {high[box]} is too narrow: the result at "
            f"{shifts[past.argmax()]} lies {past.max():.2g} outside it",
        )
        alone = threat.enclose(x, low[box : box + 1], high[box : box + 1])
        same = np.allclose(np.concatenate(alone), [below[box], above[box]], 1e-9, 1e-12)
        expect(same, "the result of enclose changes when each box is asked alone")
