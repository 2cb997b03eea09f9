"""The abstract noises that users extend."""

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, ClassVar

import attrs
import numpy as np
from array_api_compat import array_namespace

from rsframe.models.backend import Stream
from rsframe.models.checks import not_floats
from rsframe.models.classifier import BaseClassifier
from rsframe.numerics import margins
from rsframe.numerics.arrays import Array, Floats
from rsframe.numerics.dual import Dual
from rsframe.numerics.radial_law import RadialLaw
from rsframe.numerics.validation import norm_or_zero, norm_order, require, require_type


def defined_below(cls: type, method: str, other: str) -> bool:
    """Whether `method` was overridden further down the inheritance chain than `other`."""
    first = next(vars(base) for base in cls.__mro__ if method in vars(base) or other in vars(base))
    return other not in first


def _refuse_new_sampler(cls: type, other_half: str) -> None:
    inherited = not getattr(getattr(cls, other_half), "__isabstractmethod__", False)
    if inherited and defined_below(cls, "sample", other_half):
        raise TypeError(
            f"{cls.__name__} overrides sample but inherits {other_half}, which may describe "
            f"another law; define {other_half} in the same class"
        )


class Noise(ABC):
    """A law of draws, and how a draw turns an input into a query. By default it is added.

    Subclasses are `@attrs.frozen` and keep all their state in fields: a noise is compared, cached
    and stored as its exact class and those fields.

    Attributes:
        worst_case_tolerance: the `Curve.tolerance` of radii from `worst_case`. Raise it if that is
            no closed form, and may differ between machines in more than its last digits.
        default_certifier: the name of the certifier for commands to use, if not the usual one.
        default_rule: the `Rule` that deploys it, or a registered name of one, if not the usual
            rule of the model's task.
        additive: whether `queries` adds the draw to the input. It is false for a subclass that
            overrides `queries`. Only an additive noise takes probes and a threat's shifts.
        norms: those in which `worst_case` bounds a shift of the input, the usual one first. A
            subclass that overrides `queries` has none, unless it states them.
    """

    worst_case_tolerance: ClassVar[float] = margins.TOLERANCE_CLOSED_FORM
    default_certifier: ClassVar[str | None] = None
    default_rule: ClassVar[Any] = None
    additive: ClassVar[bool] = True
    norms: ClassVar[tuple[float, ...]] = (2, 1, math.inf)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for method in ("sample", "log_profile"):
            if hasattr(cls, method) and defined_below(cls, method, "coordinate_density"):
                cls.coordinate_density = Noise.coordinate_density  # type: ignore[method-assign]
        if "queries" in vars(cls):  # A bound for added noise says nothing about other queries.
            cls.additive, cls.norms = False, vars(cls).get("norms", ())
        if not hasattr(cls, "log_profile"):
            _refuse_new_sampler(cls, "worst_case")
            if defined_below(cls, "sample", "box_radius"):
                cls.box_radius = Noise.box_radius  # type: ignore[method-assign]

    @abstractmethod
    def sample(self, stream: Stream, count: int, dim: int) -> Array:
        """A new `(count, dim)` array of noise, made from `stream` and its namespace `stream.xp`."""

    @abstractmethod
    def worst_case(self, p: float, shift: float, dim: int, norm: float) -> float:
        """The least probability that a class of probability `p` has after any shift up to `shift`.

        It may err low. Raise `ValueError` for a norm that has no bound.
        """

    def draw_size(self, shape: tuple[int, ...]) -> int:
        """The `dim` of a draw for an input of that shape. Raise `ValueError` for a wrong shape."""
        return math.prod(shape)

    def queries(self, batch: Array, draws: Array) -> Array:
        """What the model is asked: a new batch, with each input under its row of `draws`.

        The queries may have another shape and type than the inputs. Both arguments are arrays of
        the backend in use, so write it with `array_namespace(batch)`. It may be called from several
        threads, and `batch` may be a read-only view.
        """
        if not array_namespace(batch).isdtype(batch.dtype, "real floating"):
            raise not_floats("integers")
        return draws.reshape(batch.shape) + batch

    def prepared(self, batch: Array) -> Array:
        """Inputs that give the very same queries as `batch`, but for less work. By default, itself.

        Put here what `queries` would do anew for every draw, such as reducing a photograph. It is
        then done once per input. `queries` must take both forms, and preparing twice must do no
        more than preparing once. Inputs of different shapes share batches if this makes them alike.
        """
        return batch

    def for_training(self) -> "Noise":
        """The noise to train under, if its certifier asks beyond this one's draws; or itself."""
        return self

    def noiseless(self, batch: Array) -> Array | None:
        """The queries by which to judge the base model alone; `None` if there are none such."""
        return batch

    def in_words(self) -> str:
        """What `queries` does, for an assessor. It follows "many copies of an input, each …"."""
        return "with random noise"

    def require_sampled(self) -> None:  # noqa: B027
        """Raise `ValueError` if the smoothed model asks chosen draws, and not random ones."""

    def check_model(self, h: BaseClassifier) -> None:  # noqa: B027
        """Raise `ValueError` for a model that cannot be smoothed by this noise."""

    def box_radius(self) -> float | None:
        """The half-width, if the noise is uniform on a cube. `GridNC` needs it."""
        return None

    def coordinate_density(self, values: Floats) -> Floats | None:
        """The density of one coordinate at those values, if the coordinates are independent.

        They must have that law in every dimension. It lets the noise split over a `Span` of
        coordinates and, if it is symmetric and never rises from 0 outward, serves `MapNC`.
        """
        return None

    def origin(self) -> "Noise":
        """The noise that this one was made from, whose plugin's backend it uses; or itself."""
        return self


