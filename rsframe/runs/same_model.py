"""Whether a model is that of a run, by its tensors or fitted arrays, and by its answers.

A header keeps a digest of the tensors, and the answers to two sets of fixed queries. The `trial` is
around one input of the data, and also shows a change in the code of the noise or the threat. The
`fingerprint` is at made-up inputs, so that it serves where the run's data is not at hand. It also
holds the digest of any fitted arrays.
"""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rsframe.data.recorded import as_in_run, made_up
from rsframe.models.checks import rounding_of
from rsframe.models.classifier import BaseClassifier, within
from rsframe.models.digest import tensor_digest
from rsframe.models.fitted import fitted_digest
from rsframe.numerics.arrays import on_host
from rsframe.numerics.validation import require
from rsframe.runfile.layout import Record, require_model
from rsframe.runfile.results import Run
from rsframe.runs.settings import model_settings, setting_differences
from rsframe.sampling import backends
from rsframe.sampling.perturbation import Perturbation
from rsframe.specs.description import describe

_TRIALS, _MOST_MADE_UP, _MOST_SCORES = 16, 512, 1000
_LARGEST_INPUT, _MOST_COLUMNS = 2**22, 2048
_REACHES = 1, 4, 16, 64
_OTHER_WEIGHTS = "the model's weights differ"
_OTHER_ANSWERS = (
    "the model answers otherwise, so it is another, or its code has changed, or it is quantised "
    "and this processor computes it otherwise"
)


def require_model_of(run: Run, h: BaseClassifier) -> None:
    """Refuse a model that is not the run's, without the run's data. Its device may be another."""
    require_model(run.name, header := run.header)
    h = as_in_run(h, header)
    was, now = ({"classifier": _portable(one)} for one in (header["classifier"], model_settings(h)))
    found, tensors = setting_differences(was, now), same_tensors(header, h)
    if h.task != run.task:
        found = [f"its task is {h.task}, and the run's {run.task}"]
    if not found and tensors is False:
        found = [_OTHER_WEIGHTS]
    if not found and (answers := _same_fingerprint(header, h)) is not True:
        if answers is None and tensors is None:
            raise ValueError(
                f"{run.name} holds nothing by which to know this model without the run's data: no "
                "digest of its weights, and no answers that a constant would not give. Certify "
                "again into a new file, with a model that gives scores (such as predict_proba), "
                "or give the noise and the rest yourself"
            )
        found = [] if answers is None else [_OTHER_ANSWERS]
    if found:
        raise ValueError(f"this is not the model of {run.name}: {'; '.join(found)}")


def _portable(settings: Record) -> Record:
    """The model's settings without `arithmetic`, which depends on the device."""
    kept = {key: value for key, value in settings.items() if key != "arithmetic"}
    return {key: _portable(one) if isinstance(one, dict) else one for key, one in kept.items()}


def model_difference(header: Record, h: BaseClassifier, trial: Record) -> str | None:
    """Why this is not the header's model; `None` if it is. `trial` was made at the same input."""
    before = header["trial"]
    if same_tensors(header, h) is False:
        return _OTHER_WEIGHTS
    if not np.isclose(before["noise"], trial["noise"], 1e-6, 0):
        return "the noise draws other samples, so its code has changed"
    if not np.isclose(before.get("threat", 0), trial.get("threat", 0), 1e-5, 1e-6):
        return "the threat gives other inputs, so its code or the data has changed"
    same = _alike(before, trial) and _same_fingerprint(header, h) is not False
    return None if same else _OTHER_ANSWERS


def same_tensors(header: Record, h: BaseClassifier) -> bool | None:
    """Whether the model has the tensors of the header; `None` if there are none to compare."""
    suffix = header.get("weights_suffix", "")
    # The digest in an older file also took in whatever a classifier of the user's own held.
    own = all(type(one).__module__.startswith("rsframe.") for _, one in within(h))
    if suffix is None or (suffix and not own):
        return None
    digest = tensor_digest(h, suffix)
    return digest == header["weights"] if digest or header["weights"] else None


