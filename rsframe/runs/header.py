"""The header of a new run, and what sets a job apart from the header of an earlier one."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from numpy.typing import NDArray

from rsframe.data.choice import Choice
from rsframe.data.dataset import Data
from rsframe.errors import ends_run
from rsframe.loading.notes import unfinished
from rsframe.models.digest import tensor_digest
from rsframe.numerics.validation import require
from rsframe.runfile.layout import Record
from rsframe.runfile.upgrade import filled_in, without_tf32
from rsframe.runs.job import Executor, Job
from rsframe.runs.same_model import box_around, fingerprint_of, model_difference, trial_of
from rsframe.runs.settings import card, certifier_header, machine, setting_differences
from rsframe.sampling.perturbation import Perturbation
from rsframe.sampling.sampler import Sampler
from rsframe.specs.description import classes_in, with_defaults

_MOST_TRIED = 20


def new_header(
    executor: Executor, data: Data, wanted: Choice, sources: Mapping[str, str]
) -> Record:
    """The header of a new run. The model is tried at the first input on which it works.

    If the first twenty inputs all fail, the model is at fault, and its first error is raised.
    """
    errors = []
    for index in wanted[:_MOST_TRIED]:
        try:
            header = executor.call(_header_at, data.input(index))
            break
        except Exception as error:
            if ends_run(error) or isinstance(error, ConnectionError | ChildProcessError):
                raise
            errors.append(error)
    else:
        raise errors[0]
    header["trial"]["index"] = index
    header |= {"preprocessing": data.preprocessing, "data": data.description()}
    header["started"] = datetime.now(UTC).isoformat(timespec="seconds")
    header["sources"] = {str(key): str(name) for key, name in sources.items()}
    with suppress(Exception):  # A model need not answer at made-up inputs.
        points = [x for x, _ in data.spread().values()]
        header["fingerprint"] = executor.call(_fingerprint, points, header["data"])
    return header


def _header_at(job: Job, x: NDArray[Any]) -> Record:
    """The part of a header that comes from the certifier and the model, tried at `x`."""
    certifier, h, terms = job.certifier, job.h, job.certifier.terms()
    certifier.check_dimension(Perturbation(terms.noise, terms.threat, x.shape).dim)
    sampler = Sampler(job.checked, terms.noise, x, 0, terms.backend, terms.threat)
    sampler.check()
    header = certifier_header(certifier, x.shape) | {
        "seed": job.seed,
        **({"only_correct": True} if job.only_correct else {}),
        **machine(certifier, h),
        **card(certifier, h),
        "classes": sampler.classes,
        **({"labels": list(labels)} if (labels := h.own_labels()) else {}),
        "needs_batch_1": sampler.batch == 1 and sampler.depends_on_batch(),
        "weights": tensor_digest(h),
        "trial": trial_of(h, sampler.perturbation, x),
    }
    if stopped := unfinished(h):
        header["unfinished_training"] = f"epoch {stopped['epoch']} of {stopped['epochs']}"
    return header


def _fingerprint(job: Job, points: list[NDArray[Any]], description: Record) -> Record:
    terms, shape = job.certifier.terms(), points[0].shape
    alike = [x for x in points if x.shape == shape]
    box = box_around(alike, Perturbation(terms.noise, terms.threat, shape))
    return fingerprint_of(job.h, box, description)


def differences(executor: Executor, old: Record, data: Data) -> list[str]:
    """A phrase for each thing that keeps the job's rows out of a file with that header."""
    index = int(old["trial"].get("index", 0))
    rule = f"hold input {index:,}, at which the run began"
    require(index < len(data), "the data", rule, len(data))
    return executor.call(_differences, old, data.input(index))


def _differences(job: Job, old: Record, x: NDArray[Any]) -> list[str]:
    new = _header_at(job, x)
    old = filled_in(old, new) | {
        key: with_defaults(old.get(key), f"{key}s", classes_in(job.certifier))
        for key in ("noise", "threat", "certifier")
    }
    if _on_card_without_tf32(job.h.home) and old.get("card") in (None, new.get("card")):
        old["classifier"] = without_tf32(old["classifier"])
    if found := setting_differences(old, new | {"preprocessing": old["preprocessing"]}):
        return found
    if old["classes"] != new["classes"]:
        return [f"the model had {old['classes']} classes and now has {new['classes']}"]
    if old["needs_batch_1"] != new["needs_batch_1"]:
        return ["the model depends on its batch, so all rows need batch 1"]
    return list(filter(None, [model_difference(old, job.h, new["trial"])]))


def _on_card_without_tf32(home: str) -> bool:
    if not home.startswith("torch:cuda"):  # A NumPy model runs without torch.
        return False
    from rsframe.models.torch.state import lacks_tf32

    return lacks_tf32(home.removeprefix("torch:"))
