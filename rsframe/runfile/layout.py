"""The keys of a run file's lines, and what each may hold.

A line may have further keys. A key that is listed here must have its type, so that 1.5 is not taken
for the class 1, nor a sentence for a list of letters.
"""

from typing import Annotated, Any, Literal, NotRequired, Required, TypeAlias, TypedDict

import msgspec
from msgspec import Meta

from rsframe.models.task.outputs import MOST_CLASSES
from rsframe.numerics.limits import MOST_COORDINATES, MOST_COUNTED, MOST_INPUTS

Record: TypeAlias = dict[str, Any]
"""The content of one line."""

FORMAT = 3
DAMAGE = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
"""What code may raise at a value that no writer would have stored."""

_Finite = Annotated[float, Meta(ge=-1e308, le=1e308)]
_Size = Annotated[float, Meta(ge=0, le=1e308)]
_Risk = Annotated[float, Meta(ge=0, le=1)]
# Whole numbers may be written 1.0, as other tools save them.
_Count = Annotated[float, Meta(ge=0, le=MOST_COUNTED, multiple_of=1)]
_Index = Annotated[float, Meta(ge=0, le=MOST_INPUTS, multiple_of=1)]
_Class = Annotated[float, Meta(ge=0, lt=MOST_CLASSES, multiple_of=1)]
_Side = Annotated[float, Meta(ge=1, le=MOST_COORDINATES, multiple_of=1)]
_Shape = Annotated[list[_Side], Meta(max_length=64)]  # NumPy's own limit.
_End = Annotated[int, Meta(ge=0, le=MOST_INPUTS)]


class _Named(TypedDict):
    name: str
    parameters: Record


class _Units(TypedDict):
    threat: str
    radius: str
    per_unit: dict[str, _Size]


class _Answers(TypedDict):
    answers: list[float | Literal["inf", "-inf"]]
    means: NotRequired[list[float | Literal["inf", "-inf"]]]
    rounding: _Size


class _Trial(_Answers):
    labels: NotRequired[list[_Class]]
    index: NotRequired[_Index]
    noise: _Size
    threat: NotRequired[_Finite]


class _Fingerprint(_Answers):
    labels: list[_Class]
    shape: _Shape
    dtype: Literal["int64", "float32", "float64"]
    low: list[_Finite]
    high: list[_Finite]
    whole: list[bool]


class _Data(TypedDict, total=False):
    columns: list[str] | None
    classes: dict[str, int]
    range: tuple[_Finite, _Finite] | None
    units: str | None


class _Header(TypedDict, total=False):
    """Line one. docs/runs.md explains the main keys, and these are the others.

    Attributes:
        shape: under a threat, that of the input for which the `units` are given.
        units: the threat's name, the units of a `radius`, and what radius 1 allows `per_unit`.
        changes: for each key of `per_unit`, the fields of its `Change`.
        certificate: the name that reports show, or an empty one.
        only_radius: if every radius is either this one or 0, as under two masks.
        preprocessing: those that apply of `divided_by`, `resize` and `crop` (each a number, or
            [height, width]), `filter`, `crop_rounding`, `channels`, `channels_last`, `classes`
            and `class_map`.
        data: the names of its `columns`, the number of each name in `classes`, how it was
            stored, and the `range` and `units` of up to 64 inputs that are spread over it.
        classifier: `stochastic`, and where they apply `precision`, `autocast`, `compile`,
            `engine`, `normalize`, `denoiser` and `arithmetic`. The last lists the operations that
            torch may compute in a shorter type, such as `{"conv": "tf32"}`.
        backend: the kind that drew the noise. `card` is the model of a CUDA card.
        classes: the model's number of classes, if it gives scores.
        labels: the model's own labels, if it has any, in the order of their numbers.
        weights: a digest of the model's tensors, or `None`.
        unfinished_training: for a checkpoint from before the last epoch, such as `epoch 1 of 50`.
        trial: the model's answers around the input `index`.
        fingerprint: its answers at made-up inputs between `low` and `high`, unless it refuses them.
        needs_batch_1: whether the model depends on its batch, and so got one input at a time.
    """

    noise: Required[_Named]
    certifier: Required[_Named]
    threat: _Named | None
    shape: _Shape
    units: _Units
    certificate: str | None
    task: str
    claim: str
    alpha: Required[_Risk | None]
    stop_at: Required[list[_Size] | None]
    tolerance: _Size | None
    only_radius: _Size
    extra: _Size
    only_correct: bool
    assumptions: Required[list[str]]
    seed: Annotated[int, Meta(ge=0)]
    preprocessing: Required[Record]
    data: _Data
    classifier: Record
    backend: str
    card: str
    classes: Annotated[float, Meta(ge=2, le=MOST_CLASSES, multiple_of=1)] | None
    labels: Annotated[list[str], Meta(max_length=MOST_CLASSES)]
    weights: str | None
    unfinished_training: str
    started: str
    sources: dict[str, str]
    trial: _Trial
    fingerprint: _Fingerprint
    needs_batch_1: bool


