"""What an attacker can do to an input: the abstract `Threat`, and its three abstract kinds."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, ClassVar, Self, TypeAlias

import attrs
import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

from rsframe.numerics.arrays import Array, Floats, constant
from rsframe.numerics.limits import size_under_a_threat
from rsframe.numerics.validation import require, require_type
from rsframe.smoothing.extremes import by_largest_move, extreme_shifts
from rsframe.smoothing.noise import Noise, RadialNoise, checked_value, defined_below

Shape: TypeAlias = tuple[int, ...]

_MOST_NAMED = 12  # The parameters that a caption lists.

# `orthonormal` takes the span of the earlier rows out of each row. The remainder must be clearly
# a rounding error or clearly a new direction:
_ROUNDING = 16 * np.finfo(float).eps  # at most this share of each column's largest entry,
_INDEPENDENT = 1e-9  # or at least this share of the row's length.


class Threat(ABC):
    """A space of shifts, how a shift acts on an input, and the units of its length.

    A radius holds against those shifts alone. The noise lives in that space too, except under a
    `Distortion`. Subclasses are `@attrs.frozen`, and keep all their state in fields. Most derive
    from `Distortion`, `Span` or `Transform`.

    Attributes:
        composes: whether `apply(apply(x, a), b)` is `apply(x, a + b)`. Only then is a certificate
            about the shifted input. Under any other threat, certificates state an assumption.
        additive: whether `apply` adds a linear function of the shift, and so surely composes.
        holds_noise: whether the noise is drawn in the space of shifts. If not, the threat says only
            what a radius holds against, and the smoothed classifier is the ordinary one.
        default_certifier: the name of a certifier, if no other certifier suits the threat.
    """

    composes: ClassVar[bool] = True
    additive: ClassVar[bool] = False
    holds_noise: ClassVar[bool] = True
    default_certifier: ClassVar[str | None] = None

    def __init_subclass__(cls, **options: Any) -> None:
        """A subclass that overrides `apply` does not inherit `additive`, so it is tested."""
        super().__init_subclass__(**options)
        if defined_below(cls, "apply", "additive"):
            if hasattr(cls, "replaced"):
                raise TypeError(
                    f"{cls.__name__} is a Span, whose apply follows from its directions"
                )
            cls.additive = False

    @abstractmethod
    def dimension(self, shape: Shape) -> int:
        """The number of coordinates of a shift. Raise `ValueError` for a shape that cannot be."""

    @abstractmethod
    def apply(self, batch: Array, shifts: Array) -> Array:
        """A new batch, with each input shifted by its row of `shifts`.

        Both are arrays of the backend in use, so write the method with `array_namespace(batch)` of
        `array_api_compat`. Several threads may call it at once, and `attack` takes its gradient.
        """

    @property
    def name(self) -> str:
        """What is certified, as reports call it. By default, its class and its fields."""
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(self).__name__).lower()
        kind: Any = type(self)
        fields = ",".join(
            f"{f.alias}={getattr(self, f.name)}" for f in attrs.fields(kind) if f.repr
        )
        return f"{words}:{fields}" if fields else words

    @property
    def units(self) -> str:
        """The units of a radius. Only runs with the same units share an axis or a table."""
        return f"the units of {self.name}"

    @property
    def limit(self) -> float:
        """The longest shift that is worth aiming at.

        Probes and radii pass it by a few sigmas, but no parameter of a `Distortion` ever does.
        """
        return math.inf

    def per_unit(self, shape: Shape) -> Mapping[str, float]:
        """What a radius of 1 allows, in terms that a reader knows.

        A key is a `Change`. As shorthand it may be a name, such as `"age"`, or a phrase with `{}`
        for the size, such as `"haze up to {}%"`. Each change must be allowed alone; in ℓ∞, all the
        changes must be allowed at once.
        """
        return {}

    def in_words(self, parameters: Sequence[float]) -> str:
        """One shift as a reader would state it, such as "rotation +24.1°"."""
        return f"the parameters ({', '.join(f'{one:.4g}' for one in parameters)})"

    def examples(self, x: Floats, radius: float, norm: float) -> Sequence[tuple[str, Floats]]:
        """For the assessor's page: a few changes of `x` that the radius just allows.

        Each is a caption and the changed input. By default they are extreme shifts, as `apply`
        makes them and `in_words` names them.
        """
        shifts = extreme_shifts(self.dimension(x.shape), min(radius, self.limit), norm)
        changed = [(shift, self.apply(x[None], shift[None])[0]) for shift in shifts]
        if self.additive or shifts.shape[1] > _MOST_NAMED:
            return [by_largest_move(x, one) for _, one in changed]
        return [(self.in_words(shift.tolist()), one) for shift, one in changed]

    def scope(self) -> str:
        """Sentences on what a reader might take to be covered, and is not; or nothing."""
        return ""

    def fault_after(self, preprocessing: Mapping[str, Any]) -> str:
        """Sentences on why a radius misleads for inputs with that preprocessing; or nothing.

        `preprocessing` is as a run records it, with keys such as `resize` and `crop`. A fault
        refuses training and certifying. A stored run still opens, and its reports state the fault.
        """
        return ""

    def check(self, noise: Noise, norm: float) -> None:  # noqa: B027
        """Raise `ValueError`, with the reason, if no sound bound exists for this noise and norm."""

    def require_certifiable(self) -> None:  # noqa: B027
        """Raise `ValueError` to refuse new certificates. Stored certificates still open."""

    def fitted(self, data: Any) -> Self:
        """The threat with whatever it takes from a data set filled in. Runs store the result."""
        return self

    def assumptions(self) -> tuple[str, ...]:
        """What a certificate against this threat has to assume."""
        if self.composes:
            return ()
        return (
            f"The transform ({self.name}) does not compose exactly, so the radius holds only as "
            "far as the model answers alike to one transform after another and to the two in one.",
        )


class Transform(Threat):
    """A change with a few parameters, such as a translation. The noise is added to the parameters.

    Set `parameters` to their number, and define `apply`. If one transform after another is not the
    transform by the sum, as with anything that interpolates or clips, set `composes = False`.
    """

    parameters: ClassVar[int]

    def dimension(self, shape: Shape) -> int:
        return self.parameters


class Distortion(Threat):
    """A real change of the input, such as a turn of the camera. The noise is added after it.

    So the smoothed classifier is the ordinary one, and the change need not compose or be
    continuous. Set `parameters` to their number, and define `apply` and `enclose`. A radius r
    means that the class holds while every parameter is within ±r. `CoverNC` certifies it.
    """

    composes = False
    holds_noise = False
    default_certifier = "cover"

    @property
    @abstractmethod
    def parameters(self) -> int:
        """The number of parameters. A class attribute will do."""

    def dimension(self, shape: Shape) -> int:
        return self.parameters

    @abstractmethod
    def enclose(self, x: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """Limits `(below, above)` between which every result for `x` lies, box by box.

        `low` and `high` are the corners of boxes of parameters, as (boxes, parameters). Each limit
        is (boxes, *x.shape). Limits that are too wide cost queries. Limits that are too narrow make
        a certificate false.
        """

    def assumptions(self) -> tuple[str, ...]:
        return ()


class Span(Threat):
    """Shifts that are added to the input within a subspace. Define `directions` or `coordinates`.

    The rest of the input keeps its noise, so the smoothed classifier is the ordinary one, and a
    radius is a length in the input's own space. That takes a noise whose part in the subspace is
    independent of the rest: a Gaussian or, along axes, any noise with independent coordinates.

    Attributes:
        along_axes: whether the subspace is spanned by the axes that `coordinates` gives.
    """

    units = "the input's units"
    additive = True

    @property
    def along_axes(self) -> bool:
        """By default, whether the class defines `coordinates`."""
        return type(self).coordinates is not Span.coordinates

    def directions(self, shape: Shape) -> Floats:
        """Inputs that span the subspace, one per row. They need not be orthonormal."""
        raise NotImplementedError(f"{type(self).__name__} must define directions or coordinates")

    def coordinates(self, shape: Shape) -> NDArray[np.int64]:
        """The places in the flattened input that may change, each once."""
        raise NotImplementedError(f"{type(self).__name__} must define directions or coordinates")

    def dimension(self, shape: Shape) -> int:
        return len(_frame(self, shape))

    def check(self, noise: Noise, norm: float) -> None:
        independent = noise.coordinate_density(np.zeros(1)) is not None
        if not independent or not (self.along_axes or isinstance(noise, RadialNoise)):
            other = ", or any noise with independent coordinates" * self.along_axes
            raise ValueError(
                f"no sound bound is known for {noise} against {self.name}: the noise within the "
                f"subspace must be independent of the rest, which takes a Gaussian{other}"
            )
        rule = f"be 2 against {self.name}, since other norms depend on the choice of a basis"
        require(self.along_axes or norm == 2, "norm", rule, norm)

    def apply(self, batch: Array, shifts: Array) -> Array:
        xp = array_namespace(shifts)
        zeros = xp.zeros_like(xp.reshape(batch, (len(batch), -1)), dtype=shifts.dtype)
        return batch + xp.reshape(self.replaced(zeros, shifts, batch.shape[1:]), batch.shape)

    def replaced(self, rows: Array, shifts: Array, shape: Shape) -> Array:
        """Flat `rows` of the input's size, with `shifts` in place of their part in the subspace."""
        frame = constant(_frame(self, tuple(shape)), shifts)
        if not self.along_axes:
            return rows + (shifts - rows @ frame.T) @ frame
        result = rows + 0 * shifts[:, :1]  # A copy, in the wider of the two types.
        result[:, frame] = array_namespace(shifts).astype(shifts, result.dtype)
        return result


