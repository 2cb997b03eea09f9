"""Coarse masks first, against PatchCleanser's 6×6 masks, on the same pictures and model.

The data is a folder of images, whose subfolders are named by the model's class numbers.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

import rsframe as rs
from rsframe_image import DoubleMask, DoubleMaskNC


def measure(noise: DoubleMask, h: rs.BaseClassifier, folder: str, out: Path) -> str:
    """One line of the table. A certificate's queries are those of the certified pictures alone."""
    data, began = rs.load_data(folder, class_map="numbers"), time.process_time()
    run = rs.run(DoubleMaskNC(noise), h, data, out=out, progress=False)
    certifying = (time.process_time() - began) / len(run.rows)
    right = [row for row in run.rows if row.prediction == row.label]
    proofs = [row.samples or 0 for row in right if row.radius]

    smoothed = rs.Smoothed.from_run(out, h)
    pictures, began = [x for x, _ in rs.load_data(folder, like=run.header)], time.process_time()
    asked = [one.queries for one in smoothed.predictions(pictures)]
    predicting = (time.process_time() - began) / len(asked)
    return (
        f"{noise.coarsest} to {noise.finest} masks an axis: {len(right)} of {len(run.rows)} right, "
        f"{len(proofs)} certified, at {sum(proofs) / max(len(proofs), 1):.0f} queries each; "
        f"an image takes {np.mean([row.samples for row in run.rows]):.0f} queries and "
        f"{certifying:.1f} s; a prediction {np.mean(asked):.0f} queries "
        f"(median {np.median(asked):.0f}) and {predicting:.1f} s"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--data", required=True)
    parser.add_argument("--weights")
    parser.add_argument("--precision")
    parser.add_argument("--side", type=int, default=32)
    flags = parser.parse_args()

    h = rs.load_model(flags.model, weights=flags.weights, precision=flags.precision)
    for noise in DoubleMask(flags.side), DoubleMask(flags.side, coarsest=6, finest=6):
        with tempfile.TemporaryDirectory() as scratch:
            print(measure(noise, h, flags.data, Path(scratch, "run.jsonl")), flush=True)
