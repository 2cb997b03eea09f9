"""A data set from what the command line's `--data` names."""

import inspect
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from rsframe.data.arrays import default_divisor, read_arrays
from rsframe.data.class_maps import ClassMap
from rsframe.data.csv_data import listed_pictures, read_csv
from rsframe.data.dataset import Data
from rsframe.data.frames import is_pandas
from rsframe.data.images import Images, Listing, is_image
from rsframe.data.in_memory import (
    DataLike,
    are_dicts,
    as_data,
    from_dicts,
    from_frame,
    from_images,
    with_labels,
    without_loader,
)
from rsframe.data.recorded import as_recorded
from rsframe.files import PathLike
from rsframe.models.task import Task, as_task
from rsframe.numerics.limits import TABLE_BYTES, require_within
from rsframe.numerics.validation import positive_number
from rsframe.registry import registry
from rsframe.specs.parsing import construct, resolve

_TABLES, _ARRAYS = (".csv", ".tsv", ".txt"), (".npz", ".npy")


def load_data(
    source: PathLike | DataLike,
    *,
    labels: PathLike | None = None,
    resize: int | None = None,
    crop: int | None = None,
    channels: int | None = None,
    channels_last: bool = False,
    label_column: str | None = None,
    ignore_columns: Sequence[str] | None = None,
    decimal: str | None = None,
    arrays: Sequence[str] | None = None,
    divide_by: float | None = None,
    suffixes: Sequence[str] | None = None,
    exif: bool | None = None,
    class_map: ClassMap | None = None,
    task: str | None = None,
    like: Mapping[str, Any] | None = None,
) -> Data:
    """A sequence of (x, label), written as on the command line. 8-bit images are divided by 255.

    Args:
        source: a `.npz` of inputs and labels, or `x.npy:labels=y.npy`; a folder of images per
            class, `images:labels=labels.csv` or `images:labels=masks`; a `.csv` or `.parquet`;
            `file.py:name` for a `Dataset`, a `DataLoader`, a frame, rows that are dicts, or a
            function that makes one; or such an object itself. Without labels: a `.npz` of one
            array, a `.npy`, a flat folder, one picture, or a table with no label column.
        labels: what `:labels=` names. For a folder, a table with the columns `file` and `label`.
        resize: for a folder, the length of the shorter side. Without this and `crop`, a run with
            an `hf:` model resizes and crops as that model's processor does.
        crop: for a folder, the side of the central square to keep.
        channels: for a folder, 1 or 3. By default 3, unless the images are grey and the model is
            not known to take colour.
        channels_last: whether arrays are (height, width, channels), to be turned for torch. For a
            folder, whether the model takes its images so.
        label_column: for a table; by default `label`. Several targets have commas between them.
        ignore_columns: for a table, those that are no features, by name or by place from 1.
        decimal: for a table, `"point"` or `"comma"`. The other may then group thousands.
        arrays: for a `.npz`, the names of the inputs and of any labels.
        divide_by: what the values are divided by. By default 255 for a file of 8-bit images.
        suffixes: for a folder, further ones that mark images. Others are known by their content.
        exif: for a folder, whether to turn each image as its EXIF tag says.
        class_map: the model's class number for each name in the data: a dictionary, a file, or
            `"numbers"`, `"natural"` or `"sorted"`.
        task: the model's, if the labels are targets or masks. A run takes it from its model.
        like: the header of a run, whose preprocessing, columns and classes are taken over.
    """
    found: Any
    found, beside = _located(source) if isinstance(source, str | os.PathLike) else (source, None)
    if labels and beside:
        raise ValueError(f"{source} names its labels already; leave out labels=")
    labels, found = Path(labels).expanduser() if labels else beside, without_loader(found)
    path = found if isinstance(found, Path) else None
    is_folder = bool(path and path.is_dir())
    suffix = path.suffix.lower() if path and not is_folder else None
    is_table = is_pandas(found) or suffix in (*_TABLES, ".parquet")
    is_picture = bool(path and not (is_folder or is_table or suffix in _ARRAYS) and is_image(path))
    is_listed = bool(is_folder and labels and not labels.is_dir() and labels.suffix)
    is_dicts = not (path or is_table) and are_dicts(found)
    of_folder: dict[str, Any] = {"resize": resize, "crop": crop, "channels": channels, "exif": exif}
    recorded = {**like.get("preprocessing", {}), **like.get("data", {})} if like else {}
    # The geometry of a model's processor is more than two flags; `as_recorded` takes it whole.
    taken = recorded | ({"resize": None, "crop": None} if recorded.get("filter") else {})
    reading = {key: taken.get(key) if one is None else one for key, one in of_folder.items()}
    ignored = _listed(ignore_columns)
    rows = from_dicts(found, label_column, ignored, **reading) if is_dicts else None
    of_pictures = is_folder or is_picture or bool(rows and rows.stored_as == "images")
    for options, applies, to in (
        (of_folder, of_pictures, "a folder of images"),
        ({"suffixes": suffixes}, is_folder, "a folder of images"),
        ({"label_column": label_column}, is_table or is_dicts or is_listed, "a table"),
        ({"ignore_columns": ignore_columns}, is_table or is_dicts, "a table"),
        ({"decimal": decimal}, suffix in _TABLES or is_listed, "a table in a text file"),
        ({"channels_last": channels_last or None}, not is_table, "images"),
        ({"arrays": arrays}, suffix == ".npz", "a .npz"),
        ({"labels": labels}, is_folder or suffix in _ARRAYS, "arrays or images"),
        ({"divide_by": divide_by}, not of_pictures, "arrays or a table"),
    ):
        for name in (name for name, value in options.items() if value is not None and not applies):
            raise ValueError(f"{name} applies only to {to}, which {path or 'this data'} is not")
    divisor = None if divide_by is None else positive_number("divide_by", divide_by)
    if rows:
        data = rows
    elif path and labels and is_listed:
        files, listed = listed_pictures(path, labels, label_column, decimal)
        data = from_images(Images(files, path.absolute(), **reading))
        data = with_labels(data, listed) if listed else data
    elif path and is_folder:
        path, labels = (path, labels) if labels else _with_targets(path, task)
        listing = Listing(path, _listed(suffixes))
        if class_map is None and not labels:
            listing.require_classes()
        data = _from_folder(listing, labels, task, **reading)
    elif path and is_picture:
        data = from_images(Images([path.name], path.absolute().parent, **reading))
    elif path and suffix == ".parquet":
        data = from_frame(_read_parquet(path, ignored), label_column, ignored)
    elif path and is_table:
        data = read_csv(path, label_column, ignored, decimal)
    elif path and suffix in _ARRAYS:
        data = read_arrays(path, _listed(arrays), labels)
        if not (divisor or recorded.get("stored_as") == data.stored_as):
            divisor = default_divisor(data.items, path)
    elif path:
        raise ValueError(
            "the data must be a .npz, .npy, .csv, .parquet, picture, folder of images or "
            f"file.py:name, not {source}"
        )
    else:
        data = from_frame(found, label_column, ignored) if is_table else as_data(found)
    if channels_last:
        data = data.preprocessed(
            **{"model_channels_last" if of_pictures else "channels_last": True}
        )
    data = data.preprocessed(divided_by=divisor) if divisor else data
    data = data.for_task(task) if task else data
    data = data if class_map is None else data.mapped(class_map).for_task(data.task)
    return as_recorded(data, like) if like else data


