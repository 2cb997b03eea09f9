"""Ask a model again for the votes that picked the class in a run's finished rows.

They are at many real inputs, so they show a retrained model where a few fixed queries may not.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rsframe.certifiers.ledger import Ledger
from rsframe.data.dataset import Data
from rsframe.models.checks import rounding_of
from rsframe.models.task import CLASSIFICATION
from rsframe.runfile.certificates import restored
from rsframe.runfile.file import RunFile
from rsframe.runfile.layout import Record
from rsframe.runfile.results import Run
from rsframe.runs.job import Job
from rsframe.runs.settings import card
from rsframe.sampling.sampler import Sampler
from rsframe.specs.description import classes_in, rebuild
from rsframe.tasks.masks.certificate import MaskCertificate
from rsframe.tasks.numbers.certificate import ValueCertificate

_FEWEST_ROWS, _MOST_ROWS, _MOST_VOTES, _MOST_VALUES = 20, 200, 20_000, 2**23
_FALSE_ALARM = 1e-6  # The chance that votes under other noise make the same model look changed.


def rows_to_ask(file: RunFile, run: Run, data: Data) -> list[tuple[Record, NDArray[Any]]]:
    """Rows whose first votes can be drawn again, each with its input; spread over the run."""
    usable = [
        {key: row.get(key) for key in ("index", "card")} | row["votes"][0]
        for row in file.rows(run)
        if row.get("votes") and row["index"] < len(data)
        if row["votes"][0]["smoothing"] or "probe" in row["votes"][0]
    ]
    if run.task != CLASSIFICATION:
        usable = [row for row in file.rows(run) if row["evidence"] and row["index"] < len(data)]
    if not usable:
        return []
    size = data.input(usable[0]["index"]).size
    queries = _queries(usable[0]) if run.task == CLASSIFICATION else _MOST_VOTES
    affordable = min(_MOST_ROWS, _MOST_VOTES // queries, _MOST_VALUES // size)
    count = min(len(usable), max(_FEWEST_ROWS, affordable))
    picked = (usable[k * len(usable) // count] for k in range(count))
    return [(row, data.input(row["index"])) for row in picked]


def _queries(votes: Record) -> int:
    """How many to draw again: as many as picked the class, but only a sample of another stage."""
    stored = int(sum(votes["counts"].values()) + votes.get("others", 0))
    return max(1, min(stored, _MOST_VOTES if votes["stage"] == "class" else 200))


def changed_rows(job: Job, rows: Sequence[tuple[Record, NDArray[Any]]]) -> list[int]:
    """The rows whose votes this model gives otherwise; none, if rounding or chance explains it."""
    terms, here = next(job.certifier.terms().parts()), card(job.certifier, job.h).get("card")
    if terms.task != CLASSIFICATION:
        same_noise = [one for one in rows if one[0].get("card") == here and not job.h.stochastic]
        changed = [row["index"] for row, x in same_noise if not _same_output(job, row, x)]
        return changed if len(changed) > len(rows) // 10 else []  # A tie may move a few.
    again, chances, turned, total = {}, {}, {}, 0
    for stored, x in rows:
        index, n = stored["index"], _queries(stored)
        seed = job.seed, index
        sampler = Sampler(job.checked, terms.noise, x, seed, terms.backend, terms.threat)
        probe = rebuild(stored.get("probe"), "noises", classes_in(job.certifier))
        votes = sampler.votes(probe or terms.noise, n, "class")
        again[index] = {str(k): int(votes[k]) for k in np.flatnonzero(votes)}
        if (chance := _chance(stored, again[index])) is not None:
            chances[index] = chance
        if stored["stage"] == "class" and stored["card"] == here and not job.h.stochastic:
            counts, total = stored["counts"], total + n
            turned[index] = sum(max(0, v - counts.get(k, 0)) for k, v in again[index].items())
    if _too_unlikely(list(chances.values())):
        return [index for index, p in chances.items() if p <= max(1e-3, min(chances.values()))]
    # Under the very same noise, rounding turns only the votes that are nearly tied.
    if sum(turned.values()) <= 1 + total * rounding_of(job.h, np.zeros(0)):
        return []
    # A certifier may draw its noise in a way of its own. One row, certified again, tells.
    worst = max(turned, key=lambda index: turned[index])
    x = next(x for stored, x in rows if stored["index"] == worst)
    votes = Job(job.certifier, job.h, job.seed).certified(worst, x, None)["votes"]
    repeated = votes and votes[0]["counts"] == again[worst]
    return [index for index, count in turned.items() if count] if repeated else []


def _same_output(job: Job, row: Record, x: NDArray[Any]) -> bool:
    """Whether the first queries pick the numbers or the mask that they picked before."""
    certifier, rounding = job.certifier, rounding_of(job.h, np.zeros(0))
    before = certifier.recompute(restored(row["evidence"], classes_in(certifier)), True)
    try:
        now = certifier.choose_output(Ledger(certifier, job.checked, x, (job.seed, row["index"])))
    except NotImplementedError:
        return True
    if isinstance(before, ValueCertificate):
        allowed = rounding * (before.within + np.abs(before.value) / 10)
        return bool(np.all(np.abs(now - before.value) <= allowed))
    assert isinstance(before, MaskCertificate)
    mask = before.mask
    return bool(np.mean((mask >= 0) & (mask != now)) <= rounding)


def _chance(stored: Record, again: dict[str, int]) -> float | None:
    """Fisher's exact test that the leading class has one share in both; `None` if all agree."""
    from scipy import stats  # Here, since it is slow to import.

    counts, n = stored["counts"], sum(again.values())
    known = counts if "others" in stored else counts | again
    label = max(sorted(known), key=lambda k: counts.get(k, 0) + again.get(k, 0), default="0")
    hits = again.get(label, 0)
    total = int(sum(counts.values()) + stored.get("others", 0)) + n
    if (pooled := int(counts.get(label, 0)) + hits) == total:
        return None
    tails = (
        stats.hypergeom.cdf(hits, total, pooled, n),
        stats.hypergeom.sf(hits - 1, total, pooled, n),
    )
    return float(np.clip(2 * min(tails), 1e-300, 1))


def _too_unlikely(chances: list[float]) -> bool:
    """Whether one row is far off, or many are a little (by Fisher's method)."""
    from scipy import stats

    if not chances:
        return False
    together = stats.chi2.sf(-2 * np.log(chances).sum(), 2 * len(chances))
    return bool(min(together, min(chances) * len(chances)) < _FALSE_ALARM / 2)
