"""One input's map in two dimensions: the votes, both radii and the smoothed boundary."""

from typing import Any

import attrs
import numpy as np

from rsframe.bounds.map import leads
from rsframe.certifiers.ledger import Ledger
from rsframe.certifiers.map import MapNC, mapped
from rsframe.certifiers.nc import NC
from rsframe.evidence.certificate import Certificate
from rsframe.evidence.lattice import LatticeProbe, MapEvidence
from rsframe.files import PathLike, save_figure
from rsframe.models.checks import checked_input
from rsframe.models.classifier import BaseClassifier
from rsframe.numerics.arrays import Array
from rsframe.numerics.validation import require, require_type
from rsframe.sampling.perturbation import Perturbation
from rsframe.sampling.streams import Seed, fixed_seed
from rsframe.smoothing.change import rounded_down

_MOST_DOTS = 12_000
_BOUNDARY_BUDGETS = 10
_RIGHT, _WRONG, _COHEN, _MAP = "#9ecae1", "#f4a582", "#000000", "#009E73"


def draw_map(
    certifier: MapNC,
    h: BaseClassifier,
    x: Array,
    path: PathLike,
    *,
    seed: Seed = None,
) -> Certificate:
    """Certify `x` against shifts of two dimensions, draw that into `path`, and give the result.

    The picture has the votes, Cohen's radius at the same budget, the map's, and the boundary of the
    smoothed classifier. That boundary is an estimate, from ten times as many further queries.
    """
    from matplotlib.figure import Figure

    require_type("certifier", certifier, MapNC)
    noise, threat, seed = certifier.noise, certifier.threat, fixed_seed(seed)
    dim = Perturbation(noise, threat, checked_input(x).shape).dim
    require(dim == 2, "the shifts of a map to draw", "have two dimensions", dim)
    found = certifier.certify(h, x, seed=seed)
    if not isinstance(found.evidence, MapEvidence):
        raise ValueError("this input has no map: its pilot chose the classical certificate")
    options = {key: getattr(certifier, key) for key in ("n", "n0", "alpha", "norm", "backend")}
    classical = NC(noise, probes=(), threat=threat, **options).certify(h, x, seed=seed)

    figure = Figure(figsize=(5.2, 5.6), layout="constrained")
    axes, probe = figure.subplots(), found.evidence.probe
    _votes(axes, found.evidence)
    _boundary(axes, certifier, h, x, found.evidence, seed)
    turns = np.linspace(0, 2 * np.pi, 361)
    rim = np.array([np.cos(turns), np.sin(turns)])
    rim /= np.linalg.norm(rim, certifier.norm, axis=0)
    for one, colour, dash, name in ((classical, _COHEN, "--", "Cohen"), (found, _MAP, "-", "map")):
        label = f"{name}: radius {rounded_down(one.radius, 3)}"
        axes.plot(*one.radius * rim, dash, color=colour, linewidth=1.8, label=label)
    axes.plot(0, 0, "k+")
    units, ends = f", in {threat.units}" if threat else "", probe.axis[[0, -1]]
    axes.set(aspect="equal", xlim=ends, ylim=ends)
    texts = [
        axes.set_xlabel(f"first coordinate of the shift{units}"),
        axes.set_ylabel("second coordinate"),
        axes.set_title(
            " ".join([f"Against {threat.name} alone" if threat else "", *found.assumptions]),
            fontsize=10,
            wrap=True,
        ),
    ]
    for text in texts:
        text.set_parse_math(False)
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=9, markerscale=3)
    save_figure(figure, path)
    return found


def _votes(axes: Any, seen: MapEvidence) -> None:
    """Some of the votes, in random order and spread around their nodes as the queries were."""
    (nodes, votes), random = seen.unpacked(), np.random.default_rng(0)
    shown = random.permutation(seen.n)[:_MOST_DOTS]
    spread = seen.probe.spacing * random.triangular(-1, 0, 1, (2, len(shown)))
    colours = np.where(votes[shown] == 0, _RIGHT, _WRONG)
    axes.scatter(
        *seen.probe.axis[nodes[:, shown]] + spread, 4, colours, linewidths=0, rasterized=True
    )
    for colour, name in ((_RIGHT, "the class"), (_WRONG, "other classes")):
        axes.scatter([], [], 4, colour, label=f"votes for {name}")


def _boundary(
    axes: Any, certifier: MapNC, h: BaseClassifier, x: Array, seen: MapEvidence, seed: Seed
) -> None:
    """Where the lead ends, as an even probe that reaches a third further estimates it."""
    own, larger = seen.probe, attrs.evolve(certifier, n=min(_BOUNDARY_BUDGETS * certifier.n, 2**21))
    even = LatticeProbe.of(np.ones((own.blocks * 4 // 3,) * 2), own.side, own.spacing)
    dense = mapped(Ledger(larger, h, x, seed), larger, even, seen.label, larger.n, "boundary")
    lead = leads(dense, certifier.noise, rivals=certifier.rivals, sure=False)
    inner = np.abs(even.axis) <= 0.95 * own.axis[-1]
    if lead[np.ix_(inner, inner)].min() < 0:
        at = even.axis[inner]
        axes.contour(at, at, lead[np.ix_(inner, inner)].T, [0], colors="#b2182b", linewidths=1.8)
        axes.plot([], [], color="#b2182b", linewidth=1.8, label="true boundary (estimated)")
