"""The task of segmentation."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

from rsframe.data.class_maps import IGNORE
from rsframe.data.dataset import Data
from rsframe.data.images import Images
from rsframe.data.layout import noiseless_answers
from rsframe.models.classifier import BaseClassifier, looks_channels_last
from rsframe.models.task import Move, Wording, holds_numbers, wrong_label
from rsframe.models.task.outputs import (
    NAN,
    OUT_OF_RANGE,
    as_numbers,
    holds_floats,
    labels_in_range,
    require_class_count,
    top_classes,
    unwrapped,
)
from rsframe.numerics.arrays import Array, Floats
from rsframe.numerics.packing import packed
from rsframe.numerics.validation import require
from rsframe.reports.summary import Summary, known
from rsframe.runfile.results import Run
from rsframe.smoothing.noise import Noise
from rsframe.tasks.classes.numbering import ClassNumbers, require_classes
from rsframe.tasks.masks.certificate import MaskCertificate
from rsframe.tasks.masks.files import Masks
from rsframe.tasks.masks.pixels import mask_certificate, pixel_counts, pixels, pixels_at
from rsframe.tasks.masks.targets import (
    IGNORED,
    count_from_one,
    counted_without_ignored,
    has_soft_edges,
    only_black_and_white,
    require_mask_size,
    true_mask_in,
)
from rsframe.tasks.masks.vote import PixelVote

if TYPE_CHECKING:
    from torch import Tensor

_TRIAL_IMAGES = 8
_SUMMARY_SIZE = 4096
_MASKS_LOOKED_AT = 5
_STEPS = 25
_GUARANTEE = (
    "The model gives a class for each pixel. Each pixel has its own vote, and the guarantee "
    "covers ",
    "only the pixels that are certified",
    ". The others have no answer.",
)
_IOU = "IoU is the overlap of a class's certified and true pixels, as a share of their union."


class Segmentation(ClassNumbers):
    """A class per pixel, in two or three dimensions: a mask of labels, or scores on axis 1.

    Its results count pixels in place of inputs.
    """

    name = "segmentation"
    default_certifier = "pixels"
    reserved_labels = (IGNORED,)
    measure = "certified pixel accuracy"
    counted = "pixels"
    pixel_counts = staticmethod(pixel_counts)
    default_rule = PixelVote()
    answers_suffix = ".npz"

    def checked(self, output: Any, count: int) -> Array:
        output, floats = as_numbers(output, "scores or a mask of integer labels")
        if not floats and output.ndim in (4, 5) and output.shape[1] == 1:
            output = output[:, 0]
        shape = tuple(output.shape)
        if len(shape) - floats not in (3, 4) or shape[0] != count or 0 in shape:
            raise ValueError(
                "the model must return float scores of shape (batch, classes, height, width), or "
                "an integer mask of shape (batch, height, width), either with a depth if need be. "
                f"It gave {output.dtype} of shape {shape} for {count} inputs"
            )
        if floats and shape[1] == 1:
            raise ValueError(
                "the model returned a single score per pixel, which names no class; return one "
                "score per class (for one logit s: 0 and s), or a mask such as s > 0"
            )
        if floats:
            require_class_count(shape[1])
        require_mask_size(shape[1 + floats :])
        return output

    def channels_first(self, output: Any) -> Any:
        output = unwrapped(output)
        if output.ndim != 4:  # A mask of labels has no channels.
            return output
        return array_namespace(output).permute_dims(output, (0, 3, 1, 2))

    def require_input(self, shape: tuple[int, ...]) -> None:
        # The shortest of three or more axes may hold the channels, be it first or last.
        require_mask_size(tuple(sorted(shape)[1:]) if len(shape) > 2 else shape)

    def require_form(
        self, form: tuple[int, ...], query: tuple[int, ...], classes: int | None
    ) -> None:
        sides = query[:2] if looks_channels_last(query) else query[1 - len(form) :]
        if classes and _in_proportion(form[:-1], sides) and not _in_proportion(form[1:], sides):
            raise ValueError(
                f"the model's scores of shape {form} for an input of shape {query} have the "
                "classes last. Return (batch, classes, height, width), or give --channels-last if "
                "the model also takes its images with the channels last"
            )

    def reduced(self, output: Array) -> Array:
        """Masks, with a code from `faults` at any pixel that has no class."""
        return top_classes(output) if holds_floats(output) else labels_in_range(output)

    def votes(self, output: Array) -> Array:
        xp, masks = (
            array_namespace(output),
            self.reduced(output) if holds_floats(output) else output,
        )
        least = xp.min(xp.reshape(xp.astype(masks, xp.int64, copy=False), (len(masks), -1)), axis=1)
        return xp.where(least < 0, xp.where(least == NAN, least, OUT_OF_RANGE), 0)

    def classes(self, output: Array) -> int | None:
        return int(output.shape[1]) if holds_floats(output) else None

    def summary(self, output: Array) -> Array:
        xp = array_namespace(output)
        flat = xp.reshape(output, (len(output), -1))
        if holds_floats(output):
            return flat[:, :: math.ceil(flat.shape[1] / _SUMMARY_SIZE) | 1]
        # Shares of the pixels, beside a 1 that makes room for a tie at a few of them.
        kinds = [flat == flat, *(xp.astype(flat, xp.int64) % 4 == k for k in range(4))]
        return xp.stack([xp.mean(xp.astype(one, xp.float32), axis=1) for one in kinds], axis=1)

    def target(self, label: NDArray[Any], classes: int | None) -> NDArray[np.int32]:
        """An int32 mask of class numbers, in two or three dimensions."""
        if label.ndim > 2 and 1 in (label.shape[0], label.shape[-1]):  # An axis for the channel.
            label = label.squeeze(0 if label.shape[0] == 1 else -1)
        if not (holds_numbers(label, whole=True) and label.ndim in (2, 3)):
            raise wrong_label(label, "be a mask of class numbers")
        mask = np.where(label < 0, IGNORED, label.astype(np.int32))  # torch ignores negative ones.
        numbers = np.unique(mask)
        # `numbered` sees to it that a mask under a class map has no 255 here.
        if label.min() >= 0 and has_soft_edges(mask, numbers):
            raise ValueError(
                f"its mask looks like an object of {IGNORED} with soft edges, and by custom a "
                f"pixel of {IGNORED} counts nowhere. Apply a threshold and give --class-map "
                f"0=0,{IGNORED}=1; if the values are class numbers, give --class-map numbers"
            )
        require_classes(numbers[numbers != IGNORED], classes)
        return mask

    def require_labels(self, data: Data) -> None:
        if data.label_names:
            raise ValueError(
                "the labels must be masks, not classes. Give the masks as --data "
                "images:labels=masks, or images alone in a flat folder"
            )

    def numbered(
        self, data: Data, answers: Sequence[str], names: Mapping[int, str], *, training: bool
    ) -> Data:
        if data.numbering and data.numbering.by_order and not data.label_names:
            data = data.mapped(counted_without_ignored(data.numbering))
        data = super().numbered(data, answers, names, training=training)
        if data.numbering is None:
            return data
        # A class map settles what 255 means. `target` knows a pixel that it ignores by the sign.
        given = {str(IGNORED): IGNORE, **data.numbering.numbers}
        numbers = {name: IGNORE if k == IGNORED else k for name, k in given.items()}
        return attrs.evolve(data, numbering=data.numbering._replace(numbers=numbers))

    def require_targets(self, data: Data, classes: int | None) -> None:
        for index in data.spread():  # The other masks are checked when they are read.
            data.label(index, classes)
        if data.numbering is None and only_black_and_white(data):
            raise ValueError(
                f"the masks hold only 0 and {IGNORED}, and by custom a pixel of {IGNORED} counts "
                f"nowhere. If it marks the object, give --class-map 0=0,{IGNORED}=1; if not, "
                "--class-map numbers"
            )

    def require_same_classes(
        self, data: Data, h: BaseClassifier, noise: Noise | None, classes: int | None
    ) -> None:
        """Refuse masks that the model's answers match better once 1 is taken from each label."""
        if data.numbering:
            return
        pairs = [(x, mask) for x, mask in data.spread().values() if mask is not None]
        pixels = [np.zeros((2, 0), np.int32)]
        for mask, answer in noiseless_answers(
            pairs[:: max(1, len(pairs) // _TRIAL_IMAGES)], h, noise
        ):
            if answer.shape == mask.shape:
                pixels.append(np.stack([mask, answer.astype(np.int32)])[:, mask != IGNORED])
        if count_from_one(*np.concatenate(pixels, axis=1)):
            raise ValueError(
                "the masks seem to count from 1, and the model's classes from 0. If so, give "
                "--class-map 1=0,2=1,…, with 0=ignore if 0 marks unlabelled pixels. To take the "
                "masks as they are, give --class-map numbers"
            )

    def strata(self, values: NDArray[Any]) -> None:
        """A mask's first pixel says nothing about the kind of its image."""

    def target_folders(self, folder: Path) -> tuple[Path, Path] | None:
        """`folder` holds `images` and `masks`, or is `images` and lies beside `masks`."""
        for root in folder, folder.absolute().parent:
            images, masks = root / "images", root / "masks"
            if masks.is_dir() and images.is_dir() and (root is folder or images.samefile(folder)):
                return images, masks
        return None

    def target_files(self, folder: Path, images: Images) -> Masks:
        return Masks(folder, images)

    def loss(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        """Cross-entropy over the pixels that are not ignored."""
        counted = targets != IGNORED
        logs = outputs.movedim(1, -1).log_softmax(-1)
        losses = -logs.gather(-1, (targets * counted)[..., None])[..., 0]
        return losses.where(counted, 0).mean() / counted.float().mean().clamp(min=1e-12)

    def held_out_scores(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        return (outputs.argmax(1) == targets)[targets != IGNORED]

    def require_trainable(self, shape: tuple[int, ...], targets: NDArray[Any]) -> None:
        rule = f"give a tensor of one score per class and pixel of {targets.shape[1:]}"
        require(shape[1:] == targets.shape[1:], "a model to train", rule, shape)
        require_classes(targets[targets != IGNORED], shape[0])

    def require_targets_kept(self, threat: Any) -> None:
        if not threat.additive:
            raise ValueError(
                f"the threat ({threat.name}) may move an image, and its mask would stay"
            )

    def moved_targets(self, targets: NDArray[Any], move: Move) -> NDArray[Any]:
        return move(targets, IGNORED)

    def correct_radius(self, certificate: MaskCertificate, target: Any) -> float | None:
        """The least radius among the pixels that count, if all of those are right."""
        mask, counted = certificate.mask, target != IGNORED
        if mask.shape != target.shape:
            raise ValueError(
                f"the model's output gives a mask of shape {mask.shape}, and the true mask has "
                f"{target.shape}. If the model's scores are smaller than the image, scale them up "
                "in the model, as with torch.nn.functional.interpolate"
            )
        right = counted.any() and np.array_equal(mask[counted], target[counted])
        return float(certificate.radii[counted].min()) if right else None

    def target_keys(self, target: Any) -> dict[str, Any]:
        pixels = packed(np.asarray(target).astype("<i4").tobytes())
        return {"label": None, "true_mask": {"shape": list(np.shape(target)), "pixels": pixels}}

    def target_in(self, row: Mapping[str, Any]) -> Any:
        return true_mask_in(row) if "true_mask" in row else row["label"]

    def finer_radius(self, row: Mapping[str, Any], recompute: Callable[[], Any]) -> float:
        return float(recompute().radii.mean())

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

    def answer_columns(
        self, found: Any, target: Any, names: Mapping[int, str], shape: tuple[int, ...]
    ) -> dict[str, Any]:
        return {"prediction": found.mask}

    def answer_figures(self, found: Any, target: Any) -> dict[str, float]:
        return {"{:.1%} abstentions": float(np.mean(found.mask < 0))}


def _in_proportion(mask: tuple[int, ...], image: tuple[int, ...]) -> bool:
    """Whether a mask has the image's sides, all divided by one whole number and then rounded."""
    factor = max(1, round(image[0] / mask[0]))
    return len(mask) == len(image) and all(
        abs(side / factor - own) < 1 for own, side in zip(mask, image, strict=True)
    )
