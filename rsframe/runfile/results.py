"""The results of a run, as reports and scripts read them."""

import html
import math
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray
from tabulate import tabulate

from rsframe.models.task import DEFAULT_TASK, Task, as_task
from rsframe.numerics.arrays import Floats
from rsframe.numerics.validation import number, require
from rsframe.smoothing.change import rounded_down

_ROWS_SHOWN = 10


class Row(NamedTuple):
    """One input's result. `label` is the true class, if any; `prediction` is `None` on abstention.

    `refuted` says that the evidence refuted the prior, so that the radius is the unconditional one.

    Some tasks, such as regression, have no class. There `label` is 0 if the truth is known, and
    `prediction` is 0 if the answer is certified to match the truth up to `radius`, and else 1.
    """

    index: int  # type: ignore[assignment]
    label: int | None
    prediction: int | None
    radius: float
    samples: int | None = None
    seconds: float | None = None
    digest: str | None = None
    refuted: bool = False

    @property
    def correct(self) -> bool:
        """Whether the prediction is the true class."""
        return self.prediction is not None and self.prediction == self.label


class VoteShare(NamedTuple):
    """The class's share `p_a` of so many `votes` under the smoothing noise: an estimate, no bound.

    `n0_only` says that these are the few votes that chose the class, for want of any others.
    """

    p_a: float
    votes: int
    n0_only: bool = False


def vote_share(record: dict[str, Any]) -> VoteShare | None:
    """The predicted class's share in a line of a run file; on abstention, the leading class's."""
    smoothing = [one for one in record.get("votes") or () if one["smoothing"] and one["counts"]]
    # The votes that chose the class favour it, so they are used only if there are no others.
    later = [one for one in smoothing if "class" not in one["stage"].split("/")]
    counts = Counter[str]()
    for one in later or smoothing:
        counts.update(dict(one["counts"]))
    total = counts.total() + sum(one.get("others", 0) for one in smoothing)
    if not total:
        return None
    label = record["prediction"]
    hits = max(counts.values()) if label is None else counts[str(int(label))]
    return VoteShare(hits / total, total, not later)


def leading_class(record: dict[str, Any]) -> int | None:
    """The class with the most votes under the smoothing noise, in a line of a run file.

    `None` in a tie, or if the votes of unnamed classes could outnumber it.
    """
    smoothing = [one for one in record.get("votes") or () if one["smoothing"]]
    counts = sum((Counter(one["counts"]) for one in smoothing), Counter[str]())
    counts["others"] = sum(one.get("others", 0) for one in smoothing)
    (first, most), *rest = counts.most_common(2)
    return int(first) if first != "others" and most > rest[0][1] else None


def checked_radii(radii: Iterable[float]) -> tuple[float, ...]:
    require(isinstance(radii, Iterable), "radii", "be a list of numbers", radii)
    at = tuple(number("each radius", radius) for radius in radii)
    require(at and all(0 <= r < math.inf for r in at), "radii", "be finite and at least 0", at)
    return at


def _in_order(rows: Iterable[Row]) -> tuple[Row, ...]:
    return tuple(sorted(rows, key=lambda row: row.index))


