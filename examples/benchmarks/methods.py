"""Every training method on one small network, each with as many epochs as fit in the same time."""

import argparse
import time

import numpy as np
import torch

import rsframe as rs
from rsframe_gaussian import Gaussian

METHODS = ["augment", "stability", "consistency", "smoothadv", "macer", "smoothmix"]

parser = argparse.ArgumentParser(description=__doc__)
for flag in ("--model", "--train", "--data"):
    parser.add_argument(flag, required=True)
parser.add_argument("--sigma", type=float, default=1.0)
parser.add_argument("--seconds", type=float, default=30, help="of processor time per method")
parser.add_argument("--inputs", type=int, default=500)
parser.add_argument("--n", type=int, default=10_000)
flags = parser.parse_args()

noise, train, test = Gaussian(flags.sigma), rs.load_data(flags.train), rs.load_data(flags.data)
radii = flags.sigma * np.array([0.5, 1, 1.5, 2, 2.5])


def trained(method: str, pairs: object, epochs: int) -> tuple[rs.BaseClassifier, float]:
    torch.manual_seed(0)
    h, start = rs.load_model(flags.model), time.process_time()
    rs.train(h, pairs, noise, method=method, epochs=epochs, progress=False)  # type: ignore[arg-type]
    return h, time.process_time() - start


at = ", ".join(f"{radius:g}" for radius in radii)
print(f"| Method | Epochs | Seconds | Accuracy at {at} (%) | Average radius |")
print("|---|---|---|---|---|")
tenth = [train[index] for index in range(0, len(train), 10)]
trained("augment", tenth[:8], 1)  # The first call also imports what it needs.
for method in METHODS:
    epochs = max(1, round(flags.seconds / (10 * trained(method, tenth, 1)[1])))
    h, seconds = trained(method, train, epochs)
    skip = max(1, len(test) // flags.inputs)
    cohen = rs.NC(noise, probes=(), n=flags.n)
    rows = rs.run(cohen, h, test, skip=skip, seed=0, progress=False).rows
    found = np.array([row.radius * row.correct for row in rows])
    accuracy = ", ".join(f"{100 * np.mean(found >= radius):.1f}" for radius in radii)
    print(f"| {method} | {epochs} | {seconds:.0f} | {accuracy} | {found.mean():.3f} |", flush=True)
