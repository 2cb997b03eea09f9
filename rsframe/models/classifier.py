"""The abstract base classifier, and a wrapper for NumPy functions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, TypeAlias, cast

import attrs
import numpy as np
from array_api_compat import array_namespace

from rsframe.models.exclusive import own_turn
from rsframe.models.labels import are_class_numbers, checked_labels, numbered
from rsframe.models.task import DEFAULT_TASK, Task, TaskNamed, as_task
from rsframe.numerics.arrays import Array, on_host
from rsframe.numerics.validation import require, whole

Stochastic: TypeAlias = bool | Literal["rows"]
ROWS: Stochastic = "rows"


def as_stochastic(value: Any) -> Stochastic:
    """An `attrs` converter for the field `stochastic`."""
    require(value in (False, True, ROWS), "stochastic", "be False, True or 'rows'", value)
    return ROWS if value == ROWS else bool(value)


class BaseClassifier(ABC):
    """The model under the smoothing. Define `classify`; call the object to get checked labels.

    Attributes:
        stochastic: whether the model is random by design. `True` gives it one input a call, since
            a draw that a whole batch shares would make the batch's votes count as one. `"rows"` is
            your word that each row of a batch gets draws of its own, and gives it batches.
        task: what its outputs mean: `"classification"`, `"regression"`, `"segmentation"`, or the
            name of a plugin's `Task`.
        home: the backend on which it lives, where noise is drawn unless another is chosen.
    """

    stochastic: Stochastic = False
    task: Task = cast("Task", TaskNamed(DEFAULT_TASK))

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if isinstance(vars(cls).get("task"), str):
            cls.task = cast("Task", TaskNamed(vars(cls)["task"]))

    @abstractmethod
    def classify(self, batch: Array) -> Any:
        """A 1-D array of integer labels or a 2-D array of scores, with one row per input."""

    @property
    def home(self) -> str:
        """The name of the backend on which the classifier lives."""
        return "numpy"

    def convert(self, batch: Array) -> Array:
        """A batch from any backend as the array that `classify` takes: by default, NumPy's.

        While a gradient is being taken, a wrapper keeps the tensor, since NumPy would lose it.
        """
        tracked = getattr(batch, "requires_grad", False) and self.inner()
        return batch if tracked else on_host(batch)

    def inner(self) -> dict[str, "BaseClassifier"]:
        """The classifiers that this classifier wraps, by name, for moving and training them.

        By default, the classifiers in its attributes, alone or in a list, tuple or dictionary.
        """
        return {name: one for name, one in held_by(self) if isinstance(one, BaseClassifier)}

    def exposed(self) -> list["BaseClassifier"]:
        """The inner classifiers that get the noisy input, and so should be trained under noise."""
        return list(self.inner().values())

    @contextmanager
    def session(self, key: int) -> Iterator[None]:
        """Surrounds each stage of queries. `key` seeds the randomness of a stochastic model."""
        if not self.stochastic:
            yield
            return
        with own_turn():
            state = np.random.get_state()
            np.random.seed(np.random.SeedSequence(key).generate_state(4))
            try:
                yield
            finally:
                np.random.set_state(state)

    def batch_size(self, example: Array) -> int:
        """How many inputs to classify at once. It may query `example`, a batch of two."""
        return max(1, min(4096, 2**20 // int(np.prod(example.shape[1:]))))

    def takes_far_inputs(self) -> bool:
        """Whether the check may send inputs far beyond the noise. Call after `batch_size`.

        A model that uses its input as an index must not get far inputs: an index that is out of
        range leaves a GPU unusable for the rest of the process.
        """
        return all(one.takes_far_inputs() for one in self.inner().values())

    def sum_over(self, count: Callable[[range], Array], n: int, block: int) -> Array:
        """The result of `count(range(n))`, which asks the model `n` queries and sums the votes.

        A thread-safe model may count parts of the range side by side, cut at multiples of `block`.
        """
        return count(range(n))

    def own_labels(self) -> tuple[str, ...] | None:
        """The model's names for class 0, 1, …, if it has any. Data is matched to these names."""
        found = {
            labels
            for _, one in within(self)
            if one is not self and type(one).own_labels is not BaseClassifier.own_labels
            if (labels := one.own_labels())
        }
        require(len(found) <= 1, "the classifiers within", "have the same labels", found)
        return next(iter(found), None)

    def settings(self) -> dict[str, Any]:
        """What else changes the answers, such as the precision. It goes into the run file."""
        return {}

    def __call__(self, batch: Array) -> Array:
        """The label of each input in the batch; for another task, its numbers or its mask."""
        with self.session(int(np.random.default_rng().integers(2**63))):
            output = answer(self, batch)
        self.task.require_votes(self.task.votes(output))
        return self.task.predicted(output)


