"""The very smoothed classifier that a run certified, for inputs that are read as the run's were."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from rsframe.data.dataset import Data
from rsframe.data.folder_reading import read_as_recorded
from rsframe.data.geometry import Geometry
from rsframe.data.images import Images, is_picture, pixel_units
from rsframe.data.in_memory import from_images
from rsframe.data.matching import by_name
from rsframe.data.recorded import as_in_run, as_recorded
from rsframe.files import PathLike
from rsframe.models.classifier import BaseClassifier, looks_channels_last
from rsframe.models.labels import spelt_as
from rsframe.models.layouts import with_output
from rsframe.models.wrappers import Denoised, Labelled, Normalized
from rsframe.numerics.arrays import Array, on_host
from rsframe.numerics.validation import require, require_type
from rsframe.runfile.file import read_run
from rsframe.runfile.results import Run
from rsframe.runs.same_model import require_model_of
from rsframe.sampling.rule import rule_for
from rsframe.smoothing.threat import Threat
from rsframe.specs.description import rebuild

_PLAIN_DIVISOR = 100  # From here on, the size of values shows whether they were divided.
_PLAINLY_OUTSIDE = 0.2  # The root mean square by which an input's values pass [0, 1].
_MOST_AXES = 64  # Of a threat whose effect on the values is tried out.


def run_at(path: PathLike, classes: Iterable[type] = ()) -> Run:
    run = read_run(path, classes)
    if run is None:
        raise ValueError(f"{path} is not a run file")
    if run.invalid:
        raise ValueError(f"{run.name} is marked as invalid, so it is not deployed: {run.invalid}")
    return run


def parts_from_run(run: Run, h: BaseClassifier, classes: Iterable[type] = ()) -> dict[str, Any]:
    """The arguments of the `Smoothed` that deploys a run. Another model is refused."""
    require_type("h", h, BaseClassifier, "; wrap it in TorchClassifier or FunctionClassifier")
    header, classes = run.header, tuple(classes)
    noise, threat = (rebuild(header.get(key), f"{key}s", classes) for key in ("noise", "threat"))
    h = as_in_run(_wrapped(h, header), header)
    require_model_of(run, h)
    rule = rule_for(noise, h.task).for_run(header["certifier"]["parameters"])
    prepare = partial(_prepared, header)
    parts = {"h": h, "noise": noise, "threat": threat, "rule": rule, "prepare": prepare}
    return parts | {"check_input": scale_check(run, threat)}


def _wrapped(h: BaseClassifier, header: Any) -> BaseClassifier:
    """The model with the run's output, normalisation and labels, where it has none of its own."""
    settings, labels = header.get("classifier", {}), header.get("labels")
    if "output" not in h.settings():
        h = with_output(h, settings.get("output"))
    if settings.get("normalize") and not h.settings().get("normalize"):
        h = _normalized(h, settings["normalize"])
    names = header.get("data", {}).get("classes", {})
    if own := h.own_labels():
        # Beside numbered data, a model's labels are the run's only names for its classes.
        noted = labels or sorted(names, key=names.get)
        same = not noted or spelt_as(own, noted) == noted
        require(same, "the model's labels", f"be the run's, {noted}", own)
    return Labelled(h, labels) if labels and not own else h


def _normalized(h: BaseClassifier, normalize: Any) -> BaseClassifier:
    if isinstance(h, Denoised | Labelled):
        return attrs.evolve(h, h=_normalized(h.h, normalize))
    return Normalized(h, *normalize)


def read_as_in_run(data: Data, header: Any) -> Data:
    """The data with the run's preprocessing and names. What contradicts those is refused."""
    described, given = header.get("data", {}), data.numbering.numbers if data.numbering else {}
    given = dict(zip(spelt_as(given, described.get("classes", {})), given.values(), strict=True))
    for name, number in described.get("classes", {}).items():
        if given.get(name, number) != number:
            raise ValueError(
                f"--class-map makes {name!r} class {given[name]}, and the run {number}"
            )
    data = as_recorded(data, header)
    divisor = header.get("preprocessing", {}).get("divided_by", 1)
    if described.get("stored_as") == data.stored_as or data.preprocessing.get("divided_by") == 1:
        return data
    # The run's preprocessing was for another kind of file, so it is the results that must agree.
    units, now = described.get("units"), data.description()["units"]
    scale = units or f"divided by {divisor:g}"
    if units != now if units and now else data.preprocessing.get("divided_by", 1) != divisor:
        raise ValueError(
            f"the run's data was {scale}, and this is stored otherwise. "
            "Bring it to that scale with --divide-by, or give --divide-by 1 if it has that already"
        )
    return data


def _prepared(header: Any, xs: Any) -> Iterable[Array]:
    data = by_name(xs)
    return _arrays(header, xs) if data is None else read_as_in_run(data, header)


