"""The abstract task, which owns all that depends on the kind of a model's outputs.

The tasks that rsframe ships are in `rsframe.tasks`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

from rsframe.models.task.outputs import LIST_LABELS, MOST_CLASSES, NAN, OUT_OF_RANGE
from rsframe.numerics.arrays import Array, Floats
from rsframe.numerics.validation import require
from rsframe.registry import registry

if TYPE_CHECKING:
    from torch import Tensor

Move: TypeAlias = Callable[[NDArray[Any], int], NDArray[Any]]
"""Crops and flips a batch as its images were. The number fills what comes in at the edges."""
DEFAULT_TASK: Any = "classification"
"""The task of a model, a run file or a checkpoint that names none."""
Target: TypeAlias = Any
"""The true answer for one input: an int, or an array of float64 or of integers."""


class Wording(NamedTuple):
    """A task's own words about one run or group. All are plain text, and may be left empty.

    Attributes:
        legend: what the figures are, below a table. Empty for "<measure> at radius r".
        axis: the label of a plot's vertical axis. Empty for the measure's name.
        marks: short caveats that follow the run's name wherever it is shown.
        caveat: a note below a table, which continues the run's name: "certifies that …".
        guarantee: for the page, what a certificate says, in pieces. Every second piece is bold.
        not_covered: for the page, a limit of the guarantee, which continues the run's name.
        glossary: for the page, sentences that explain the task's own columns.
    """

    legend: str = ""
    axis: str = ""
    marks: tuple[str, ...] = ()
    caveat: str = ""
    guarantee: tuple[str, ...] = ()
    not_covered: str = ""
    glossary: str = ""


class Task(ABC, str):
    """What a model's outputs mean, from the reading of its targets to its figures in a report.

    A subclass sets `name`, `default_certifier` and `default_rule`, defines the abstract methods,
    and is registered under its name with the hook `rsframe_tasks`. A task has no state, and is
    equal to its name, so `h.task == "regression"` works.

    Attributes:
        name: as users write it, such as `"regression"`.
        default_certifier: the registered name of the certifier to use, unless the noise or the
            threat names its own.
        default_rule: a `Rule`, or its registered name. It answers unless the noise has its own.
        faults: for each negative code that `votes` may give, what is wrong with the output.
        reserved_labels: labels that keep their value under a class map which does not list them.
        batch_dtype: the NumPy type of a batch of targets.
        score_name: what the mean of `held_out_scores` is called.
        score_is_share: whether that mean is a share that is right, and so shown as a percentage.
        measure: the name of the share that is right and certified.
        counted: what that is a share of.
        answers_suffix: that of the file which `predict --out` writes. With `.npz`, the column
            `prediction` holds an array for each input.
    """

    name: ClassVar[str]
    default_certifier: ClassVar[str]
    faults: ClassVar[Mapping[int, str]] = {
        NAN: "the model returned NaN, +inf, or -inf for every class; check its weights and "
        "precision",
        OUT_OF_RANGE: f"the model's labels must lie from 0 to {MOST_CLASSES - 1}; if not, "
        f"{LIST_LABELS}",
    }
    reserved_labels: ClassVar[tuple[int, ...]] = ()
    batch_dtype: ClassVar[type] = np.float32
    score_name: ClassVar[str] = "loss"
    score_is_share: ClassVar[bool] = False
    measure: ClassVar[str] = "certified accuracy"
    counted: ClassVar[str] = "inputs"
    default_rule: ClassVar[Any]
    answers_suffix: ClassVar[str] = ".csv"

    def __new__(cls, *_: object) -> Self:
        if missing := sorted(cls.__abstractmethods__):  # Python skips this check for a `str`.
            raise TypeError(f"the task {cls.__name__} must define {', '.join(missing)}")
        return str.__new__(cls, cls.name)

    # Outputs: which of them are valid, and how they vote.

    @abstractmethod
    def checked(self, output: Any, count: int) -> Array:
        """What the model returned for `count` inputs, as an array with a row for each input.

        Raise `ValueError` for a wrong shape. Look at no values, since that makes a GPU wait.
        """

    def votes(self, output: Array) -> Array:
        """For each checked output: its class, 0 if it has none, or a code from `faults`.

        By default an output has no class, and is at fault if any of its numbers is not finite.
        """
        xp = array_namespace(output)
        finite = xp.all(xp.isfinite(xp.reshape(output, (len(output), -1))), axis=1)
        return xp.astype(~finite, xp.int64) * NAN

    def classes(self, output: Array) -> int | None:
        """The number of classes that checked outputs choose among, if their shape shows it."""
        return None

    def reduced(self, output: Array) -> Array:
        """What a `Statistic` gets to see of checked outputs. By default, all of them."""
        return output

    def predicted(self, output: Array) -> Array:
        """The base model's answers, from checked outputs: what calling a classifier gives."""
        return self.reduced(output)

    def summary(self, output: Array) -> Array:
        """A label or a short row of numbers per checked output, by which to compare two outputs."""
        return output

    def channels_first(self, output: Any) -> Any:
        """The output of a model that takes channels last, in the layout that `checked` expects."""
        return output

    def require_input(self, shape: tuple[int, ...]) -> None:
        """Refuse an input whose output would pass a limit, before the model is asked about it."""

    def require_form(
        self, form: tuple[int, ...], query: tuple[int, ...], classes: int | None
    ) -> None:
        """Refuse the shape `form` of one checked output, if it does not suit that of its query."""

    def require_meaningful(self, summaries: NDArray[Any]) -> None:
        """Refuse the summaries of trial outputs, if they have a valid form and yet mean nothing."""

    def require_votes(self, votes: Array) -> None:
        """Refuse the result of `votes` if it holds a fault's code."""
        for code, fault in self.faults.items():
            if bool((votes == code).any()):
                raise ValueError(fault)

    def require_certified_by(self, certifier: object, task: str) -> None:
        """Refuse a certifier whose `task` is another."""
        if task != self.name:
            raise ValueError(
                f"{type(certifier).__name__} certifies {task}, and the model's task is "
                f"{self.name}. Use the certifier {self.default_certifier}, or give --task"
            )

    def require_one_class(self, what: str) -> None:
        """Refuse `what`, which counts votes for classes, unless each input has just one class."""
        raise ValueError(f"{what} needs one class per input, and the model's task is {self.name}")

    # Targets. A label is what the data stores for an input, and a target is that label once
    # checked. By default a target is a row of numbers, and most tasks override only `target`. The
    # argument `data` is always what `rs.load_data` returns.

    def target(self, label: NDArray[Any], classes: int | None) -> Target:
        """One input's label as a target. Raise `ValueError` for a label that is not valid.

        `classes` is the model's number of classes, if that is known.
        """
        if not (holds_numbers(label) and label.ndim < 2):
            raise wrong_label(label, "be a finite number, or a row of them")
        return label.astype(float).ravel()

    def decoded(self, labels: NDArray[Any]) -> NDArray[Any]:
        """A batch of labels without any encoding, such as one-hot. By default, as they are."""
        return labels

    def require_labels(self, data: Any) -> None:
        """Refuse a data set whose kind of labels does not suit: by default, names of classes."""
        if data.label_names:
            raise ValueError(f"targets must be numbers, not text such as {data.label_names[0]!r}")
        if data.numbering:
            raise ValueError(f"a class map does not apply to the targets of {data.task}")

    def numbered(
        self, data: Any, answers: Sequence[str], names: Mapping[int, str], *, training: bool
    ) -> Any:
        """The data with its classes numbered as the model numbers them. By default, as it is.

        Args:
            answers: the labels that the model is declared to have, as by `rs.Labelled`.
            names: the names of the model's classes by number, as far as they are known.
        """
        return data

    def require_targets(self, data: Any, classes: int | None) -> None:
        """Before a run or a training: refuse targets that, taken together, would mislead."""

    def require_same_classes(self, data: Any, h: Any, noise: Any, classes: int | None) -> None:
        """Before a run: refuse data whose classes or units seem not to be the trained model's."""

    def strata(self, values: NDArray[Any]) -> NDArray[Any] | None:
        """A group, counted from 0, for the first number of each target. By default, its quartile.

        A part of the data stands for the whole if the groups have like shares in both. `None`
        means that the targets cannot tell.
        """
        return np.searchsorted(np.quantile(values, [0.25, 0.5, 0.75]), values)

    def target_folders(self, folder: Path) -> tuple[Path, Path] | None:
        """The folder of images and that of their targets, if `folder` implies both."""
        return None

    def target_files(self, folder: Path, images: Any) -> Any:
        """The label of each of the `images`, by index, if the task reads labels from a folder."""
        return None

    # Training. With float targets of the outputs' shape, define `loss` alone. `outputs` and
    # `targets` are tensors with a row for each noisy input. Every command imports the tasks, so use
    # a tensor's own methods, or import torch inside a method.

    def loss(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        """The number to minimise, as a mean over the rows."""
        raise ValueError(f"the task {self} defines no loss, so its models cannot be trained")

    def held_out_scores(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        """Numbers whose mean over the validation data is shown. By default, that is the loss."""
        return self.loss(outputs, targets).expand(len(outputs))

    def require_trainable(self, shape: tuple[int, ...], targets: NDArray[Any]) -> None:
        """Refuse a model if its output for one input, of that `shape`, does not suit the batch."""
        rule = f"give a tensor of the targets' shape {targets.shape[1:]}"
        require(shape == targets.shape[1:], "a model to train", rule, shape)

    def require_targets_kept(self, threat: Any) -> None:
        """Refuse to train under a threat whose changes of an input would make its target wrong."""

    def moved_targets(self, targets: NDArray[Any], move: Move) -> NDArray[Any]:
        """The targets of images that were cropped and flipped. By default they stay as they are."""
        return targets

    # Rows: what a line of a run file keeps beside its certificate, and when a result is right.

    @abstractmethod
    def correct_radius(self, certificate: Any, target: Any) -> float | None:
        """The radius within which the certified result matches the target; `None` if it may not.

        It is what certified accuracy counts. `verify` computes it again from the stored evidence.
        """

    def target_keys(self, target: Any) -> dict[str, Any]:
        """The keys, with values that JSON holds, under which a row keeps the true answer."""
        return {"label": None, "target": np.ravel(target).astype(float).tolist()}

    def target_in(self, row: Mapping[str, Any]) -> Any:
        """What `target_keys` was given; `None` for a row without labels."""
        return np.array(row["target"]) if "target" in row else row["label"]

    def result_keys(self, certificate: Any, target: Any) -> dict[str, Any]:
        """The keys that follow from the certificate. `target` is `None` without labels."""
        if target is None:
            return {}
        return {"correct_radius": self.correct_radius(certificate, target)}

    def stored_votes(self, stages: Sequence[Any]) -> Sequence[Any]:
        """Which of a certificate's `Votes` the row keeps. Without classes they say nothing."""
        return ()

    def check_result(self, row: Mapping[str, Any], recompute: Callable[[], Any]) -> None:
        """Raise `ValueError` unless the row's `result_keys` are those of the certificate.

        `recompute` gives the certificate that the row's evidence proves.
        """
        certificate = recompute()
        own = self.result_keys(certificate, self.target_in(row))
        claimed, proved = row.get("correct_radius"), own.pop("correct_radius", None)
        for key, value in own.items():
            require(row.get(key) == value, f"the {key}", f"be the counts' {value}", row.get(key))
        room = certificate.curve.tolerance if certificate.curve else 0
        if claimed is not None and (proved is None or float(claimed) > proved * (1 + room)):
            raise ValueError(
                f"its radius against the truth is {claimed}, and its counts prove {proved}"
            )

    def finer_radius(self, row: Mapping[str, Any], recompute: Callable[[], Any]) -> float:
        """What the row certifies beside its `radius`, for `verify --model` to hold against it."""
        return float(row.get("correct_radius") or 0)

    # Results. By default each input is right or wrong as a whole, up to the `correct_radius` in its
    # row. To count parts of inputs instead, such as pixels, define `counted_radii`, `scores`,
    # `shares` and `steps` together. `run` is an `rs.Run` and `row` one of its `rs.Row`. A `summary`
    # holds the figures of a run or a group under the keys of the JSON report.

    def has_target(self, line: Mapping[str, Any]) -> bool:
        """Whether a line of a run file holds a true answer other than a class."""
        return "target" in line

    def kept(self, line: Mapping[str, Any]) -> Any:
        """What `run.kept` holds of an input's line, for the methods below. `None` for nothing."""
        return None

    def counted_radii(self, run: Any) -> Floats:
        """In rising order, the radii of the right answers; without labels, of all answers."""
        radii = _reach(run)
        return np.sort(radii[radii >= 0])

    def scores(self, run: Any, radius: float) -> tuple[Floats, Floats]:
        """Two whole numbers for each row: how much counts at that radius, and out of how much."""
        return (_reach(run) >= radius).astype(float), np.ones(len(run.rows))

    def shares(self, run: Any, radii: Sequence[float] | Floats) -> Floats:
        """At each radius, the share that counts of all the `scores`. NaN if there are none."""
        reached = self.counted_radii(run)
        size = math.nan if run.invalid else len(run.rows) or math.nan
        return np.asarray((len(reached) - np.searchsorted(reached, radii)) / size)

    def steps(self, run: Any, end: float) -> Floats:
        """The radii at which a plot from 0 to `end` evaluates `shares`."""
        return self.counted_radii(run)

    def figures(self, runs: Sequence[Any], radii: Sequence[float]) -> dict[str, Any]:
        """The task's own figures, by their JSON keys, as a mean over seeds of one noise.

        Each is one number, or a list with a share for each radius. NaN stands for no figure.
        """
        return {}

    def columns(self, view: str) -> dict[str, str]:
        """The further columns of a table, as `{JSON key: head}`.

        `view` is `radii`, `brief`, `sigmas` or `classes`. A task with no columns for `classes` has
        no results per class.
        """
        abstentions = {"abstention_rate": "abstentions"} if view == "radii" else {}
        return {} if view == "classes" else {"average_radius": "average radius", **abstentions}

    def by_class(self, summary: Any) -> dict[int, Any]:
        """A summary for each true class, for the view `classes`."""
        return {}

    def true_classes(self, run: Any) -> list[int]:
        """Each row's true class. Empty unless every input has exactly one, and it is known."""
        return []

    def tolerance(self, run: Any) -> object:
        """How near to its target an answer had to be. Runs that differ in it share no table."""
        return None

    def wording(self, summary: Any) -> Wording:
        """The words around the figures. By default they state the certifier's claim."""
        if not summary.claim:
            return Wording()
        return Wording(
            caveat=f"certifies that {summary.claim}.",
            guarantee=("The guarantee is that ", summary.claim, "."),
        )

    def row_in_words(self, run: Any, row: Any, digits: int) -> tuple[str, str]:
        """An input's true answer and the smoothed model's, as short text."""
        truth, answer = (
            ", ".join(f"{one:.{digits}g}" for one in known.get(row.index, ()))
            for known in (run.targets, run.values)
        )
        return truth, answer

    def error_in_words(self, answer: str) -> str:
        """Why an input counts at no radius, given its answer from `row_in_words`."""
        return f"{answer or 'an answer'}, which is not surely right"

    # Deployed answers, as `predict` writes them down. `found` is one result of a `Rule`.

    def answer_columns(
        self, found: Any, target: Any, names: Mapping[int, str], shape: tuple[int, ...]
    ) -> dict[str, Any]:
        """The cells of one input in the table of `predict`. `target` is `None` without labels.

        `names` are the classes', and `shape` is that of the model's output for one input. By
        default the answer is a row of as many numbers, with a column for each.
        """
        answer = np.full(shape, None) if found[0] is None else found[0]
        columns = {"prediction": answer} | ({} if target is None else {"target": target})
        return self.numbered_columns(columns)

    def answer_figures(self, found: Any, target: Any) -> dict[str, float]:
        """Numbers whose means `predict` prints, each under a template such as `"{:.1%} right"`."""
        return {"{:.1%} abstentions": found[0] is None}

    @staticmethod
    def numbered_columns(columns: Mapping[str, Any]) -> dict[str, Any]:
        """A cell for each number of these rows, as `low_0`, `low_1`, …; empty ones for `None`."""
        rows = {name: np.ravel(values).tolist() for name, values in columns.items()}
        size = max(map(len, rows.values()))
        return {
            f"{name}_{k}" if size > 1 else name: None if columns[name] is None else row[k]
            for k in range(size)
            for name, row in rows.items()
        }


def as_task(name: Any) -> Task:
    """An `attrs` converter: the installed task of that name."""
    require(isinstance(name, str), "task", "be a name such as 'regression'", name)
    return _installed(str(name))


@cache
def _installed(name: str) -> Task:
    task = registry().find("tasks", name)()
    require(isinstance(task, Task) and task == name, name, "be a Task of that name", task)
    return task  # type: ignore[no-any-return]


class TaskNamed:
    """A class attribute for a task, which is looked up when it is read and not on import."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, *_: object) -> Task:
        return as_task(self._name)


def holds_numbers(label: NDArray[Any], *, whole: bool = False) -> bool:
    """Whether the label is one or more finite numbers."""
    if not (label.dtype.kind in "biuf" and label.size and np.all(np.isfinite(label))):
        return False
    return not (whole and label.dtype.kind == "f" and np.any(label % 1))


def wrong_label(label: NDArray[Any], rule: str, advice: str = "") -> ValueError:
    shown = repr(label.tolist()) if label.size < 20 else f"{label.dtype} of shape {label.shape}"
    return ValueError(f"the label must {rule}, not {shown}{advice}")


def _reach(run: Any) -> Floats:
    """For each row, the radius up to which it counts, or −1 if it never does."""
    if run.invalid:
        return np.full(len(run.rows), -1.0)
    if run.labelled:
        return np.array([row.radius if row.prediction == row.label else -1.0 for row in run.rows])
    return np.array([-1.0 if row.prediction is None else row.radius for row in run.rows])
