"""Train a LeNet on MNIST to keep its class while a digit turns by ±50°, under noise of sigma 0.12.

Give it the training set as a .npz with arrays x and y. If it is interrupted, run it again. Then:

    rsframe certify --model examples/mnist_recipe.py:lenet --weights turned.pt --data test.npz \\
        --noise gaussian:sigma=0.12 --threat camera:rotation=50 --stop-at 1 --out run.jsonl
"""

import argparse

import torch

import rsframe as rs
from mnist_recipe import lenet
from rsframe_gaussian import Gaussian

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--out", default="turned.pt")
    parser.add_argument("--epochs", type=int, default=20)
    # Turns past 50° make the ends of the range as sure as its middle. The rest curbs overfitting.
    # Only the turns are certified later, so ignore the forecast that this threat is out of reach.
    parser.add_argument("--threat", default="camera:rotation=56,zoom=0.08,shift=1")
    flags = parser.parse_args()

    torch.manual_seed(0)
    # On a CPU this layout nearly halves the time.
    model = lenet().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    rs.train(
        model,
        rs.load_data(flags.data),
        Gaussian(0.12),
        threat=rs.load_threat(flags.threat),
        method="consistency:weight=5,ramp=0.1",
        epochs=flags.epochs,
        batch=64,
        optimizer="adamw",
        lr=0.002,
        weight_decay=0.05,
        warmup=0.3,
        out=flags.out,
    )
