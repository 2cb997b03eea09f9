"""The cover's radius under each camera, as a share of the smallest change that an attack finds."""

import argparse

import numpy as np

import rsframe as rs
from rsframe_gaussian import Gaussian

parser = argparse.ArgumentParser(description=__doc__)
for flag in ("--model", "--weights", "--data"):
    parser.add_argument(flag, required=True)
parser.add_argument("cameras", nargs="+", help="such as rotation=10,zoom=0.05")
parser.add_argument("--sigma", type=float, default=0.5)
parser.add_argument("--inputs", type=int, default=6)
parser.add_argument("--n", type=int, default=100_000)
flags = parser.parse_args()

h, data = rs.load_model(flags.model, weights=flags.weights), rs.load_data(flags.data)
noise = Gaussian(flags.sigma)
print(
    "| Camera | Attacks that succeed | Radius ÷ attack, median | Least, most |\n|---|---|---|---|"
)
for sizes in flags.cameras:
    camera, shares = rs.load_threat(f"camera:{sizes}"), []
    cover = rs.certifier_for(h, noise, threat=camera, n=flags.n)
    for index in range(flags.inputs):
        x = data[index][0]
        if change := rs.attack(h, noise, x, threat=camera, steps=30, n=4000, seed=index):
            shares.append(cover.certify(h, x, seed=index).radius / change.upper_limit)
    least, median, most = np.quantile(shares or [np.nan], [0, 0.5, 1])
    print(f"| {sizes} | {len(shares)} of {flags.inputs} | {median:.2f} | {least:.2f}, {most:.2f} |")
