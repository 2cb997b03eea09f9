"""Hold a noise's sampler against its profile, and its bound against classifiers."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from rsframe.numerics.arrays import Floats
from rsframe.numerics.quadrature import gauss_panels
from rsframe.numerics.radial_law import RadialLaw
from rsframe.numerics.sphere import sphere_cap
from rsframe.sampling.backends import get_backend
from rsframe.sampling.streams import noise_sample
from rsframe.smoothing.noise import Noise, RadialNoise, checked_noise
from rsframe.testing.common import BACKENDS, LEVEL, blamed_on, expect, limits, unit

Score = Callable[[Floats], Floats]
_COUNTS = (1, 2, 5, 20, 100)


def check_noise(
    noise: Noise,
    *,
    dims: Sequence[int] = (2, 10, 784),
    shape: tuple[int, ...] | None = None,
    backends: Sequence[str] = BACKENDS,
    draws: int = 200_000,
    seed: int = 0,
) -> None:
    """Check that every backend draws the stated law, and that no classifier tried beats the bound.

    A dimension is passed over if `log_profile` refuses it with `ValueError`, or if both `sample`
    and `worst_case` do. A noise for inputs that are not flat, such as images, is given their
    `shape` in place of `dims`. Fewer `draws` are quicker, and see less.
    """
    with blamed_on(noise):
        checked_noise("noise", noise)
        if shape is not None:
            dims = [noise.draw_size(shape)]
        usable = [dim for dim in dims if _takes(noise, dim)]
        expect(usable, f"it refuses all of the dimensions {dims}; give dims=")
    for dim in usable:
        with blamed_on(f"{noise} in dimension {dim}"):
            n = int(np.clip(3e6 // math.prod(shape or [dim]), 200, max(draws, 200)))
            samples = {name: _drawn(noise, name, n, dim, seed) for name in backends}
            first = samples[backends[0]]
            for name, z in samples.items():
                _check_law(noise, name, z)
                if z is not first:
                    _check_alike(first, z, f"{backends[0]} and {name}")
            if 0 in noise.norms:
                check_places(noise, shape or (dim,), first, np.random.default_rng(seed))
            elif noise.norms and (
                not isinstance(noise, RadialNoise) or noise.law(dim).non_increasing
            ):
                _check_bound(noise, first, np.random.default_rng(seed))


def _takes(noise: Noise, dim: int) -> bool:
    if isinstance(noise, RadialNoise):
        return _answers(noise.log_profile, np.ones(1), dim)
    draws = _answers(noise.sample, get_backend("numpy").stream(0), 2, dim)
    return draws or any(_answers(noise.worst_case, 0.9, 1.0, dim, m) for m in (0, 1, 2, math.inf))


def _answers(method: Callable[..., object], *arguments: object) -> bool:
    try:
        method(*arguments)
    except ValueError:
        return False
    return True


def _drawn(noise: Noise, name: str, n: int, dim: int, seed: int) -> Floats:
    backend = get_backend(name)

    def draw(stage: str, rows: int) -> Floats:
        z = noise_sample(noise, backend, (seed,), f"{name}/{stage}", rows, dim)
        return backend.to_numpy(z).astype(float)

    z, few = draw("main", n), draw("a", 64)
    expect(np.all(np.isfinite(z)), f"sample draws NaN or inf on {name}")
    expect(np.array_equal(few, draw("a", 64)), "sample must take all its randomness from stream")
    expect(not np.array_equal(few, draw("b", 64)), "sample gives the same numbers for any stream")
    # A number drawn once per batch ties its rows together, and sets that batch apart.
    others = np.concatenate([draw(str(k), n // 50) for k in range(10)])
    _check_alike(z, others, "different batches, whose rows must be independent")
    return z


def _views(z: Floats) -> dict[str, Floats]:
    dim = z.shape[1]
    views = {"length": np.linalg.norm(z, axis=1), "first coordinate": z[:, 0]}
    views |= {"last coordinate": z[:, -1], "diagonal": z.sum(axis=1) / math.sqrt(dim)}
    return views


def _check_alike(one: Floats, other: Floats, names: str) -> None:
    for (what, a), b in zip(_views(one).items(), _views(other).values(), strict=True):
        same = stats.ks_2samp(a, b, method="asymp").pvalue > LEVEL
        expect(same, f"the {what} has different laws on {names}")


def _check_law(noise: Noise, name: str, z: Floats) -> None:
    dim, views = z.shape[1], _views(z)

    def uniform(shares: Floats) -> bool:
        return bool(stats.kstest(shares, "uniform").pvalue > LEVEL)

    if (half := noise.box_radius()) is not None:
        fills = uniform((z[:, 0] / half + 1) / 2) and uniform((np.abs(z).max(axis=1) / half) ** dim)
        expect(fills, f"on {name}, sample is not uniform on the cube of box_radius")
    if noise.coordinate_density(np.zeros(1)) is not None:
        _check_coordinates(noise, name, z)
    if not isinstance(noise, RadialNoise):
        return
    length = views.pop("length")
    with np.errstate(all="ignore"):
        law = RadialLaw.of_profile(
            lambda t: np.reshape(noise.log_profile(t.ravel(), dim), t.shape), dim, noise.breaks(dim)
        )
    expect(
        uniform(law.cdf(length)),
        f"on {name}, the lengths drawn (median {np.median(length):.5g}) do not follow log_profile "
        f"(median {float(law.quantile(0.5)):.5g})",
    )
    shares = np.array([0.01, 0.5, 0.99])
    agree = np.allclose(law.cdf(noise.law(dim).quantile(shares)), shares, 0, 1e-5)
    expect(agree, "ball_radius disagrees with log_profile")
    for what, values in views.items() if dim > 1 else ():
        even = uniform(sphere_cap(values / length, dim))
        expect(even, f"on {name}, the directions drawn are uneven along the {what}")


def _check_coordinates(noise: Noise, name: str, z: Floats) -> None:
    values = z.ravel()[:200_000]
    edges = np.quantile(values[::2], np.linspace(0.001, 0.999, 13))
    t, weights = gauss_panels(np.linspace(edges[:-1], edges[1:], 21, axis=1), 4)
    masses = (np.asarray(noise.coordinate_density(t.ravel())).reshape(t.shape) * weights).sum(1)
    for count, mass in zip(np.histogram(values[1::2], edges)[0], masses, strict=True):
        low, high = limits(count, len(values[1::2]))
        expect(low <= mass <= high, f"on {name}, sample does not follow coordinate_density")
    if z.shape[1] > 1:
        apart = stats.spearmanr(np.abs(z[:, 0]), np.abs(z[:, -1])).pvalue > LEVEL
        expect(apart, f"on {name}, the coordinates are not independent, as coordinate_density says")


def _scores(shift: Floats) -> Iterator[tuple[str, Score]]:
    """Each is small where the noise is likelier than its shift, for some family of noises."""

    def gap(z: Floats) -> Floats:
        # It is flat in places, where a slight tilt keeps rounding from deciding the class.
        return np.asarray(np.sum(np.abs(z) - np.abs(z - shift), axis=1) + 1e-4 * z @ unit(shift))

    def ratio(z: Floats) -> Floats:
        return np.asarray(np.linalg.norm(z, axis=1) / np.linalg.norm(z - shift, axis=1))

    yield "a half-space", lambda z: z @ shift
    yield "a corner", lambda z: (z * np.sign(shift))[:, shift != 0].max(axis=1)
    yield "a ball around the shift", lambda z: -np.linalg.norm(z - shift, axis=1)
    yield "a cube around the shift", lambda z: -np.abs(z - shift).max(axis=1)
    yield "a ratio of distances", ratio
    yield "a difference of ℓ1 distances", gap


def _check_bound(noise: Noise, z: Floats, rng: np.random.Generator) -> None:
    n, dim = z.shape
    size = float(np.median(np.abs(z))) * 1.5
    # No certifier asks for norm 4. A noise that answers for it has probably taken it for another.
    norms = [m for m in (1, 2, math.inf, 4) if _answers(noise.worst_case, 0.9, size, dim, m)]
    expect(set(norms) - {4}, "worst_case refuses the norms 1, 2 and inf alike")
    directions = [np.eye(1, dim)[0], -np.eye(1, dim, dim - 1)[0], unit(np.ones(dim))]
    for direction in directions:
        for shift in (direction * size * factor for factor in (0.4, 1.2)):
            moved = z + shift
            for name, score in _scores(shift):
                here, there = score(z), score(moved)
                for edge in np.quantile(here[: n // 10], [0.7, 0.95, 1.0]):
                    rest = slice(n // 10, None)
                    low = limits(np.sum(here[rest] <= edge), len(here[rest]))[0]
                    high = limits(np.sum(there[rest] <= edge), len(here[rest]))[1]
                    _check_claims(noise, norms, shift, low, high, name)
    _check_shape(noise, norms, size, dim)


def _check_claims(
    noise: Noise, norms: list[float], shift: Floats, low: float, high: float, classifier: str
) -> None:
    if type(noise).worst_case is RadialNoise.worst_case:
        norms = [2]  # The framework's own quadrature, which the other norms only repeat.
    for norm in norms:
        length = float(np.linalg.norm(shift, norm))
        claim = noise.worst_case(low, length, len(shift), norm)
        expect(
            claim <= high,
            f"worst_case is too high: it promises {claim:.4f} from p = {low:.4f} after a shift of "
            f"{length:.4g} in norm {norm}, where {classifier} keeps at most {high:.4f}",
        )


def _check_shape(noise: Noise, norms: list[float], size: float, dim: int) -> None:
    for norm in norms:
        euclidean = size * np.array([0, 0.1, 0.5, 1, 2, 4])
        shifts = euclidean / dim ** max(0, 0.5 - 1 / norm)  # A diagonal shift is the longest.
        for p in (0.6, 0.9, 0.9999):
            values = np.array([noise.worst_case(p, float(s), dim, norm) for s in shifts])
            non_increasing = np.all(np.diff(values, prepend=p) <= 1e-4) and np.all(
                values <= p + 1e-9
            )
            expect(
                non_increasing,
                f"worst_case must fall from p = {p} as the shift grows, not {values}",
            )
            if isinstance(noise, RadialNoise) and dim > 1:
                exact = [RadialNoise.worst_case(noise, p, float(s), dim, 2) for s in euclidean]
                above = np.max(values - exact)
                fault = f"worst_case is {above:.2g} above what log_profile allows in norm {norm}"
                expect(above <= 3e-4, fault)


def check_places(
    noise: Noise, shape: tuple[int, ...], draws: Floats, rng: np.random.Generator
) -> None:
    """The input holds 1 everywhere until some places are changed to 2."""
    n, dim = draws.shape
    x = np.ones((n, *shape), np.int64 if len(shape) == 1 else float)
    # Three rows come first, since wrong broadcasting over all of them could exhaust the memory.
    try:
        fits = noise.draw_size(shape) == dim
        fits = fits and noise.queries(x[:3], draws[:3]).shape == x[:3].shape
    except (ValueError, IndexError):
        fits = False
    expect(fits, f"it does not take an input of the shape {shape}; give the shape= that it expects")
    before = noise.queries(x, draws)
    expect(np.all(x == 1), "apply must leave its batch as it is")
    expect((before.shape, before.dtype) == (x.shape, x.dtype), "apply must keep shape and type")
    owners = _owners(noise, x[:1], draws)
    entries = np.unique(owners, return_index=True)[1]  # One entry stands for each place.
    before = before.reshape(n, -1)[:, entries]
    # A noise that favours some places is weakest at those.
    favoured = np.argsort(-np.sum(before[: n // 10] == 1, axis=0))
    for order in (np.arange(dim), rng.permutation(dim), favoured):
        for count in (count for count in _COUNTS if count <= dim):
            changed = x + np.isin(owners, order[:count]).reshape(shape)
            after = noise.queries(changed, draws).reshape(n, -1)[:, entries]
            seen = (_classes(one[n // 10 :, order[:count]]) for one in (before, after))
            for (name, here), (_, there) in zip(*seen, strict=True):
                low, high = limits(here.sum(), len(here))[0], limits(there.sum(), len(here))[1]
                claim = noise.worst_case(low, count, dim, 0)
                expect(
                    claim <= high,
                    f"worst_case is too high: it promises {claim:.4f} from p = {low:.4f} after "
                    f"{count} changed places, where a model that {name} keeps at most {high:.4f}",
                )
    for p in (0.6, 0.9999):
        values = [noise.worst_case(p, count, dim, 0) for count in (0, *_COUNTS) if count <= dim]
        falls = np.all(np.diff(values, prepend=p) <= 1e-9)
        expect(falls, f"worst_case must fall from p = {p} as more places change, not {values}")


def _owners(noise: Noise, x: Floats, draws: Floats) -> NDArray[np.int64]:
    """The place of each entry of the flattened input, found bit by bit from what draws change."""
    places, least, most = np.arange(draws.shape[1]), draws.min(), draws.max()
    if len(places) == x.size:
        return places
    owners, plain = np.zeros(x.size, np.int64), noise.queries(x, np.full_like(draws[:1], least))
    for bit in 2 ** np.arange(len(places).bit_length()):
        owners += (
            bit * (noise.queries(x, np.where(places & bit, most, least)[None]) != plain).ravel()
        )
    found = np.array_equal(np.unique(owners), places)
    expect(found, "this check needs each draw to decide the entries of its own place alone")
    return owners


def _classes(places: NDArray[np.int64]) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    old, new = (np.sum(places == value, axis=1) for value in (1, 2))
    yield "looks out for a new value", new == 0
    yield "looks for an old value", old > 0
    yield "counts old values against new ones", old >= new
