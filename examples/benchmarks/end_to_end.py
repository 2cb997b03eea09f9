"""Seconds for a table and for a whole curve on the CPU, beside Cohen's loop. For ten classes."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

import rsframe as rs
from rsframe_gaussian import Gaussian
from timing import plain, spread

parser = argparse.ArgumentParser(description=__doc__)
for flag in ("--model", "--weights", "--data"):
    parser.add_argument(flag, required=True)
parser.add_argument("--inputs", type=int, default=100)
parser.add_argument("--n", type=int, default=100_000)
parser.add_argument("--repeats", type=int, default=3)
flags = parser.parse_args()

h: Any = rs.load_model(flags.model, weights=flags.weights, device="cpu")
data, noise, radii = rs.load_data(flags.data), Gaussian(0.5), [0.25, 0.5, 0.75, 1]
runs: dict[str, rs.Run] = {}


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def loop(size: int) -> float:
    """The loop does the same work at every input, so it is timed at one."""
    x = torch.as_tensor(data[0][0])
    return int(flags.inputs) * seconds(partial(plain, h.model.eval(), x, flags.n + 100, size))


def ours(name: str, **options: Any) -> float:
    certifier, start = rs.NC(noise, n=flags.n, **options), time.perf_counter()
    runs[name] = rs.run(
        certifier, h, data, max=flags.inputs, only_correct=True, seed=0, progress=False
    )
    return time.perf_counter() - start


jobs: dict[str, Callable[[], float]] = {
    "Cohen's loop, batch 1,000": partial(loop, 1000),
    "Cohen's loop, best batch": lambda: min(map(loop, (25, 100, 500))),
    "four radii": partial(ours, "four radii", stop_at=radii),
    "whole curve": partial(ours, "whole curve", tolerance=0.025),
}
rounds = np.array([[job() for job in jobs.values()] for _ in range(flags.repeats)])
print(f"| {' | '.join(jobs)} |\n|---|---|---|---|")
print("|", *(f"{spread(column, ',.0f')} |" for column in rounds.T))
print(rs.report({name: [run] for name, run in runs.items()}, radii=radii))