@attrs.frozen(kw_only=True)
class Run:
    """The results over a data set. The evidence stays in the file.

    Attributes:
        name: what reports call it. Change it with `attrs.evolve(run, name=…)`.
        rows: one per input, in the order of their indices.
        path: its file, if it has one.
        header: the first line of a run file; empty for a log of Cohen's script.
        norm: the norm in which the radii are measured.
        assumptions: all that any radius assumes; empty when unconditional.
        stop_at: if sampling stopped early, the only radii at which it is as good as a full run.
        complete: whether all planned inputs are done; `None` if the file does not say.
        failures: by index, why an input could not be certified. Its row has no prediction.
        invalid: why none of the rows can be relied on, if the run found that out.
        certificate: its name, such as `rivals`; empty if it holds one class's votes against ½.
        threat: the name of the only shifts that the radii hold against; empty for the whole input.
        units: the units of the radii under a threat.
        per_unit: under a threat, what a radius of 1 allows, such as each feature's change.
        vote_shares: by index, the class's share of votes, where the file records any.
        clean: by index, the base model's class for the input without noise, where recorded.
        changed_at: by index, the parameters of a distortion at which the class was seen to change.
        figures: by index, what a certificate states beyond its radius, such as a slack.
        task: equal to its name, such as `classification`, `regression` or `segmentation`.
        values: by index, the certified outputs, where those are numbers.
        targets: by index, the true outputs, where those are numbers.
        kept: by index, whatever else the task keeps of an input's line.
        extra: the ℓ2 length of a further shift that every radius allows on top of the threat.
        data_size: how many inputs the whole data set has, if the file says.
        data_range: the least and the greatest value in the data, as it was certified.
        data_units: what those values look like, such as `pixels from 0 to 1`; or empty.
        columns: the names of a table's columns, in the order in which the model gets them.
        class_names: the name of each class number, as far as the model or the data has any.
        representative: whether the chosen inputs are like the rest, if the file says.
        unfinished_training: such as `epoch 1 of 50`, if the weights are from before the last.
        sample: the size of the random sample, if the run took one of the whole data.
        extensions: how often a finished sample, or the whole data, was extended to more inputs.
        training_data: whether the data is known to be the very data that trained the model.
        classes: the Python classes that its file names, and that no plugin registers.
    """

    name: str
    rows: tuple[Row, ...] = attrs.field(
        converter=_in_order,
        repr=lambda rows: f"<{len(rows)} rows>",
    )
    path: Path | None = None
    header: dict[str, Any] = attrs.field(factory=dict, repr=False, hash=False)
    norm: float = 2
    assumptions: tuple[str, ...] = ()
    stop_at: tuple[float, ...] | None = None
    complete: bool | None = None
    failures: dict[int, str] = attrs.field(factory=dict, repr=False, hash=False)
    invalid: str | None = None
    certificate: str = ""
    threat: str = ""
    units: str = ""
    per_unit: dict[str, float] = attrs.field(factory=dict, repr=False, hash=False)
    vote_shares: dict[int, VoteShare] = attrs.field(factory=dict, repr=False, hash=False)
    clean: dict[int, int] = attrs.field(factory=dict, repr=False, hash=False)
    changed_at: dict[int, tuple[float, ...]] = attrs.field(factory=dict, repr=False, hash=False)
    figures: dict[int, dict[str, float]] = attrs.field(factory=dict, repr=False, hash=False)
    task: Task = attrs.field(default=DEFAULT_TASK, converter=as_task)
    values: dict[int, tuple[float, ...]] = attrs.field(factory=dict, repr=False, hash=False)
    targets: dict[int, tuple[float, ...]] = attrs.field(factory=dict, repr=False, hash=False)
    kept: dict[int, Any] = attrs.field(factory=dict, repr=False, hash=False)
    extra: float = 0.0
    data_size: int | None = attrs.field(default=None, repr=False)
    data_range: tuple[float, float] | None = attrs.field(default=None, repr=False)
    data_units: str = attrs.field(default="", repr=False)
    columns: tuple[str, ...] | None = attrs.field(default=None, repr=False)
    class_names: dict[int, str] = attrs.field(factory=dict, repr=False, hash=False)
    representative: bool | None = attrs.field(default=None, repr=False)
    unfinished_training: str = ""
    sample: int | None = attrs.field(default=None, repr=False)
    extensions: int = attrs.field(default=0, repr=False)
    training_data: bool = attrs.field(default=False, repr=False)
    # By index, the class with the most votes where the certificate abstains.
    _leading: dict[int, int] = attrs.field(factory=dict, repr=False, hash=False)
    # By index, the certificate's own radius, or `None` on abstention. It is recorded where the row
    # holds instead the radius up to which the answer matches a target.
    _stable_radii: dict[int, float | None] = attrs.field(factory=dict, repr=False, hash=False)
    classes: tuple[type, ...] = attrs.field(default=(), repr=False, eq=False)

    @property
    def labelled(self) -> bool:
        """Whether every input has its true class. If not, there is coverage but no accuracy."""
        return all(row.label is not None for row in self.rows)

    @property
    def tolerance(self) -> float | None:
        """If it stopped early for a whole curve, the most that this is likely to cost a radius."""
        return None if (given := self.header.get("tolerance")) is None else float(given)

    @property
    def only_radius(self) -> float | None:
        """The one radius that it tried, if every input got either that or 0."""
        return None if (given := self.header.get("only_radius")) is None else float(given)

    @property
    def claim(self) -> str:
        """What a radius promises, if that is not that the class stays the likeliest."""
        return str(self.header.get("claim", ""))

    @property
    def only_correct(self) -> bool:
        """Whether inputs with a wrong leading class were skipped. Their rows have no prediction."""
        return bool(self.header.get("only_correct"))

    @property
    def model(self) -> str:
        """Text that is alike for runs of one model: the digest of its tensors, or its answers."""
        return str(self.header.get("weights") or self.header.get("fingerprint") or "")

    def class_name(self, label: int) -> str:
        """What the model or the data calls that class; its number, if neither has a name for it."""
        return self.class_names.get(label, str(label))

    def certified_accuracy(self, radii: Iterable[float]) -> Floats:
        """At each radius, the share of all inputs that are both right and certified that far.

        It is NaN where the run has no figure: at a radius outside its `stop_at`, or if it is empty.
        In segmentation it is the share of all pixels.
        """
        if not self.labelled:
            raise ValueError(f"{self.name} has no labels, and so no accuracy; use coverage(radii)")
        return self._shares(radii)

    def coverage(self, radii: Iterable[float]) -> Floats:
        """Like `certified_accuracy`, but any prediction counts, whether right or wrong."""
        if self.only_correct:
            raise ValueError(f"{self.name} skipped its wrong predictions, and so has no coverage")
        return attrs.evolve(self, rows=map(self._without_truth, self.rows))._shares(radii)

    def _without_truth(self, row: Row) -> Row:
        if (radius := self._stable_radii.get(row.index, row.radius)) is None:
            return row._replace(label=None, prediction=None)
        return row._replace(label=None, radius=radius)

    @property
    def errors(self) -> dict[int, float]:
        """In regression, by index, the mean absolute error of the certified outputs."""
        return dict(self._ask_task("errors") or {})

    def pixel_counts(self, radii: Iterable[float]) -> dict[int, NDArray[np.int64]]:
        """In segmentation, by index, the pixels by radius, true class and certified class.

        A further, last column holds the abstentions. Pixels labelled 255 count nowhere.
        """
        self._require_valid()
        return dict(self._ask_task("pixel_counts", checked_radii(radii)) or {})

    def masks(self, index: int) -> tuple[NDArray[Any] | None, Any]:
        """In segmentation, an input's true mask, if it has one, and its `MaskCertificate`."""
        self._require_valid()
        if (found := self._ask_task("masks", index)) is None:
            raise ValueError(f"{self.name} has no certified masks, since its task is {self.task}")
        return found[0], found[1]

    def _ask_task(self, method: str, *arguments: Any) -> Any:
        """The result of a method that only some tasks have; `None` if this task lacks it."""
        return getattr(self.task, method)(self, *arguments) if hasattr(self.task, method) else None

    def smoothed_accuracy(self) -> float | None:
        """The smoothed model's accuracy on unchanged inputs; `None` without true classes.

        An abstention counts as wrong. But under `stop_at`, sampling may have stopped before the
        class was certain, so there an input with no certificate has the class with the most votes.
        """
        if self.invalid or not self.task.true_classes(self):
            return None
        leading = {} if self.stop_at is None else self._leading
        right = (row.correct or leading.get(row.index) == row.label for row in self.rows)
        return sum(right) / len(self.rows)

    def clean_accuracy(self) -> float | None:
        """The base model's accuracy without noise; `None` without labels, or if not recorded.

        An input that failed before its class was recorded counts as wrong.
        """
        lacking = {row.index for row in self.rows} - self.clean.keys() - self.failures.keys()
        if lacking or self.invalid or not (self.rows and self.clean and self.labelled):
            return None
        return sum(self.clean.get(row.index) == row.label for row in self.rows) / len(self.rows)

    def to_frame(self) -> Any:
        """A pandas frame with `Row`'s fields, `correct`, `clean`, and those of `VoteShare`.

        `p_a` is the class's share of `votes` under the smoothing noise. What is unknown is missing.
        A regression also has `value` and `target`.
        """
        import pandas  # Here, since it is slow to import and few programs need it.

        self._require_valid()
        records = [
            (
                *row,
                None if row.label is None else row.correct,
                self.clean.get(row.index),
                *self.vote_shares.get(row.index, (None, None, None)),
            )
            for row in self.rows
        ]
        columns = [*Row._fields, "correct", "clean", *VoteShare._fields]
        types = dict.fromkeys(("label", "prediction", "samples", "clean", "votes"), "Int64")
        types |= dict.fromkeys(("radius", "seconds", "p_a"), "float64")
        types |= dict.fromkeys(("correct", "n0_only"), "boolean")
        frame = pandas.DataFrame(records, columns=columns).astype(types)
        for name, known in {"value": self.values, "target": self.targets}.items():
            if known:
                frame[name] = frame["index"].map(
                    {k: v[0] if len(v) == 1 else v for k, v in known.items()}
                )
        return frame

    def _require_valid(self) -> None:
        if self.invalid:
            raise ValueError(f"{self.name} is invalid, and has no figures: {self.invalid}")

    def _shares(self, radii: Iterable[float]) -> Floats:
        self._require_valid()
        at = checked_radii(radii)
        known = self.stop_at is None or np.isin(at, self.stop_at)
        return np.where(known, self.task.shares(self, at), math.nan)

    def _repr_html_(self) -> str:
        """The first rows and every caveat, for a notebook."""
        shown = () if self.invalid else self.rows[:_ROWS_SHOWN]
        caveats = {
            f"Invalid: {self.invalid}.": self.invalid,
            f"The first {len(shown)} are shown.": 0 < len(shown) < len(self.rows),
            "Unfinished.": self.complete is False,
            f"The weights are from {self.unfinished_training}.": self.unfinished_training,
            "The model was trained on this data.": self.training_data,
            "These inputs are unlike the rest of the data.": self.representative is False,
            f"{len(self.failures):,} failed.": self.failures,
            f"Sampling stopped early, at r = {self.stop_at}.": self.stop_at is not None,
            f"Sampling stopped early, with tolerance {self.tolerance}.": self.tolerance,
            "Inputs with a wrong leading class were skipped.": self.only_correct,
            f"Certificate: {self.certificate}.": self.certificate,
            f"It certifies only that {self.claim}.": self.claim,
            f"Against {self.threat} alone, in {self.units}.": self.threat,
            f"With any further shift of ℓ2 length {self.extra:g}.": self.extra,
            f"The data are {self.data_units}.": self.data_units,
            " ".join(["Conditional.", *self.assumptions]): self.assumptions,
        }
        caption = [f"{self.name}: {len(self.rows):,} inputs.", *filter(caveats.get, caveats)]
        own_units = self.per_unit and self.norm in (0, math.inf)
        radius = "radius" if own_units else f"ℓ{self.norm:g} radius".replace("inf", "∞")
        grid = [["index", "label", "prediction", radius]]
        for row in shown:
            label, prediction = self.task.row_in_words(self, row, 6)
            grid.append([str(row.index), label, prediction, rounded_down(row.radius)])
        return html_table(grid, [" ".join(caption)])


def html_table(grid: Iterable[Iterable[str]], notes: Iterable[str]) -> str:
    """The first row is the head. Whatever a cell or a note holds stays text."""
    table = tabulate(map(list, grid), "firstrow", "html", disable_numparse=True, stralign=None)
    text = "".join(f"<p>{html.escape(note)}</p>" for note in notes)
    # These classes keep a notebook from typesetting what lies between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{table}{text}</div>'
