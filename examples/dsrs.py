"""The two-noise scheme of DSRS (Li, Xie and Li, 2022) as a certifier, from public names alone.

Use it with `--certifier examples/dsrs.py:DSRS`.
"""

import math

import attrs

import rsframe as rs
from rsframe.numerics import Array


@attrs.frozen
class DSRS(rs.Certifier):
    """Half of `n` and `alpha` go to the noise, and half to a truncation that it picks."""

    noise: rs.RadialNoise
    n: int = 100_000
    n0: int = 100
    alpha: float = 0.001

    def certify(self, h: rs.BaseClassifier, x: Array, *, seed: rs.Seed = None) -> rs.Certificate:
        label = int(rs.count_votes(h, self.noise, x, self.n0, seed, stage="class").argmax())
        half = self.n // 2

        def observe(noise: rs.Noise, stage: str) -> rs.Observation:
            votes = rs.count_votes(h, noise, x, half, seed, stage=stage)
            hits = int(votes[label]) if label < len(votes) else 0
            return rs.Observation.from_counts(noise, hits, half, self.alpha / 2)

        own = observe(self.noise, "own")
        kept = min(1.0, 0.08 * (-math.log1p(-own.low) - 5) + 0.6)
        cut = observe(rs.Truncated(self.noise, kept), "truncated")
        evidence = rs.Evidence(math.prod(x.shape), [own, cut], label)
        try:
            found = rs.NC(self.noise).from_evidence(evidence)
        except rs.ImpossibleEvidence:  # An interval missed, as alpha allows.
            found = rs.Certificate(label=None, radius=0, alpha=0, samples=0, noise=self.noise)
        return attrs.evolve(found, alpha=self.alpha, samples=self.n0 + 2 * half)
