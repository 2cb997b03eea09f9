"""`rsframe study`."""

import os
import warnings
import zlib
from contextlib import ExitStack, chdir, suppress
from pathlib import Path
from typing import Any

import click

import rsframe as rs
from rsframe import files
from rsframe.cli.certify import run_arguments
from rsframe.cli.errors import as_message
from rsframe.cli.flags import Flags
from rsframe.cli.study_file import FLAGS_AS_KEYS, Combination, read_study
from rsframe.cli.train import train_arguments
from rsframe.data.checks import require_true_threat
from rsframe.data.dataset import Data
from rsframe.data.folder_reading import picture_steps, read_as_recorded, read_for_model
from rsframe.models.info import info_of
from rsframe.reports.reporting import checked_options
from rsframe.reports.requirements import Requirement
from rsframe.runs.runner import out_of_reach
from rsframe.specs.description import classes_in

# Each of these files ends in a comment with its checksum, so that an edited file is never replaced.
_TEXTS = {"table.tex": ("latex", b"%% %08x\n"), "report.html": ("html", b"<!-- %08x -->\n")}
_PLOT = "accuracy.pdf"
_OWN_FILES = (
    "A study names its own files. Where an error asks for another file or for --overwrite, delete "
    "the refused file or move it away, and the study makes it anew."
)


@click.command("study")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--out", required=True, metavar="FOLDER", help="What it holds is carried on from.")
def command(file: Path, out: str) -> None:
    """Train, certify and report every combination in a TOML file."""
    folder, file = Path(out).expanduser().absolute(), file.absolute()
    combinations, reporting = read_study(file, folder)
    with chdir(file.parent), ExitStack() as stack:
        _remove_earlier_report(folder)
        wanted = checked_options("html", reporting["show"], None, None, reporting["require"])
        reporting["require"] = _by_file(wanted, combinations)
        _try_loading(combinations, wanted)
        outputs = {
            name: stack.enter_context(files.claimed(folder / name, _unedited(ending)))
            for name, (_, ending) in _TEXTS.items()
        }
        rows, trained, failures = dict[str, list[Path]](), set[Path](), dict[str, str]()
        classes = set[type]()  # The report needs them to verify the run files.
        for place, one in enumerate(combinations, 1):
            click.echo(f"[{place}/{len(combinations)}] {one.name}", err=True)
            section = "train"
            try:
                if one.train and one.train["out"] not in trained:
                    rs.train(**train_arguments(one.train | {"resume": True}))
                    trained.add(one.train["out"])
                section = "certify"
                rs.run(**(arguments := run_arguments(_with_checkpoint(one))))
                classes.update(classes_in(arguments["certifier"]))
                rows.setdefault(one.row, []).append(one.certify["out"])
            except Exception as error:
                if click.get_current_context().find_root().params["traceback"]:
                    raise
                failures[one.name] = f"in [{section}], {as_message(error)}."
                click.echo(f"It failed: {failures[one.name]}", err=True)
        shown = {name: _without_own_folders(why, folder) for name, why in failures.items()}
        reporting |= {"classes": classes, "failures": shown}
        unmet = _report(rows, reporting, outputs, folder / _PLOT) if rows else None
    problems = [f"{name} failed: {why}" for name, why in failures.items()]
    if problems := problems + ([unmet] if unmet else []):
        advice = [FLAGS_AS_KEYS, _OWN_FILES] if failures else [FLAGS_AS_KEYS]
        raise click.ClickException("\n".join(problems + advice))


def _without_own_folders(message: str, folder: Path) -> str:
    """The message for the page. The page gets passed on, and a full path may name the user."""
    for own in folder, Path.cwd(), Path.home():
        message = message.replace(f"{own}{os.sep}", "")
    return message


def _remove_earlier_report(folder: Path) -> None:
    """However this study ends, no earlier table, page or plot may pass for its result.

    If one of the three is not as a study wrote it, all are kept and the study stops.
    """
    kinds = {name: _unedited(ending) for name, (_, ending) in _TEXTS.items()} | {_PLOT: files.PLOT}
    earlier = [folder / name for name in kinds if (folder / name).exists()]
    with ExitStack() as stack:
        for path in earlier:
            try:
                stack.enter_context(files.claimed(path, kinds[path.name]))
            except (FileExistsError, PermissionError) as error:
                error.add_note(_OWN_FILES)
                raise
        for path in earlier:
            path.resolve().unlink()


def _with_checkpoint(one: Combination) -> Flags:
    """The flags of `certify`, with the checkpoint in place of the weights that it holds."""
    from rsframe.loading.models import read_notes
    from rsframe.loading.modules import in_denoiser

    if not one.train:
        return one.certify
    parts = [in_denoiser(part) for part in read_notes(one.train["out"])["parts"]]
    checkpoint = str(one.train["out"])
    if all(parts) and one.certify["denoiser"]:
        start = {key: one.train[key] for key in ("weights", "weights_key")}
        return one.certify | start | {"denoiser_weights": checkpoint, "denoiser_weights_key": None}
    replaced = {"denoiser_weights": None, "denoiser_weights_key": None} if any(parts) else {}
    return one.certify | replaced | {"weights": checkpoint, "weights_key": None}


