"""The abstract noises that are not added to the input, and certify changes of a few places."""

from abc import abstractmethod
from typing import Any

from array_api_compat import array_namespace

from rsframe.models.backend import Stream
from rsframe.models.classifier import BaseClassifier
from rsframe.numerics.arrays import Array
from rsframe.numerics.validation import require
from rsframe.smoothing.noise import Noise, defined_below


class ReplacingNoise(Noise):
    """A noise that replaces parts of the input, which may hold integers. It certifies `norm=0`.

    Its dimension is the number of `places`, and a shift's length the number of those that change.
    `sample` draws one float for each place, and `apply` says what they do.
    """

    norms = (0,)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        inherited = not getattr(cls.worst_case, "__isabstractmethod__", False)
        for method in ("apply", "places"):
            if inherited and defined_below(cls, method, "worst_case"):
                raise TypeError(
                    f"{cls.__name__} overrides {method} but inherits worst_case, which may then be "
                    "false; define worst_case in the same class"
                )

    @abstractmethod
    def places(self, shape: tuple[int, ...]) -> int:
        """The number of places in an input of that shape. Raise `ValueError` for a wrong shape."""

    @abstractmethod
    def apply(self, batch: Array, draws: Array) -> Array:
        """A new batch of the same shape and type, with each input under its row of `draws`.

        Both are arrays of the backend in use. It may be called from several threads.
        """

    def draw_size(self, shape: tuple[int, ...]) -> int:
        return self.places(shape)

    def queries(self, batch: Array, draws: Array) -> Array:
        result = self.apply(batch, draws)
        shape, found = tuple(batch.shape), tuple(getattr(result, "shape", ()))
        name = f"{type(self).__name__}.apply"
        require(found == shape, name, f"give a batch of the shape {shape}", found)
        return result

    def in_words(self) -> str:
        return "with parts hidden"


class FiniteNoise(ReplacingNoise):
    """A noise with one draw for each place of the input. The model is asked once under each.

    The smoothed class is the one with the most votes, or the lowest of those that tie. So it never
    abstains, a certificate has no risk, and a random model is refused. Only training samples it.

    Define `draws`, and set `default_certifier` to one that calls `Ledger.every_vote`.
    """

    default_rule = "every-draw"

    @abstractmethod
    def draws(self, numbers: Array, dim: int) -> Array:
        """A row of `dim` floats for each of `numbers`, which lie from 0 to `dim` − 1."""

    def votes(self, scores: Array) -> Array:
        """For each row of scores, whether its top class gets a vote. By default it always does.

        The answer for one row must not depend on the others. A model's bare label always votes.
        """
        xp = array_namespace(scores)
        return xp.ones_like(scores[:, 0], dtype=xp.bool)

    def sample(self, stream: Stream, count: int, dim: int) -> Array:
        xp = stream.xp
        return self.draws(xp.astype(stream.uniform((count,), double=True) * dim, xp.int64), dim)

    def noiseless(self, batch: Array) -> None:
        """Its models are made for parts of an input, and never see a whole one."""

    def require_sampled(self) -> None:
        raise ValueError(
            f"{self} is not sampled, but asked once at every place: use its own certifier "
            f"(--certifier {self.default_certifier})"
        )

    def check_model(self, h: BaseClassifier) -> None:
        h.task.require_one_class(str(self))
        if h.stochastic:
            raise ValueError(
                f"a stochastic model cannot be smoothed by {self}: each place is asked once, so "
                "the model must always answer alike. Switch its randomness off"
            )


def as_finite(noise: Noise | None) -> FiniteNoise:
    """The noise, if its draws can all be taken in turn."""
    if not isinstance(noise, FiniteNoise):
        raise TypeError(f"only a FiniteNoise has draws that can all be taken, not {noise}")
    return noise
