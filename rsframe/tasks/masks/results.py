"""Results in segmentation, where pixels are counted in place of inputs."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from rsframe.models.task.results import Results, Wording
from rsframe.numerics.arrays import Floats
from rsframe.numerics.validation import require
from rsframe.reports.summary import Summary, known
from rsframe.runfile.results import Run
from rsframe.tasks.masks.certificate import MaskCertificate
from rsframe.tasks.masks.pixels import mask_certificate, pixel_counts, pixels, pixels_at
from rsframe.tasks.masks.rows import true_mask_in

_MASKS_LOOKED_AT = 5
_STEPS = 25
_GUARANTEE = (
    "The model gives a class for each pixel. Each pixel has its own vote, and the guarantee "
    "covers ",
    "only the pixels that are certified",
    ". The others have no answer.",
)
_IOU = "IoU is the overlap of a class's certified and true pixels, as a share of their union."


class MaskResults(Results):
    measure = "certified pixel accuracy"
    counted = "pixels"
    pixel_counts = staticmethod(pixel_counts)

    def has_target(self, line: Mapping[str, Any]) -> bool:
        return "true_mask" in line

    def kept(self, line: Mapping[str, Any]) -> Mapping[str, Any]:
        """The whole line, since the pixels are tested anew at each radius."""
        return line

    def masks(self, run: Run, index: int) -> tuple[NDArray[Any] | None, MaskCertificate]:
        """See `Run.masks`."""
        certified = index in run.kept and index not in run.failures
        require(certified, "index", f"name a certified mask of {run.name}", index)
        return true_mask_in(run.kept[index]), mask_certificate(run, index)

    def counted_radii(self, run: Run) -> Floats:
        """Of whole masks, and of the pixels of a few. They only set the range of a report."""
        indices = [row.index for row in run.rows if not (row.index in run.failures or run.invalid)]
        each = (mask_certificate(run, k).radii.ravel() for k in indices[:_MASKS_LOOKED_AT])
        return np.unique(np.concatenate([super().counted_radii(run), *each]))

    def scores(self, run: Run, radius: float) -> tuple[Floats, Floats]:
        found = pixels(run, radius)
        return found.right.sum(axis=1), found.true.sum(axis=1)

    def shares(self, run: Run, radii: Sequence[float] | Floats) -> Floats:
        return np.array([one.share(one.right) for one in pixels_at(run, radii)])

    def steps(self, run: Run, end: float) -> Floats:
        """A plot draws each step at the value of its right end, and so errs low in between."""
        return np.linspace(0, end, _STEPS)

    def figures(
        self, runs: Sequence[Run], radii: Sequence[float], label: int | None = None
    ) -> dict[str, Floats]:
        each = [[pixels(run, radius).of_class(label) for run in runs] for radius in radii]
        iou = np.mean([[one.mean_iou() for one in own] for own in each], axis=1)
        abstained = np.mean([[one.share(one.abstained) for one in own] for own in each], axis=1)
        return {
            "mean_iou": np.where(runs[0].labelled, iou, math.nan),
            "pixel_abstentions": abstained,
        }

    def columns(self, view: str) -> dict[str, str]:
        abstentions = {"pixel_abstentions": "abstentions"} if view in ("radii", "classes") else {}
        return {"mean_iou": "IoU" if view == "classes" else "mean IoU", **abstentions}

    def by_class(self, summary: Summary) -> dict[int, Summary]:
        true = pixels(summary.group.first, summary.radii[0]).true
        inputs = np.count_nonzero(true, axis=0).tolist()
        return {label: self._of_class(summary, label, n) for label, n in enumerate(inputs) if n}

    def _of_class(self, whole: Summary, label: int, inputs: int) -> Summary:
        """The figures of the pixels of one true class, which occurs in so many inputs."""
        runs, unknown = whole.group.runs, (None,) * len(whole.radii)
        each = [[pixels(run, radius).of_class(label) for run in runs] for radius in whole.radii]
        shares = np.array([[one.share(one.right) for one in own] for own in each])
        figures = self.figures(runs, whole.radii, label)
        return attrs.evolve(
            whole,
            points=inputs,
            certified_accuracy=known(shares.mean(axis=1)),
            deviation=known(shares.std(axis=1, ddof=1)) if len(runs) > 1 else unknown,
            interval=unknown,
            best=(False,) * len(unknown),
            figures={key: known(values) for key, values in figures.items()},
        )

    def wording(self, summary: Summary) -> Wording:
        return Wording(guarantee=_GUARANTEE, glossary=_IOU if summary.labelled else "")
