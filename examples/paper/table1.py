"""Table 1: ζ for three models trained under uniform balls of sigma 0.25, 0.5 and 0.75."""

import argparse

import rsframe as rs
from rsframe_uniform import UniformBall

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", required=True, help="file.py:name")
parser.add_argument("--weights", required=True, nargs=3, help="in the order of sigma")
parser.add_argument("--data", required=True)
parser.add_argument("--inputs", type=int, default=200)
parser.add_argument("--n", type=int, default=2000)
flags = parser.parse_args()

data = rs.load_data(flags.data)
pairs = [data[index] for index in range(min(flags.inputs, len(data)))]
print("| sigma | Paper | Raw | Significant | Raw, with no widening | Correct inputs |")
print("|---|---|---|---|---|---|")
for sigma, paper, weights in zip((0.25, 0.5, 0.75), (40.9, 41.9, 41.3), flags.weights, strict=True):
    h, noise = rs.load_model(flags.model, weights=weights), UniformBall(sigma=sigma)
    found = rs.zeta(h, pairs, noise, UniformBall(sigma=sigma + 0.05), n=flags.n, seed=0)
    control = rs.zeta(h, pairs, noise, noise, n=flags.n, seed=0)
    shares = " | ".join(
        f"{share or 0:.1%}" for share in (found.raw, found.significant, control.raw)
    )
    print(f"| {sigma:.2f} / {sigma + 0.05:.2f} | {paper}% | {shares} | {found.correct} |")
