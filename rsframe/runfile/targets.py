"""What a row keeps for regression and segmentation, where no one class is the right answer."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rsframe.data.targets import IGNORED
from rsframe.evidence.certificate import Certificate
from rsframe.numerics.packing import packed, unpacked
from rsframe.numerics.validation import require
from rsframe.runfile.certificates import restored
from rsframe.runfile.layout import Record
from rsframe.specs.description import classes_in, describe, rebuild
from rsframe.tasks.masks.certificate import MaskCertificate
from rsframe.tasks.numbers.certificate import ValueCertificate

_MOST_PIXELS = 2**27


def truth_keys(truth: Any) -> Record:
    """An input's true class, numbers or mask, as its row has them."""
    if truth is None or isinstance(truth, int):
        return {"label": truth}
    if np.ndim(truth) < 2:
        return {"label": None, "target": np.ravel(truth).astype(float).tolist()}
    pixels = packed(np.asarray(truth).astype("<i4").tobytes())
    return {"label": None, "true_mask": {"shape": list(np.shape(truth)), "pixels": pixels}}


def truth_in(row: Record) -> Any:
    """What `truth_keys` was given, with a target as an array."""
    if "true_mask" not in row:
        return np.array(row["target"]) if "target" in row else row["label"]
    shape = tuple(map(int, row["true_mask"]["shape"]))
    require(math.prod(shape) <= _MOST_PIXELS, "the true mask", "be smaller", shape)
    content = unpacked("the true mask", row["true_mask"]["pixels"], 4 * math.prod(shape))
    return np.frombuffer(content, "<i4").reshape(shape)


def outcome_keys(certificate: Certificate, truth: Any) -> Record:
    """`correct_radius` is the radius within which the result is certified to match the truth."""
    keys: Record = {}
    if isinstance(certificate, ValueCertificate):
        keys["value"] = np.ravel(certificate.value)
        if truth is not None:
            keys["correct_radius"] = certificate.radius_for(truth)
    elif isinstance(certificate, MaskCertificate) and truth is not None:
        mask, radii = certificate.mask, certificate.radii
        require(
            truth.shape == mask.shape, "the true mask", f"have the shape {mask.shape}", truth.shape
        )
        counted = truth != IGNORED
        right = counted.any() and np.array_equal(mask[counted], truth[counted])
        keys["correct_radius"] = radii[counted].min() if right else None
    described: Record = describe(keys)
    return described


def mask_certificate(header: Record, row: Record, own_classes: Sequence[type]) -> MaskCertificate:
    """The certificate that a row's counts give."""
    certifier = rebuild(header["certifier"], "certifiers", own_classes)
    evidence = restored(row["evidence"], classes_in(certifier))
    certificate: MaskCertificate = certifier.recompute(evidence, bool(row["assumptions"]))
    return certificate


def pixel_counts(
    header: Record, rows: Sequence[Record], radii: Sequence[float], own_classes: Sequence[type]
) -> dict[int, NDArray[np.int64]]:
    """See `Run.pixel_counts`."""
    found = {}
    for row in (row for row in rows if "true_mask" in row):
        truth = truth_in(row)
        counted, masks = truth != IGNORED, [np.full(truth.shape, -1)] * len(radii)
        if "failure" not in row:
            masks = list(map(mask_certificate(header, row, own_classes).at, radii))
        size = 1 + max(int(one[counted].max(initial=0)) for one in (truth, *masks))
        require(size <= 2**12, "the classes of a mask", "number at most 4,096", size)
        # An abstention, −1, goes to the last column.
        cells = [truth[counted] * (size + 1) + mask[counted] % (size + 1) for mask in masks]
        counts = [np.bincount(one, minlength=size * (size + 1)) for one in cells]
        found[int(row["index"])] = np.reshape(counts, (len(radii), size, size + 1))
    classes = max([int(header.get("classes") or 1), *(one.shape[1] for one in found.values())])
    found = {index: _widened(counts, classes) for index, counts in found.items()}
    # An input that could not be read is taken to be like the largest, with no pixel certified.
    largest = max(found.values(), key=np.sum, default=None)
    for row in rows:
        if largest is not None and int(row["index"]) not in found:
            found[int(row["index"])] = unread = np.zeros_like(largest)
            unread[..., -1] = largest.sum(axis=-1)
    return dict(sorted(found.items()))


def _widened(counts: NDArray[np.int64], classes: int) -> NDArray[np.int64]:
    size = counts.shape[1]
    wide = np.zeros((len(counts), classes, classes + 1), np.int64)
    wide[:, :size, :size], wide[:, :size, -1] = counts[..., :-1], counts[..., -1]
    return wide
