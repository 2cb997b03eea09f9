"""Gaussian smoothing: Cohen's certificate beside rivals and first order, on the same votes."""

import argparse
import time

import numpy as np

import rsframe as rs
from rsframe_gaussian import FirstOrderNC, Gaussian

parser = argparse.ArgumentParser(description=__doc__)
for flag in ("--model", "--weights", "--data"):
    parser.add_argument(flag, required=True)
parser.add_argument("--sigma", type=float, default=0.5)
parser.add_argument("--inputs", type=int, default=100)
parser.add_argument("--n", type=int, default=100_000)
parser.add_argument("--threat", help="add a row for the map against it, such as color-cast")
flags = parser.parse_args()

h, data = rs.load_model(flags.model, weights=flags.weights), rs.load_data(flags.data)
noise, radii = Gaussian(flags.sigma), flags.sigma * np.array([0.5, 1, 1.5, 2, 3])
# Cohen's radius and that against rivals are the same in ℓ1 as in ℓ2.
certifiers: dict[str, rs.Certifier] = {
    "Cohen": rs.NC(noise, probes=(), n=flags.n),
    "rivals": rs.NC(noise, probes=(), rivals=True, n=flags.n),
    "first order and rivals, ℓ2": FirstOrderNC(noise, rivals=True, n=flags.n),
    "first order and rivals, ℓ1": FirstOrderNC(noise, rivals=True, norm=1, n=flags.n),
}
if flags.threat:
    threat = rs.load_threat(flags.threat)
    certifiers[f"the map, {flags.threat}"] = rs.MapNC(noise, threat=threat, n=flags.n)
at = ", ".join(f"{radius:g}" for radius in radii)
print(f"| Certificate | Accuracy at {at} (%) | Average radius | Ratio | Abstentions (%) | Time |")
print("|---|---|---|---|---|---|")
first = None
for name, certifier in certifiers.items():
    start = time.process_time()
    rows = rs.run(certifier, h, data, max=flags.inputs, seed=0, progress=False).rows
    found = np.array([row.radius * row.correct for row in rows])
    average, seconds = found.mean(), time.process_time() - start
    first = first or (average, seconds)
    accuracy = ", ".join(f"{100 * np.mean(found >= radius):.1f}" for radius in radii)
    abstentions = 100 * np.mean([row.prediction is None for row in rows])
    print(
        f"| {name} | {accuracy} | {average:.3f} | {average / first[0]:.3f} | {abstentions:.1f} | "
        f"{seconds / first[1]:.2f} |"
    )
