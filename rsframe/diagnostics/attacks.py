"""Attacks on the smoothed classifier, which limit the perfect radius from above."""

import math

import attrs
import numpy as np
import torch

from rsframe.data.matching import matched_input
from rsframe.errors import NotDifferentiable
from rsframe.models.checked import checks_of, with_checks
from rsframe.models.checks import checked_input
from rsframe.models.classifier import BaseClassifier, answer
from rsframe.numerics.arrays import Array, Floats
from rsframe.numerics.intervals import lower_limit
from rsframe.numerics.limits import MOST_COPIES, bounded, budget
from rsframe.numerics.validation import risk, whole
from rsframe.sampling.backends import get_backend
from rsframe.sampling.perturbation import Drawn, Perturbation
from rsframe.sampling.provenance import warn_of_training
from rsframe.sampling.queries import Queries
from rsframe.sampling.sampler import Sampler
from rsframe.sampling.streams import Seed, fixed_seed
from rsframe.sampling.vote import Vote
from rsframe.sampling.votes import votes_for
from rsframe.smoothing.noise import Noise
from rsframe.smoothing.threat import Distortion, Threat

_NO_GRADIENTS = "the attack needs a torch model whose scores have gradients"
_STRETCHES = (1.02, 1.05, 1.1, 1.2, 1.4, 2.0)
_CANDIDATES = 8  # The changes that one step of the search tries.
_FARTHEST = 64  # For a distortion with no limit.


@attrs.frozen(eq=False)
class ClassChange:
    """A `shift` after which the smoothed class is no longer `label`, with risk `alpha`.

    It proves no robustness, and so has no `radius`: `upper_limit` is what no true radius can
    exceed. Under a distortion, `shift` holds the parameters, and `upper_limit` is the largest.
    """

    label: int
    shift: Floats = attrs.field(repr=False)
    upper_limit: float
    alpha: float