def _by_file(wanted: list[Requirement], combinations: list[Combination]) -> list[str]:
    """The requirements for the report, which knows a combination by its run file alone."""
    rows = dict.fromkeys(one.row for one in combinations)
    known = {one.name: str(one.certify["out"]) for one in combinations} | {row: row for row in rows}
    for name in (each.run for each in wanted if each.run and each.run not in known):
        raise ValueError(f"a requirement names {name!r}, but the study has {list(known)}")
    return [
        f"{known[each.run] + '=' if each.run else ''}{each.share!r}@{each.radius!r}"
        for each in wanted
    ]


def _try_loading(combinations: list[Combination], wanted: list[Requirement]) -> None:
    """Load what each command needs, so that a missing file stops the study before any work.

    A threat that is refused on the data stops the study too. Also say which combinations cannot
    reach the radius that is required of them.
    """
    seen, trained_on = set[Path](), dict[Path, dict[str, Any]]()
    for one in combinations:
        own = (each.radius for each in wanted if each.run in ("", one.name, one.row))
        required = max(own, default=0.0)
        for verb, flags in ("train", one.train), ("certify", one.certify):
            if not flags or flags["out"] in seen:
                continue
            seen.add(flags["out"])
            try:
                with warnings.catch_warnings(action="ignore"):  # The real command gives them.
                    if verb == "train":
                        loaded = train_arguments(flags)
                        data = _as_read(loaded["pairs"], loaded["model"], loaded["noise"], {})
                        threat, trained_on[flags["out"]] = loaded["threat"], picture_steps(data)
                    else:
                        loaded = run_arguments(_untrained(one))
                        _tell_reach(one.name, loaded, required)
                        terms = loaded["certifier"].terms()
                        steps = trained_on.get(one.train["out"], {}) if one.train else {}
                        data = _as_read(loaded["pairs"], loaded["h"], terms.noise, steps)
                        threat = terms.threat
            except (FileNotFoundError, ImportError):
                raise
            except click.UsageError as error:
                raise ValueError(f"in [{verb}]: {error.message} {FLAGS_AS_KEYS}") from error
            except Exception as error:
                click.echo(f"{one.name}: {verb} will probably fail ({error})", err=True)
                continue
            try:
                require_true_threat(data, threat)
            except ValueError as error:
                raise ValueError(f"in [{verb}]: {error}. {FLAGS_AS_KEYS}") from error


def _as_read(
    data: Data, h: rs.BaseClassifier, noise: rs.Noise | None, steps: dict[str, Any]
) -> Data:
    """The data as a command will read it. `steps` are those that its checkpoint will bring."""
    return read_as_recorded(data, steps) if steps else read_for_model(data, info_of(h), noise)


def _tell_reach(name: str, arguments: dict[str, Any], required: float) -> None:
    with suppress(Exception):  # The untrained model may not match the data yet.
        certifier, h, pairs = (arguments[key] for key in ("certifier", "h", "pairs"))
        if why := out_of_reach(certifier, h, pairs, required):
            click.echo(f"Warning: {name}: {why}", err=True)


def _untrained(one: Combination) -> Flags:
    """The flags of `certify` for a trial in this process, before there is any checkpoint."""
    flags = one.certify | {"workers": None, "scheduler": None}
    if one.train:
        flags |= {key: flags[key] or one.train[key] for key in ("noise", "threat", "task")}
        flags |= {key: flags[key] or "none" for key in ("weights", "denoiser_weights")}
    return flags


def _report(
    rows: dict[str, list[Path]], flags: Flags, outputs: dict[str, files.Output], plot: Path
) -> str | None:
    """Write the files and print the table. Gives the verdict on a requirement that is not met."""

    def text(format: str, **options: Any) -> tuple[str, str | None]:
        try:
            return rs.report(rows, format=format, **flags, **options), None
        except rs.RequirementNotMet as error:
            return error.report, str(error)

    for name, (format, ending) in _TEXTS.items():
        content = f"{text(format)[0]}\n".encode()
        with outputs[name].writing() as file:
            file.write(content + ending % zlib.crc32(content))
    table, unmet = text("table", plot=plot)
    click.echo(table)
    click.echo(f"Wrote {', '.join(_TEXTS)} and {plot.name} into {plot.parent}.", err=True)
    return unmet


def _unedited(ending: bytes) -> files.Kind:
    def is_unedited(path: Path) -> bool:
        whole = path.read_bytes()
        content = whole[: -len(ending % 0)]
        return whole == content + ending % zlib.crc32(content)

    return files.Kind("as a study wrote it", is_unedited)
