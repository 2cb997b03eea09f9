"""Peak resident memory against the budget and the number of inputs, each in a fresh process."""

import argparse
import multiprocessing
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor

import torch
from torch import nn

import rsframe as rs
from rsframe_uniform import UniformBall


def peak(side: int, n: int, inputs: int) -> float:
    """In MiB. One input stands for all, so that the data itself does not grow."""
    layers = (
        nn.Conv2d(3, 8, 4, 4),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(2),
        nn.Flatten(),
        nn.Linear(32, 10),
    )
    h, x = rs.TorchClassifier(nn.Sequential(*layers)), torch.rand(3, side, side)
    pairs = [(x, int(h(x[None])))] * inputs
    with tempfile.TemporaryDirectory() as folder:
        rs.run(rs.NC(UniformBall(sigma=0.5), n=n), h, pairs, out=f"{folder}/run", progress=False)
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    print("| Input | n | Inputs | Peak MiB |\n|---|---|---|---|")
    cases = [(32, 100_000, 1), (32, 1_000_000, 1), (32, 500, 500), (32, 500, 5000)]
    for side, n, inputs in [*cases, (224, 10_000, 1), (224, 100_000, 1)]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            size = pool.submit(peak, side, n, inputs).result()
        print(f"| 3×{side}×{side} | {n:,} | {inputs:,} | {size:.0f} |", flush=True)
