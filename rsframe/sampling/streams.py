"""Noise in blocks of fixed size, each with its own key, so that batches cannot change it."""

import hashlib
import secrets
from collections.abc import Iterator
from typing import TypeAlias

from rsframe.models.backend import Backend
from rsframe.numerics.arrays import Array
from rsframe.numerics.validation import whole
from rsframe.smoothing.noise import Noise

Seed: TypeAlias = int | tuple[int, ...] | None
"""`S`, `(S, index)` for that row of a run, or `None` for fresh randomness."""


def fixed_seed(seed: Seed) -> tuple[int, ...]:
    """The seed as `(S, index, …)`. A plain `S` is `(S, 0)`, and `None` is a fresh one."""
    numbers = _flat(seed)
    return (*numbers, 0) if len(numbers) == 1 else numbers


def _flat(seed: Seed) -> tuple[int, ...]:
    """A certifier may pass on `(seed, step)`, whatever seed it was given."""
    if isinstance(seed, tuple):
        return tuple(number for part in seed for number in _flat(part))
    return (secrets.randbits(63) if seed is None else whole("seed", seed, 0),)


def stream_key(seed: tuple[int, ...], stage: str, block: int) -> int:
    digest = hashlib.blake2b(repr((seed, stage, block)).encode(), digest_size=16).digest()
    return int.from_bytes(digest, "little")


def noise_sample(
    noise: Noise,
    backend: Backend,
    seed: tuple[int, ...],
    stage: str,
    rows: int,
    dim: int,
    block: int = 0,
) -> Array:
    """The block of that number within a stage, with so many rows of noise."""
    z = noise.sample(backend.stream(stream_key(seed, stage, block)), rows, dim)
    shape, dtype = tuple(getattr(z, "shape", ())), getattr(z, "dtype", type(z))
    if shape != (rows, dim) or dtype not in (backend.xp.float32, backend.xp.float64):
        raise ValueError(
            f"{type(noise).__name__}.sample must give a ({rows}, {dim}) array of float32 or "
            f"float64 from stream.xp, not {shape} of {dtype}"
        )
    return z


def regrouped(backend: Backend, blocks: Iterator[Array], batch: int) -> Iterator[Array]:
    """The same rows in chunks that hold whole batches, but for the last."""
    held: list[Array] = []
    for block in blocks:
        held.append(block)
        count = sum(map(len, held))
        if count >= batch:
            rows = held[0] if len(held) == 1 else backend.xp.concat(held)
            whole_batches = count - count % batch
            held = [rows[whole_batches:]] if whole_batches < count else []
            yield rows[:whole_batches]
    if held:
        yield backend.xp.concat(held)
