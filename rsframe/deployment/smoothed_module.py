"""The smoothed classifier as a differentiable torch module."""

import math

import torch

from rsframe.errors import NotDifferentiable
from rsframe.models.classifier import BaseClassifier, answer, within
from rsframe.models.torch.classifier import TorchClassifier
from rsframe.numerics.validation import require
from rsframe.sampling.backends import get_backend
from rsframe.sampling.perturbation import Perturbation
from rsframe.sampling.streams import Seed, fixed_seed, stream_key
from rsframe.smoothing.noise import Noise
from rsframe.smoothing.threat import Threat


class SmoothedModule(torch.nn.Module):
    """The log of the base model's mean probabilities over `n` noisy copies of each input.

    **It certifies nothing.** It is a soft stand-in for the vote, to take gradients of, and it never
    abstains. An input that fools it has fooled the smoothed classifier only if `predict` agrees.
    """

    def __init__(
        self, h: BaseClassifier, noise: Noise, threat: Threat | None, n: int, seed: Seed
    ) -> None:
        super().__init__()
        self.h, self.noise, self.threat, self.n, self.seed = h, noise, threat, n, seed
        # Attack libraries find the device from the parameters.
        models = [one.model for _, one in within(h) if isinstance(one, TorchClassifier)]
        if not models:
            raise NotDifferentiable("as_module needs a torch model")
        self.models = torch.nn.ModuleList(models)
        self.training = False

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        usable = batch.ndim >= 2 and batch.is_floating_point()
        require(usable, "the batch", "hold floats, with one row per input", batch.shape)
        fresh = self.seed is None
        seed = fixed_seed(int(torch.randint(2**62, (), device="cpu")) if fresh else self.seed)
        backend = get_backend(self.h.home if self.h.home.startswith("torch") else "torch:cpu")
        copies = backend.asarray(batch).repeat_interleave(self.n, dim=0)
        perturbation = Perturbation(self.noise, self.threat, tuple(batch.shape[1:]))
        noisy = perturbation.noisy(backend, copies, seed, "module", len(copies))
        tracking = torch.is_grad_enabled()
        with self.h.session(stream_key(seed, "module", -1)):
            size = self.h.batch_size(noisy[[0, -1]].detach())
            with torch.set_grad_enabled(tracking):
                parts = [answer(self.h, part) for part in noisy.split(size)]
        for part in parts:
            scores = isinstance(part, torch.Tensor) and part.ndim == 2
            if not scores or (noisy.requires_grad and not part.requires_grad):
                raise NotDifferentiable("as_module needs a model whose scores have gradients")
        logs = _log_probabilities(torch.cat(parts)).reshape(len(batch), self.n, -1)
        return (logs.logsumexp(1) - math.log(self.n)).to(batch.device)


def _log_probabilities(scores: torch.Tensor) -> torch.Tensor:
    """From logits, or from probabilities. The floor keeps gradients finite at masked classes."""
    scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
    if bool((scores >= 0).all() and ((scores.sum(1) - 1).abs() < 1e-2).all()):
        return scores.clamp(min=1e-30).log()
    return scores.clamp(min=-1e30).log_softmax(1)
