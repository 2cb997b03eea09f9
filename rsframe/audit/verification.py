"""Audit a run file: its radii, its coverage and, where they are given, its data and its model."""

from collections import Counter
from collections.abc import Iterable, Iterator

import attrs

from rsframe import proofs
from rsframe.audit.coverage import coverage, gaps
from rsframe.audit.row_checks import Absent, certifier_of, check_row, states_plan
from rsframe.certifiers.base import Certifier
from rsframe.data.choice import Choice
from rsframe.data.class_maps import IGNORE
from rsframe.data.dataset import Data
from rsframe.data.in_memory import DataLike, as_data
from rsframe.data.matching import matched
from rsframe.data.recorded import as_recorded
from rsframe.errors import needing_install
from rsframe.files import PathLike
from rsframe.models.classifier import BaseClassifier
from rsframe.models.task import as_task
from rsframe.numerics.validation import few, require, whole
from rsframe.progress import progress_bar
from rsframe.registry import registry
from rsframe.runfile.certificates import kind_of
from rsframe.runfile.file import RunFile, read_run
from rsframe.runfile.layout import DAMAGE, Record, cause_of, require_model
from rsframe.runfile.results import Run
from rsframe.runfile.units import scope_and_fault
from rsframe.runs import redrawing
from rsframe.runs.job import members
from rsframe.runs.resuming import data_fault
from rsframe.specs.description import MissingClass


@attrs.frozen
class Verdict:
    """What `verify` found. It is true if there are no `faults` and no `shortfalls`.

    Attributes:
        rows: how many were checked.
        faults: for each input that fails, its index and why.
        notes: what a reader should know besides: what is missing, repeated or not checked.
        proved: with `prove`, how many of the certificates are proved in ball arithmetic.
        certificates: how many of the rows are no abstention and no failure.
        shortfalls: why the file fails as a whole: rows are missing, or certificates not proved.
        given: what all checks took from the file on trust for want of the data, if anything.
    """

    rows: int
    faults: tuple[tuple[int, str], ...]
    notes: tuple[str, ...]
    proved: int | None = None
    certificates: int = 0
    shortfalls: tuple[str, ...] = ()
    given: str = ""

    def __bool__(self) -> bool:
        return not (self.faults or self.shortfalls)


def verify(
    run: Run | PathLike,
    *,
    classes: Iterable[type] = (),
    data: DataLike | None = None,
    model: BaseClassifier | None = None,
    redraw: int = 3,
    prove: bool = False,
    partial: bool = False,
    progress: bool = False,
) -> Verdict:
    """Check that no row is missing, and that each radius follows from counts that fit the plan.

    That alone needs no model and no torch.

    Args:
        classes: the run's noises, priors, certifiers or measurements that no plugin registers.
        data: also check each row's input and label against it.
        model: also check that it is the run's, and draw all the votes of `redraw` rows again. They
            are picked afresh at each call, so that whoever wrote the file cannot know which.
        prove: also prove every certificate in ball arithmetic. It needs the extra `prove`.
        partial: accept a run that lacks some of the rows that it was to hold.
    """
    classes, redraw = tuple(classes), whole("redraw", redraw, 1)
    file, run = _opened(run, classes)
    require(model is None or data is not None, "data", "be given with the model", data)
    if model is not None:
        require_model(run.path, run.header)
    certifier = certifier_of(run, classes)
    given = None if data is None else as_recorded(as_data(data), run.header)
    if given is not None and model is not None:
        given, model, _ = matched(given, model, certifier.noise, certifier.terms().threat)
    if given is not None:
        _require_labels(file, run, given)
    faults, sizes, last = dict[int, str](), set[int](), Record()
    with progress_bar(progress, len(run.rows), "input") as bar:
        for last in file.rows(run):
            if fault := _fault(last, run, certifier, classes, given):
                faults[last["index"]] = fault
            sizes |= {last["dim"]} if "dim" in last else set()
            bar.update()

    choice = Choice.of(last)
    lacking = list(gaps(run, choice))
    notes = [*lacking, *coverage(run, choice, run.data_size if given is None else len(given))]
    notes += _caveats(run, certifier, classes)
    shortfalls, trusted = [], ""
    if lacking and not partial:
        shortfalls.append("rows are missing. To check only those that are there, give --partial")
    if given is None:
        if len(sizes) > 1:
            notes.append(f"The inputs have different sizes: {few(sorted(sizes))}.")
        notes.append("Not checked: that the inputs, sizes and labels are a data set's (--data).")
        own = (
            one for one in members(certifier) if type(one).check_input is not Certifier.check_input
        )
        if trusted := " and ".join(dict.fromkeys(one.checked_against_inputs for one in own)):
            notes.append(f"Not checked: {trusted}, which follow from the inputs (--data).")
    if given is not None and model is not None and len(faults) < len(run.rows):
        job = redrawing.job_of(run, certifier, model, given)
        notes += redrawing.redraw(job, file, run, given, redraw, faults)
    else:
        notes.append("Not checked: that the stored answers are a model's (--model).")
    certificates = sum(row.prediction is not None for row in run.rows)
    proved = _prove(file, run, faults, notes) if prove else None
    if prove and proved != (certificates or None):
        what = (
            "not every certificate is proved" if certificates else "it has no certificate to prove"
        )
        shortfalls.append(f"{what}. Without --prove, the solver's own check is enough")
    found = tuple(sorted(faults.items()))
    return Verdict(
        len(run.rows), found, tuple(notes), proved, certificates, tuple(shortfalls), trusted
    )