class RadialNoise(Noise):
    """A noise whose density depends on the Euclidean length alone.

    Define `log_profile`; the sampler, the bounds, the probes and PC follow from it. The other
    methods may be overridden by closed forms. A subclass with a new profile loses its parent's
    closed forms.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        _refuse_new_sampler(cls, "log_profile")
        for method in ("sample", "worst_case", "ball_radius", "breaks", "candidate_probes"):
            if defined_below(cls, "log_profile", method):
                setattr(cls, method, getattr(RadialNoise, method))

    @abstractmethod
    def log_profile(self, radius: Floats, dim: int) -> Floats:
        """The log density at each distance, up to a constant; `-inf` outside the support."""

    def ball_radius(self, dim: int) -> float | None:
        """The radius, if the noise is uniform on a ball. Bounds among balls are closed forms."""
        return None

    def breaks(self, dim: int) -> Sequence[float]:
        """Radii at which the profile jumps or bends. Only a thin ring cannot be found without."""
        return ()

    def candidate_probes(self, dim: int) -> Sequence["RadialNoise"]:
        """Probes for `probes="auto"` to choose among, in place of designing one."""
        return ()

    def law(self, dim: int) -> RadialLaw:
        """The law of the noise's length: quantiles, distribution function and quadrature nodes."""
        return _law(checked_noise("noise", self), dim)

    def sample(self, stream: Stream, count: int, dim: int) -> Array:
        """An even direction times a length drawn from `law`."""
        xp, law = stream.xp, self.law(dim)
        length = law.invert(xp, stream.constant(law.table), stream.uniform((count,), double=True))
        z = stream.normal((count, dim))
        z *= (xp.astype(length, z.dtype) / xp.clip(lengths(xp, z), 1e-30, None))[:, None]
        return z

    def worst_case(self, p: float, shift: float, dim: int, norm: float) -> float:
        """The Neyman–Pearson bound, by quadrature from the profile alone. It errs low."""
        shift, law = self.euclidean(shift, dim, norm), smoothing_law(self, dim)
        dual = Dual(law, [law], np.array([p]), np.ones(1))
        return min(p, dual.solve(shift).value) if shift else p

    @staticmethod
    def euclidean(shift: float, dim: int, norm: float) -> float:
        """The greatest Euclidean length of a shift that has length `shift` in `norm`.

        A norm other than 1, 2 or `inf` raises `ValueError`.
        """
        return shift * math.sqrt(dim) if norm_order(norm) == math.inf else shift


def lengths(xp: Any, z: Array) -> Array:
    """Each row's length. torch's own float32 norm sums in order and loses digits on long rows."""
    if z.shape[1] <= 4096:
        return xp.linalg.vector_norm(z, axis=1)
    return xp.sqrt(xp.sum(z * z, axis=1))


@lru_cache(maxsize=64)
def _law(noise: RadialNoise, dim: int) -> RadialLaw:
    def profile(radius: Floats) -> Floats:
        with np.errstate(all="ignore"):
            level = np.asarray(noise.log_profile(radius.ravel(), dim), float)
        if level.shape != (radius.size,):
            raise ValueError(f"log_profile must give one value per radius, not shape {level.shape}")
        if not np.all(level < np.inf):
            at = radius.ravel()[~(level < np.inf)][0]
            raise ValueError(
                f"log_profile must be finite, or -inf outside the support, but is NaN or +inf at "
                f"radius {at:.3g}"
            )
        return level.reshape(radius.shape)

    radius = noise.ball_radius(dim)
    if radius is not None:
        return RadialLaw.of_ball(radius, dim)
    try:
        return RadialLaw.of_profile(profile, dim, noise.breaks(dim))
    except ValueError as error:
        raise ValueError(f"{noise} in dimension {dim}: {error}") from error


def smoothing_law(noise: RadialNoise, dim: int) -> RadialLaw:
    """The law of a noise that is to smooth, which no bound covers if its density rises."""
    law = noise.law(dim)
    if not law.non_increasing:
        raise ValueError(f"{noise} rises with the distance, so it may probe but not smooth")
    return law


def checked_noise(name: str, noise: Any) -> Any:
    """The noise itself, once it is known to be no more than its class and fields."""
    require_type(name, noise, Noise)
    return checked_value(noise)


def checked_value(value: Any) -> Any:
    """The value itself, unless it has state that comparing or storing it would miss."""
    kind = type(value)
    rule = f"{kind.__name__} must be an @attrs.frozen class with all its state in fields"
    if not attrs.has(kind):
        raise TypeError(rule)
    compared = {field.name for field in attrs.fields(kind) if field.eq}
    for key in {*vars(value), *attrs.fields_dict(kind)} - compared:
        if not isinstance(inspect.getattr_static(kind, key, None), cached_property):
            raise TypeError(f"{rule}, but {key!r} is not a field that is compared")
    try:
        hash(value)
    except TypeError as error:
        raise TypeError(f"{rule}, and tuples in place of lists or arrays ({error})") from None
    return value


def checked_norm(noise: Noise, norm: object) -> float:
    """The norm, if the noise's `worst_case` certifies it. That method may not look at the norm."""
    noise.require_sampled()
    if not noise.norms:
        raise ValueError(
            f"{noise} bounds no norm: use its own certifier, {noise.default_certifier}"
        )
    order = norm_or_zero(norm)
    *others, last = (f"{one:g}" for one in sorted(noise.norms))
    listed = f"{', '.join(others)} or {last}" if others else last
    rule = f"be {listed} (--norm {noise.norms[0]:g}) for {noise}"
    require(order in noise.norms, "norm", rule, norm)
    return order


def checked_radial(name: str, noise: Any) -> RadialNoise:
    require_type(name, noise, RadialNoise)
    checked: RadialNoise = checked_noise(name, noise)
    return checked