def _same_fingerprint(header: Record, h: BaseClassifier) -> bool | None:
    """`None` if there is nothing to compare, or if many other models would agree as well."""
    stored = header.get("fingerprint")
    if not (stored and stored["labels"]):
        return None
    now = _fingerprint_in(h, stored, header["data"])
    if not _alike(stored, now):
        return False
    if _scores_vary(stored):
        return True
    if stored.get("fitted") and (fitted := fitted_digest(h)):
        # Labels at made-up inputs may never reach the classes in which two fits differ.
        return bool(fitted == stored["fitted"])
    return True if _labels_vary(stored) and not stored.get("fitted") else None


def _scores_vary(answers: Record) -> bool:
    """Whether the top score moves by more than rounding from input to input."""
    tops = np.array(answers["answers"], float)
    tops = tops[np.isfinite(tops)]
    return bool(len(tops) and np.ptp(tops) > 2 * answers["rounding"] * np.abs(tops).max())


def _labels_vary(answers: Record) -> bool:
    """Whether a constant would differ by more than ties, in labels or in a mask's shares."""
    labels, shares = answers["labels"], np.array(answers.get("means", []), float)
    others = len(labels) - max(Counter(labels).values(), default=0)
    mixed = {*answers["answers"]} == {1} and np.any((shares > 0.01) & (shares < 0.99))
    return bool(others > _ties(answers["rounding"], len(labels)) or mixed)


def _ties(rounding: float, count: int) -> float:
    """How many of `count` labels may differ by rounding: one, and in a short type a few more."""
    return 1 + rounding * count * 2 / 3


def trial_of(h: BaseClassifier, perturbation: Perturbation, x: NDArray[Any]) -> Record:
    host = backends.get_backend("numpy")
    drawn = perturbation.sample(host, (0,), "trial", _TRIALS)
    batch = perturbation.apply(host, x, drawn)
    trial = {"noise": float(np.abs(drawn.shifts).mean())}
    if perturbation.threat:
        moved = np.nan_to_num(np.abs(batch - x)).ravel()
        trial["threat"] = float(moved @ np.cos(np.arange(batch.size)) ** 2)
    return trial | _answers(h, batch)


def box_around(points: Sequence[NDArray[Any]], perturbation: Perturbation) -> Record:
    """Where a fingerprint's inputs lie: in the range of each column, or in that of all values.

    The limits are rounded, so that they reveal no single input's values, and widened by the noise.
    """
    host = backends.get_backend("numpy")
    noisy = perturbation.noisy(host, points[0], (0,), "box", _TRIALS)
    if noisy.shape[1:] != points[0].shape:  # The model takes queries, which are unlike the inputs.
        points = list(noisy)
    first = points[0]
    by_column = first.ndim in (1, 2) and first.shape[-1] <= _MOST_COLUMNS
    columns = (-1, first.shape[-1] if by_column else 1)
    values = np.stack(points).astype(float).reshape(columns)
    low, high = (np.nan_to_num(end.reduce(values)) for end in (np.fmin, np.fmax))
    constant = low == high
    low, high = np.where(constant, np.minimum(low, 0), low), np.where(constant, low.clip(0), high)
    step = 10 ** np.floor(np.log10(np.where(high > low, high - low, 1) / 4))
    # Inwards, since ids and other codes must stay in their range.
    low, high = np.ceil(low / step) * step, np.floor(high / step) * step
    moves = np.zeros_like(low)
    if perturbation.noise.additive:
        moves = 2 * np.nan_to_num(np.abs(noisy - first)).reshape(columns).mean(axis=0)
    return {
        "shape": list(first.shape),
        "dtype": "int64" if first.dtype.kind != "f" else f"float{max(32, 8 * first.itemsize)}",
        "low": _short(low - moves),
        "high": _short(high + moves),
        "whole": (np.all(~(values % 1 > 0), axis=0) & (moves == 0)).tolist(),
    }


