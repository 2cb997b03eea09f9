"""Data and models as a run file or a checkpoint recorded them."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from rsframe.data.class_maps import names_by_number
from rsframe.data.columns import for_arrays, framed
from rsframe.data.dataset import Data
from rsframe.data.folder_reading import read_as_recorded
from rsframe.data.frames import Rows
from rsframe.data.in_memory import as_data
from rsframe.data.layout import channels_first, taking_channels_last
from rsframe.models.classifier import BaseClassifier
from rsframe.models.info import attach, attached


def as_recorded(data: Data, record: Mapping[str, Any]) -> Data:
    """The data with the preprocessing, columns and class numbers of a run or a checkpoint."""
    data, steps = as_data(data), record.get("preprocessing", {})
    described, data = record.get("data") or {}, data.for_task(record.get("task", data.task))
    if described.get("columns"):
        data = data.with_columns(described["columns"])
    if "preprocessing" in record:
        data = read_as_recorded(data, steps)
    if described.get("stored_as") == data.stored_as and "preprocessing" in record:
        data = _with_steps(data, steps, described)
    if steps.get("model_channels_last"):
        data = channels_first(data)
    if data.numbering is None and data.labelled:
        if steps.get("class_map"):
            data = data.mapped(steps["class_map"])
        elif record.get("labels"):
            data = data.task.numbered(data, record["labels"], {}, training=False)
        elif data.label_names:
            # Folders and text labels are in sorted order, but a data set may name its own.
            own = {name: k for k, name in enumerate(data.label_names)}
            in_order = list(own) == sorted(own)
            data = data.mapped(described.get("classes") or ("sorted" if in_order else own))
    return data.with_class_names({k: name for name, k in described.get("classes", {}).items()})


def as_in_run(h: BaseClassifier, header: Mapping[str, Any]) -> BaseClassifier:
    """The model with the channel order that it had in a run, for use without that run's data."""
    return taking_channels_last(h) if header["classifier"].get("channels_last") else h


def made_up(
    points: NDArray[Any], h: BaseClassifier, description: Mapping[str, Any]
) -> tuple[NDArray[Any], BaseClassifier]:
    """Fill the text columns of made-up inputs from a run's description, and wrap `h` to suit."""
    if description.get("stored_as") != "table":
        return points, for_arrays(h)
    import pandas

    frame = pandas.DataFrame(points)
    for place, cells in description["text"].items():
        frame[int(place)] = [cells[k % len(cells)] for k in range(len(frame))]
    data = Data(Rows.of(frame), columns=tuple(description["columns"] or ()) or None)
    points = data.items.matrix.astype(points.dtype)
    return points, framed(h, data, None)


def remember(module: Any, notes: Mapping[str, Any]) -> None:
    """Attach to a torch module the columns, classes and pictures' geometry of its training."""
    described = notes.get("data") or {}
    labels = names_by_number(described.get("classes", {}))
    columns = tuple(described.get("columns") or ()) or None
    info = attached(module)
    pictures = notes.get("pictures") or info.preprocessing
    attach(module, info._replace(labels=labels, columns=columns, preprocessing=pictures))


def _with_steps(data: Data, steps: Mapping[str, Any], described: Mapping[str, Any]) -> Data:
    """A run's preprocessing, for data that is stored as the run's was."""
    taken = {key: steps[key] for key in ("divided_by", "channels_last") if key in steps}
    data = data.preprocessed(**taken | data.preprocessing)
    here, there = data.preprocessing | {"exif": data.exif}, {**steps, "exif": described.get("exif")}
    if there.get("filter") and not here.get("filter"):
        raise ValueError(
            "the run resized its pictures as its model's processor does, and that is done here "
            "too. Leave out --resize and --crop"
        )
    for key in ("divided_by", "channels_last", "resize", "crop", "channels", "exif"):
        if here.get(key) != there.get(key) and (key != "exif" or there[key] is not None):
            flag = "--divide-by" if key == "divided_by" else f"--{key.replace('_', '-')}"
            raise ValueError(
                f"the run read its data with {flag} {there.get(key)}, but this is read with "
                f"{here.get(key)}"
            )
    return data
