"""Classifiers that are made of others: normalisation, labels, a denoiser, and an ensemble."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import attrs
import numpy as np
from array_api_compat import array_namespace, device, is_torch_array

from rsframe.models.classifier import ROWS, BaseClassifier, Stochastic, answer, looks_channels_last
from rsframe.models.labels import checked_labels, numbered
from rsframe.models.task import Task
from rsframe.models.task.outputs import unwrapped
from rsframe.numerics.arrays import Array, on_host
from rsframe.numerics.validation import require, require_type


class Wrapper(BaseClassifier):
    """A classifier around others, which it keeps in attributes. Define `classify`.

    The wrapper has the first inner classifier's `home`, and opens every inner session. `classify`
    gets the batch unconverted: pass the batch on with `answer_of`, which keeps gradients.
    """

    @property
    def stochastic(self) -> Stochastic:  # type: ignore[override]
        """Whether any classifier within is random; `"rows"` only if all the random ones say so."""
        declared = {inner.stochastic for inner in self.inner().values() if inner.stochastic}
        return ROWS if declared == {ROWS} else bool(declared)

    @property
    def task(self) -> Task:  # type: ignore[override]
        """The task of the last inner classifier, which gives the outputs."""
        return [self._first(), *self.inner().values()][-1].task

    @property
    def home(self) -> str:
        return self._first().home

    def convert(self, batch: Array) -> Array:
        return batch

    def settings(self) -> dict[str, Any]:
        """The first inner classifier's settings, and each other's settings under its name."""
        _, *others = self.inner().items()
        return self._first().settings() | {name: inner.settings() for name, inner in others}

    @contextmanager
    def session(self, key: int) -> Iterator[None]:
        with ExitStack() as stack:
            for inner in self.inner().values():
                stack.enter_context(inner.session(key))
            yield

    def batch_size(self, example: Array) -> int:
        """The smallest batch that an inner classifier asks for. Override it for other shapes."""
        return min(inner.batch_size(example) for inner in self.inner().values())

    @staticmethod
    def answer_of(inner: BaseClassifier, batch: Array) -> Array:
        """The checked scores or labels of a classifier within."""
        return answer(inner, batch)

    def _first(self) -> BaseClassifier:
        inner = list(self.inner().values())
        require(inner, type(self).__name__, "keep a classifier in an attribute", inner)
        return inner[0]


def as_classifier(model: Any) -> BaseClassifier:
    """An `attrs` converter: a classifier as it is, and a torch module in a `TorchClassifier`."""
    if hasattr(model, "state_dict") and not isinstance(model, BaseClassifier):
        from rsframe.models.torch.classifier import TorchClassifier

        return TorchClassifier(model)
    require_type("each model", model, BaseClassifier, ", or a torch module")
    classifier: BaseClassifier = model
    return classifier


@attrs.frozen(eq=False)
class Adapter(Wrapper):
    """A wrapper whose own work is thread-safe, so that it may run in threads whenever `h` may."""

    h: BaseClassifier = attrs.field(converter=as_classifier)

    def sum_over(self, count: Callable[[range], Array], n: int, block: int) -> Array:
        return self.h.sum_over(count, n, block)


def _numbers(values: Any) -> tuple[float, ...]:
    return tuple(on_host(values).astype(float).ravel().tolist())


@attrs.frozen(eq=False)
class Normalized(Adapter):
    """`h` applied to (x − `mean`) / `std`, so that noise and radii stay in the units of the data.

    Each is one number, or one per channel of an image or column of a table.
    """

    mean: tuple[float, ...] = attrs.field(converter=_numbers)
    std: tuple[float, ...] = attrs.field(converter=_numbers)
    _placed: dict[Any, tuple[Array, Array]] = attrs.field(factory=dict, init=False, repr=False)

    def __attrs_post_init__(self) -> None:
        require(self.mean and np.all(np.isfinite(self.mean)), "mean", "be finite", self.mean)
        usable = self.std and all(0 < value < np.inf for value in self.std)
        require(usable, "std", "be positive and finite", self.std)
        if self.h.settings().get("normalize") == [list(self.mean), list(self.std)]:
            raise ValueError("h has this normalisation already: a checkpoint brings its own")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.h, self.mean, self.std)

    def settings(self) -> dict[str, Any]:
        return self.h.settings() | {"normalize": [list(self.mean), list(self.std)]}

    def batch_size(self, example: Array) -> int:
        return self.h.batch_size(self._normalized(example))

    def classify(self, batch: Array) -> Any:
        return self.h.classify(self.h.convert(self._normalized(batch)))

    def _normalized(self, batch: Array) -> Array:
        xp = array_namespace(batch)
        batch = batch if xp.isdtype(batch.dtype, "real floating") else xp.astype(batch, xp.float32)
        sides = tuple(map(int, batch.shape[1:]))  # They are tensors while TorchScript traces.
        key = (str(device(batch)), str(batch.dtype), *sides)
        if key not in self._placed:
            rule = f"have one value, or one per channel of the shape {sides}"
            sizes = {len(self.mean), len(self.std)}
            last = looks_channels_last(sides) and sizes <= {1, sides[-1]}
            require(last or sizes <= {1, sides[0]}, "normalize", rule, (self.mean, self.std))
            shape = (-1,) if last else (-1, *[1] * (batch.ndim - 2))
            mean, std = (
                xp.reshape(xp.asarray(values, dtype=batch.dtype, device=device(batch)), shape)
                for values in (self.mean, self.std)
            )
            self._placed[key] = mean, std
        mean, std = self._placed[key]
        result = batch - mean
        result /= std
        return result


@attrs.frozen(eq=False)
class Labelled(Adapter):
    """A model whose labels are `classes`, such as text or ±1. Class 0 is the first of them.

    For a model that gives scores, `classes` names the columns.
    """

    classes: tuple[str, ...] = attrs.field(converter=checked_labels)

    def __attrs_post_init__(self) -> None:
        self.h.task.require_one_class("a list of classes")
        require(not self.h.own_labels(), "h", "not know its labels already", self.h.own_labels())

    def own_labels(self) -> tuple[str, ...]:
        return self.classes

    def classify(self, batch: Array) -> Any:
        return numbered(unwrapped(self.h.classify(self.h.convert(batch))), self.classes)


@attrs.frozen(eq=False)
class Denoised(Wrapper):
    """`h` behind a denoiser, so that a model that was never trained under noise can be smoothed.

    The denoiser is a torch module from a noisy batch to a clean one; wrap it in `TorchClassifier`
    or `FunctionClassifier` for their options. Any normalisation belongs inside `h`. See Salman et
    al., "Denoised smoothing", 2020.
    """

    denoiser: BaseClassifier = attrs.field(converter=as_classifier)
    h: BaseClassifier = attrs.field(converter=as_classifier)

    def denoise(self, batch: Array) -> Array:
        """The denoiser's output."""
        return unwrapped(self.denoiser.classify(self.denoiser.convert(batch)))

    def classify(self, batch: Array) -> Any:
        return self.answer_of(self.h, self.denoise(batch))

    def batch_size(self, example: Array) -> int:
        return min(self.denoiser.batch_size(example), self.h.batch_size(self.denoise(example)))

    def settings(self) -> dict[str, Any]:
        return self.h.settings() | {"denoiser": self.denoiser.settings()}

    def exposed(self) -> list[BaseClassifier]:
        return [self.denoiser]


@attrs.frozen(eq=False, init=False)
class Ensemble(Wrapper):
    """The mean of several classifiers' scores, which should all be logits or all probabilities."""

    members: tuple[BaseClassifier, ...]

    def __init__(self, *models: Any, members: tuple[Any, ...] = ()) -> None:
        require(models or members, "an ensemble", "have at least one member", models)
        object.__setattr__(self, "members", tuple(map(as_classifier, (*models, *members))))
        tasks = {member.task for member in self.members}
        require(len(tasks) == 1, "the members of an ensemble", "have one task", tasks)

    def classify(self, batch: Array) -> Any:
        scores = [self.answer_of(member, batch) for member in self.members]
        shapes = [tuple(one.shape[1:]) for one in scores]
        masks = any(one.ndim > 2 and not self.task.classes(one) for one in scores)
        usable = len(set(shapes)) == 1 and shapes[0] and not masks
        require(usable, "the members of an ensemble", "give scores for the same classes", shapes)
        if not all(map(is_torch_array, scores)):
            return sum(map(on_host, scores)) / len(scores)
        return sum(one.to(scores[0].device) for one in scores) / len(scores)