def _opened(source: Run | PathLike, classes: tuple[type, ...]) -> tuple[RunFile, Run]:
    path, name = (source.path, source.name) if isinstance(source, Run) else (source, source)
    if path is None or (run := read_run(path, classes)) is None:
        raise ValueError(f"{name} holds no counts: only a run file can be verified")
    return RunFile(path), run


def _require_labels(file: RunFile, run: Run, data: Data) -> None:
    """Otherwise every row would fail, though nothing is wrong with the run."""
    truths = (as_task(run.task).target_in(row) for row in file.rows(run) if "failure" not in row)
    if not data.labelled and next(truths, None) is not None:
        raise ValueError(
            "the run has labels, and this data has none to check them against. Give the data as "
            "certify got it: for a table, with its --label-column"
        )


def _fault(
    row: Record, run: Run, certifier: Certifier, classes: tuple[type, ...], data: Data | None
) -> str | None:
    if run.invalid:
        return f"the run is invalid: {run.invalid}"
    if data is not None and (fault := data_fault(row, data)):
        return fault
    try:
        x = None if data is None or "failure" in row else data.input(row["index"])
        check_row(row, run.header, certifier, classes, x)
    except MissingClass:
        raise
    except DAMAGE as error:
        return cause_of(error)
    return None


def _caveats(run: Run, certifier: Certifier, classes: tuple[type, ...]) -> Iterator[str]:
    """What the radii promise and assume, and what of the certifier could not be checked."""
    if run.threat:
        yield f"The radii cover one kind of change alone: {run.threat}. They are in {run.units}."
    yield from filter(None, scope_and_fault(run.header, classes))
    if run.extra:
        yield f"They also hold after any further shift of ℓ2 length up to {run.extra:g}."
    if run.claim:
        yield f"The radii certify only that {run.claim}."
    # From the prior itself, and not from the file's own words about it.
    yield from (f"It assumes: {assumption}" for assumption in certifier.assumptions())
    if run.unfinished_training:
        yield f"The weights are from {run.unfinished_training} of an unfinished training."
    if numbers := run.header["preprocessing"].get("class_map"):
        pairs = (f"{name} = {'ignore' if to == IGNORE else to}" for name, to in numbers.items())
        listed = few(pairs, len(numbers))
        yield f"The labels follow the run's own class map: {listed}."
    if run.failures:
        listed = few((f"{index} ({why})" for index, why in run.failures.items()), len(run.failures))
        yield f"These inputs failed, and count as not certified: {listed}."
    for member in members(certifier):
        if isinstance(member, Absent):
            yield f"Not checked: that the counts follow their plan, since {member.reason}."
        elif not states_plan(member):
            name = type(member).__name__
            yield f"Not checked: that the counts follow the plan of {name}, which states none."


def _prove(file: RunFile, run: Run, faults: dict[int, str], notes: list[str]) -> int:
    """How many certificates are proved. It adds to the faults, and notes why others are not."""
    with needing_install("prove"):
        import rsframe.proofs.rows  # noqa: F401  Without python-flint, this fails.
    reasons = Counter[str | None]()
    for row in (row for row in file.rows(run) if row["prediction"] is not None):
        index = row["index"]
        kind = kind_of(row["evidence"]) or ""
        prover = registry().find("proofs", kind) if registry().has("proofs", kind) else None
        reason: str | None = "a check above fails"
        if index not in faults:
            reason = proofs.unproved(run.header, row, prover)
        if reason == proofs.FALSE:
            faults[index] = reason
        reasons[reason] += 1
    proved = reasons.pop(None, 0)
    notes += [f"Not proved in {n:,} of the rows: {why}." for why, n in reasons.most_common()]
    return proved