def _located(source: PathLike) -> tuple[Any, Path | None]:
    """A path, and any second one for the labels; or the object that `file.py:name` gives."""
    inputs, _, labels = str(source).partition(":labels=")
    if (path := Path(inputs).expanduser()).exists():
        return path, Path(labels).expanduser() if labels else None
    if ":" not in inputs:
        raise FileNotFoundError(f"there is no data file or folder {inputs}")
    found, given = resolve(str(source))
    makes = inspect.isclass(found) or inspect.isroutine(found)
    return construct(found, given, str(source)) if makes else found, None


def _tasks(first: str | None) -> Iterator[Task]:
    """The installed tasks. Data may be loaded before its task is known, so any may read it."""
    if first:
        yield as_task(first)
    for name in list(registry().entries["tasks"]):
        with suppress(TypeError, ValueError):  # A faulty plugin must not harm other tasks.
            yield as_task(name)


def _with_targets(folder: Path, task: str | None) -> tuple[Path, Path | None]:
    """The folder of images, and that of their targets if a task knows the layout.

    Only the task that the user named may look outside `folder`.
    """
    for one in _tasks(task):
        if (found := one.target_folders(folder)) and (one == task or found[1].parent == folder):
            return found
    return folder, None


def _from_folder(listing: Listing, targets: Path | None, task: str | None, **options: Any) -> Data:
    images = Images(listing.files, listing.root, **options)
    data = from_images(images)
    if targets:
        read_labels = partial(_target_files, targets, task)
        return attrs.evolve(data, labels=read_labels(images), read_labels=read_labels)
    if not listing.classes:
        return data
    names = tuple(listing.classes)
    labels = np.array(listing.labels)
    return attrs.evolve(data, labels=labels, label_names=names, class_names=dict(enumerate(names)))


def _read_parquet(path: Path, ignored: Sequence[str]) -> Any:
    import pandas

    require_within(path, path.stat().st_size, TABLE_BYTES)
    try:
        frame = pandas.read_parquet(path)
    except ImportError as error:
        raise ValueError(f"to read {path}, pandas needs pyarrow: pip install pyarrow") from error
    except (OSError, ValueError) as error:
        raise ValueError(f"{path} is not a Parquet table: {error}") from error
    for name, cells in frame.items():
        used = cells.dtype == object and name not in ignored
        if used and not cells.map(pandas.api.types.is_scalar).all():
            raise ValueError(
                f"the column {name!r} of {path} holds lists or pictures, and a table's cells must "
                "be numbers or text. Leave it out with --ignore-columns"
            )
    return frame


def _target_files(folder: Path, task: str | None, images: Images) -> Any:
    labels = (one.target_files(folder, images) for one in _tasks(task))
    return next(found for found in labels if found is not None)


def _listed(names: Sequence[str] | None) -> list[str]:
    """Names in a list, or in one text with commas between them."""
    listed = names.split(",") if isinstance(names, str) else names or ()
    return [str(name).strip() for name in listed]
