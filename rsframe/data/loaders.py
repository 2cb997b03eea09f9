"""The data set behind a torch `DataLoader`."""

import sys
from typing import Any


def without_loader(given: Any) -> Any:
    """A `DataLoader`'s data set, if the loader only batches and shuffles. Other data as it is."""
    data = sys.modules.get("torch.utils.data")  # Importing torch is slow, and may not be needed.
    if data is None or not isinstance(given, data.DataLoader):
        return given
    batches = given.batch_sampler
    sampler = batches.sampler if type(batches) is data.BatchSampler else None
    each_once = (
        type(sampler) in (data.SequentialSampler, data.RandomSampler)
        and not getattr(sampler, "replacement", False)
        and len(batches.sampler) == len(batches.sampler.data_source) == len(given.dataset)
    )
    if not each_once:
        raise ValueError(
            "this DataLoader may not give each item of its data set once, by its sampler or its "
            "batching. Give loader.dataset for all items, or a torch.utils.data.Subset of them"
        )
    if given.collate_fn is not data.default_collate or (
        type(given).__iter__ is not data.DataLoader.__iter__
    ):
        raise ValueError(
            "this DataLoader may change its items, by a collate_fn or an __iter__ of its own. "
            "Give a data set whose items are as the model takes them, such as loader.dataset"
        )
    return given.dataset
