"""Figure 3: the underestimation ν against the half-angle, for cones and for wedges."""

import math

import numpy as np

import rsframe as rs
from pictures import panels
from rsframe_cone import Cone
from rsframe_piecewise import Wedge
from rsframe_uniform import UniformBall

noise, eps = UniformBall(radius=1.0), 0.5
widest = math.acos(eps / 2)
angles = np.linspace(0, widest, 60)

with panels(__doc__, 2) as row:
    for axes, shape in zip(row, (Cone, Wedge), strict=True):
        for dim in (2, 3, 10, 30, 100, 1000):
            nu = [rs.underestimation(shape(theta), noise, np.zeros(dim), eps) for theta in angles]
            axes.plot(angles, nu, label=f"d = {dim}")
            print(f"{shape.__name__}, d = {dim}: ν(0) = {nu[0]:.4f}, ν(θm) = {nu[-1]:.4f}")
        axes.set(xlabel="θ", ylabel="ν", title=shape.__name__, xlim=(0, widest), ylim=(0, 1.02))
    row[1].legend(frameon=False, fontsize=8)
