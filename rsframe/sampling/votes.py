"""Votes as arrays by class, for certifiers that count them without a ledger."""

from rsframe.data.matching import matched_input
from rsframe.evidence.certificate import Votes
from rsframe.models.checked import checks_of
from rsframe.models.classifier import BaseClassifier
from rsframe.numerics.arrays import Array
from rsframe.numerics.limits import budget
from rsframe.sampling import backends
from rsframe.sampling.sampler import Counts, Sampler
from rsframe.sampling.streams import Seed
from rsframe.smoothing.noise import Noise
from rsframe.smoothing.threat import Threat


def votes_for(label: int, votes: Counts) -> int:
    """For a model that gives labels, an array of votes may end before that class."""
    return int(votes[label]) if label < len(votes) else 0


def count_votes(
    h: BaseClassifier,
    noise: Noise,
    x: Array,
    n: int,
    seed: Seed = None,
    *,
    stage: str = "",
    backend: backends.BackendChoice = None,
    threat: Threat | None = None,
) -> Counts:
    """The votes for each class among `n` noisy copies of `x`, as an array indexed by class.

    For a model that gives labels, the array ends at the largest one seen.

    Calls that differ in `seed`, `n` or `stage` draw independent noise. Give each step of a
    certifier its own `stage`: votes that chose something must not also bound it.

    Without a `seed` the noise is fresh. A certifier passes on its own, so that a run can repeat it.
    """
    n = budget("n", n)
    x, h = matched_input(x, h, threat)
    votes = Sampler(h, noise, x, seed, backend, threat).votes(noise, n, f"votes/{n}/{stage}")
    # In a run, the row of a certifier that keeps no ledger gets its votes from this log.
    checks_of(h)[2].append((Votes.of(stage, noise, votes), threat))
    return votes