def held_by(h: BaseClassifier) -> Iterator[tuple[str, Any]]:
    """The values of a classifier's attributes, and the items of those that are containers."""
    kind: Any = h.__class__
    names = [field.name for field in attrs.fields(kind) if field.init] if attrs.has(kind) else []
    for name in dict.fromkeys([*names, *getattr(h, "__dict__", ())]):
        value = getattr(h, name)
        if isinstance(value, list | tuple | dict):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            yield from ((f"{name}_{key}", item) for key, item in items)
        else:
            yield name, value


def within(
    h: BaseClassifier, path: str = "", above: tuple[int, ...] = ()
) -> Iterator[tuple[str, BaseClassifier]]:
    """The classifier and every classifier inside it, each with its path, such as `h/denoiser`."""
    yield path, h
    for name, inner in h.inner().items():
        if id(inner) not in (*above, id(h)):
            yield from within(inner, f"{path}/{name}".lstrip("/"), (*above, id(h)))


def answer(h: BaseClassifier, batch: Array) -> Array:
    """The classifier's labels, or its scores as floats. Only their shape and type are checked."""
    # `len` would fix the size of the batch in an exported graph.
    output = h.task.checked(h.classify(h.convert(batch)), np.shape(batch)[0])
    xp = array_namespace(output)
    whole_scores = output.ndim == 2 and not xp.isdtype(output.dtype, "real floating")
    return xp.astype(output, xp.float32) if whole_scores else output


def _own_task(h: "FunctionClassifier") -> Task:
    """Regression for a method of an estimator that scikit-learn calls a regressor."""
    estimator = getattr(h.function, "__self__", None)
    if not hasattr(estimator, "__sklearn_tags__"):
        return as_task(DEFAULT_TASK)
    from sklearn.base import is_regressor

    return as_task("regression" if is_regressor(estimator) else DEFAULT_TASK)


@attrs.frozen(eq=False)
class FunctionClassifier(BaseClassifier):
    """A function from a NumPy batch to labels or scores, such as a scikit-learn `predict`.

    `batch` is the most inputs that it gets at once. Where the `predict` of a model with `classes_`
    gives text or ±1, a label's class number is its place in `classes_`. The default `task` is
    classification, unless the function belongs to a scikit-learn regressor.
    """

    function: Callable[[Any], Any] = attrs.field(validator=attrs.validators.is_callable())
    stochastic: Stochastic = attrs.field(default=False, kw_only=True, converter=as_stochastic)
    batch: int | None = attrs.field(default=None, kw_only=True, eq=False)
    task: Task = attrs.field(
        default=attrs.Factory(_own_task, takes_self=True), kw_only=True, eq=False, converter=as_task
    )

    def __attrs_post_init__(self) -> None:
        if hasattr(self.function, "state_dict"):
            raise TypeError(
                "function must take NumPy batches; wrap a torch model in TorchClassifier"
            )
        if self.batch is not None:
            whole("batch", self.batch, 1)
        if _own_task(self) not in (DEFAULT_TASK, self.task):
            raise TypeError(f"the model is a regressor, so its task cannot be {self.task}")

    def classify(self, batch: Array) -> Any:
        labels = self.own_labels()
        return numbered(self.function(batch), labels) if labels else self.function(batch)

    def own_labels(self) -> tuple[str, ...] | None:
        if getattr(self.function, "__name__", "") != "predict":
            return None
        labels = getattr(getattr(self.function, "__self__", None), "classes_", None)
        return None if labels is None or are_class_numbers(labels) else checked_labels(labels)

    def batch_size(self, example: Array) -> int:
        return int(self.batch or super().batch_size(example))


def looks_channels_last(shape: tuple[int, ...]) -> bool:
    return len(shape) == 3 and shape[2] in (1, 3, 4) and shape[0] > 4


def shape_error(shape: tuple[int, ...], error: BaseException) -> ValueError:
    """The error for a model that fails on its first batch, which is nearly always about shapes."""
    hint = "Was it made for this data and device, and is x one input, with no batch axis?"
    if looks_channels_last(shape):
        hint = (
            "That looks channels-last; torch takes (channels, height, width): see --channels-last."
        )
    cause = " ".join(str(error).split())[:300]
    return ValueError(f"the model failed on inputs of shape {shape}: {cause.rstrip('.')}. {hint}")
