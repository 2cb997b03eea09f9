"""What a row keeps in segmentation: the true mask, compressed."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rsframe.models.task.rows import Rows
from rsframe.numerics.packing import packed, unpacked
from rsframe.tasks.masks.certificate import MaskCertificate
from rsframe.tasks.masks.outputs import require_mask_size
from rsframe.tasks.masks.targets import IGNORED


def true_mask_in(row: Mapping[str, Any]) -> NDArray[Any] | None:
    """The row's true mask, if it has one."""
    if "true_mask" not in row:
        return None
    require_mask_size(shape := tuple(map(int, row["true_mask"]["shape"])))
    content = unpacked("the true mask", row["true_mask"]["pixels"], 4 * math.prod(shape))
    return np.frombuffer(content, "<i4").reshape(shape)


class MaskRows(Rows):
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
