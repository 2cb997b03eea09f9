"""NC, NCP and PC of one smoothed classifier: a wedge whose edge lies 0.5 ahead of the input."""

import numpy as np

import rsframe as rs
from rsframe_gaussian import Gaussian
from rsframe_piecewise import Wedge, WedgePrior

h, x, noise = Wedge(theta=0.5, apex=0.5), np.zeros(8), Gaussian(sigma=0.5)
prior = WedgePrior(apex=(0, 1), offset=0)

certifiers: dict[str, rs.Certifier] = {
    "classical": rs.NC(noise, probes=()),
    "NC": rs.NC(noise),
    "NCP": rs.NCP(noise, prior),
    "best of NC and NCP": rs.Best(rs.NC(noise, alpha=0.0005), rs.NCP(noise, prior, alpha=0.0005)),
    "PC": rs.PC(noise),
}
for name, certifier in certifiers.items():
    certificate = certifier.certify(h, x, seed=0)
    print(f"{name}: {certificate}")
    for parameter, (low, high) in certificate.ranges.items():
        print(f"    the evidence leaves {parameter} from {low:.3f} to {high:.3f}")
