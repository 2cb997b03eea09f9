"""The demo's network."""

import torch

__all__ = ["fashion_mlp"]


def fashion_mlp(hidden: int = 128) -> torch.nn.Module:
    """Logits of ten classes from a 28×28 image in [0, 1], through one hidden layer."""
    layers = torch.nn.Linear(28 * 28, hidden), torch.nn.ReLU(), torch.nn.Linear(hidden, 10)
    return torch.nn.Sequential(torch.nn.Flatten(), *layers)
