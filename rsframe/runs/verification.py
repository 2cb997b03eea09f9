"""Recompute every radius of a run file from its counts."""

from collections.abc import Iterable
from itertools import islice

import attrs

from rsframe.certifiers.base import Certifier, norm_of
from rsframe.certifiers.nc import NC
from rsframe.evidence import Evidence
from rsframe.numerics.validation import require
from rsframe.runs.description import MissingClass, rebuild
from rsframe.runs.progress import progress_bar
from rsframe.runs.records import Record, evidence_of
from rsframe.runs.results import Run
from rsframe.runs.runfile import PathLike, RunFile, load_run


@attrs.frozen
class Verdict:
    """What `verify` found. It is true if every row holds.

    Attributes:
        rows: how many were checked.
        faults: for each input that fails, its index and why.
        notes: what a reader should know besides.
    """

    rows: int
    faults: tuple[tuple[int, str], ...]
    notes: tuple[str, ...]

    def __bool__(self) -> bool:
        return not self.faults


def verify(run: Run | PathLike, *, classes: Iterable[type] = (), progress: bool = False) -> Verdict:
    """Check that each stored radius follows from its stored counts, at the stated risk.

    It needs no model and no torch. `classes` are the run's noises, priors or certifiers that no
    plugin registers.
    """
    run, classes = run if isinstance(run, Run) else load_run(run), tuple(classes)
    if run.path is None or not run.header:
        raise ValueError(f"{run.name} holds no counts: only a run file can be verified")
    certifier, notes = _certifier(run, classes)
    notes += [] if run.complete else ["The run is unfinished."]
    # From the prior itself, and not from the file's own words about it.
    notes += [f"It assumes: {assumption}" for assumption in certifier.assumptions()]
    faults = []
    with progress_bar(progress, len(run.rows), "input") as bar:
        for _, record in islice(RunFile(run.path).lines(), 1, len(run.rows) + 1):
            try:
                _check(record, run.header, certifier, classes)
            except MissingClass:
                raise
            except (KeyError, TypeError, ValueError) as error:
                cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
                faults.append((record["index"], cause))
            bar.update()
    return Verdict(len(run.rows), tuple(faults), tuple(notes))


def _certifier(run: Run, classes: tuple[type, ...]) -> tuple[Certifier, list[str]]:
    noise = rebuild(run.header["noise"], "noises", classes)
    try:
        certifier = rebuild(run.header["certifier"], "certifiers", classes)
    except MissingClass as error:
        if run.assumptions:
            raise
        note = f"The radii were checked as noise-based certificates, since {error}."
        return NC(noise, norm=run.norm), [note]
    stop_at = getattr(certifier, "stop_at", None)
    stated = noise, run.norm, run.stop_at, run.header["alpha"], bool(run.header["assumptions"])
    alpha, assumes = getattr(certifier, "alpha", None), bool(certifier.assumptions())
    own = certifier.noise, norm_of(certifier), stop_at, alpha, assumes
    rule = f"be the certifier's {own}"
    require(stated == own, "the header's noise, norm, stop_at, alpha and assumptions", rule, stated)
    return certifier, []


def _check(record: Record, header: Record, certifier: Certifier, classes: tuple[type, ...]) -> None:
    radius, prediction = float(record["radius"]), record["prediction"]
    if prediction is None:
        require(radius == 0, "the radius", "be 0 on abstention", radius)
        return
    evidence = evidence_of(record, classes)
    label = evidence.label
    require(prediction == label, "the prediction", f"be the counted class {label}", prediction)
    alpha = record["alpha"] if header["alpha"] is None else header["alpha"]
    within = evidence.alpha <= alpha * (1 + 1e-9)
    require(within, "the risks", f"add up to at most alpha = {alpha}", evidence.alpha)
    votes = evidence.samples
    if isinstance(evidence, Evidence):  # Nested observations share their queries.
        votes = max(seen.n or 0 for seen in evidence.observations)
    require(votes <= record["samples"], "the votes", f"fit in {record['samples']} queries", votes)
    budget = header["certifier"]["parameters"].get("n")
    require(votes <= (budget or votes), "the votes", f"fit in n = {budget}", votes)
    require(evidence.dim == record["dim"], "dim", f"be the input's {record['dim']}", evidence.dim)
    found = certifier.recompute(evidence, bool(record["assumptions"]))
    # A certificate gives away a little of its curve's radius, to allow for other machines.
    proved = found.curve.radius() if found.curve else found.radius
    if not 0 < proved >= radius:
        raise ValueError(f"the stored radius {radius} is above the {proved} that its counts prove")
