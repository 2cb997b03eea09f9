"""Whether one row is what the header's certifier would have made of its counts."""

import math
from collections import Counter
from contextlib import suppress
from typing import Any

import attrs

from rsframe.certifiers.base import Certifier
from rsframe.certifiers.best import Best
from rsframe.certifiers.terms import Terms
from rsframe.errors import ImpossibleEvidence
from rsframe.evidence.certificate import Certificate
from rsframe.evidence.measurement import Measurement
from rsframe.models.classifier import BaseClassifier
from rsframe.models.task import as_task
from rsframe.numerics.arrays import Array
from rsframe.numerics.limits import size_under_a_threat
from rsframe.numerics.validation import require
from rsframe.runfile.certificates import restored
from rsframe.runfile.layout import DAMAGE, Record, cause_of
from rsframe.runfile.results import Run
from rsframe.runfile.units import require_true_units
from rsframe.runs.job import members
from rsframe.sampling.perturbation import Perturbation
from rsframe.sampling.streams import Seed
from rsframe.smoothing.noise import Noise
from rsframe.smoothing.threat import Threat, noise_space
from rsframe.specs.description import MissingClass, classes_in, rebuild

_TERMS_OF_A_RUN = ("norm", "stop_at", "tolerance", "only_radius", "extra", "task", "claim")
_NEGLIGIBLE = 1e-6  # Where one machine abstains, another may find a radius this small.


@attrs.frozen
class Absent(Certifier):
    """Stands for a certifier whose class is not at hand. Only its risk and its budget are known."""

    noise: Noise
    norm: float
    alpha: float
    n: float
    reason: str
    threat: Threat | None

    def certify(self, h: BaseClassifier, x: Array, *, seed: Seed = None) -> Certificate:
        raise MissingClass(self.reason)


def certifier_of(run: Run, classes: tuple[type, ...]) -> Certifier:
    """The header's certifier, once the rest of the header is known to agree with it."""
    try:
        return _certifier_of(run, classes)
    except MissingClass:
        raise
    except DAMAGE as error:
        raise ValueError(f"{run.path}: the header is damaged: {cause_of(error)}") from error


def _certifier_of(run: Run, classes: tuple[type, ...]) -> Certifier:
    noise = rebuild(run.header["noise"], "noises", classes)
    threat = rebuild(run.header.get("threat"), "threats", classes)

    def rebuilt(described: Any, alpha: float) -> Certifier:
        try:
            found: Certifier = rebuild(described, "certifiers", classes)
            return found
        except MissingClass as error:
            if run.assumptions:
                raise
            options = described["parameters"]
            if described["name"] == "best":  # The members that are known are held to their plans.
                return Best(*(rebuilt(member, 0.0) for member in options["certifiers"]))
            risk, n = options.get("alpha", alpha), options.get("n", math.inf)
            return Absent(noise, run.norm, risk, n, str(error), threat)

    certifier = rebuilt(run.header["certifier"], run.header["alpha"] or 0.5)
    own_threat = certifier.terms().threat
    require(threat == own_threat, "the header's threat", f"be the certifier's {own_threat}", threat)
    if not any(isinstance(one, Absent) for one in members(certifier)):
        terms, header = certifier.terms(), run.header
        for name, (stated, own) in {
            "noise": (noise, terms.noise),
            "alpha": (header["alpha"], terms.alpha),
            "certificate": (header.get("certificate") or "", terms.name),
            "having assumptions": (bool(header["assumptions"]), bool(certifier.assumptions())),
            **{key: (getattr(run, key), getattr(terms, key)) for key in _TERMS_OF_A_RUN},
        }.items():
            require(stated == own, f"the header's {name}", f"be the certifier's {own!r}", stated)
    return certifier


def _dimension(record: Record, header: Record, terms: Terms) -> int:
    """The dimension of the row's shifts. The header's units must hold for the row's shape."""
    if terms.threat is None and terms.norm != 0:
        return int(record["dim"])
    shape, size, threat = tuple(record["shape"]), record["dim"], terms.threat
    found = size_under_a_threat(shape) if noise_space(threat) else math.prod(shape)
    require(found == size, "shape", f"have the size {size}", shape)
    if threat is None:
        return Perturbation(terms.noise, None, shape).dim
    require_true_units(header, threat, shape)
    return Perturbation(terms.noise, threat, shape).dim


