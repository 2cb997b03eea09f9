"""Inputs per processor second of `predict_batch`, against a loop over `predict`."""

import argparse
import time
from collections.abc import Callable

import numpy as np

import rsframe as rs
from rsframe_gaussian import Gaussian

parser = argparse.ArgumentParser(description=__doc__)
for flag in ("--model", "--weights", "--data"):
    parser.add_argument(flag, required=True)
parser.add_argument("--sigma", type=float, default=0.5)
parser.add_argument("--inputs", type=int, default=1000)
flags = parser.parse_args()

smoothed = rs.Smoothed(rs.load_model(flags.model, weights=flags.weights), Gaussian(flags.sigma))
data = rs.load_data(flags.data)
xs, ys = zip(*(data[index] for index in range(flags.inputs)), strict=True)
ways: dict[str, Callable[[], list[int | None]]] = {
    "loop over predict": lambda: [smoothed.predict(x, seed=k) for k, x in enumerate(xs)],
    "predict_batch": lambda: smoothed.predict_batch(xs, seed=0),
}
print("| | Inputs per second | Accuracy (%) | Abstentions (%) |\n|---|---|---|---|")
for name, way in ways.items():
    seconds = []
    for _ in range(3):
        start, labels = time.process_time(), way()
        seconds.append(time.process_time() - start)
    right, none = (
        np.mean(np.array(labels, object) == ys),
        np.mean([label is None for label in labels]),
    )
    print(f"| {name} | {len(xs) / min(seconds):,.0f} | {100 * right:.1f} | {100 * none:.1f} |")
print(
    f"Queries per input: {np.mean([one.queries for one in smoothed.predictions(xs, seed=0)]):.0f}"
)
