"""The flags that several commands share, and what they load."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any, TypeAlias

import click

import rsframe as rs
from rsframe.data.choice import Choice
from rsframe.data.dataset import Data
from rsframe.loading.models import read_notes
from rsframe.loading.onnx_files import exported_notes
from rsframe.models.task import as_task
from rsframe.numerics.validation import whole
from rsframe.specs.parsing import resolve

Command: TypeAlias = Callable[..., None]
Flags: TypeAlias = dict[str, Any]


def numbers(text: str) -> tuple[float, ...]:
    try:
        return tuple(float(part) for part in text.split(","))
    except ValueError:
        raise ValueError(f"write numbers with commas between them, not {text!r}") from None


def count(text: str) -> int:
    """A whole number, also written 1e5 or 100_000."""
    return whole("it", float(text), 1)


def mean_and_std(text: str) -> tuple[tuple[float, ...], ...]:
    if text.count("/") != 1:
        raise ValueError(
            f"write MEAN/STD, such as 0.5/0.25 or 0.4,0.4,0.4/0.2,0.2,0.2, not {text!r}"
        )
    return tuple(numbers(part) for part in text.split("/"))


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


def sources(*, required: bool) -> Callable[[Command], Command]:
    """The model and the data, and how each is read."""
    return together(
        click.option(
            "--model",
            required=required,
            help="file.py:name[:k=v,…], module:name, *.pt2, *.onnx, TorchScript or hf:name.",
        ),
        click.option(
            "--weights",
            metavar="FILE",
            help="A state dict, safetensors or a checkpoint; none for a model's random ones.",
        ),
        click.option(
            "--weights-key",
            metavar="KEY",
            help="Which set in that file, such as model_ema.",
        ),
        click.option(
            "--denoiser",
            help="A denoiser before the model: written like --model, or hf:name for diffusion.",
        ),
        click.option("--denoiser-weights", metavar="FILE", help="The denoiser's weights."),
        click.option("--denoiser-weights-key", metavar="KEY", help="Which set in that file."),
        click.option(
            "--task",
            type=as_task,
            metavar="NAME",
            help="classification, regression, segmentation or a plugin's.  [default: the model's]",
        ),
        click.option(
            "--data",
            required=required,
            help="*.npz, x.npy[:labels=y.npy], *.csv, *.parquet, an image, a folder of "
            "images[:labels=*.csv or masks], or file.py:name.",
        ),
        click.option(
            "--normalize", type=mean_and_std, metavar="MEAN/STD", help="Applied after the noise."
        ),
        click.option(
            "--classes",
            "own_labels",
            type=lambda text: [label.strip() for label in text.split(",")],
            metavar="A,B,…",
            help="The model's labels, if they are text or ±1 and it does not say so itself.",
        ),
        click.option(
            "--class-map",
            metavar="MAP",
            help="The model's class number for each name in the data: a file, name=number,…, "
            "numbers, natural or sorted.",
        ),
        click.option(
            "--resize",
            type=int,
            help="Scale each image's shorter side to this.  [default: as the model was trained]",
        ),
        click.option("--crop", type=int, help="Then keep the central square of this side."),
        click.option("--channels", type=int, help="Read images as grey (1) or colour (3)."),
        click.option("--suffixes", metavar=".A,.B,…", help="Further suffixes of image files."),
        click.option(
            "--exif/--no-exif", default=None, help="Turn images as their tags say, or not."
        ),
        click.option("--arrays", metavar="X[,Y]", help="The inputs and labels in a .npz, by name."),
        click.option(
            "--divide-by",
            type=float,
            help="For arrays or a table.  [default: 255 for 8-bit images]",
        ),
        click.option(
            "--channels-last",
            is_flag=True,
            help="The arrays are (height, width, channels); for a folder, the model takes that.",
        ),
        click.option(
            "--label-column",
            metavar="NAME",
            help="Of a table; or its targets, A,B,….  [default: label]",
        ),
        click.option("--ignore-columns", metavar="A,B,…", help="Columns that are not features."),
        click.option(
            "--decimal", type=click.Choice(["point", "comma"]), help="A table's decimal mark."
        ),
        click.option(
            "--device", default="auto", help="cpu, cuda[:N] or mps.  [default: cuda if present]"
        ),
    )


inputs = together(
    sources(required=True),
    click.option(
        "--noise",
        help="Such as gaussian:sigma=0.5, in the units of the data or threat.  "
        "[default, but for train: the checkpoint's]",
    ),
    click.option(
        "--threat",
        help="The only shifts to consider, such as lighting:waves=3 or features:scale=std; or a "
        "run file, for its threat; none for any shift of the whole input.  "
        "[default: the checkpoint's, or none]",
    ),
)

own_classes = click.option(
    "--class",
    "classes",
    multiple=True,
    metavar="file.py:Class",
    callback=lambda _context, _flag, specs: [resolve(spec)[0] for spec in specs],
    help="A class of the run, such as a noise, that no plugin registers.",
)
batching = together(
    click.option(
        "--batch",
        type=click.IntRange(1),
        help="Inputs per forward pass.  [default: sized to the device]",
    ),
    click.option("--stochastic", is_flag=True, help="The model is random: one input a call."),
    click.option(
        "--stochastic-rows",
        is_flag=True,
        help="The model is random, and each row of a batch gets draws of its own.",
    ),
)

querying = together(
    click.option("--start", type=int, default=0, metavar="I", help="Take inputs from I on."),
    click.option("--skip", type=int, default=1, metavar="K", help="Take every K-th input."),
    click.option(
        "--sample", type=count, metavar="N", help="Take N at random, the same under any seed."
    ),
    batching,
)

arithmetic = together(
    click.option(
        "--precision",
        type=click.Choice(["float16", "bfloat16"]),
        help="Run the model under autocast.",
    ),
    click.option("--compile", is_flag=True, help="Run the model through torch.compile."),
    click.option(
        "--engine",
        type=click.Choice(["torch", "onnxruntime"]),
        help="onnxruntime exports the model and runs that, on the CPU.  [default: torch]",
    ),
)


def refuse_repeats(command: click.Command, ctx: click.Context, args: list[str]) -> None:
    """Click would keep the last value of a flag that takes one, and drop the others."""
    try:
        order = command.make_parser(ctx).parse_args(list(args))[2]
    except click.UsageError:
        return  # The command reports that itself.
    for flag, times in Counter(order).items():
        single = isinstance(flag, click.Option) and not flag.multiple
        if times > 1 and single and (flag.secondary_opts or not getattr(flag, "is_flag", False)):
            names = "/".join(flag.opts + flag.secondary_opts)
            raise click.UsageError(f"{names} is given {times} times, and takes one value", ctx)


def choose(flags: Flags, data: Data) -> Choice:
    return data.choose(flags["skip"], flags["max"], flags["start"], flags["sample"])


def load_data(flags: Flags, recorded: Mapping[str, Any] | None = None) -> Data:
    """`recorded` is the header of a run whose way of reading data is to be followed."""
    names = (
        *("resize", "crop", "channels", "suffixes", "exif", "class_map", "task"),
        *("channels_last", "arrays", "divide_by", "label_column", "ignore_columns", "decimal"),
    )
    options = {name: flags[name] for name in names}
    if options["exif"] is None and recorded is None:
        options["exif"] = _trained_exif(flags)
    return rs.load_data(flags["data"], like=recorded, **options)


def _trained_exif(flags: Flags) -> bool | None:
    """The checkpoint's `--exif`, which a folder needs already when it is opened.

    The rest of how the training read its pictures comes with the model, when the two are matched.
    """
    weights = flags["denoiser_weights"] or flags["weights"]
    if not Path(str(flags["data"]).partition(":labels=")[0]).expanduser().exists():
        return None
    notes = read_notes(weights) if weights else exported_notes(str(flags["model"]))
    return notes["data"].get("exif") if notes.get("pictures") else None


def given_threat(spec: str | None) -> rs.Threat | None:
    return None if not spec or spec.lower() == "none" else rs.load_threat(spec)


def model_options(flags: Flags) -> dict[str, Any]:
    """The options of `load_model` that the flags in `batching` and `arithmetic` give."""
    options = {name: flags.get(name) for name in ("batch", "precision", "compile", "engine")}
    # If both flags are given, --stochastic counts, since it is the safer.
    return options | {"stochastic": flags["stochastic"] or (flags["stochastic_rows"] and "rows")}


def load_model(flags: Flags, **options: Any) -> rs.BaseClassifier:
    names = ("weights", "weights_key", "denoiser", "denoiser_weights", "denoiser_weights_key")
    shared = {name: flags[name] for name in (*names, "device", "normalize", "task")}
    return rs.load_model(flags["model"], classes=flags["own_labels"], **shared | options)
