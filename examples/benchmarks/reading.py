"""Time `train` and a run on a folder of photographs, and on the same pixels as an array."""

import sys
import time
import warnings
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

import rsframe as rs
from rsframe_gaussian import Gaussian
from timing import spread

NOISE = Gaussian(0.25)


def network() -> nn.Module:
    torch.manual_seed(0)
    model = nn.Sequential()
    for inputs, outputs in ((3, 16), (16, 32), (32, 64)):
        model += nn.Sequential(nn.Conv2d(inputs, outputs, 3, 2), nn.ReLU())
    return model + nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10))


def train(data: Any) -> None:
    rs.train(network(), data, NOISE, epochs=10, batch=32, progress=False)


def certify(data: Any) -> None:
    rs.run(rs.NC(NOISE, n=100), rs.TorchClassifier(network()), data, sample=40, progress=False)


def main(folder: str, rounds: int = 3) -> None:
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", rs.SmoothingWarning)  # The network is untrained.
    pictures = partial(rs.load_data, folder, resize=72, crop=64)
    arrays = tuple(map(np.array, zip(*pictures(), strict=True)))
    jobs = {"`train`, 10 epochs": train, "`certify`, 40 inputs, `n` = 100": certify}
    print("| Seconds of processor time | Folder | Array |\n|---|---|---|")
    for name, job in jobs.items():
        seconds = np.zeros((rounds + 1, 2))
        for turn, kind in np.ndindex(seconds.shape):
            start = time.process_time()
            job(arrays if kind else pictures())
            seconds[turn, kind] = time.process_time() - start
        # The first round also imports and warms up.
        print(f"| {name} | {' | '.join(spread(one, '.1f') for one in seconds[1:].T)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
