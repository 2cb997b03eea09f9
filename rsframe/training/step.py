"""What an objective sees of one batch. Importing this needs no torch."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from numpy.typing import NDArray

from rsframe.models.backend import Backend
from rsframe.models.classifier import BaseClassifier, answer
from rsframe.numerics.limits import MOST_COPIES, bounded
from rsframe.numerics.validation import require
from rsframe.sampling.backends import get_backend
from rsframe.sampling.perturbation import Drawn, Perturbation
from rsframe.sampling.streams import stream_key
from rsframe.smoothing.noise import Noise, checked_noise
from rsframe.smoothing.replacing_noise import as_finite
from rsframe.smoothing.threat import Distortion, Threat

if TYPE_CHECKING:
    from torch import Tensor


def noise_to_train(noise: Noise) -> Noise:
    """The noise that training draws from, for a model that `noise` will smooth."""
    found: Noise = checked_noise(f"the result of {noise}.for_training", noise.for_training())
    return found


def distorted(
    batch: "Tensor", threat: Threat | None, seed: tuple[int, ...], stage: str
) -> "Tensor":
    """Each input after a change of its own, with every parameter drawn evenly from ±1.

    Under a threat that is no `Distortion`, the result is `batch` itself.
    """
    if not isinstance(threat, Distortion):
        return batch
    rule = "be smaller, so that training can draw changes up to radius 1 within its limit"
    require(threat.limit >= 1, "the threat's sizes", rule, threat)
    require(batch.is_floating_point(), "inputs to distort", "hold floats", batch.dtype)
    shape = len(batch), threat.dimension(tuple(batch.shape[1:]))
    shifts = np.random.default_rng(stream_key(seed, f"{stage}\0change", 0)).uniform(-1, 1, shape)
    batch = batch.float() if batch.itemsize < 4 else batch
    result: Tensor = threat.apply(batch, batch.new_tensor(shifts))
    return result


@attrs.define(eq=False, slots=False, kw_only=True)
class Step:
    """One batch of training, with the means to add noise to it and to score it.

    Noisy inputs and their scores have two leading axes: the copies, and then the batch. A noisy
    input is the noise's query, whose shape and type may differ from the input's.

    Attributes:
        h: the classifier in training.
        x: the inputs without noise. Under a `Distortion`, each has had a change drawn for it.
        y: their classes; or by the model's task, rows of targets or masks.
        progress: the share of all steps that came before this one.
        evaluating: a context in which the model is in eval mode, for an attack on it.
    """

    h: BaseClassifier
    x: "Tensor"
    y: "Tensor"
    progress: float
    evaluating: Callable[[], AbstractContextManager[Any]]
    _autocast: Callable[[], AbstractContextManager[Any]]
    _perturbation: Perturbation | None
    _backend: Backend
    _seed: tuple[int, ...]
    _host_y: NDArray[Any]  # Checking labels here does not make a GPU wait.
    _threat: Threat | None
    _draws: int = 0
    _unchanged: "Tensor" = attrs.field(init=False)
    # The axes of one query and of one output, which tell a batch from copies of a batch.
    _query_axes: int = attrs.field(init=False)
    _output_axes: int = attrs.field(init=False, default=1)

    def __attrs_post_init__(self) -> None:
        self._unchanged, self._query_axes = self.x, self.x.ndim - 1
        self.x = distorted(self.x, self._threat, self._seed, "batch")

    @cached_property
    def clean(self) -> "Tensor":
        """The batch without noise, in the form that the model takes. For most noises it is `x`."""
        found = self.noise.noiseless(self.x) if self.noise else None
        return self.x if found is None else found

    @property
    def dim(self) -> int:
        """The dimension of a shift: under a threat its own, and else the input's size."""
        return self._perturbation.dim if self._perturbation else self.x[0].numel()

    @property
    def noise(self) -> Noise | None:
        """The noise of the training."""
        return self._perturbation.noise if self._perturbation else None

    @cached_property
    def sigma(self) -> float:
        """About the root mean square of a coordinate of the noise, for defaults that scale."""
        if self._perturbation is None:
            return 0.0
        if known := getattr(self._perturbation.noise, "sigma", None):
            return float(known)
        drawn = self._perturbation.sample(get_backend("numpy"), (0,), "", 1 + 4096 // self.dim)
        return float(np.sqrt(np.mean(np.square(drawn.shifts))))

    def draw(self, copies: int, *, own_changes: bool = False) -> Any:
        """Fresh noise for that many copies of the batch, to hand to `noisy` as often as needed.

        Under a `Distortion`, the copies share the change in `x`, so that their mean is the smoothed
        classifier at `x`. With `own_changes`, each copy but the first gets a change of its own.
        """
        rows = bounded("copies", copies, 1, MOST_COPIES) * len(self.x)
        stage = f"train/{self._draws}" if self._draws else "train"
        self._draws += 1
        inputs, ones = self.x, [1] * (self.x.ndim - 1)
        if copies > 1:
            inputs = inputs.repeat(copies, *ones)
            if own_changes and self.x is not self._unchanged:
                others = self._unchanged.repeat(copies - 1, *ones)
                inputs[len(self.x) :] = distorted(others, self._threat, self._seed, stage)
        if self._perturbation is None:
            return inputs, Drawn(self.x.new_zeros(rows, self.dim))
        return inputs, self._perturbation.sample(self._backend, self._seed, stage, rows)

    def every_draw(self) -> Any:
        """As `draw`, under a `FiniteNoise`: one copy of the batch for each of its draws in turn."""
        noise = as_finite(self.noise)
        numbers = self._backend.asarray(np.arange(self.dim).repeat(len(self.x)))
        inputs = self.x.repeat(self.dim, *[1] * (self.x.ndim - 1))
        return inputs, Drawn(noise.draws(numbers, self.dim))

    def noisy(self, noise: Any, shifts: "Tensor | None" = None) -> "Tensor":
        """The batch under noise from `draw`, after moving each input by its row of `shifts`."""
        x, (z, rest) = noise
        copies = len(z) // len(self.x)
        if shifts is not None and self._perturbation:
            self._perturbation.require_shifts("a method that shifts the input")
        z = z if shifts is None else z + shifts.repeat(copies, 1)
        if self._perturbation:
            queries: Tensor = self._perturbation.apply(self._backend, x, Drawn(z, rest))
        else:
            queries = x + z.view_as(x)
        self._query_axes = queries.ndim - 1
        return queries.reshape(copies, len(self.x), *queries.shape[1:])

    def scores(self, inputs: "Tensor") -> "Tensor":
        """The model's outputs, in float32 or better, for `x` or for what `noisy` gave.

        A classifier's outputs are its logits. For masks, the pixels' axes follow that of classes.
        """
        inputs = self.clean if inputs is self.x else inputs
        leading = 1 if inputs is self.clean else inputs.ndim - self._query_axes
        with self._autocast():
            found = answer(self.h, inputs.reshape(-1, *inputs.shape[leading:]))
        floats = hasattr(found, "backward") and found.is_floating_point()
        require(floats, "a model to train", "give its scores as a tensor of floats", found.dtype)
        self.h.task.require_trainable(tuple(found.shape[1:]), self._host_y)
        self._output_axes = found.ndim - 1
        result: Tensor = found.float() if found.itemsize < 4 else found
        return result.to(self.y.device).reshape(*inputs.shape[:leading], *found.shape[1:])

    def denoised(self, inputs: "Tensor") -> "Tensor":
        """What the denoiser of a `Denoised` makes of noisy inputs."""
        shape = tuple(inputs.shape[inputs.ndim - self._query_axes :])
        with self._autocast():
            found: Tensor = self.h.denoise(inputs.reshape(-1, *shape))  # type: ignore[attr-defined]
        given = tuple(found.shape[1:])
        require(given == shape, "a denoiser", f"keep the shape {shape}", given)
        found = found.to(inputs.dtype) if inputs.is_floating_point() else found.float()
        return found.reshape(inputs.shape)

    def of_true_class(self, values: "Tensor") -> "Tensor":
        """From a value for each class, such as the scores, the value of each input's true class."""
        return values.gather(-1, self.y.expand(values.shape[:-1])[..., None])[..., 0]

    def cross_entropy(self, scores: "Tensor") -> "Tensor":
        """The cross-entropy of logits, as a mean over all copies and inputs."""
        return -self.of_true_class(scores.log_softmax(-1)).mean()

    def task_loss(self, scores: "Tensor") -> "Tensor":
        """The `loss` of the model's task, as a mean over all copies and inputs."""
        outputs = scores.flatten(0, -1 - self._output_axes)
        targets = self.y.expand(len(outputs) // len(self.y), *self.y.shape).flatten(0, 1)
        return self.h.task.loss(outputs, targets)

    def ramp(self, share: float) -> float:
        """A factor that rises from 0 to 1 over that share of the training, for a term to set in."""
        return min(1.0, self.progress / share) if share > 0 else 1.0