def attack(
    h: BaseClassifier,
    noise: Noise,
    x: Array,
    *,
    steps: int = 60,
    copies: int = 128,
    n: int = 10_000,
    alpha: float = 0.001,
    seed: Seed = None,
    threat: Threat | None = None,
) -> ClassChange | None:
    """Search for a short ℓ2 shift that changes the class of a smoothed, differentiable torch model.

    Each of the `steps` takes a gradient over `copies` noisy inputs. The class at `x`, and each try
    at a change, is then settled on `n` fresh votes. `None` if either stays open. With a
    `threat`, the shift is in its space and its units. The parameters of a `Distortion` are searched
    by votes alone, so any model will do.
    """
    point, seed, alpha = checked_input(x), fixed_seed(seed), risk(alpha)
    perturbation = Perturbation(noise, threat, point.shape)
    perturbation.require_shifts("the attack")
    steps, copies = whole("steps", steps, 1), bounded("copies", copies, 2, MOST_COPIES)
    checked = with_checks(matched_input(point, h, threat)[1], checks_of(h)[1])
    warn_of_training(h, noise, threat)
    queries = Queries(checked, noise, point[None], (*seed, 0), threat=threat)
    label = Vote().answers(queries, budget("n", n), alpha / 2)[0].label
    if label is None:
        return None
    if isinstance(threat, Distortion):
        shift = _search(Sampler(checked, noise, point, seed), threat, point, label, steps, copies)
        tries = [(one * shift).clip(-threat.limit, threat.limit) for one in (1, *_STRETCHES)]
        order = math.inf
    else:
        shift = _descend(h, perturbation, point, label, steps, copies, seed)
        tries = [one * (shift if threat else shift.reshape(point.shape)) for one in _STRETCHES]
        order = 2
    for k, tried in enumerate(tries if shift.any() else [], 1):
        moved = threat.apply(point[None], tried[None])[0] if threat else point + tried
        sampler = Sampler(checked, noise, moved, (*seed, k), threat=threat)
        pilot = sampler.votes(noise, max(100, n // 10), "attack/rival")
        pilot[label : label + 1] = -1
        rival, votes = pilot.argmax(), sampler.votes(noise, n, "attack/confirm")
        theirs, own = votes_for(int(rival), votes), votes_for(label, votes)
        if lower_limit(theirs, theirs + own, alpha / 2 / len(tries)) > 0.5:
            return ClassChange(label, tried, float(np.linalg.norm(tried.ravel(), order)), alpha)
    return None


def _search(
    sampler: Sampler, distortion: Distortion, x: Floats, label: int, steps: int, copies: int
) -> Floats:
    """The smallest parameters found at which another class leads, or zeros.

    It tries the surface of a growing box until the class changes, and then boxes a little smaller
    than the best so far. Half of the candidates lie near the direction that did best, and the rest
    are random, with many corners.
    """
    random, count = np.random.default_rng(sampler.key("attack")), distortion.dimension(x.shape)
    farthest = distortion.limit if math.isfinite(distortion.limit) else _FARTHEST
    best, promising = np.zeros(count), np.zeros(count)
    for step in range(steps):
        ways = random.normal(0, 1, (_CANDIDATES, count))
        ways[::2] = promising + 0.3 * ways[::2]
        ways = ways.clip(-1, 1)
        if best.any():
            sizes = np.abs(best).max() * 0.5 ** (random.random((_CANDIDATES, 1)) ** 2)
        else:
            sizes = (
                farthest * np.minimum(2 * (step + random.random((_CANDIDATES, 1))) / steps, 1) ** 2
            )
        ways /= np.abs(ways).max(axis=1, keepdims=True)
        changed = distortion.apply(np.repeat(x[None].astype(float), _CANDIDATES, 0), sizes * ways)
        votes = sampler.votes_around(
            changed.astype(x.dtype), np.full(_CANDIDATES, copies), f"attack/{step}"
        )
        own = votes[:, label : label + 1].sum(axis=1)
        votes[:, label : label + 1] = 0
        leads = own - votes.max(axis=1)
        lost = leads < -1.5 * math.sqrt(copies)  # Less could well be chance.
        if lost.any():
            nearest = np.where(lost, sizes[:, 0], math.inf).argmin()
            best, promising = sizes[nearest] * ways[nearest], ways[nearest]
        elif not best.any():
            promising = ways[leads.argmin()]
    return best


def _descend(
    h: BaseClassifier,
    perturbation: Perturbation,
    x: Floats,
    label: int,
    steps: int,
    copies: int,
    seed: tuple[int, ...],
) -> Floats:
    """Turn the shift towards the gradient, while its length hunts for a tie between two classes."""
    batch = Sampler(h, perturbation.noise, x, seed, threat=perturbation.threat).batch
    backend = get_backend(h.home if h.home.startswith("torch") else "torch:cpu")
    direction, length = np.zeros(perturbation.dim), 0.0
    centre = backend.asarray(x)
    for step in range(steps):
        z, rest = perturbation.sample(backend, seed, f"attack/{step}", copies)
        shift = backend.asarray(length * direction).requires_grad_()
        with h.session(step), torch.enable_grad():
            noisy = perturbation.apply(backend, centre, Drawn(z + shift, rest))
            lead, slope = _lead(h, noisy, shift, label, batch)
        settled = step / steps
        direction -= slope / (np.linalg.norm(slope) or 1) * (0.5 - 0.45 * settled)
        direction /= np.linalg.norm(direction) or 1
        # Near a tie, a lead of 1 is worth a little more than one coordinate's noise.
        size = float(z.std())
        length = max(0.0, length + lead * max(size, length / 4) * (1 - 0.85 * settled))
    return length * direction


def _lead(
    h: BaseClassifier, noisy: torch.Tensor, shift: torch.Tensor, label: int, batch: int
) -> tuple[float, Floats]:
    """The share of votes by which `label` leads, and the slope of a soft version along `shift`."""
    parts = [answer(h, part) for part in torch.split(noisy, batch)]
    if not all(isinstance(part, torch.Tensor) and part.requires_grad for part in (noisy, *parts)):
        raise NotDifferentiable(_NO_GRADIENTS)
    scores = torch.cat(parts).cpu().double()
    top = scores.detach().topk(2).values
    gap = (top[:, 0] - top[:, 1]).nan_to_num(posinf=1).median().clamp(min=1e-30)
    floor = top.nan_to_num(neginf=0).min() - 100 * gap  # For masked classes.
    soft = (2 * scores.clamp(min=floor) / gap).log_softmax(1).logsumexp(0)
    others = torch.arange(len(soft)) != label
    (slope,) = torch.autograd.grad(soft[label] - soft[others].max(), shift)
    votes = scores.argmax(1).bincount(minlength=len(soft)) / len(scores)
    lead = float(votes[label] - votes[others].max())
    return lead, np.nan_to_num(slope.cpu().double().numpy())
