"""Results in classification, where each input has one true class."""

from collections import defaultdict
from collections.abc import Sequence

import attrs

from rsframe.models.task.results import Results, Wording
from rsframe.reports.summary import Summary, representative, summary_of
from rsframe.runfile.results import Row, Run

_ACCURACIES = {"smoothed_accuracy": "smoothed model", "clean_accuracy": "base model without noise"}
_GLOSSARY = (
    "Where a table has them, two accuracies are on unchanged inputs. The figure for the smoothed "
    "model is that of what gets deployed. The figure for the base model without noise is that of "
    "the model alone, with no rule. A model that was trained only under noise may be poor without "
    "it, and that is no fault."
)


class ClassResults(Results):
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
