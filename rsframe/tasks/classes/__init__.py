"""The task of classification."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

from rsframe.data.class_maps import IGNORE, Numbering
from rsframe.data.dataset import Data
from rsframe.data.layout import noiseless_answers
from rsframe.models.classifier import BaseClassifier
from rsframe.models.info import info_of
from rsframe.models.task import Wording, holds_numbers, wrong_label
from rsframe.models.task.outputs import (
    LIST_LABELS,
    MOST_CLASSES,
    as_numbers,
    labels_in_range,
    require_class_count,
    top_classes,
)
from rsframe.numerics.arrays import Array
from rsframe.numerics.validation import require
from rsframe.reports.summary import Summary, representative, summary_of
from rsframe.runfile.results import Row, Run
from rsframe.sampling.vote import Vote
from rsframe.smoothing.noise import Noise
from rsframe.tasks.classes.numbering import ClassNumbers, require_classes

if TYPE_CHECKING:
    from torch import Tensor

_ACCURACIES = {"smoothed_accuracy": "smoothed model", "clean_accuracy": "base model without noise"}
_GLOSSARY = (
    "Where a table has them, two accuracies are on unchanged inputs. The figure for the smoothed "
    "model is that of what gets deployed. The figure for the base model without noise is that of "
    "the model alone, with no rule. A model that was trained only under noise may be poor without "
    "it, and that is no fault."
)


class Classification(ClassNumbers):
    """One class per input, named by a label or by a row of scores."""

    name = "classification"
    default_certifier = "nc"
    default_rule = Vote()

    def checked(self, output: Any, count: int) -> Array:
        output, floats = as_numbers(
            output, "scores or integer labels", f". If those are its labels, {LIST_LABELS}"
        )
        if count == 1 and output.ndim == int(floats) and output.shape != (1,):
            output = output[None]  # A model that ends in squeeze() drops the axis of one input.
        shape = tuple(output.shape)
        if len(shape) not in (1, 2) or shape[0] != count:
            raise ValueError(
                f"the model must return one label or one row of scores per input, but gave shape "
                f"{shape} for {count} inputs. For masks, use --task segmentation"
            )
        if shape[1:] in ((), (1,)):
            if floats:
                raise ValueError(
                    "the model returned a single score per input, which names no class; return "
                    "one score per class (for one logit s: 0 and s), or integer labels. For a "
                    "number, use --task regression"
                )
            return array_namespace(output).reshape(output, (count,))
        require_class_count(shape[1])
        return output

    def votes(self, output: Array) -> Array:
        return labels_in_range(output) if output.ndim == 1 else top_classes(output)

    def classes(self, output: Array) -> int | None:
        return int(output.shape[1]) if output.ndim == 2 else None

    def require_meaningful(self, outputs: NDArray[Any]) -> None:
        if outputs.ndim == 1 or outputs.dtype.kind != "i" or outputs.min() < 0:
            return
        # Whole scores, such as the votes of a forest's trees, have ties or a fixed sum.
        distinct = np.all(np.diff(np.sort(outputs, axis=1), axis=1) > 0)
        ranks = np.all(np.sort(outputs, axis=1) == np.arange(outputs.shape[1]))
        one_sum = len(np.unique(outputs.sum(axis=1))) == 1 and len(np.unique(outputs, axis=0)) > 1
        if distinct and outputs.max() > 1 and (ranks or not one_sum):
            raise ValueError(
                f"the model returned rows of distinct whole numbers, such as "
                f"{outputs[0, :5].astype(int).tolist()}, which look like the indices of its top "
                "classes and not like scores. Return one label per input, or its scores as floats"
            )

    def predicted(self, output: Array) -> Array:
        return self.votes(output)

    def require_one_class(self, what: str) -> None:
        pass

    def target(self, label: NDArray[Any], classes: int | None) -> int:
        """A class number, which the data may store as a number, a name or a one-hot row."""
        if not (holds_numbers(label, whole=True) and label.size == 1):
            advice = ". For targets or masks, see --task" if holds_numbers(label) else ""
            raise wrong_label(label, "be a class number", advice)
        number = int(label.item())
        require_classes(np.array([number]), classes)
        return number

    def decoded(self, labels: NDArray[Any]) -> NDArray[Any]:
        if labels.ndim != 2 or labels.shape[1] < 2:
            return labels
        one_hot = ((labels == 1).sum(axis=1) == 1) & ((labels != 0).sum(axis=1) == 1)
        return np.asarray(labels.argmax(axis=1)) if np.all(one_hot) else labels

    def require_labels(self, data: Data) -> None:
        """Numbers, names and class maps all suit."""

    def require_targets(self, data: Data, classes: int | None) -> None:
        if data.numbering and IGNORE in data.numbering.numbers.values():
            raise ValueError("a class map can ignore only the pixels of masks, not whole inputs")
        if data.all_labels is None:
            for index, (_, target) in data.spread().items():  # The others are checked when read.
                if target is not None:
                    data.checked_target(target, index, classes)
            return
        first_of_each = np.unique(data.all_labels, return_index=True)[1]
        for index in first_of_each[:MOST_CLASSES].tolist():
            data.label(index, classes)

    def require_same_classes(
        self, data: Data, h: BaseClassifier, noise: Noise | None, classes: int | None
    ) -> None:
        if data.numbering and classes:
            _require_map_fits(data.numbering, classes)
        if data.numbering or not data.labelled:
            return
        # Nothing tied the labels to the model's classes, so look for signs that they differ.
        if classes is None and (known := info_of(h).labels):
            classes = max(known) + 1
            self.require_targets(data, classes)
            for label in {label for _, label in data.spread().values()} & {*range(min(known))}:
                raise ValueError(
                    f"the data has the label {label}, and the model's are {list(known)[:10]}. Give "
                    "the model's number for each label with --class-map"
                )
        # For a model that returns no scores, its answers are the only sign of its classes.
        seen = {label for _, label in data.spread().values()}
        doubtful = classes is None and (data.label_names or (0 not in seen and len(seen) > 1))
        found = [*noiseless_answers(data.spread().values(), h, noise)] if doubtful else []
        labels, answers = [label for label, _ in found], [int(answer) for _, answer in found]
        names, fewest = data.label_names, max(answers, default=0) + 1
        if names and (fewest > len(names) if classes is None else classes != len(names)):
            raise ValueError(
                f"the data names {len(names)} classes, {list(names[:10])}, and the model has "
                f"{classes or f'at least {fewest}'}. Give the model's number for each name with "
                "--class-map, or all of its labels with --classes"
            )
        _require_counted_from_zero(labels, answers)

    def strata(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.unique(values, return_inverse=True)[1]

    def loss(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        """Cross-entropy on logits."""
        return -outputs.log_softmax(-1).gather(-1, targets[:, None]).mean()

    def held_out_scores(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        return outputs.argmax(1) == targets

    def require_trainable(self, shape: tuple[int, ...], targets: NDArray[Any]) -> None:
        require(len(shape) == 1, "a model to train", "give a tensor of one score per class", shape)
        require_classes(targets, shape[0])

    def correct_radius(self, certificate: Any, target: Any) -> float | None:
        return float(certificate.radius) if certificate.label == target else None

    def target_keys(self, target: Any) -> dict[str, Any]:
        return {"label": target}

    def result_keys(self, certificate: Any, target: Any) -> dict[str, Any]:
        return {}  # The row's `prediction`, `label` and `radius` say it all.

    def stored_votes(self, stages: Sequence[Any]) -> Sequence[Any]:
        return stages

    def check_result(self, row: Mapping[str, Any], recompute: Callable[[], Any]) -> None:
        if row.keys() & {"target", "true_mask", "correct_radius"}:
            raise ValueError("it has a target, which a row of a classifier has not")

    def columns(self, view: str) -> dict[str, str]:
        if view == "classes":
            return super().columns("brief") | _ACCURACIES
        return super().columns(view) | (_ACCURACIES if view == "radii" else {})

    def by_class(self, summary: Summary) -> dict[int, Summary]:
        """An input that no run could read has the class -1."""
        group = summary.group
        classes = defaultdict[int, list[tuple[Row, ...]]](list)
        for rows in zip(*(run.rows for run in group.runs), strict=True):
            classes[max(row.label or 0 for row in rows)].append(rows)
        found = {}
        for label, own in sorted(classes.items()):
            level = tuple(map(_restricted, group.runs, zip(*own, strict=True)))
            one = summary_of(attrs.evolve(group, levels=(level,)), summary.radii, labelled=True)
            found[label] = attrs.evolve(one, table=summary.table, same_inputs=summary.same_inputs)
        return found

    def true_classes(self, run: Run) -> list[int]:
        return [row.label or 0 for row in run.rows] if run.labelled else []

    def wording(self, summary: Summary) -> Wording:
        """The field compares with Cohen's certificate, so any other is pointed out."""
        only = summary.claim and f"only that {summary.claim}"
        caveat = ""
        if only:
            caveat = f"certifies {only}. Its figures do not compare with Cohen's."
        elif summary.certificate and not summary.threat:
            caveat = (
                f"has the certificate '{summary.certificate}', which uses more evidence than "
                "Cohen's. Its figures are not like for like with tables made by his."
            )
        return Wording(
            marks=tuple(filter(None, (summary.certificate, only))),
            caveat=caveat,
            not_covered=only and f"certifies {only}.",
            glossary=_GLOSSARY if summary.labelled else "",
        )

    def row_in_words(self, run: Run, row: Row, digits: int) -> tuple[str, str]:
        truth = "" if row.label is None or row.label == -1 else run.class_name(row.label)
        if row.prediction is not None:
            return truth, run.class_name(row.prediction)
        abstains = "abstains or wrong" if run.only_correct else "abstains"
        return truth, "failed" if row.index in run.failures else abstains

    def error_in_words(self, answer: str) -> str:
        return f"wrong: taken for {answer}"

    def answer_columns(
        self, found: Any, target: Any, names: Mapping[int, str], shape: tuple[int, ...]
    ) -> dict[str, Any]:
        classes = {"prediction": found[0]} | ({} if target is None else {"label": target})
        columns = dict[str, Any]()
        for key, number in classes.items():
            columns |= {key: number} | ({f"{key}_name": _name(names, number)} if names else {})
        return columns

    def answer_figures(self, found: Any, target: Any) -> dict[str, float]:
        right: dict[str, float] = {} if target is None else {"{:.1%} right": found[0] == target}
        return right | super().answer_figures(found, target)


