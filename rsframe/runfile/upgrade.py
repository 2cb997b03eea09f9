"""Every difference between older run files and today's.

Files are upgraded in memory as they are read, and never rewritten. A run that resumes one adds rows
of today's kind below the old header.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from rsframe.data.features import Features
from rsframe.runfile.layout import DAMAGE, FORMAT, Record
from rsframe.runfile.units import units_of
from rsframe.specs.description import describe, rebuild, with_defaults


def upgraded_header(header: Record, first: Record, classes: tuple[type, ...]) -> Record:
    """The header as it would be written today, given the `first` row that is no failure.

    `classes` are the user's own classes, which no plugin registers.
    """
    if header["format"] != FORMAT:
        header = _as_format_3(header, first, classes)
    if header.get("threat") and "changes" not in header:
        with suppress(*DAMAGE):  # Without the threat's class, reports use the stored phrases.
            header = _with_changes(header, first, classes)
    return header


def _with_changes(header: Record, first: Record, classes: tuple[type, ...]) -> Record:
    """Add the key `changes`, and the capitals that `Features` used to drop from columns' names.

    Words that are not the threat's own are left as they are, for `verify` to refuse.
    """
    threat, stated = rebuild(header["threat"], "threats", classes), header["units"]
    columns = header.get("data", {}).get("columns") or ()
    shape = tuple(first.get("shape") or [len(columns)])  # A run may have no row yet.
    if [*threat.per_unit(shape)] != [*stated["per_unit"]]:
        return header
    if isinstance(threat, Features):
        old, threat = threat, threat.named(columns)
        header = _replaced(header, header["threat"], describe(threat))
        sizes = zip(map(str, threat.per_unit(shape)), stated["per_unit"].values(), strict=True)
        stated = stated | {"per_unit": dict(sizes)}
        if stated["threat"].lower() == old.name.lower():
            stated["threat"] = threat.name
    return header | units_of(threat, shape) | {"units": stated}


def _replaced(value: Any, old: Record, new: Record) -> Any:
    """JSON with `new` in place of each `old`. Each certifier in a header repeats the threat."""
    if isinstance(value, dict):
        return new if value == old else {k: _replaced(v, old, new) for k, v in value.items()}
    return [_replaced(item, old, new) for item in value] if isinstance(value, list) else value


def _as_format_3(header: Record, first: Record, classes: tuple[type, ...]) -> Record:
    header = {"certificate": "", "needs_batch_1": False, **header}
    header["certifier"] = with_defaults(header["certifier"], "certifiers", classes)
    # The stored words for a threat could promise more than was certified. They are replaced if
    # the threat's class is at hand.
    with suppress(*DAMAGE):
        if threat := rebuild(header.get("threat"), "threats", classes):
            header["units"] = units_of(threat, tuple(first["shape"]))["units"]
            header["assumptions"] = _assumed(header, threat.assumptions())
    if "weights" in header:
        header["weights_suffix"] = _weights_suffix(header)
    if (trial := header.get("trial")) and not trial["rounding"]:  # A model that gives labels.
        header["trial"] = trial | {"labels": trial["answers"], "answers": []}
    return header


def _assumed(line: Record, by_threat: Iterable[str]) -> list[str]:
    kept = (one for one in line["assumptions"] if not _is_of_composing(one))
    return list(dict.fromkeys([*kept, *by_threat]))


def _is_of_composing(assumption: str) -> bool:
    return assumption.startswith("The transform (") and "does not compose exactly" in assumption


def _weights_suffix(header: Record) -> str | None:
    """The text that the old digest `weights` hashed after the tensors.

    That digest took in all that could be reached from the classifier, even its code. So the text
    is known only for a single torch model, and is `None` for any other classifier.
    """
    settings = header.get("classifier", {})
    known = {"stochastic", "precision", "autocast", "compile", "arithmetic", "engine", "normalize"}
    plain = settings.keys() <= known and settings.get("autocast") is False
    if not plain or header.keys() & {"labels", "parts"}:
        return None
    mean, std = settings.get("normalize", ([], []))
    return "".join(f"{one};" for one in (settings["stochastic"], settings["compile"], *mean, *std))


def upgraded_row(row: Record, header: Record) -> Record:
    """The row as it would be written today, under the upgraded header."""
    if header["format"] == FORMAT:
        return row
    if any(map(_is_of_composing, row.get("assumptions", ()))):
        row = row | {"assumptions": _assumed(row, header["assumptions"])}
    if "votes" not in row and (seen := (row.get("evidence") or {}).get("observations")):
        row = row | {"votes": list(_votes_in(seen[0], row["evidence"]["label"], header["noise"]))}
    return row


def _votes_in(seen: Record, label: int, noise: Record) -> Iterator[Record]:
    """Version 0.1 kept the votes for one class only. `others` counts all the other votes."""
    if "hits" in seen:
        under = {"smoothing": True} if seen["noise"] == noise else {"probe": seen["noise"]}
        counts = {"counts": {str(label): seen["hits"]}, "others": seen["n"] - seen["hits"]}
        yield {"stage": "bound", "smoothing": False} | under | counts


def filled_in(header: Record, today: Record) -> Record:
    """The header with `today`'s value for each setting that older formats did not store."""
    if header["format"] == FORMAT:
        return header
    settings = _with_arithmetic(header["classifier"], today["classifier"])
    return {"classes": today.get("classes")} | header | {"classifier": settings}


def _with_arithmetic(old: Record, new: Record) -> Record:
    inner = [key for key in old if isinstance(old[key], dict) and isinstance(new.get(key), dict)]
    lacking = {"arithmetic": new["arithmetic"]} if "arithmetic" in new else {}
    return lacking | old | {key: _with_arithmetic(old[key], new[key]) for key in inner}


def without_tf32(settings: Record) -> Record:
    """A model's stored settings, less the TF32 that used to be recorded for cards without it."""
    return {
        key: without_tf32(value) if isinstance(value, dict) else value
        for key, value in settings.items()
        if value != "tf32"
    }
