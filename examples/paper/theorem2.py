"""Theorem 2: the grid certificate converges to the perfect one."""

import numpy as np

import rsframe as rs
from pictures import panels
from rsframe_cone import Cone
from rsframe_uniform import UniformCube

cone, noise, x, eps = Cone(0.7, apex=0.3), UniformCube(radius=1.0), np.zeros(2), 0.5


def perfect() -> float:
    """By brute force: the least share of a fine lattice in the cube, over shifts within `eps`."""
    ticks = (np.arange(600) + 0.5) / 300 - 1
    cube = np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2)
    shifts = [
        r * np.array([np.cos(a), np.sin(a)])
        for r in (eps / 2, eps)
        for a in np.linspace(0, np.pi, 25)
    ]
    return min(float(cone(cube + shift).mean()) for shift in shifts)


with panels(__doc__, 1) as (axes,):
    sizes, truth = [4, 8, 16, 32, 64], perfect()
    classical = rs.NC(noise).certify(cone, x, seed=0).bound(eps)
    print(f"PC {truth:.4f}, classical {classical:.4f}")
    for each in (200, 4000):
        grids = [rs.GridNC(noise, cells=k, reach=eps, n=each * k * k) for k in sizes]
        bounds = [grid.certify(cone, x, seed=0).bound(eps) for grid in grids]
        axes.semilogx(sizes, bounds, "o-", base=2, label=f"{each:,} queries per cell")
        print(
            f"{each} queries per cell:", dict(zip(sizes, np.round(bounds, 4).tolist(), strict=True))
        )
    axes.axhline(truth, color="k", label="PC")
    axes.axhline(classical, color="k", linestyle=":", label="classical")
    axes.set(xlabel="cells per axis", ylabel=f"bound at ε = {eps}")
    axes.set_xticks(sizes, map(str, sizes))
    axes.legend(frameon=False, fontsize=8, loc=(0.4, 0.12))
