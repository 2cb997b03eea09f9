"""Predict over a data set, and write the results: a table, or for masks an archive of arrays."""

import csv
import re
import zipfile
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from rsframe.data.checks import require_suitable
from rsframe.data.choice import Choice
from rsframe.data.dataset import Data
from rsframe.data.matching import matched
from rsframe.deployment.smoothed import Smoothed
from rsframe.errors import name_input
from rsframe.files import Kind
from rsframe.numerics.validation import require
from rsframe.sampling.sampler import Sampler

_OF_CLASSES = r"prediction(,prediction_name)?(,label)?(,label_name)?"
_OF_NUMBERS = r"(,?prediction(_\d+)?(,low(_\d+)?,high(_\d+)?)?(,target(_\d+)?)?)+"
_HEADER = re.compile(rf"index,({_OF_CLASSES}|{_OF_NUMBERS}),queries(,file)?")
_NUMBER = re.compile(r"(-?[\d.]+(e[-+]\d+)?)?")
_LONGEST_HEADER = 2**20


def predicted_rows(
    smoothed: Smoothed, data: Data, indices: Choice, **options: Any
) -> Iterator[tuple[dict[str, Any], dict[str, float]]]:
    """For each input, its row of the table and its `Task.answer_figures`, as they become known.

    `options` are those of `Smoothed.predictions`.
    """
    noise, backend = smoothed.noise, smoothed.backend
    data, h, threat = matched(data, smoothed.h, noise, smoothed.threat, deploying=True)
    try:
        sampler = Sampler(h, noise, data.input(indices[0]), 0, backend, threat)
        classes, shape = sampler.classes, sampler.output_shape
    except Exception as error:
        name_input(error, data.name_of(indices[0]))
        raise
    require_suitable(data, h, noise, threat, classes)
    labels, labelled = deque[Any](), data.labelled

    def inputs() -> Iterator[tuple[str, Any]]:
        for index in indices:
            x, label = data.pair(index, classes)
            if (label is not None) != labelled:
                raise ValueError(f"all inputs or none must have a label: see {data.name_of(index)}")
            labels.append(label)
            yield data.name_of(index), x

    for found, index in zip(smoothed._answer(h, threat, inputs(), **options), indices, strict=True):
        label = labels.popleft()
        try:
            row = {"index": index} | h.task.answer_columns(found, label, data.class_names, shape)
        except ValueError as error:
            name_input(error, data.name_of(index))
            raise
        row |= {"queries": found.queries} | ({"file": data.files[index]} if data.files else {})
        figures = h.task.answer_figures(found, label) | {"{:,.0f} queries per input": found.queries}
        yield row, figures


def _are_predictions(path: Path) -> bool:
    """As they were written. A file to which someone has added a column, a cell or a line is not."""
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        if not _HEADER.fullmatch(header := file.readline(_LONGEST_HEADER).rstrip("\r\n")):
            return False
        columns = header.split(",")
        numeric = [k for k, name in enumerate(columns) if not name.endswith(("_name", "file"))]
        try:
            return all(
                len(row) == len(columns) and all(_NUMBER.fullmatch(row[k]) for k in numeric)
                for row in csv.reader(file)
            )
        except csv.Error:
            return False


def write_masks(file: BinaryIO, rows: Iterable[dict[str, Any]], count: int) -> None:
    """So many rows as a `.npz`, one mask at a time, since together they may not fit in memory."""
    rows, others = iter(rows), dict[str, list[Any]]()
    first = next(rows)
    shape = first["prediction"].shape
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        with archive.open("prediction.npy", "w", force_zip64=True) as member:
            header = {"descr": "<i4", "fortran_order": False, "shape": (count, *shape)}
            np.lib.format.write_array_header_1_0(member, header)
            for row in chain([first], rows):
                mask, rule = row.pop("prediction"), f"have the first one's shape {shape}"
                require(mask.shape == shape, f"the mask of input {row['index']}", rule, mask.shape)
                member.write(mask.astype("<i4").tobytes())
                for name, value in row.items():
                    others.setdefault(name, []).append(value)
        for name, values in others.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, values)


def _are_masks(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        names = {*archive.namelist()} - {"file.npy"}
    return names == {"prediction.npy", "index.npy", "queries.npy"}


PREDICTIONS = Kind(
    "predictions as rsframe wrote them", lambda path: _are_masks(path) or _are_predictions(path)
)