def _require_map_fits(numbering: Numbering, classes: int) -> None:
    """A heading in a list of classes, or numbers that start at 1, would shift every class."""
    if numbering.classes > classes or (numbering.exactly and numbering.classes < classes):
        raise ValueError(
            f"the class map is for {numbering.classes} classes, and the model has {classes}. Its "
            "numbers must start at 0, and a list must hold every class and nothing else"
        )


def _require_counted_from_zero(labels: list[int], answers: list[int]) -> None:
    if len({*labels}) > 1 and 0 not in labels and 0 in answers:
        right, if_lower = (np.mean(np.subtract(labels, k) == answers) for k in (0, 1))
        if if_lower > 0.5 + right:
            raise ValueError(
                "the labels seem to count from 1, and the model's classes from 0. Give "
                "--class-map natural if so, or --class-map numbers to take them as they are"
            )


def _restricted(run: Run, rows: Sequence[Row]) -> Run:
    """The run with only these rows."""
    return attrs.evolve(
        run,
        rows=rows,
        failures={row.index: run.failures[row.index] for row in rows if row.index in run.failures},
        clean={row.index: run.clean[row.index] for row in rows if row.index in run.clean},
        representative=representative(run),
        data_size=None,  # That the rows are of one class says nothing of the data's order.
    )


def _name(names: Mapping[int, str], number: int | None) -> Any:
    """−1 is given as a number, since text that starts with a minus is escaped for spreadsheets."""
    if number is None or number not in names:
        return None
    name = names[number]
    return int(name) if name.startswith("-") and name[1:].isdecimal() else name
