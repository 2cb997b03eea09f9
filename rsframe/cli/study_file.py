"""Read a study's TOML file into the flags of each of its combinations.

Its keys are the flags of `train`, `certify` and `report`, and those commands parse their values.
"""

import difflib
import hashlib
import inspect
import itertools
import json
import math
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import chdir
from pathlib import Path
from typing import Any, NamedTuple

import click

import rsframe as rs
from rsframe.cli import certify, report, train
from rsframe.cli.flags import Flags, given_threat
from rsframe.loading.threats import shapes_training
from rsframe.numerics.validation import require
from rsframe.reports.reporting import checked_options

_COMMANDS = {"train": train.command, "certify": certify.command, "report": report.command}
_SET_BY_STUDY = ("out", "overwrite", "resume", "format", "plot")
# A change in one of these keys is no reason to make the command's file again.
_NOT_DEFINING = {
    "train": ("loaders", "device", "validation"),
    "certify": ("workers", "scheduler", "keep_going"),
}
_SELF_EXPLAINING = ("method", "model", "noise", "threat", "certifier")
_MOST_COMBINATIONS = 10_000
FLAGS_AS_KEYS = (
    "In a study's file, a flag is a key in its command's section: write divide_by = 255 for "
    "--divide-by 255, and keep_going = true for --keep-going."
)


class Combination(NamedTuple):
    """One value of each varied key.

    Attributes:
        name: the varied values in words, for messages.
        row: the name of its row in the table, which leaves out the seed and the noise's sigma.
        train: the flags of `train`, if the study trains. Equal settings have the same `out`.
        certify: the flags of `certify`.
    """

    name: str
    row: str
    train: Flags | None
    certify: Flags


def read_study(path: Path, folder: Path) -> tuple[list[Combination], Flags]:
    """The combinations, whose files go into `folder`, and the flags of the report."""
    top, sections, varied = _tables(path)
    commands = [name for name in _COMMANDS if name != "train" or name in sections]
    for name in commands:
        _require_known(sections.setdefault(name, {}), [name], f"[{name}]")
    _require_known(top, commands, "the top of the file")
    _require_known(varied, commands[:-1], "[vary]")
    for key, values in varied.items():
        usable = isinstance(values, list) and 0 < len(values) == len({*map(repr, values)})
        require(usable, f"[vary] {key}", "be a list of distinct values", values)
        served = any(key in _options(one) and key not in sections[one] for one in commands)
        if key in top or not served:
            raise ValueError(f"{key} is varied, and also set elsewhere in {path}")
    if "train" in sections and "weights" in sections["certify"]:
        raise ValueError("[certify] gets its weights from [train], so take the key weights out")
    count = math.prod(map(len, varied.values()))
    require(count <= _MOST_COMBINATIONS, "the combinations", "number at most 10,000", count)

    def flags_of(command: str, chosen: Mapping[str, Any]) -> dict[str, Any]:
        shared = {key: one for key, one in {**top, **chosen}.items() if key in _options(command)}
        if command == "train" and "threat" in shared:
            with chdir(path.parent):
                if not shapes_training(given_threat(str(shared["threat"]))):
                    del shared["threat"]
        return shared | sections[command]

    combinations = []
    for values in itertools.product(*varied.values()):
        chosen = dict(zip(varied, values, strict=True))
        training = None
        if "train" in sections:
            training = _with_file("train", flags_of("train", chosen), folder / "checkpoints")
        trained = training["out"].name if training else ""
        flags = _with_file("certify", flags_of("certify", chosen), folder / "runs", trained)
        name = ", ".join(_words(key, value) for key, value in chosen.items()) or path.stem
        row = ", ".join(_row_words(chosen, varied)) or (training or {}).get("method", path.stem)
        combinations.append(Combination(name, row, training, flags))
    flags = _parsed("report", {"show": "sigmas"} | flags_of("report", {}))
    # The page allows the fewest options, so what suits the page suits the tables too.
    checked_options("html", flags["show"], flags["radii"], None, flags["require"])
    return combinations, {key: flags[key] for key in _options("report").keys() - _SET_BY_STUDY}


