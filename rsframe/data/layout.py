"""Matching the form of an input to the model: where an image has its channels, and integers."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from rsframe.data.dataset import Data, Pair
from rsframe.models.classifier import BaseClassifier, looks_channels_last, within
from rsframe.models.layouts import ChannelsLast, around_models, error_of
from rsframe.numerics.arrays import on_host
from rsframe.smoothing.noise import Noise
from rsframe.smoothing.threat import Threat


def trial_query(x: NDArray[Any], noise: Noise | None) -> NDArray[Any]:
    """What to try the model on in place of `x`, since a noise may change an input's shape."""
    if noise is None:
        return x
    with suppress(TypeError, ValueError):  # The sampler reports an input that the noise refuses.
        if (plain := noise.noiseless(x[None])) is not None:
            return on_host(plain[0])
        query = _some_query(x, noise)
        return x if query.shape == x.shape else query
    return x


def changes_shape(noise: Noise, channels: int, *sides: int) -> bool:
    """Whether the noise turns pictures into queries of another shape, such as small views."""
    for more in 0, 1:  # Two sizes are tried, since one could happen to be that of the queries.
        shape = (channels, *(side + more for side in sides))
        with suppress(TypeError, ValueError):  # The sampler reports an input that is refused.
            if _some_query(np.zeros(shape, np.float32), noise).shape != shape:
                return True
    return False


def _some_query(x: NDArray[Any], noise: Noise) -> NDArray[Any]:
    return on_host(noise.queries(x[None], np.zeros((1, noise.draw_size(x.shape)), np.float32))[0])


def with_integers(data: Data, noise: Noise | None) -> Data:
    """Whole numbers, such as token ids, stay integers if the noise replaces them by integers."""
    if noise is None or 0 not in noise.norms or data.preprocessing.get("divided_by", 1) != 1:
        return data
    if data.stored_as == "integers" or (data.table and data.table.whole):
        with suppress(ValueError):
            _some_query(data.input(0).astype(np.int64), noise)
            return attrs.evolve(data, integers=True)
    return data


def with_layout(
    data: Data, h: BaseClassifier, noise: Noise | None, threat: Threat | None, *, may_run: bool
) -> tuple[Data, BaseClassifier]:
    """Put the data's channels first if the threat needs that, and last for a model that does."""
    x = next((x for x, _ in data.spread().values()), None)
    if x is None or x.ndim != 3:
        return data, h
    query, shapes = trial_query(x, noise), (x.shape, np.moveaxis(x, 2, 0).shape)
    needs_first = threat and [_applies(threat, shape) for shape in shapes] == [False, True]
    if needs_first and looks_channels_last(x.shape) and not (may_run and error_of(h, query)):
        data = channels_first(data)
    turned = taking_channels_last(h)
    if turned is h or data.preprocessing.get("model_channels_last"):
        return data, turned
    image = may_run and query.ndim == 3 and looks_channels_last(np.moveaxis(query, 0, 2).shape)
    return data, turned if image and error_of(h, query) and not error_of(turned, query) else h


def taking_channels_last(h: BaseClassifier) -> BaseClassifier:
    done = any(isinstance(one, ChannelsLast) for _, one in within(h))
    return h if done else around_models(h, ChannelsLast)


def channels_first(data: Data) -> Data:
    """The data with its channels first, and marked as meant for a model that takes them last."""
    last = any(looks_channels_last(x.shape) for x, _ in data.spread().values())
    data = data.preprocessed(channels_last=True) if last else data
    return data.preprocessed(model_channels_last=True)


def _applies(threat: Threat, shape: tuple[int, ...]) -> bool:
    with suppress(ValueError):
        return bool(threat.dimension(shape))
    return False


def noiseless_answers(
    pairs: Iterable[Pair], h: BaseClassifier, noise: Noise | None
) -> Iterator[tuple[Any, Any]]:
    """The target and the base model's answer, for each labelled input that the model answers."""
    for x, target in pairs:
        with suppress(Exception):  # The run reports the error when it reaches this input.
            if target is not None:
                yield target, on_host(h(trial_query(x, noise)[None]))[0]
