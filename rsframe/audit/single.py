"""One certificate in a file of its own. That is a run file with one row, which names no model."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import attrs

from rsframe.audit.row_checks import certifier_of, check_row
from rsframe.certifiers.base import Certifier, check_terms
from rsframe.certifiers.terms import stated
from rsframe.errors import ImpossibleEvidence
from rsframe.evidence.certificate import Certificate, Votes
from rsframe.files import Kind, PathLike, writing
from rsframe.models.checks import checked_input
from rsframe.models.task import as_task
from rsframe.numerics.arrays import Array
from rsframe.numerics.validation import require, require_type
from rsframe.runfile.certificates import record_of, restored
from rsframe.runfile.file import RunFile, encoded, read_run
from rsframe.runfile.layout import DAMAGE, Record, cause_of
from rsframe.runs.job import about_input
from rsframe.runs.settings import certifier_header
from rsframe.specs.description import classes_in

_NEW_FILE = Kind("empty", replaces=lambda _: False)


def save_certificate(
    path: PathLike, certificate: Certificate, certifier: Certifier, x: Array
) -> None:
    """Write what `certifier` found at `x`, with its counts, for `verify` and `load_certificate`.

    The input is kept as a digest. A certificate that would fail `verify` is refused, and so is a
    path that exists.
    """
    require_type("certifier", certifier, Certifier)
    check_terms(certifier, certificate)
    point = checked_input(x, integers=certificate.norm == 0)
    classes = getattr(certificate.evidence, "classes", None)
    header: Record = certifier_header(certifier, point.shape) | {
        "classes": classes,
        "preprocessing": {},
    }
    own = {"index": 0, "label": None, "seconds": 0, **about_input(point, certifier.terms())}
    record = own | record_of(certificate, as_task(certifier.terms().task), None) | {"planned": 1}
    try:
        check_row(record, header, certifier, classes_in(certificate), point)
    except ValueError as error:
        raise ValueError(f"this certificate would fail verify: {error}") from error
    with writing(path, _NEW_FILE) as file:
        file.write(encoded(header, record))


def load_certificate(
    path: PathLike, index: int | None = None, *, classes: Iterable[type] = ()
) -> Certificate:
    """The certificate in such a file, or that of the input `index` in any run file.

    It is checked as by `verify`, and one whose radius does not follow from its counts is refused.
    `classes` are those in the file that no plugin registers.
    """
    run = read_run(path, classes := tuple(classes))
    if run is None or run.invalid:
        why = f"is invalid: {run.invalid}" if run else "is no certificate or run file"
        raise ValueError(f"{path} {why}")
    indices = [row.index for row in run.rows if row.index not in run.failures]
    index = indices[0] if index is None and len(run.rows) == len(indices) == 1 else index
    require(index in indices, "index", f"name a certified input of {Path(path).name}", index)
    record = next(row for row in RunFile(path).rows(run) if row["index"] == index)
    certifier = certifier_of(run, classes)
    try:
        check_row(record, run.header, certifier, classes)
        return _certificate(record, certifier, classes, run.per_unit)
    except DAMAGE as error:
        raise ValueError(f"the certificate in {path} does not hold: {cause_of(error)}") from error


def _certificate(
    record: Record, certifier: Certifier, classes: tuple[type, ...], per_unit: dict[str, float]
) -> Certificate:
    votes = tuple(
        Votes(
            one["stage"],
            certifier.noise if one["smoothing"] else None,
            {int(label): count for label, count in one["counts"].items()},
        )
        for one in record.get("votes", ())
        if "others" not in one
    )
    kept = {key: record[key] for key in ("radius", "alpha", "samples")}
    kept |= {"votes": votes, "per_unit": per_unit}
    # Even an abstention's evidence may have more to tell, such as which pixels are certified.
    with suppress(ImpossibleEvidence):
        if record["evidence"] is not None:
            evidence = restored(record["evidence"], (*classes, *classes_in(certifier)))
            again = certifier.recompute(evidence, bool(record["assumptions"]))
            return attrs.evolve(again, label=record["prediction"], **kept)
    return Certificate(label=None, **stated(certifier.terms(), kept | {"radius": 0}))
