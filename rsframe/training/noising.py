"""Noise for a training loop of the user's own."""

import torch

from rsframe.numerics.validation import require, require_type
from rsframe.sampling.backends import get_backend
from rsframe.sampling.perturbation import Perturbation
from rsframe.sampling.streams import Seed, fixed_seed
from rsframe.smoothing.noise import Noise, checked_noise
from rsframe.smoothing.threat import Threat, checked_threat
from rsframe.training.step import distorted, noise_to_train


def add_noise(
    batch: torch.Tensor, noise: Noise, *, threat: Threat | None = None, seed: Seed = None
) -> torch.Tensor:
    """A new batch with fresh noise on each input, drawn on its device as `train` draws it.

    Under a `Distortion`, each input first gets a change of its own, up to radius 1. Gradients pass
    through. With no `seed` it follows torch's own, so `torch.manual_seed` repeats it. Added noise
    gives float32 or better. Any other noise gives the shape and type of its queries.
    """
    require_type("batch", batch, torch.Tensor)
    noise, threat = noise_to_train(checked_noise("noise", noise)), checked_threat(threat)
    require(batch.ndim >= 2, "batch", "have one row per input", tuple(batch.shape))
    seed = fixed_seed(int(torch.randint(2**62, (), device="cpu")) if seed is None else seed)
    backend = get_backend(f"torch:{batch.device}" if batch.is_cuda else "torch:cpu")
    perturbation = Perturbation(noise, threat, tuple(batch.shape[1:]))
    x = backend.asarray(batch := distorted(batch, threat, seed, "add"))
    noisy: torch.Tensor = perturbation.noisy(backend, x, seed, "add", len(batch))
    if noise.additive:
        noisy = noisy.to(torch.promote_types(batch.dtype, torch.float32))
    elif noisy.dtype == x.dtype:  # The backend may have changed the batch's type.
        noisy = noisy.to(batch.dtype)
    return noisy.to(batch.device)  # After the type, since mps has no float64.