def fingerprint_of(h: BaseClassifier, box: Record, description: Record) -> Record:
    """The box, the answers at fixed points, and the digest of any fitted arrays.

    `description` is that of the data. Where a model gives one answer throughout the box, points
    of other levels and further out are tried, in search of inputs on which its answers differ.
    """
    found, fitted = _fingerprint_in(h, box, description), fitted_digest(h)
    for reach in () if fitted or tensor_digest(h) else _REACHES:
        if not found["labels"] or _scores_vary(found) or _labels_vary(found):
            break
        with suppress(Exception):  # A model need not answer so far out.
            found = _fingerprint_in(h, box | {"reach": reach}, description)
    return found | ({"fitted": fitted} if fitted else {})


def _fingerprint_in(h: BaseClassifier, box: Record, description: Record) -> Record:
    """The box and the answers in it. Its `reach` widens it, and gives each point its own level."""
    shape, low, high = tuple(map(int, box["shape"])), np.array(box["low"]), np.array(box["high"])
    require(math.prod(shape) <= _LARGEST_INPUT, "the fingerprint's shape", "be smaller", shape)
    count = _TRIALS if h.stochastic else np.clip(2**18 // math.prod(shape), _TRIALS, _MOST_MADE_UP)
    generator = np.random.default_rng(0)
    shares = generator.random((count, *shape))
    if reach := box.get("reach"):
        level, contrast = generator.random((2, count, *[1] * len(shape)))
        varied = 0.5 + reach * (level - 0.5 + contrast * (shares - 0.5))
        shares = np.where(box["whole"], shares, varied)  # Ids must stay in their range.
    values = low + (high - low) * shares
    points = np.asarray(np.where(box["whole"], values.round(), values), box["dtype"])
    points, h = made_up(points, h, description)
    return box | _answers(h, points)


def _answers(h: BaseClassifier, batch: NDArray[Any]) -> Record:
    """The label of each input; the first top scores; and the mean score of each class."""

    def ask() -> tuple[NDArray[Any], NDArray[Any], float]:
        with h.session(0):
            size = 1 if h.stochastic else h.batch_size(batch[:2])
            parts = [batch[k : k + size].copy() for k in range(0, len(batch), size)]
            outputs = [h.task.checked(h.classify(h.convert(part)), len(part)) for part in parts]
        votes, summaries = (
            np.concatenate([on_host(method(output)) for output in outputs])
            for method in (h.task.votes, h.task.summary)
        )
        h.task.require_votes(votes)
        return summaries, votes, 3 * rounding_of(h, outputs[0])

    values, labels, rounding = ask()
    # A random model repeats its answers if it draws from the generators that a session seeds, and
    # is asked one input at a time.
    if h.stochastic and not np.allclose(values, ask()[0], rounding / 10, 0):
        return {"labels": [], "answers": [], "rounding": rounding}
    scores = values.astype(float) if values.ndim == 2 else np.zeros((0, 1))
    found = {
        "labels": labels,
        "answers": _short(scores[:_TRIALS].max(axis=1)),
        "rounding": rounding,
    }
    means = {"means": _short(scores.mean(axis=0)[:_MOST_SCORES])} if len(scores) else {}
    described: Record = describe(found | means)
    return described


def _short(values: NDArray[Any]) -> list[float]:
    return [float(f"{value:.6g}") for value in values]


def _alike(before: Record, now: Record) -> bool:
    """Whether two sets of answers differ by no more than rounding."""
    rounding = max(before["rounding"], now["rounding"])
    for key in ("answers", "means"):
        first, second = (np.array(one.get(key, []), float) for one in (before, now))
        if len(first) and len(second):
            allowed = rounding * np.abs(first[np.isfinite(first)]).max(initial=0)
            if len(first) != len(second) or np.sum(~np.isclose(first, second, 0, allowed)) > 1:
                return False
    labels = list(zip(before.get("labels", ()), now["labels"], strict=False))
    return bool(sum(one != other for one, other in labels) <= _ties(rounding, len(labels)))