def _tables(path: Path) -> tuple[dict[str, Any], dict[str, dict[str, Any]], dict[str, Any]]:
    """The keys at the top, each command's own, and the varied ones."""
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{path} is not valid TOML in UTF-8: {error}") from None
    sections = {name: _named(keys) for name, keys in content.items() if isinstance(keys, dict)}
    for name in sections:
        require(
            name in (*_COMMANDS, "vary"), "a section", "be train, certify, vary or report", name
        )
    top = _named({key: value for key, value in content.items() if key not in sections})
    return top, sections, sections.pop("vary", {})


def _named(keys: Mapping[str, Any]) -> dict[str, Any]:
    found = {key.replace("-", "_"): value for key, value in keys.items()}
    require(len(found) == len(keys), "each key", "be given once, with - or with _", list(keys))
    return found


def _options(command: str) -> dict[str, click.Option]:
    options = (one for one in _COMMANDS[command].params if isinstance(one, click.Option))
    found = {one.opts[0].removeprefix("--").replace("-", "_"): one for one in options}
    if command == "report":  # Its other flags name runs, or draw other pictures.
        # A study's `data` is for its runs. It must not put the user's pictures into the page.
        taken = inspect.signature(rs.report).parameters.keys() - {"data"}
        return {key: found[key] for key in found.keys() & taken}
    return found


def _require_known(keys: Mapping[str, Any], commands: list[str], place: str) -> None:
    known = {key for command in commands for key in _options(command)}
    for key in keys:
        if key in _SET_BY_STUDY:
            raise ValueError(f"the study sets {key} itself, so take it out of {place}")
        if key not in known:
            near = "".join(f"; did you mean {k}?" for k in difflib.get_close_matches(key, known, 1))
            raise ValueError(f"{key}, in {place}, is no flag of {' or '.join(commands)}{near}")


def _parsed(command: str, keys: Mapping[str, Any]) -> Flags:
    arguments = [word for key in keys for word in _arguments(_options(command)[key], keys[key])]
    try:
        return _COMMANDS[command].make_context(command, arguments).params
    except click.UsageError as error:
        message = error.format_message().rstrip(".")
        raise ValueError(f"in the study's [{command}]: {message}. {FLAGS_AS_KEYS}") from None


def _arguments(option: click.Option, value: Any) -> list[str]:
    flag, values = option.opts[0], value if isinstance(value, list) else [value]
    if option.is_flag:
        require(isinstance(value, bool), flag[2:], "be true or false", value)
        return [flag] if value else option.secondary_opts
    plain = all(type(one) in (str, int, float) for one in values)
    require(plain, flag[2:], "be text, a number or a list of those", value)
    return [
        f"{flag}={one}" for one in (values if option.multiple else [",".join(map(str, values))])
    ]


def _with_file(command: str, keys: Mapping[str, Any], folder: Path, trained: str = "") -> Flags:
    """The flags, with an `out` that is named after the settings which differ from their defaults.

    So a changed setting gets a new file, and adding a value to `[vary]` renames no file.
    """
    flags = _parsed(command, {**keys, "out": "-"})
    defaults = _COMMANDS[command].make_context(command, [], resilient_parsing=True).params
    defining = flags.keys() - _NOT_DEFINING[command]
    given = {key: flags[key] for key in defining if flags[key] != defaults[key]}
    digest = hashlib.sha256(json.dumps([given, trained], sort_keys=True).encode()).hexdigest()
    words = [trained.rpartition("-")[0]] if trained else [flags.get("method"), flags["noise"]]
    stem = re.sub(r"[^\w.]+", "-", " ".join(filter(None, words)), flags=re.ASCII)[:60] or command
    return flags | {
        "out": folder / f"{stem}-{digest[:12]}.{'pt' if command == 'train' else 'jsonl'}"
    }


def _words(key: str, value: Any) -> str:
    return str(value) if key in _SELF_EXPLAINING and value != "none" else f"{key}={value}"


def _row_words(chosen: Mapping[str, Any], varied: Mapping[str, list[Any]]) -> Iterator[str]:
    for key, value in chosen.items():
        if key == "noise":
            if len({*map(_without_sigma, varied[key])}) > 1:
                yield _without_sigma(value)
        elif key != "seed":
            yield _words(key, value)


def _without_sigma(noise: Any) -> str:
    return re.sub(r"(?<=[:,])\s*sigma\s*=[^,]*,?", "", str(noise)).rstrip(":,")
