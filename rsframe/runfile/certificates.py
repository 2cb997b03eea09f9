"""A certificate as its row, and its evidence back with every interval made afresh from counts."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import attrs

from rsframe.evidence.certificate import Certificate, Votes
from rsframe.evidence.counts import Evidence, GridEvidence, Observation
from rsframe.evidence.measurement import Measurement
from rsframe.models.task import Task
from rsframe.registry import registry
from rsframe.runfile.layout import DAMAGE, Record
from rsframe.smoothing.noise import Noise
from rsframe.specs.description import describe, rebuild

_NO_COUNTS = "its radius does not rest on counts, so it cannot be recomputed from them"


def target_keys(task: Task, target: Any) -> Record:
    """The part of a row that holds the input's true answer, if it has one."""
    return {"label": None} if target is None else task.target_keys(target)


def record_of(
    certificate: Certificate, task: Task, target: Any, counted: Sequence[Votes] = ()
) -> Record:
    """The part of a row that comes from the certificate. `counted` stand in if it has no votes."""
    record: Record = describe(
        {
            "refuted": bool(certificate.refutation),
            "prediction": certificate.label,
            "radius": certificate.radius,
            "alpha": certificate.alpha,
            "samples": certificate.samples,
            "assumptions": certificate.assumptions,
            "ranges": certificate.ranges,
            **({"changed_at": certificate.changed_at} if certificate.changed_at else {}),
            "evidence": stored(certificate.evidence),
            "votes": [
                {
                    "stage": one.stage,
                    "smoothing": one.noise == certificate.noise,
                    "counts": one.counts,
                }
                for one in task.stored_votes(certificate.votes or counted)
            ],
            **task.result_keys(certificate, target),
        }
    )
    return record


def stored(evidence: Measurement | None) -> Any:
    """`{name, parameters}`, which holds every field. Plain counts and grids have no name."""
    if type(evidence) is GridEvidence:
        return describe(attrs.asdict(evidence))
    if type(evidence) is not Evidence or {*map(type, evidence.observations)} != {Observation}:
        return describe(evidence)
    observations = []
    for seen in evidence.observations:
        keys = ("low", "high", "error") if seen.n is None else ("hits", "n", "two_sided")
        observations.append({key: getattr(seen, key) for key in ("noise", *keys, "alpha")})
    return describe({"dim": evidence.dim, "label": evidence.label, "observations": observations})


def kind_of(content: Any) -> str | None:
    """The name under which evidence is stored; `None` for plain counts and grids."""
    return str(content["name"]) if isinstance(content, dict) and "name" in content else None


def figures_of(content: Any) -> dict[str, float] | None:
    """The `figures` of stored evidence, if it has any. Evidence without any is not rebuilt."""
    kind = kind_of(content)
    if not (kind and registry().has("measurements", kind)):
        return None
    with suppress(*DAMAGE):  # The run still opens, and `verify` names the damage.
        if registry().find("measurements", kind).figures is not Measurement.figures:
            return dict(rebuild(content, "measurements").figures())
    return None


def restored(content: Any, classes: Iterable[type]) -> Measurement:
    """The evidence that `stored` was given. One that holds bare limits is refused."""
    if kind_of(content):
        evidence = _recounted(rebuild(content, "measurements", tuple(classes)))
        if not isinstance(evidence, Measurement):
            raise TypeError(f"its evidence must be a Measurement, not {type(evidence).__name__}")
        return evidence
    if content is not None and "cells" in content:
        return GridEvidence(**content)
    if content is None or not all("hits" in seen for seen in content["observations"]):
        raise ValueError(_NO_COUNTS)
    observations = [
        Observation.from_counts(**seen | {"noise": rebuild(seen["noise"], "noises", classes)})
        for seen in content["observations"]
    ]
    return Evidence(content["dim"], observations, content["label"])


def _recounted(value: Any) -> Any:
    """The value, with the stored limits of each observation in it replaced by their counts' own."""
    if isinstance(value, tuple | list):
        return type(value)(map(_recounted, value))
    if isinstance(value, dict):
        return {key: _recounted(item) for key, item in value.items()}
    if not attrs.has(type(value)) or isinstance(value, Noise):
        return value
    fields = {
        f.alias: _recounted(getattr(value, f.name)) for f in attrs.fields(type(value)) if f.init
    }
    if isinstance(value, Observation):
        if value.hits is None or value.n is None:
            raise ValueError(_NO_COUNTS)
        counts = value.noise, value.hits, value.n, value.alpha
        own = Observation.from_counts(*counts, two_sided=value.two_sided)
        fields |= {"low": own.low, "high": own.high}
    return type(value)(**fields)
