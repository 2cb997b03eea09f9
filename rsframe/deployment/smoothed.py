"""The classifier to deploy."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from numpy.typing import NDArray

from rsframe.data.columns import for_arrays
from rsframe.data.features import require_present
from rsframe.data.folder_reading import read_for_model
from rsframe.data.frames import is_pandas
from rsframe.data.images import Images, is_picture
from rsframe.data.in_memory import from_images
from rsframe.data.matching import by_name, matched
from rsframe.deployment.from_run import parts_from_run, run_at
from rsframe.errors import ends_run, name_input
from rsframe.files import PathLike
from rsframe.models.checked import ModelChecks, with_checks
from rsframe.models.checks import checked_input
from rsframe.models.classifier import BaseClassifier
from rsframe.models.info import info_of
from rsframe.numerics.arrays import Array, on_host
from rsframe.numerics.limits import MOST_COPIES, bounded, budget
from rsframe.numerics.validation import require, require_type, risk
from rsframe.sampling.backends import BackendChoice, checked_choice
from rsframe.sampling.provenance import warn_of_training
from rsframe.sampling.queries import Queries
from rsframe.sampling.rule import Rule, rule_for
from rsframe.sampling.streams import Seed, fixed_seed
from rsframe.smoothing.noise import Noise, checked_noise
from rsframe.smoothing.threat import Threat, checked_threat, noise_space

if TYPE_CHECKING:
    import torch


_MOST_INPUTS, _MOST_NUMBERS = 1024, 2**22  # Of one group, which is in memory as a whole.
_MOST_SHAPES = 64  # Whose checks are remembered.


def _checked_space(threat: Threat | None) -> Threat | None:
    return noise_space(checked_threat(threat))


@attrs.frozen
class Smoothed:
    """The class that `h` gives most often under `noise` (Definition 1).

    With a `threat`, the noise is in its space of shifts. Give the one that was certified, or let
    `from_run` do that. Inputs are arrays; Pillow images or paths, which are read as the run or else
    `rs.load_data` reads a folder; or the rows of a pandas frame, which go by their names.

    A `FiniteNoise` is asked under every draw. The class is then exact and never `None`, and `n`,
    `alpha` and `seed` play no part. `rule` says how queries become an answer; by default it is the
    rule that the noise names, or else the model's task.
    """

    h: BaseClassifier
    noise: Noise
    backend: BackendChoice = attrs.field(default=None, kw_only=True, converter=checked_choice)
    threat: Threat | None = attrs.field(default=None, kw_only=True, converter=_checked_space)
    rule: Rule = attrs.field(kw_only=True, repr=False)
    _prepare: Callable[[Any], Any] | None = attrs.field(default=None, kw_only=True, repr=False)
    _check_input: Callable[[NDArray[Any]], None] | None = attrs.field(
        default=None, kw_only=True, repr=False
    )
    _checks: dict[tuple[int, ...], ModelChecks] = attrs.field(
        factory=dict, init=False, repr=False, eq=False
    )

    @rule.default
    def _named_rule(self) -> Rule:
        require_type("h", self.h, BaseClassifier)
        return rule_for(checked_noise("noise", self.noise), self.h.task)

    def __attrs_post_init__(self) -> None:
        require_type("rule", self.rule, Rule)
        checked_noise("noise", self.noise).check_model(self.h)
        if self.threat:
            self.threat.check(self.noise, 2)
        warn_of_training(self.h, self.noise, self.threat)

    @staticmethod
    def from_run(path: PathLike, h: BaseClassifier, *, classes: Iterable[type] = ()) -> "Smoothed":
        """The classifier that a run certified: its noise, threat, preprocessing and names.

        Args:
            h: the run's model, with or without its normalisation. Another is refused.
            classes: those of the noise or the threat, if no plugin registers them.
        """
        classes = tuple(classes)
        return Smoothed(**parts_from_run(run_at(path, classes), h, classes))

    def predict(
        self, x: Array, *, n: int | None = None, alpha: float = 0.001, seed: Seed = None
    ) -> Any:
        """The class, or `None` if the votes do not settle it. It is wrong with risk `alpha`.

        Sampling stops as soon as the answer is settled, and after `n` queries at the latest: by
        default 1,000, or 100,000 for a median from a run. For regression the answer is the median,
        and for segmentation a mask, with −1 at the pixels that are not settled.
        """
        rows = len(x) if is_pandas(x) else 1
        require(rows == 1, "x", "be one input; see predict_batch", f"{rows} rows")
        return self.predict_batch(x if is_pandas(x) else [x], n=n, alpha=alpha, seed=seed)[0]

    def predict_batch(
        self, xs: Iterable[Array], *, n: int | None = None, alpha: float = 0.001, seed: Seed = None
    ) -> list[Any]:
        """`predict` for each input. For classes, the inputs share forward passes."""
        return [one[0] for one in self.predictions(xs, n=n, alpha=alpha, seed=seed)]

    def predictions(
        self, xs: Iterable[Array], *, n: int | None = None, alpha: float = 0.001, seed: Seed = None
    ) -> Iterator[Any]:
        """As `predict_batch`, but lazily, and each as a `Prediction`.

        For regression its fields are `value`, the limits `low` and `high` of the true median, and
        `queries`. For segmentation they are `mask` and `queries`.
        """
        if is_picture(xs):
            raise TypeError("give several inputs, such as a list of paths; predict takes one")
        xs = self._prepare(xs) if self._prepare else xs
        if (data := by_name(xs)) is None:  # Arrays go by place, and are not read ahead.
            h, threat = for_arrays(self.h), self.threat
            named = ((f"input {k}", self._as_array(x)) for k, x in enumerate(xs))
        else:
            data, h, threat = matched(data, self.h, self.noise, self.threat, deploying=True)
            named = ((data.name_of(k), data.input(k)) for k in range(len(data)))
        yield from self._answer(h, threat, named, n, alpha, seed)

    def _as_array(self, x: Any) -> Array:
        """A picture is read as a run of this model reads a folder, given no flags."""
        if not is_picture(x):
            return x
        return read_for_model(from_images(Images([x])), info_of(self.h), self.noise).input(0)

    def _answer(
        self,
        h: BaseClassifier,
        threat: Threat | None,
        named: Iterable[tuple[str, Array]],
        n: int | None,
        alpha: float,
        seed: Seed,
    ) -> Iterator[Any]:
        """`predictions` for inputs that were matched to `h`, each with its name for messages."""
        n, alpha, seed = budget("n", self.rule.n if n is None else n), risk(alpha), fixed_seed(seed)

        def answers(xs: NDArray[Any], number: int) -> list[Any]:
            if len(self._checks) > _MOST_SHAPES:
                self._checks.clear()
            model = with_checks(
                h, self._checks.setdefault(xs.shape[1:], ModelChecks(trusting=True))
            )
            key = *seed, number
            queries = Queries(model, self.noise, xs, key, backend=self.backend, threat=threat)
            found = list(self.rule.answers(queries, n, alpha))
            require(len(found) == len(xs), "the rule", f"give {len(xs)} answers", len(found))
            return found

        def ready(x: Array) -> NDArray[Any]:
            # The sampler knows whether its noise takes integers and missing values.
            point = checked_input(x, integers=True, missing=True)
            require_present(point, threat)
            if self._check_input:
                self._check_input(point)
            # Under a threat the noise meets shifts, and never the input.
            return point if threat else on_host(self.noise.prepared(point[None]))[0]

        for number, (names, xs) in enumerate(_groups(named, n, ready)):
            try:
                found = answers(xs, number)
            except Exception as error:
                if not ends_run(error):
                    name_input(error, _culprit(names, xs, answers))
                raise
            yield from found

    def as_module(self, n: int = 32, *, seed: Seed = None) -> "torch.nn.Module":
        """A differentiable torch module, for attack libraries. **It certifies nothing.**

        It maps a batch to the log of the mean probabilities over `n` noisy copies of each input.
        With a `seed`, every call has the same noise; without, the noise follows torch's own seed.
        """
        from rsframe.deployment.smoothed_module import SmoothedModule

        self.h.task.require_one_class("as_module")
        return SmoothedModule(
            self.h, self.noise, self.threat, bounded("n", n, 1, MOST_COPIES), seed
        )


def _groups(
    named: Iterable[tuple[str, Array]], n: int, ready: Callable[[Array], NDArray[Any]]
) -> Iterator[tuple[list[str], NDArray[Any]]]:
    """The `ready` inputs and their names, stacked in groups of one shape and type."""
    names, held = list[str](), list[NDArray[Any]]()
    for name, x in named:
        try:
            point = ready(x)
        except (TypeError, ValueError) as error:
            name_input(error, name)
            raise
        full = len(held) >= min(_MOST_INPUTS, _MOST_NUMBERS // max(point.size, n))
        if held and (full or (point.shape, point.dtype) != (held[0].shape, held[0].dtype)):
            yield names, np.stack(held)
            names, held = [], []
        names.append(name)
        held.append(point)
    if held:
        yield names, np.stack(held)


def _culprit(
    names: list[str], xs: NDArray[Any], answers: Callable[[NDArray[Any], int], object]
) -> str:
    """The first input of a failed group that also fails alone; or else the whole group."""
    for place, name in enumerate(names if len(names) > 1 else ()):
        try:
            answers(xs[place : place + 1], place)
        except Exception:
            return name
    return names[0] if len(names) == 1 else f"one of {names[0]} to {names[-1]}"
