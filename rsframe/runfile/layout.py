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
