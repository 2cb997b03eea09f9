"""Untrained networks of three sizes, for timing."""

import torch
from torch import nn

from rsframe.demo.network import fashion_mlp


def _convolution(inputs: int, outputs: int, stride: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)]


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        layers = *_convolution(inputs, outputs, stride), nn.ReLU(), *_convolution(outputs, outputs)
        self.branch = nn.Sequential(*layers)
        self.shortcut = (
            nn.Conv2d(inputs, outputs, 1, 2, bias=False) if stride > 1 else nn.Identity()
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return nn.functional.relu(self.branch(x) + self.shortcut(x))


def resnet20() -> nn.Module:
    model, width = nn.Sequential(*_convolution(3, 16), nn.ReLU()), 16
    for stage in (16, 32, 64):
        for _ in range(3):
            model.append(Residual(width, stage))
            width = stage
    return model + nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 10))


def lenet() -> nn.Module:
    model = nn.Sequential()
    for inputs, outputs in ((1, 32), (32, 64)):
        model += nn.Sequential(nn.Conv2d(inputs, outputs, 3), nn.ReLU(), nn.MaxPool2d(2))
    return model + nn.Sequential(nn.Flatten(), nn.Linear(64 * 5 * 5, 10))


NETWORKS = {  # The maker, the shape of an input, and the queries to time on a CPU.
    "ResNet-20": (resnet20, (3, 32, 32), 2000),
    "LeNet": (lenet, (1, 28, 28), 10_000),
    "MLP": (fashion_mlp, (1, 28, 28), 200_000),
}