def check_row(
    record: Record, header: Record, certifier: Certifier, classes: tuple[type, ...], x: Array = None
) -> None:
    """Raise `ValueError` unless the radius follows from counts that fit the plan, and any `x`."""
    radius, prediction = float(record["radius"]), record["prediction"]
    require(prediction is not None or radius == 0, "the radius", "be 0 on abstention", radius)
    if prediction is None and record["evidence"] is None:
        right = record.get("correct_radius")
        require(right is None, "the radius against the truth", "rest on evidence", right)
        return _check_silence(record, header, certifier)
    kinds = (*classes, *classes_in(certifier))
    evidence, conditional = restored(record["evidence"], kinds), bool(record["assumptions"])
    rule = f"be the counted class {evidence.label}"
    require(prediction in (None, evidence.label), "the prediction", rule, prediction)
    _check_evidence(evidence, record, header, certifier)
    if x is not None:
        certifier.check_input(evidence, x)
    if prediction is None:
        _check_abstention(evidence, conditional, certifier)
    else:
        again = certifier.recompute(evidence, conditional)
        # A certificate gives away a little of its curve's radius, to allow for other machines.
        proved = again.curve.radius() if again.curve else again.radius
        if not (proved >= radius and (proved > 0 or again.label is not None)):
            raise ValueError(
                f"the stored radius {radius} is above the {proved} that its counts prove"
            )
    task = as_task(certifier.terms().task)
    task.check_result(record, lambda: certifier.recompute(evidence, conditional))
    evidence.check_votes({stage["stage"]: _by_class(stage) for stage in record.get("votes", ())})


def _by_class(stage: Record) -> dict[int, int]:
    return {int(label): count for label, count in stage["counts"].items()}


def _check_silence(record: Record, header: Record, certifier: Certifier) -> None:
    """A row with no evidence is a failure, a skipped input, or from a certifier with no plan."""
    if record.get("skipped"):
        votes = sum((Counter(stage["counts"]) for stage in record["votes"]), Counter[str]())
        leader = min(map(int, votes), key=lambda label: (-votes[str(label)], label))
        if not header.get("only_correct") or leader == record["label"]:
            raise ValueError("it was skipped, which only_correct does only for a wrong class")
    elif "failure" not in record and all(map(states_plan, members(certifier))):
        raise ValueError("it abstains, but lacks the evidence on which it did")


def _check_abstention(evidence: Measurement, conditional: bool, certifier: Certifier) -> None:
    """An abstention in place of a wrong class would hide a mistake.

    `Best` may also abstain where its members disagree, and a certifier with no plan anywhere.
    """
    if states_plan(certifier) and not isinstance(certifier, Best):
        with suppress(ImpossibleEvidence):
            again = certifier.recompute(evidence, conditional)
            exact = evidence.alpha == 0 and again.label is not None
            if exact or again.radius > _NEGLIGIBLE:
                found = f"class {evidence.label} to {again.radius}"
                raise ValueError(f"it abstains, but its counts certify {found}")


def states_plan(certifier: Certifier) -> bool:
    return type(certifier).check_plan is not Certifier.check_plan


def _check_evidence(
    evidence: Measurement, record: Record, header: Record, certifier: Certifier
) -> None:
    """Refuse evidence that the certifier cannot have gathered at the row's input."""
    votes = evidence.queries
    alpha = min(record["alpha"], header["alpha"] or 1)
    within = evidence.alpha <= alpha * (1 + 1e-9)
    require(within, "the risks", f"add up to at most alpha = {alpha}", evidence.alpha)
    if header["alpha"] and all(map(states_plan, members(certifier))):
        whole = alpha >= header["alpha"] * (1 - 1e-9)
        require(whole, "the row's alpha", f"be the run's {header['alpha']}", alpha)
    require(votes <= record["samples"], "the votes", f"fit in {record['samples']} queries", votes)
    dim = _dimension(record, header, certifier.terms())
    require(evidence.dim == dim, "dim", f"be that of the input's shifts, {dim}", evidence.dim)
    if not isinstance(getattr(type(evidence), "classes", None), property) or evidence.classes:
        own, found = header.get("classes"), evidence.classes
        require(found == own, "the classes", f"number the model's {own}", found)
    certifier.check_plan(evidence, record["samples"])
