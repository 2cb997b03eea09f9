"""Where noise meets the input."""

import math
from collections.abc import Iterator
from itertools import repeat
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from rsframe.models.backend import Backend
from rsframe.models.checks import not_floats
from rsframe.numerics.arrays import Array, on_host
from rsframe.numerics.limits import size_under_a_threat
from rsframe.numerics.validation import require, whole
from rsframe.sampling.streams import noise_sample, regrouped
from rsframe.smoothing.noise import Noise
from rsframe.smoothing.threat import Shape, Span, Threat, noise_space

_COMPOSITION_ERROR = 1e-5  # Of a coordinate's move. It allows for a transform in float32.


class Drawn(NamedTuple):
    """Rows of noise in the space of shifts and, under a `Span`, for the rest of the input."""

    shifts: Array
    rest: Array = None


@attrs.frozen
class Perturbation:
    """Smoothing by `noise` under `threat`, of inputs with that `shape`.

    Attributes:
        prepared_shape: that of an input once the noise has prepared it.
        dim: the dimension of the noise. With no threat, that is the size of the noise's draws.
    """

    noise: Noise
    threat: Threat | None = attrs.field(converter=noise_space)
    shape: Shape
    prepared_shape: Shape = attrs.Factory(lambda self: self.shape, takes_self=True)
    dim: int = attrs.field(init=False)

    @dim.default
    def _dimension(self) -> int:
        if self.threat is None:
            return whole("the size of a draw", self.noise.draw_size(self.shape), 1)
        self.require_shifts(f"the threat ({self.threat.name})")
        self.threat.check(self.noise, 2)
        size_under_a_threat(self.shape)
        return whole("a threat's dimension", self.threat.dimension(self.shape), 1)

    def require_shifts(self, what: str, probe: Noise | None = None) -> None:
        """Refuse `what`, which adds a shift to the noise, if that would not shift the input."""
        for noise in (one for one in (self.noise, probe) if one and not one.additive):
            raise ValueError(f"{what} needs a noise that is added to the input, not {noise}")

    def _require_alike(self, probe: Noise) -> None:
        """The smoothing noise turns a probe's draws into queries, so both must mean shifts."""
        if probe != self.noise:
            self.require_shifts(f"sampling {probe} in place of {self.noise}", probe)

    def rows(self, backend: Backend) -> int:
        """How many queries make a block."""
        fits = backend.block_size // max(self.dim, math.prod(self.prepared_shape), 128)
        return 1 << (max(fits, 1).bit_length() - 1)

    def sample(
        self,
        backend: Backend,
        seed: tuple[int, ...],
        stage: str,
        n: int,
        probe: Noise | None = None,
    ) -> Drawn:
        """A few rows as one block of their own. A `probe` replaces the noise among the shifts."""
        self._require_alike(probe or self.noise)
        shifts = noise_sample(probe or self.noise, backend, seed, stage, n, self.dim)
        if not isinstance(self.threat, Span):
            return Drawn(shifts)
        size = math.prod(self.shape)
        return Drawn(shifts, noise_sample(self.noise, backend, seed, f"{stage}\0rest", n, size))

    def chunks(
        self,
        backend: Backend,
        seed: tuple[int, ...],
        stage: str,
        span: range,
        probe: Noise,
        batch: int,
    ) -> Iterator[Drawn]:
        """The rows in `span` of a stage, in chunks that hold whole batches.

        `span` starts with a block. The last block is the start of a whole one, so a larger budget
        only adds rows.
        """
        self._require_alike(probe)
        rows = self.rows(backend)

        def drawn(noise: Noise, name: str, dim: int) -> Iterator[Array]:
            blocks = (
                noise_sample(noise, backend, seed, name, rows, dim, k // rows)[: span.stop - k]
                for k in span[::rows]
            )
            return regrouped(backend, blocks, batch)

        rest: Iterator[Array] = repeat(None)
        if isinstance(self.threat, Span):
            rest = drawn(self.noise, f"{stage}\0rest", math.prod(self.shape))
        return map(Drawn, drawn(probe, stage, self.dim), rest)

    def apply(self, backend: Backend, x: Array, drawn: Drawn) -> Array:
        """The queries, from one input `x` or from one for each row of noise."""
        xp, (shifts, rest), shape = backend.xp, drawn, (len(drawn.shifts), *self.shape)
        if self.threat is None:
            # A noise may have prepared `x`, which keeps its axes but not their lengths.
            batch = xp.broadcast_to(x, (len(shifts), *x.shape[-len(self.shape) :]))
            with backend.full_precision():
                return self.noise.queries(batch, shifts)
        if not xp.isdtype(x.dtype, "real floating"):
            raise not_floats("integers")
        with backend.full_precision() as least, np.errstate(all="ignore"):
            dtype = xp.result_type(shifts.dtype, x.dtype, least)
            shifts, x = (xp.astype(one, dtype, copy=False) for one in (shifts, x))
            if isinstance(self.threat, Span):
                rest = xp.astype(rest, dtype, copy=False)
                return self.threat.replaced(rest, shifts, self.shape).reshape(shape) + x
            result = self.threat.apply(xp.broadcast_to(x, shape), shifts)
        found, name = tuple(getattr(result, "shape", ())), f"{type(self.threat).__name__}.apply"
        require(found == shape, name, f"give a batch of the shape {shape}", found)
        return result

    def with_far_rows(self, backend: Backend, x: Array, drawn: Drawn, stretches: Array) -> Array:
        """`apply`, and then the first rows again, with their noise times each of `stretches`."""
        xp = backend.xp

        def extended(z: Array) -> Array:
            factors = xp.astype(backend.asarray(stretches), z.dtype)
            far = z[: len(stretches)] * xp.reshape(factors, (-1, *[1] * (z.ndim - 1)))
            return xp.concat([z, far])

        if self.noise.additive:
            return self.apply(backend, x, Drawn(*(z if z is None else extended(z) for z in drawn)))
        # Such a noise has no size, so floats are stretched themselves. Ids would leave their range.
        batch = self.apply(backend, x, drawn)
        floats = xp.isdtype(batch.dtype, "real floating")
        return extended(batch) if floats else xp.concat([batch, batch[: len(stretches)]])

    def noisy(self, backend: Backend, x: Array, seed: tuple[int, ...], stage: str, n: int) -> Array:
        """`apply` to `n` fresh rows of the smoothing noise."""
        return self.apply(backend, x, self.sample(backend, seed, stage, n))


def composition_fault(
    threat: Threat, x: NDArray[Any], shifts: NDArray[Any], radius: float | None = None
) -> str | None:
    """A sentence if one shift after another is not their sum, for these rows of noise.

    With a `radius`, shifts of that length come first, which is just what a certificate relies on.
    Without, each row is followed by the next, and by a step back from far out, which shows
    clipping.
    """
    if radius is None:
        far = np.concatenate([shifts * factor for factor in (3, -3, 10, -30)])
        far = np.clip(far, -threat.limit / 2, threat.limit / 2)
        a, b = np.concatenate([shifts, far]), np.concatenate([np.roll(shifts, 1, 0), -far / 3])
    else:
        rim = shifts * (radius / np.maximum(np.linalg.norm(shifts, axis=1, keepdims=True), 1e-300))
        a, b = np.concatenate([rim, -rim]), np.concatenate([-shifts, shifts])
    start = np.broadcast_to(x.astype(float), (len(a), *x.shape))
    with np.errstate(all="ignore"):
        first = on_host(threat.apply(start, a))
        results = start, first, threat.apply(first, b), threat.apply(start, a + b)
        start, first, twice, once = (on_host(one).reshape(len(a), -1) for one in results)
        # Each coordinate is judged by its own move, so that a large one cannot hide a small one.
        moved = np.maximum(np.abs(first - start), np.abs(once - start))
        largest = np.abs(np.hstack([first, once])).max(axis=1, keepdims=True)
        rounding = 1e-6 * np.abs(start) + 100 * np.finfo(np.result_type(once, 1.0)).eps * largest
        errors = np.abs(twice - once)
        wrong = errors > _COMPOSITION_ERROR * moved + rounding
    if not wrong.any():
        return None
    return (
        f"the transform ({threat.name}) does not compose: one shift after another differs from "
        f"their sum by {errors[wrong].max():.2g}. Mend it, or set composes = False for conditional "
        "certificates"
    )
