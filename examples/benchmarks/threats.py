"""For each threat: Cohen's radius, the map's, and the shortest shift that an attack finds."""

import argparse
import time

import numpy as np

import rsframe as rs
from rsframe_gaussian import Gaussian

parser = argparse.ArgumentParser(description=__doc__)
for flag in ("--model", "--weights", "--data"):
    parser.add_argument(flag, required=True)
parser.add_argument("threats", nargs="+", help="each as for --threat; add @SIGMA for another sigma")
parser.add_argument("--sigma", type=float, default=0.5)
parser.add_argument("--inputs", type=int, default=20)
parser.add_argument("--n", type=int, default=100_000)
parser.add_argument("--rivals", action="store_true")
flags = parser.parse_args()

h, data = rs.load_model(flags.model, weights=flags.weights), rs.load_data(flags.data)
pairs = [data[index] for index in range(flags.inputs)]


def certified(certifier: rs.Certifier) -> list[rs.Certificate]:
    return [certifier.certify(h, x, seed=seed) for seed, (x, _) in enumerate(pairs)]


def seconds_to_solve(found: rs.Certificate) -> float:
    start = time.process_time()
    assert found.evidence is not None
    found.evidence.curve(found.noise, found.norm).radius()
    return time.process_time() - start


print(
    "| Threat | Cohen | Map | Ratio | Worse | Map ÷ attack | Attacks that succeed | Solving (s) |"
)
print("|---|---|---|---|---|---|---|---|")
classical: dict[rs.Certifier, list[rs.Certificate]] = {}
for spec in flags.threats:
    name, _, sigma = spec.partition("@")
    threat, noise = rs.load_threat(name), Gaussian(float(sigma or flags.sigma))
    # Within a subspace, Cohen's radius is the one for the whole input.
    cohen = rs.NC(
        noise, probes=(), n=flags.n, threat=None if isinstance(threat, rs.Span) else threat
    )
    classical[cohen] = classical.get(cohen) or certified(cohen)
    maps = certified(rs.MapNC(noise, threat=threat, n=flags.n, rivals=flags.rivals))
    old, new = (
        np.array([one.radius * (one.label == y) for one, (_, y) in zip(found, pairs, strict=True)])
        for found in (classical[cohen], maps)
    )
    attacks = {
        k: rs.attack(h, noise, pairs[k][0], threat=threat, n=4000, seed=int(k))
        for k in new.nonzero()[0]
    }
    shares = [new[k] / change.upper_limit for k, change in attacks.items() if change]
    worse = np.sum(new < 0.9 * old - 0.1 * noise.sigma)
    share = f"{np.median(shares):.2f} (at most {max(shares):.2f})" if shares else "n/a"
    seconds = np.median([seconds_to_solve(found) for found in maps[:9]])
    cells = [
        f"`{spec}`",
        f"{old.mean():.3f}",
        f"{new.mean():.3f}",
        f"{new.mean() / old.mean():.2f}",
    ]
    cells += [str(worse), share, f"{len(shares)} of {len(attacks)}", f"{seconds:.2f}"]
    print(f"| {' | '.join(cells)} |", flush=True)
