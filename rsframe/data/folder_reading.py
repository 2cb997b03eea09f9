"""Who decides the size and the channels at which a folder's pictures are read.

The user's flags come first. What they leave open, a run's record decides, or else the model.
"""

from collections.abc import Mapping
from typing import Any

import attrs

from rsframe.data.dataset import Data
from rsframe.data.geometry import Geometry
from rsframe.data.images import Images
from rsframe.data.layout import changes_shape
from rsframe.models.info import ModelInfo
from rsframe.smoothing.noise import Noise


def read_for_model(data: Data, info: ModelInfo, noise: Noise | None) -> Data:
    """A folder as the model's training or its own processor read one. Other data stays as it is."""
    if not (isinstance(data.items, Images) and info.preprocessing) or data.items.settled:
        return data
    geometry, channels = Geometry.of(info.preprocessing), info.preprocessing.get("channels")
    # A noise that makes queries of another shape, such as small views, needs the whole picture,
    # so it overrules a processor, whose geometry alone has a filter.
    sides = geometry.fixed_size() or info.size or (32, 32)
    if noise and geometry.filter and changes_shape(noise, channels or data.items.channels, *sides):
        geometry = Geometry()
    return _reread(data, data.items.with_defaults(geometry, channels))


def read_as_recorded(data: Data, preprocessing: Mapping[str, Any]) -> Data:
    """A folder as a run read its own, whatever the model's processor would do today."""
    if not isinstance(data.items, Images):
        return data
    geometry = Geometry.of(preprocessing)
    images = data.items.with_defaults(geometry, preprocessing.get("channels"), settled=True)
    return _reread(data, images)


def read_as_begun(data: Data, preprocessing: Mapping[str, Any]) -> Data:
    """For resuming: a run that took its pictures at their own size goes on doing so."""
    by_processor = "filter" in data.preprocessing
    unsized = not Geometry.of(preprocessing).steps()
    return read_as_recorded(data, preprocessing) if by_processor and unsized else data


def picture_steps(data: Data) -> dict[str, Any]:
    """The geometry and channels at which a folder is read. Empty for other data."""
    return data.items.steps() if isinstance(data.items, Images) else {}


def _reread(data: Data, images: Images) -> Data:
    """The data with these images in place of its own, and any masks resized and cropped alike."""
    others = {key: one for key, one in data.preprocessing.items() if key not in Geometry._fields}
    labels = data.labels
    if data.read_labels and labels is not None and images.geometry != data.items.geometry:
        labels = data.read_labels(images)
    return attrs.evolve(data, items=images, labels=labels, preprocessing=others | images.steps())
