"""The worst classifier in the plane as probes are added, from a linear programme of its own."""

import numpy as np
from scipy import optimize

import rsframe as rs
from pictures import ORANGE, circle, inside, panels, plane, shade
from rsframe.numerics import Floats
from rsframe_cone import Cone
from rsframe_gaussian import Gaussian

cone, x, eps, sigmas = Cone(0.6, apex=0.5), np.zeros(2), 1.0, [1.0, 2.0, 0.5, 1.4]
points = plane(-4, 6, 5)
t, angle = np.meshgrid((np.arange(200) + 0.5) * 0.06, (np.arange(60) + 0.5) * np.pi / 60)
cells = np.stack([t * np.cos(angle), t * np.sin(angle)], axis=-1).reshape(-1, 2)
areas = t.ravel() * 0.06 * 2 * np.pi / 60


def density(at: Floats, sigma: float) -> Floats:
    return np.asarray(np.exp(-np.sum(at**2, axis=-1) / (2 * sigma**2)) / (2 * np.pi * sigma**2))


with panels(__doc__, 4, 4.2) as row:
    for count, axes in enumerate(row, 1):
        used = sigmas[:count]
        evidence = rs.Evidence.exact(cone, x, [Gaussian(sigma) for sigma in used])
        # The programme places the wrong class so as to do the most harm after the shift.
        worst = optimize.linprog(
            -1e4 * areas * density(cells - [eps, 0], 1),
            A_eq=[1e4 * areas * density(cells, sigma) for sigma in used],
            b_eq=[1e4 * (1 - seen.low) for seen in evidence.observations],
            bounds=(0, 1),
        )
        weight = sum(
            -k * density(points, s) for k, s in zip(worst.eqlin.marginals, used, strict=True)
        )
        shade(axes, points, density(points - [eps, 0], 1) > weight, ORANGE)
        axes.contour(points[..., 0], points[..., 1], inside(cone, points), [0.5], colors="k")
        circle(axes, eps, 1, "--")
        axes.plot(0, 0, "k+")
        bound = rs.NC(Gaussian(1.0)).from_evidence(evidence).bound(eps)
        axes.set_title(f"sigma = {', '.join(map(str, used))}\nNC = {bound:.3f}", fontsize=11)
        print(f"{used}: NC {bound:.4f}, linear programme {1 + worst.fun / 1e4:.4f}")
    print(f"PC {rs.PC(Gaussian(1.0)).certify(cone, x).bound(eps):.4f}")
