"""Export a model in 8 bits, and time the certifier on that file beside the bare float network.

Times are processor time, so run it with OMP_NUM_THREADS=1. With --test, the file also
certifies that data.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import torch

import rsframe as rs
from rsframe_gaussian import Gaussian
from rsframe_image import DoubleMask, Views

NOISES = {
    "gaussian": Gaussian(sigma=0.05),
    "double-mask": DoubleMask(side=32),
    "views": Views(rotation=10, zoom=0.1, brightness=0.2),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", required=True)
parser.add_argument("--weights")
parser.add_argument("--data", required=True, help="for the ranges")
parser.add_argument("--test", help="other data, to certify")
parser.add_argument("--class-map")
parser.add_argument("--noise", choices=NOISES, default="gaussian")
parser.add_argument("--n", type=int, help="queries per input, for a noise that is sampled")
parser.add_argument("--radius", type=float, default=0)
parser.add_argument("--out", default="eight_bits.onnx")
flags = parser.parse_args()


def rate(job: Callable[[], int]) -> float:
    """The better of two rounds, in queries per second."""
    rates = []
    for _ in range(2):
        began = time.process_time()
        rates.append(job() / (time.process_time() - began))
    return max(rates)


@torch.no_grad()
def bare(network: torch.nn.Module, query: torch.Tensor, size: int) -> int:
    """Run the network alone on one reused batch, for a second."""
    batch = query.expand(size, -1, -1, -1).contiguous(memory_format=torch.channels_last)
    began, count = time.process_time(), 0
    while time.process_time() < began + 1:
        network(batch)
        count += size
    return count


noise = NOISES[flags.noise]
model = rs.load_model(flags.model, weights=flags.weights, device="cpu")
data = rs.load_data(flags.data, class_map=flags.class_map)
print(f"{rs.export(model, data, noise, out=flags.out, int8=True).share:.1%} agree", flush=True)
file = rs.load_model(flags.out)
budget = {"n": flags.n, "n0": 10} if flags.n else {}
certifier = rs.certifier_for(file, noise, **budget)
first = rs.run(certifier, file, data, max=1, progress=False)
x = rs.load_data(flags.data, like=first.header)[0][0]  # As the model reads its pictures.
own = rate(lambda: certifier.certify(file, x, seed=0).samples)
if flags.test:
    run = rs.run(certifier, file, rs.load_data(flags.test, class_map=flags.class_map), seed=0)
    queries = sum(row.samples or 0 for row in run.rows)
    right = sum(row.prediction == row.label for row in run.rows)
    held = round(len(run.rows) * run.certified_accuracy([flags.radius])[0])
    print(f"{right} right and {held} certified, with {queries} queries", flush=True)
while isinstance(model, rs.Normalized | rs.Labelled):
    model = model.h
assert isinstance(model, rs.TorchClassifier)
network = model.model.eval()
network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
query = rs.add_noise(torch.from_numpy(x)[None], noise, seed=0).float()
best = max(rate(partial(bare, network, query, size)) for size in (1, 4))
print(f"queries a second: {own:.0f} in 8 bits, {best:.1f} bare in floats; {own / best:.2f} times")
