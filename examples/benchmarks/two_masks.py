"""Coarse masks first, against PatchCleanser's 6×6 masks, on the same pictures and model.

The data is a folder of images, whose subfolders are named by the model's class numbers. The model
is asked about each masked picture only once, so costs are given in queries. The last line says how
much processor time a query takes.
"""

import argparse
import hashlib
import shelve
import tempfile
import time
from collections.abc import MutableMapping
from pathlib import Path
from typing import Any

import numpy as np

import rsframe as rs
from rsframe_image import DoubleMask, DoubleMaskNC


class Remembering(rs.Wrapper):
    """A model whose scores are kept in `memory`, under a digest of its `name` and the picture."""

    def __init__(self, h: rs.BaseClassifier, name: str, memory: MutableMapping[str, Any]) -> None:
        self.h, self.name, self.asked, self.seconds = h, name.encode(), 0, 0.0
        self.memory = memory

    def classify(self, batch: Any) -> Any:
        keys = [hashlib.sha256(self.name + np.asarray(x).tobytes()).hexdigest() for x in batch]
        if new := [place for place, key in enumerate(keys) if key not in self.memory]:
            began = time.process_time()
            scores = self.answer_of(self.h, batch[new])
            self.asked += len(new)
            self.seconds += time.process_time() - began
            self.memory.update(zip((keys[place] for place in new), scores.tolist(), strict=True))
        return np.array([self.memory[key] for key in keys], np.float32)


def measure(noise: DoubleMask, h: rs.BaseClassifier, folder: str, out: Path) -> str:
    """One line of the table. A certificate's queries are those of the certified pictures alone."""
    data = rs.load_data(folder, class_map="numbers")
    run = rs.run(DoubleMaskNC(noise), h, data, out=out, progress=False)
    right = [row for row in run.rows if row.prediction == row.label]
    proofs = {row.index: row.samples or 0 for row in right if row.radius}
    pictures = [x for x, _ in rs.load_data(folder, like=run.header)]
    asked = [one.queries for one in rs.Smoothed.from_run(out, h).predictions(pictures)]
    return (
        f"{noise}: {len(right)} of {len(run.rows)} right, {len(proofs)} certified, at "
        f"{sum(proofs.values()) / max(len(proofs), 1):.0f} queries each; an image takes "
        f"{np.mean([row.samples for row in run.rows]):.0f} queries, and a prediction "
        f"{np.mean(asked):.0f} (median {np.median(asked):.0f}). Certified: {sorted(proofs)}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--data", required=True)
    parser.add_argument("--weights")
    parser.add_argument("--precision")
    parser.add_argument("--side", type=int, default=32)
    parser.add_argument("--confidence", type=float, nargs="*", default=[], help="more to compare")
    parser.add_argument("--memory", help="a file that keeps the scores for a later run")
    flags = parser.parse_args()

    model = rs.load_model(flags.model, weights=flags.weights, precision=flags.precision)
    others = [DoubleMask(flags.side, confidence=one) for one in flags.confidence]
    noises = DoubleMask(flags.side), *others, DoubleMask(flags.side, coarsest=6, finest=6)
    with tempfile.TemporaryDirectory() as scratch:
        with shelve.open(flags.memory or f"{scratch}/scores") as memory:
            h = Remembering(model, f"{flags.model} {flags.weights} {flags.precision}", memory)
            for k, noise in enumerate(noises):
                print(measure(noise, h, flags.data, Path(scratch, f"{k}.jsonl")), flush=True)
        print(f"{h.asked} queries reached the model, at {h.seconds / max(h.asked, 1):.3f} s each")
