"""Seconds to turn evidence into a radius, with no sampling."""

import argparse
import statistics
import time

import numpy as np

import rsframe as rs
from rsframe_cone import Cone, ConePrior
from rsframe_gaussian import GeneralizedGaussian
from rsframe_uniform import UniformBall

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--cases", type=int, default=9)
parser.add_argument("--priors", action=argparse.BooleanOptionalAction, default=True)
flags = parser.parse_args()


def show(name: str, certifier: rs.NC | rs.NCP, cases: list[rs.Evidence]) -> None:
    times = []
    for evidence in cases:
        start = time.process_time()
        certifier.from_evidence(evidence)
        times.append(time.process_time() - start)
    print(f"| {name} | {statistics.median(times):.3f} | {max(times):.3f} |", flush=True)


def counted(dim: int, shares: dict[rs.Noise, float]) -> rs.Evidence:
    seen = [
        rs.Observation.from_counts(q, round(p * 50_000), 50_000, 3e-4) for q, p in shares.items()
    ]
    return rs.Evidence(dim, seen)


print("| Evidence | Median seconds | Longest |\n|---|---|---|")
for dim in (784, 3072, 150_528):
    noise = GeneralizedGaussian(1.0, dim // 2 - 6)
    errors = np.geomspace(0.001, 0.3, flags.cases)
    cases = [
        counted(dim, {noise: 1 - e, rs.Truncated(noise, 0.5 + e): 1 - 0.7 * e}) for e in errors
    ]
    show(f"NC, generalized Gaussian and a truncation, d = {dim:,}", rs.NC(noise), cases)

balls = [UniformBall(radius=radius) for radius in (1.0, 1.5, 3.0)]
cones = [Cone(theta, 0.3) for theta in (0.9, 1.1, 1.3)]
cases = [counted(10, {q: cone.probability(q, np.zeros(10)) for q in balls}) for cone in cones]
for free, offset in (("angle and tip", (0.0, 0.0)), ("angle, tip and offset", (0.0, 0.5))):
    prior = ConePrior(apex=(0, 1), offset=offset)
    if flags.priors:
        show(f"NCP, three balls, d = 10, {free} unknown", rs.NCP(balls[0], prior), cases)
