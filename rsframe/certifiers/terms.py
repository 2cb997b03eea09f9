"""What a certifier commits to before it samples."""

from collections.abc import Iterator
from typing import Any, Protocol

import attrs

from rsframe.models.task import DEFAULT_TASK
from rsframe.sampling.backends import BackendChoice
from rsframe.smoothing.noise import Noise
from rsframe.smoothing.threat import Threat


@attrs.frozen(kw_only=True)
class Terms:
    """All that runs, reports and `verify` need to know of a certifier. See `Certifier.terms`.

    Attributes:
        noise: the smoothing noise.
        threat: the shifts that it certifies; `None` for any of the whole input.
        norm: that of the radii.
        alpha: the most risk that a certificate may take; `None` if each states its own.
        n: the most queries after the class is picked; `None` if that is not known.
        n0: the queries that pick the class.
        stop_at: if sampling stops early, the only radii at which it is as good as a full run.
        tolerance: if sampling stops early, the most that this is likely to cost a radius.
        only_radius: if every radius is either this one or 0. Reports then show no other.
        probes: other noises that it is known to sample.
        backend: where noise is drawn.
        name: what reports call its certificates; empty for those of one class's votes against ½.
        claim: what a radius promises, if that is not that the class stays the likeliest, such as
            "the class stays among the top 3". Radii with different claims are never merged.
        extra: the ℓ2 length of any further shift that the class withstands, on top of the threat.
        task: that of the models that it certifies.
        members: the terms of the certifiers that it joins, if any.
    """

    noise: Noise
    threat: Threat | None = None
    norm: float = 2
    alpha: float | None = None
    n: int | None = None
    n0: int | None = None
    stop_at: tuple[float, ...] | None = None
    tolerance: float | None = None
    only_radius: float | None = None
    probes: tuple[Noise, ...] = ()
    backend: BackendChoice = attrs.field(default=None, hash=False)
    name: str = ""
    claim: str = ""
    extra: float = 0.0
    task: str = DEFAULT_TASK
    members: tuple["Terms", ...] = ()

    def parts(self) -> Iterator["Terms"]:
        """The terms of each certifier that samples for itself: the members', or else these."""
        if not self.members:
            yield self
        for member in self.members:
            yield from member.parts()


class Committed(Protocol):
    """What a ledger needs to know of its certifier."""

    def terms(self) -> Terms: ...

    def assumptions(self) -> tuple[str, ...]: ...


def stated(terms: Terms, fields: dict[str, Any]) -> dict[str, Any]:
    """The `fields` of a certificate, with those that the terms decide."""
    assumed = (
        *fields.get("assumptions", ()),
        *(terms.threat.assumptions() if terms.threat else ()),
    )
    own = {name: getattr(terms, name) for name in ("noise", "norm", "threat", "claim", "extra")}
    return fields | own | {"assumptions": tuple(dict.fromkeys(assumed))}
