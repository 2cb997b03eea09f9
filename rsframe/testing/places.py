"""Hold the bound of a noise that replaces places against classifiers."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from rsframe.numerics.arrays import Floats
from rsframe.smoothing.noise import Noise
from rsframe.testing.common import expect, limits

_COUNTS = (1, 2, 5, 20, 100)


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
