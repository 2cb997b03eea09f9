"""Figure 1: what the single-noise certificate leaves unclaimed at the tip of a cone."""

import numpy as np

import rsframe as rs
from pictures import BLUE, GREEN, GREY, ORANGE, circle, inside, panels, plane, shade
from rsframe_cone import Cone
from rsframe_uniform import UniformBall

noise, x, eps, points = UniformBall(radius=1.0), np.zeros(2), 0.5, plane(-1.2, 1.7, 1.2)
here, there = (np.linalg.norm(points - [centre, 0], axis=-1) <= 1 for centre in (0, eps))

with panels(__doc__, 3, 3.7) as row:
    for axes, part, theta in zip(row, "abc", (0.8, 0.8, 0.3), strict=True):
        cone = Cone(theta)
        right = ~inside(cone, points)
        perfect, nu = (
            rs.PC(noise).certify(cone, x).bound(eps),
            rs.underestimation(cone, noise, x, eps),
        )
        shade(axes, points, ~right, GREY)
        shade(axes, points, right & here & there, ORANGE)
        if part == "a":
            shade(axes, points, right & here & ~there, GREEN)
            title = f"p = orange + green = {cone.probability(noise, x):.3f}"
        else:
            shade(axes, points, right & there & ~here, BLUE)
            title = f"NC = orange = {perfect - nu:.3f}, ν = blue = {nu:.3f}"
        circle(axes, 0, 1)
        circle(axes, eps, 1, "--")
        axes.set_title(f"({part}) θ = {theta}\n{title}", fontsize=10)
        print(f"({part}) θ = {theta}: {title}")