class _Votes(TypedDict):
    stage: str
    smoothing: bool
    counts: dict[Annotated[str, Meta(pattern=r"^\d+$")], _Count]
    others: NotRequired[_Count]


class _Mask(TypedDict):
    shape: _Shape
    pixels: str


class _Row(TypedDict, total=False):
    """Each further line. docs/runs.md explains the main keys, and these are the others.

    Attributes:
        label: -1 if the input could not be read. In regression it is `None`, and `prediction` is
            0 unless the certificate abstains.
        shape: the input's, under a threat.
        true_mask: its `shape`, and its `pixels` as base64 of zlib of little-endian int32.
        changed_at: under a distortion, parameters at which the class was seen to change.
        skipped: under `only_correct`, the leading class was wrong, so nothing was certified.
        evidence: an observation with a given interval has `low`, `high` and `error` in place of
            counts. A grid has `dim`, `label`, `cells`, `half_width`, `hits`, `n` and `alpha`, and
            PC has `None`. Any other kind is `{"name", "parameters"}`, with its class's fields.
        votes: for each stage of queries, its name, whether it was under the `smoothing` noise, and
            the `counts` of all classes that got any. Under `Best`, those of the winner.
        planned: how many rows the file was to hold when this one was written.
        data_size: how many inputs the data holds.
        chosen: the inputs that were wanted, as start, stop and step. The key `sample` has the size
            of a sample of them, if one was taken.
        representative: whether the classes of those inputs are distributed like the rest's.
        training_data: only if the data is that which trained the model.
    """

    index: _Index
    label: Annotated[float, Meta(ge=-(2.0**63), le=2.0**63, multiple_of=1)] | None
    prediction: _Class | None
    clean: _Class | None
    radius: _Size | Literal["inf"]
    alpha: _Risk
    samples: _Count
    seconds: _Size
    digest: str | None
    dim: _Side
    shape: _Shape
    target: list[_Finite]
    value: list[_Finite]
    true_mask: _Mask
    correct_radius: _Size | Literal["inf"] | None
    changed_at: list[_Finite]
    card: str
    refuted: bool
    skipped: bool
    assumptions: list[str]
    evidence: Record | None
    votes: list[_Votes]
    planned: _Index
    data_size: _Index
    chosen: tuple[_End, _End, Annotated[int, Meta(ge=1)]]
    representative: bool
    training_data: bool


def check_header(header: Record) -> None:
    _require_form(header, _Header)


def check_row(row: Record) -> None:
    _require_form(row, _Row)


def cause_of(error: Exception) -> str:
    """An error of a kind in `DAMAGE`, as the cause in a message about a damaged line."""
    if isinstance(error, ArithmeticError):
        return f"one of its numbers is out of range ({error})"
    return f"it lacks {error}" if isinstance(error, KeyError) else str(error)


def require_model(file: object, header: Record) -> None:
    """Refuse a header that lacks the keys by which its model is recognised."""
    keys = ("seed", "classifier", "backend", "weights", "trial")
    lacking = [key for key in keys if key not in header]
    if len(lacking) == len(keys):
        raise ValueError(f"{file} holds a single certificate, which is no run and names no model")
    if lacking:
        raise ValueError(f"{file}: the header is damaged: it lacks {', '.join(map(repr, lacking))}")


def _require_form(record: object, form: type) -> None:
    try:
        msgspec.convert(record, form)
    except msgspec.ValidationError as error:  # In older versions that is no `ValueError`.
        raise ValueError(str(error)) from None
