"""Targets in regression."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rsframe.data.dataset import Data
from rsframe.data.layout import trial_query
from rsframe.errors import SmoothingWarning
from rsframe.models.classifier import BaseClassifier
from rsframe.models.task.targets import Targets
from rsframe.numerics.arrays import on_host
from rsframe.smoothing.noise import Noise

_FEWEST_PAIRS = 5


class NumberTargets(Targets):
    """A float64 row with a number for each output, which is what `Targets` reads by default."""

    def require_same_classes(
        self, data: Data, h: BaseClassifier, noise: Noise | None, classes: int | None
    ) -> None:
        """Refuse targets that seem to be in other units than the model's outputs."""
        pairs = []
        for x, target in data.spread().values():
            with suppress(Exception):  # The run reports the error when it reaches this input.
                if target is not None:
                    pairs.append(np.stack([on_host(h(trial_query(x, noise)[None]))[0], target]))
        if len(pairs) < _FEWEST_PAIRS or len({pair.shape for pair in pairs}) > 1:
            return
        for outputs, targets in np.transpose(pairs):
            if not _in_other_units(outputs, targets):
                continue
            message = (
                f"the model's outputs lie from {outputs.min():.4g} to {outputs.max():.4g}, and "
                f"the targets from {targets.min():.4g} to {targets.max():.4g}, so their units "
                "seem to differ. If the model was trained on scaled targets, undo the scaling "
                "in the model, or scale the targets alike. To certify the model's own values, "
                "leave the targets out (--ignore-columns, --arrays)"
            )
            if not 1 / 2 <= outputs.std() / targets.std() <= 2:
                raise ValueError(message)
            # With the same spread the model may merely be biased, and its poor figure is then true.
            warnings.warn(message, SmoothingWarning, 2)


def _in_other_units(outputs: NDArray[Any], targets: NDArray[Any]) -> bool:
    """Whether the outputs are of another size, and lie apart from the targets or follow them.

    The outputs of a model that is merely poor lie among the targets, and do not follow them well.
    """
    if not (np.ptp(outputs) and np.ptp(targets)):
        return False
    if 1 / 2 <= np.linalg.norm(outputs) / np.linalg.norm(targets) <= 2:
        return False
    if outputs.max() < targets.min() or targets.max() < outputs.min():
        return True
    shifted = abs(outputs.mean() - targets.mean()) > targets.std()
    stretched = not 1 / 5 <= outputs.std() / targets.std() <= 5
    return bool((shifted or stretched) and np.corrcoef(outputs, targets)[0, 1] > 0.7)
