"""Classical against automatic probes, at equal queries and alpha: a table and a plot."""

import argparse
import sys
from pathlib import Path

import attrs
import numpy as np

import rsframe as rs
from rsframe_gaussian import Gaussian, GeneralizedGaussian
from rsframe_uniform import UniformBall

sys.path.insert(0, str(Path(__file__).parent.parent))
from dsrs import DSRS

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", required=True, help="file.py:name")
parser.add_argument("--data", required=True)
parser.add_argument("--ball", help="weights trained under the uniform ball of --sigma")
parser.add_argument("--gaussian", help="weights trained under the Gaussian of --sigma")
parser.add_argument(
    "--generalized", help="weights trained under the generalized Gaussian of sigma 1"
)
parser.add_argument("--sigma", type=float, default=0.5)
parser.add_argument("--k", type=float, default=380)
parser.add_argument("--inputs", type=int, default=200)
parser.add_argument("--n", type=int, default=100_000)
parser.add_argument("--plot")
flags = parser.parse_args()

pairs, radii = rs.load_data(flags.data), [0.25, 0.5, 0.75, 1.0]
noises: dict[str, rs.RadialNoise] = {
    "ball": UniformBall(sigma=flags.sigma),
    "gaussian": Gaussian(flags.sigma),
    "generalized": GeneralizedGaussian(1.0, flags.k),
}
plotted = []
print(
    "| Noise | Certifier | Average radius | Ratio | Accuracy at 0.25, 0.5, 0.75, 1 "
    "| Worse | Queries | Seconds |"
)
print("|---|---|---|---|---|---|---|---|")
for name, noise in noises.items():
    if not getattr(flags, name):
        continue
    h = rs.load_model(flags.model, weights=getattr(flags, name))
    certifiers: dict[str, rs.Certifier] = {"classical": rs.NC(noise, probes=(), n=flags.n)}
    certifiers["auto"] = rs.NC(noise, n=flags.n)
    if name == "generalized":
        certifiers["DSRS"] = DSRS(noise, n=flags.n)
    else:
        certifiers["auto, stop_at"] = rs.NC(noise, n=flags.n, stop_at=radii)
    found = {}
    for method, certifier in certifiers.items():
        run = rs.run(certifier, h, pairs, max=flags.inputs, seed=0, progress=False)
        own = found[method] = np.array([row.radius if row.correct else 0 for row in run.rows])
        base = found["classical"]
        cells = [f"{own.mean():.3f}", f"{own.mean() / base.mean():.3f}"]
        cells.append(", ".join(f"{np.mean(own >= radius):.1%}" for radius in radii))
        cells.append(str(np.sum(own < 0.9 * base - 0.1 * flags.sigma)))
        if run.stop_at:
            cells[0] = cells[1] = cells[3] = ""
        elif method != "DSRS":
            plotted.append(attrs.evolve(run, name=f"{name}, {method}"))
        cells.append(f"{np.mean([row.samples or 0 for row in run.rows]):,.0f}")
        cells.append(f"{np.mean([row.seconds or 0 for row in run.rows]):.2f}")
        print(f"| {name} | {method} | {' | '.join(cells)} |", flush=True)
if flags.plot:
    rs.report(plotted, plot=flags.plot)
