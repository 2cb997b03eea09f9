"""Which of the model's classes each of the data's names stands for."""

import csv
import json
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from rsframe.data.frames import as_number
from rsframe.data.tables import separator_of
from rsframe.files import PathLike
from rsframe.models.labels import composed, spelt, spelt_as
from rsframe.numerics.limits import CLASS_MAP_BYTES, require_within
from rsframe.numerics.validation import require

ClassMap: TypeAlias = Mapping[Any, Any] | PathLike

IGNORE = -1
"""The number that a class map gives a value of a mask which does not count, as in `0=ignore`."""
_IGNORED_BY_CUSTOM = "255"
_HEADINGS = re.compile(r"((class|label|category)(e?s)?[ _]?)?(names?)?|categories", re.I)


class Numbering(NamedTuple):
    """What a class map says.

    Attributes:
        numbers: the class number of each of the data's names.
        classes: how many classes the model must have, by the highest number in the map.
        exactly: whether the model must have no more, since the map lists every class.
        by_order: whether the names were only counted, as by `natural`, and not given numbers.
    """

    numbers: Mapping[str, int]
    classes: int = 0
    exactly: bool = False
    by_order: bool = False


def class_numbers(given: ClassMap, names: Sequence[str]) -> Numbering:
    """Read a `--class-map`. All ways to read it that cover every name must agree.

    The map may leave out 255, which masks then ignore. Other tasks refuse that label on reading it.
    """
    readings = list(_readings(given, names))
    fitting = [one for one in readings if len(one.numbers) == len(names)]
    if not fitting:
        fitting = [one for one in readings if {*names} - {*one.numbers} == {_IGNORED_BY_CUSTOM}]
    if not fitting:
        found = max((one.numbers for one in readings), key=len, default={})
        lacking = [name for name in names if name not in found]
        hint = ". If those are the soft edges of a mask of 0 and 255, apply a threshold first"
        raise ValueError(
            f"the class map gives no single class for {lacking[:10]}"
            + (hint if found.keys() == {"0", _IGNORED_BY_CUSTOM} else "")
        )
    if any(one.numbers != fitting[0].numbers for one in fitting):
        raise ValueError(
            f"the class map {given} can be read in two ways, since it is unclear which numbers are "
            'the classes. Write it as JSON, with only the names in quotes: {"name": 281, …}'
        )
    return fitting[0]


def _readings(given: ClassMap, names: Sequence[str]) -> Iterable[Numbering]:
    if isinstance(given, Mapping):
        return _of_mapping(given, names)
    text = str(given)
    if text in ("sorted", "natural"):
        ordered = sorted(names, key=_natural if text == "natural" else None)
        return [Numbering({name: k for k, name in enumerate(ordered)}, by_order=True)]
    if text == "numbers":
        return [Numbering({name: int(name) for name in names if name.isdecimal()})]
    if "=" in text and not os.path.isfile(text):
        pairs = [[piece.strip() for piece in part.rsplit("=", 1)] for part in text.split(",")]
        usable = all(len(pair) == 2 and _number(pair[1]) is not None for pair in pairs)
        once = len({pair[0] for pair in pairs}) == len(pairs)
        require(usable and once, "class_map", "be written name=number,…, each name once", text)
        return _of_pairs([(number, [name]) for name, number in pairs], names)
    return _of_file(Path(text).expanduser(), names)


def _of_file(path: Path, names: Sequence[str]) -> Iterable[Numbering]:
    if not path.is_file():
        raise FileNotFoundError(
            f"there is no class map {path}; give a file, name=number,…, numbers, natural or sorted"
        )
    require_within(path, path.stat().st_size, CLASS_MAP_BYTES)
    try:
        text = path.read_text(encoding="utf-8-sig")
        found = json.loads(text) if path.suffix.lower() == ".json" else text.rstrip().split("\n")
        tables = [] if path.suffix.lower() == ".json" else list(_of_table(found, names))
    except (ValueError, RecursionError, csv.Error) as error:
        raise ValueError(f"the class map {path} cannot be read: {error}") from error
    if isinstance(found, dict):
        return _of_mapping(found, names)
    require(isinstance(found, list), str(path), "hold a list or a mapping", type(found).__name__)
    return tables if any(one.numbers for one in tables) else [_of_list(path, found, names)]


