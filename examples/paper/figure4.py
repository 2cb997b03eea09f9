"""Figure 4: a grid closes in on any boundary, and two balls identify a cone."""

import numpy as np

import rsframe as rs
from pictures import BLUE, GREEN, GREY, ORANGE, circle, inside, panels, plane, shade
from rsframe_cone import Cone, ConePrior
from rsframe_uniform import UniformBall, UniformCube

cone, x, points = Cone(0.7, apex=0.3), np.zeros(2), plane(-2.1, 2.1, 2.1)

with panels(__doc__, 3) as (grid, balls, curves):
    found = rs.GridNC(UniformCube(radius=1.0), cells=16, reach=1.0).certify(cone, x, seed=0)
    assert isinstance(found.evidence, rs.GridEvidence)
    shares = np.reshape(found.evidence.hits, (16, 16)).T / found.evidence.n
    edges = np.linspace(-2, 2, 17)
    grid.pcolormesh(edges, edges, shares, cmap="Blues", vmax=2, edgecolors="white", linewidth=0.3)
    grid.contour(points[..., 0], points[..., 1], inside(cone, points), [0.5], colors="k")
    grid.plot([-1, 1, 1, -1, -1], [-1, -1, 1, 1, -1], color=ORANGE)
    grid.set(aspect="equal", xticks=[], yticks=[], title="(a) the class's share per cell")

    wrong, distance = inside(cone, points), np.linalg.norm(points, axis=-1)
    for radius, colour in ((np.inf, GREY), (2, GREEN), (1, BLUE)):
        shade(balls, points, wrong & (distance <= radius), colour)
    circle(balls, 0, 1)
    circle(balls, 0, 2)
    balls.set_title("(b) what two balls see")

    noises, angles = [UniformBall(radius=1.0), UniformBall(radius=2.0)], np.linspace(0.3, 1.3, 60)
    for noise, colour in zip(noises, (BLUE, GREEN), strict=True):
        tips, seen = np.linspace(0, 0.8, 40), cone.probability(noise, x)
        table = [[Cone(theta, tip).probability(noise, x) for theta in angles] for tip in tips]
        curves.contour(angles, tips, table, [seen], colors=colour)
    curves.plot(cone.theta, cone.apex, "k.")
    curves.set(xlabel="θ", ylabel="distance of the tip", title="(c) the cones that each allows")

    ncp = rs.NCP(noises[0], ConePrior(apex=(0, 1), offset=0))
    certificate = ncp.from_evidence(rs.Evidence.exact(cone, x, noises))
    print(f"NCP {certificate.radius:.4f}, PC {rs.PC(noises[0]).certify(cone, x).radius:.4f}")
    print({name: np.round(ends, 3).tolist() for name, ends in certificate.ranges.items()})
