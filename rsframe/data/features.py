"""The threat to chosen features of a table. Other features, such as text, stay as they are."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from numbers import Real
from shlex import quote
from typing import Any, Self

import attrs
import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

from rsframe.data.frames import places_of
from rsframe.data.in_memory import as_data
from rsframe.numerics.arrays import Array, Floats, constant, on_host
from rsframe.numerics.validation import positive_number, require, whole
from rsframe.smoothing.change import Change
from rsframe.smoothing.threat import Shape, Threat

_MOST_NAMED = 50
_MOST_SHOWN = 200
_NEEDS_DATA = (
    "this threat needs a data set, for its scales or for the names of a table's columns: use "
    "threat.fitted(data), or rs.load_threat on the run file that it was certified in"
)


def _scales(value: Any) -> float | tuple[float, ...] | str:
    if isinstance(value, str):
        require(value == "std", "scale", "be numbers, or 'std' for each column's spread", value)
        return value
    if isinstance(value, Real):
        return positive_number("scale", value)
    return tuple(on_host(value).astype(float).ravel().tolist())


def _chosen(values: Iterable[int | str] | int | str | None) -> tuple[int | str, ...] | None:
    if values is None:
        return None
    listed = [values] if isinstance(values, str) or not isinstance(values, Iterable) else values
    found = tuple(one if isinstance(one, str) else whole("each of only", one, 0) for one in listed)
    require(found, "only", "name at least one feature", found)
    return found


def _names(values: Iterable[str] | None) -> tuple[str, ...] | None:
    return None if values is None else tuple(map(str, values))


@attrs.frozen(kw_only=True)
class Features(Threat):
    """Shifts of chosen features, each in units of its own. Only those features get noise.

    Args:
        scale: what a shift of 1 does to a feature: one number; one for each feature of the input,
            or for each of `only`; or `"std"` for each feature's standard deviation in the data.
        only: the features that may change, by place or by name. By default, all.
        names: the names of all the input's features.

    `run` and `train` take the names and the deviations from their data. Elsewhere, call `fitted`,
    or `load_threat` on the run file: deployment must use the scales that were certified.
    """

    scale: float | tuple[float, ...] | str = attrs.field(default=1.0, converter=_scales)
    only: tuple[int | str, ...] | None = attrs.field(default=None, converter=_chosen)
    names: tuple[str, ...] | None = attrs.field(default=None, converter=_names, repr=False)

    units = "scaled units"
    additive = True

    @property
    def name(self) -> str:
        if self.only is None:
            return "all features"
        more = f" and {len(self.only) - 4} more" if len(self.only) > 4 else ""
        chosen = _spelt_as(map(str, self.only[:4]), self.names or ())
        return f"the features {', '.join(chosen)}{more}"

    def fitted(self, data: Any) -> Self:
        data = as_data(data)
        found = self if self.names else self.named(data.columns)
        if not found.names and any(isinstance(one, str) for one in self.only or ()):
            raise ValueError("this data has no names for its columns, so choose features by place")
        if self.scale != "std":
            return found
        data = data.with_columns(self.names) if self.names and data.columns else data
        count, mean, squares = 0, 0.0, np.zeros(1)
        for index in range(len(data)):  # Welford's running sums, which need no copy of the data.
            x = on_host(data.unchecked_input(index)).astype(float).ravel()
            if np.all(np.isfinite(x[found.places(x.size)])):  # The run reports any other row.
                count, step = count + 1, x - mean
                mean = mean + step / count
                squares = squares + step * (x - mean)
        # Six digits are the same on every machine, as resuming needs.
        spread = np.nan_to_num(np.sqrt(squares / max(count, 1)))
        return attrs.evolve(found, scale=[float(f"{one:.6g}") for one in spread])

    def named(self, columns: Sequence[str] | None) -> Self:
        """The threat with the names of these columns.

        A threat that has names keeps them, but gains the capitals that it may have been stored
        without.
        """
        if not columns:
            return self
        return attrs.evolve(self, names=_spelt_as(self.names or columns, columns))

    @lru_cache(maxsize=16)  # noqa: B019
    def places(self, size: int) -> NDArray[np.int64]:
        """The places of the features that may change, in a flattened input of that size."""
        names, only = self.names or (), self.only or ()
        if not names and any(isinstance(one, str) for one in only):
            raise ValueError(_NEEDS_DATA)
        rule = f"hold one for each of the {size} features"
        require(len(names) in (0, size), "names", rule, len(names))
        chosen = [places_of([k], names, "the input")[0] if isinstance(k, str) else k for k in only]
        distinct = len(set(chosen)) == len(chosen) and max(chosen, default=0) < size
        require(distinct, "only", f"name distinct features, among the input's {size}", self.only)
        return np.array(chosen) if chosen else np.arange(size)

    def reordered(self, columns: Sequence[str]) -> Self:
        """The same threat for inputs that hold these of its `names`, in this order."""
        names, scale = self.names or (), self.scale
        kept = places_of(columns, names, "the threat")
        if kept == list(range(len(names))):
            return self
        chosen = self.places(len(names)).tolist()
        for place in chosen if self.only else ():
            require(place in kept, "each of only", "be a column that the model takes", names[place])
        if isinstance(scale, tuple) and len(scale) == len(names):
            scale = tuple(scale[k] for k in kept)
        elif isinstance(scale, tuple) and len(scale) == len(chosen):
            scale = tuple(dict(zip(chosen, scale, strict=True)).get(k, 1.0) for k in kept)
        # Look-ups ignore case. Stored runs and checkpoints have `only` in lower case, and resuming
        # compares it.
        lower = [name.lower() for name in names]
        keys = lower if len({*lower}) == len({*names}) else names
        only = self.only and [keys[k] for k in kept if k in chosen]
        return attrs.evolve(self, scale=scale, only=only, names=[names[k] for k in kept])

    def dimension(self, shape: Shape) -> int:
        return len(_resolved(self, math.prod(shape))[0])

    def apply(self, batch: Array, shifts: Array) -> Array:
        xp, (places, scales) = array_namespace(shifts), _resolved(self, math.prod(batch.shape[1:]))
        change = xp.zeros_like(xp.reshape(batch, (len(batch), -1)), dtype=shifts.dtype)
        change[:, constant(places, shifts)] = shifts * constant(scales, shifts)
        return batch + xp.reshape(change, batch.shape)

    def per_unit(self, shape: Shape) -> Mapping[str, float]:
        places, scales = _resolved(self, math.prod(shape))
        if len(places) > _MOST_NAMED:
            change = Change("any one feature", "any one feature up to ±{}", brief="±{}")
            return {change: float(scales.min())}
        changes = (Change(_called(self, place), brief="±{}") for place in places)
        return dict(zip(changes, map(float, scales), strict=True))


def _spelt_as(names: Iterable[str], columns: Sequence[str]) -> list[str]:
    """The names, with the capitals of any column that they are the lower case of."""
    spelt = {column.lower(): column for column in columns} | {column: column for column in columns}
    return [spelt.get(name, name) for name in names]


def _called(threat: Features, place: int) -> str:
    if not threat.names:
        return f"feature {place}"
    name = threat.names[place]
    return name if threat.names.count(name) == 1 else f"{name} (feature {place})"


@lru_cache(maxsize=16)
def _resolved(threat: Features, size: int) -> tuple[NDArray[np.int64], Floats]:
    """The places of the chosen features, and the scale of each."""
    if isinstance(threat.scale, str):
        raise ValueError(_NEEDS_DATA)
    places = threat.places(size)
    scales = np.atleast_1d(threat.scale)
    rule = f"hold one number, one for each of the {size} features, or one for each of only"
    require(len(scales) in (1, size, len(places)), "scale", rule, threat.scale)
    if len(places) == size and np.any(np.resize(scales, size)[places] != np.resize(scales, size)):
        raise ValueError("scale could follow the order of only or that of the input: sort only")
    scales = scales[places] if len(scales) == size else np.resize(scales, len(places))
    for k in np.flatnonzero(~((scales > 0) & (scales < math.inf))):
        place, scale = places[k], float(scales[k])
        rule = "be positive and finite (leave a feature that never varies out of only)"
        require(0 < scale < math.inf, f"the scale of {_called(threat, place)}", rule, scale)
    return places, scales


def moved_by(threat: Threat | None, size: int) -> NDArray[np.bool_]:
    """Which features get noise. Only `Features` leaves any alone."""
    moved = np.full(size, not isinstance(threat, Features))
    if isinstance(threat, Features):
        moved[threat.places(size)] = True
    return moved


def leaving_alone(unusable: NDArray[np.bool_], threat: Threat | None, names: Any) -> str:
    """Advice that shows the threat under which the `unusable` features get no noise."""
    places = np.flatnonzero(moved_by(threat, len(unusable)) & ~unusable)
    places = places if len(places) else np.flatnonzero(~unusable)
    if not 0 < len(places) <= _MOST_SHOWN:
        return "Choose the features that may change with --threat features:only=[…]"
    only = ",".join(str(names[k] if names else k) for k in places)
    scale = "scale=std," if isinstance(threat, Features) and threat.scale == "std" else ""
    spec = quote(f"features:{scale}only=[{only}]")
    return f"Choose the features that may change: --threat {spec}"


def require_present(x: NDArray[Any], threat: Threat | None) -> None:
    """Refuse an input that lacks a value where it would get noise."""
    if x.dtype.kind != "f" or not (missing := np.isnan(x).ravel()).any():
        return
    if count := np.sum(missing & moved_by(threat, x.size)):
        names = threat.names if isinstance(threat, Features) else None
        advice = f". {leaving_alone(missing, threat, names)}" if x.ndim == 1 else ""
        raise ValueError(f"x must be finite where it gets noise, but has {count} NaN{advice}")