def _of_list(path: Path, labels: list[Any], names: Sequence[str]) -> Numbering:
    """An entry's place is its class, so refuse a heading, a gap or a numbered entry."""
    labels = [one.strip(' \t",;') if isinstance(one, str) else one for one in labels]
    for k, label in enumerate(labels):
        text = ",".join(map(spelt, label)) if isinstance(label, list) else spelt(label)
        cells = [cell.strip(' "') for cell in re.split(r"[,;:=|\t]", text)]
        numbered = len(cells) > 1 and any(math.isfinite(as_number(cell)) for cell in cells)
        heading = k == 0 and text not in names and _HEADINGS.fullmatch(cells[0])
        rule = "hold only a class's name, unless each line has just a name, a comma and a number"
        require(text and not (numbered or heading), f"entry {k + 1} of {path}", rule, label)
    return Numbering(matching(names, dict(enumerate(labels))), len(labels), exactly=True)


def _of_table(lines: list[str], names: Sequence[str]) -> Iterator[Numbering]:
    """Read two columns, below any header, as numbers and names in either order."""
    reader = csv.reader(lines, delimiter=separator_of(*lines[:2]), skipinitialspace=True)
    rows = [cells for row in reader if (cells := [cell.strip() for cell in row if cell.strip()])]
    if rows and all(len(row) == 2 for row in rows):
        has_header = all(_number(cell) is None for cell in rows[0])
        body = rows[1:] if has_header else rows
        yield from _of_pairs([(number, [name]) for number, name in body], names)
        yield from _of_pairs([(number, [name]) for name, number in body], names)


def _of_mapping(given: Mapping[Any, Any], names: Sequence[str]) -> Iterator[Numbering]:
    """Read a mapping as names to numbers and, if its values are text, as numbers to names."""
    yield from _of_pairs([(number, [name]) for name, number in given.items()], names)
    if all(isinstance(value, str | list) for value in given.values()):
        listed = [(k, one if isinstance(one, list) else [one]) for k, one in given.items()]
        yield from _of_pairs(listed, names)


def _of_pairs(pairs: Sequence[tuple[Any, list[Any]]], names: Sequence[str]) -> Iterator[Numbering]:
    """Each pair is a class number and its names. Yields nothing if a number is not valid."""
    labels = defaultdict[int, list[Any]](list)
    for written, synonyms in pairs:
        if (number := _number(written)) is None:
            return
        labels[number] += synonyms
    yield Numbering(matching(names, labels), max(labels, default=-1) + 1)


def _number(value: Any) -> int | None:
    """A class number, also written "281" or 281.0; or `IGNORE`."""
    text = spelt(value).strip(" \"'")
    number = float(IGNORE) if text == "ignore" else as_number(re.sub(r",00?$", "", text))
    return int(number) if number >= IGNORE and number.is_integer() else None


def matching(names: Sequence[str], labels: Mapping[int, Any]) -> dict[str, int]:
    """The class number of each name that matches exactly one of the `labels`.

    A label may list synonyms, as ImageNet's do: "n01440764 tench, Tinca tinca".
    """
    exact, loose = defaultdict(set), defaultdict(set)
    for number, label in labels.items():
        for text in map(spelt, label if isinstance(label, list) else [label]):
            exact[text.strip()].add(number)
            for synonym in (text, *re.split(r",|(?<=^n\d{8})\s", text)):
                loose[_folded(synonym)].add(number)
    own = dict(zip(names, spelt_as(names, exact), strict=True))
    found = {name: exact[own[name]] or loose[_folded(name)] for name in names}
    return {name: min(numbers) for name, numbers in found.items() if len(numbers) == 1}


def names_by_number(numbers: Mapping[str, int]) -> dict[int, str]:
    """The name of each class. Several names for one class are joined by commas."""
    names = dict[int, str]()
    for name, number in numbers.items():
        names[number] = f"{names[number]}, {name}" if number in names else name
    names.pop(IGNORE, None)
    return names


def have_one_order(names: Sequence[str]) -> bool:
    """False if names that are sorted as text suggest other numbers, as 10, 2 and 1, 5, 7 do."""
    numbers = sorted(int(name) for name in names if name.isdecimal())
    gaps = len(numbers) == len(names) > 1 and numbers[-1] - numbers[0] >= len(numbers)
    # A decomposed "é" sorts before "f" and a composed one after, so a copy may change the order.
    return not gaps and list(names) == sorted(names, key=_natural) == sorted(names, key=composed)


def _folded(name: str) -> str:
    return " ".join(re.split(r"[\s_-]+", composed(name).strip().casefold()))


def _natural(name: str) -> list[Any]:
    """A key that sorts as text does, but for runs of digits, which sort by their value."""
    parts = re.findall(r"(\d+)|(\D)", name)
    return [("0", int(digits)) if digits else (other, 0) for digits, other in parts]