def _arrays(header: Any, xs: Iterable[Array]) -> Iterator[Array]:
    """Integers are as a file stores them, and floats as `load_data` gives them.

    Their values never decide that: a small change of an input could then change its reading.
    """
    steps = header.get("preprocessing", {})
    divisor, geometry = steps.get("divided_by", 1), Geometry.of(steps)
    largest = max(map(abs, header.get("data", {}).get("range") or [1]))
    channels = header.get("fingerprint", {}).get("shape", [None])[0]
    for given in xs:
        if is_picture(given):
            yield _read_like_run(given, header)
            continue
        x = on_host(given)
        if x.dtype.kind != "f":
            x = x / np.float32(divisor) if "divided_by" in steps else x
        elif divisor != 1 and (
            divisor < _PLAIN_DIVISOR or np.abs(x).max() > largest * divisor**0.5
        ):
            raise ValueError(
                f"the run divided its data by {divisor:g}, and these floats may still need that. "
                f"Give rs.load_data(xs, divide_by={divisor:g}) if so, or divide_by=1 if not"
            )
        last = x.ndim == 3 and (
            x.shape[2] == channels != x.shape[0] or looks_channels_last(x.shape)
        )
        if steps.keys() & {"channels_last", "model_channels_last"} and last:
            x = np.ascontiguousarray(x.transpose(2, 0, 1))
        if size := geometry.fixed_size() or geometry.resize:
            found = x.shape[-2:] if geometry.fixed_size() else min(x.shape[-2:])
            rule = f"have the run's size of {size} pixels; a Pillow image or a path is resized"
            require(found == size, "each image", rule, x.shape)
        yield x


def _read_like_run(picture: Any, header: Any) -> Array:
    """As the run read its own pictures; or, after a run on arrays, with their channels."""
    steps, described = header.get("preprocessing", {}), header.get("data", {})
    if described.get("stored_as") == "images":
        images = Images([picture], channels=steps.get("channels"), exif=described.get("exif"))
        return read_as_recorded(from_images(images), steps).input(0)
    shape = tuple(header.get("fingerprint", {}).get("shape", ()))
    if described.get("units") != pixel_units(0, 1) or len(shape) != 3 or shape[0] not in (1, 3):
        raise ValueError(
            "the run's inputs were not pictures of (channels, height, width) from 0 to 1, so it "
            "does not say how to read one. Give an array that is made as the run's were"
        )
    return from_images(Images([picture], channels=shape[0])).input(0)


def scale_check(run: Run, threat: Threat | None) -> Callable[[NDArray[Any]], None] | None:
    """If the run's inputs were pictures from 0 to 1, a function that refuses any plainly other.

    An input within a certified radius of a picture may leave [0, 1], and must still get its answer.
    So an input is refused only if twice the run's largest radius cannot explain its values.
    """
    if run.data_units != pixel_units(0, 1):
        return None
    reach = 2 * max((row.radius for row in run.rows), default=0)
    return partial(_require_scale, threat, run.norm, reach)


def _require_scale(threat: Threat | None, norm: float, reach: float, x: NDArray[Any]) -> None:
    outside = _outside(x)
    if not _is_plain(outside):
        return
    if norm == 0:  # A sticker may hold any values at all, but it covers a part of the picture.
        unexplained = bool(np.mean(outside > 0) > 0.5)
    elif threat:
        unexplained = _is_plain(np.maximum(outside - _overshoot(threat, x.shape, reach), 0))
    else:
        unexplained = bool(np.linalg.norm(outside, norm) > reach)
    if unexplained:
        raise ValueError(
            f"the run's inputs were pixels from 0 to 1, and this one has values from {x.min():.3g} "
            f"to {x.max():.3g}. Give the picture itself, or its pixels from 0 to 1: the smoothed "
            "model does any normalising, after the noise"
        )


def _outside(x: NDArray[Any]) -> NDArray[Any]:
    """How far each value lies from [0, 1]."""
    return np.asarray(np.abs(x - x.clip(0, 1)), float).ravel()


def _is_plain(outside: NDArray[Any]) -> bool:
    return bool(np.sqrt(np.mean(outside**2)) > _PLAINLY_OUTSIDE)


def _overshoot(threat: Threat, shape: tuple[int, ...], reach: float) -> float:
    """How far shifts of size `reach` take a picture's values out of [0, 1], summed over the axes.

    This is tried on a black picture, a white one, and each with one value of the other colour. It
    is an upper bound for a linear threat, and an estimate for any other.
    """
    dim, size = threat.dimension(shape), min(reach, threat.limit)
    if dim > _MOST_AXES or not np.isfinite(size):
        return np.inf
    black = np.zeros((2, *shape), np.float32)
    black[1].flat[0] = 1
    pictures = np.concatenate([black, 1 - black])

    def most(shift: NDArray[Any]) -> float:
        return float(_outside(on_host(threat.apply(pictures, np.tile(shift, (4, 1))))).max())

    return sum(max(most(axis), most(-axis)) for axis in np.float32(size) * np.eye(dim, dtype="f"))