@lru_cache(maxsize=16)
def _frame(span: Span, shape: Shape) -> NDArray[Any]:
    """The span's coordinates, or an orthonormal basis of it."""
    size = size_under_a_threat(shape)
    if span.along_axes:
        places = np.asarray(span.coordinates(shape), np.int64)
        usable = (
            0 < len(set(places.tolist())) == len(places)
            and 0 <= places.min() <= places.max() < size
        )
        require(usable, f"the coordinates of {span.name}", f"be distinct and below {size}", places)
        return places
    rows = np.asarray(span.directions(shape), float)
    rows = rows.reshape(len(rows), -1)
    rule = f"have the input's size {size}"
    require(rows.shape[1] == size, f"the directions of {span.name}", rule, rows.shape[1])
    return orthonormal(rows)


def orthonormal(rows: Floats) -> Floats:
    """A basis of the rows' span, by Gram and Schmidt, whose result is the same on every machine.

    A row that is nearly in the span of the others is refused, since dropping the row would
    lose a direction, and keeping it would give a direction that rounding errors decide.
    """
    usable = np.all(np.isfinite(rows)) and rows.any()
    require(usable, "the directions", "be finite and not all zero", rows)
    basis, count, largest = np.empty_like(rows), 0, np.zeros(rows.shape[1])
    for index in np.flatnonzero(rows.any(axis=1)):
        rest = rows[index] / np.abs(rows[index]).max()
        length, largest = np.linalg.norm(rest), np.maximum(largest, np.abs(rest))
        for _ in range(2):  # The second pass removes what rounding left of the first.
            rest = rest - (basis[:count] @ rest) @ basis[:count]
        if np.linalg.norm(rest) > _INDEPENDENT * length:
            basis[count], count = rest / np.linalg.norm(rest), count + 1
        elif np.any(np.abs(rest) > _ROUNDING * largest):
            raise ValueError(
                f"direction {index} is nearly dependent on those before it: leave it out, or give "
                "the direction in which it differs from them"
            )
    return basis[:count]


def noise_space(threat: Threat | None) -> Threat | None:
    """The threat in whose space the noise is drawn; `None` for noise on the whole input.

    A distortion says only what the radius holds against.
    """
    return threat if threat is not None and threat.holds_noise else None


def checked_threat(threat: Any) -> Threat | None:
    """An `attrs` converter that accepts `None`, or a threat with all its state in fields."""
    if threat is None:
        return None
    require_type("threat", threat, Threat, "; rs.load_threat reads one that is written as text")
    checked: Threat = checked_value(threat)
    return checked
