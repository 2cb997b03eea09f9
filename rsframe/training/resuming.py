"""Whether a checkpoint holds this training: its settings, first weights, data and code."""

import math
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rsframe.data.checksum import checksum, places_summed
from rsframe.data.dataset import Data
from rsframe.loading.notes import notes_in
from rsframe.loading.unpickling import read_checkpoint
from rsframe.loading.upgrade import without_capitals
from rsframe.models.digest import tensor_digest
from rsframe.models.torch.state import seeded
from rsframe.sampling.provenance import origin_of
from rsframe.specs.description import written
from rsframe.training.batches import Batch, Epoch, Reader, checksums, host_seeded, labelled_at
from rsframe.training.trainer import Trainer

_FEWEST_FOR_SPREAD = 32


class Fingerprint:
    """Tells whether a checkpoint is of this training. Make it before the first step."""

    def __init__(self, trainer: Trainer, reader: Reader) -> None:
        self._trainer, self._start = trainer, _start_of(trainer)
        spaced = np.linspace(0, len(reader.data) - 1, 8, dtype=int)
        self._sample = Epoch(reader, [spaced], (0, 0), 0, False)
        self._checksums: list[list[int]] = []

    def noting(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Pass on the first epoch's batches and keep their checksums, which cover all the data."""
        for batch in batches:
            self._checksums.append(checksums(batch))
            yield batch

    def notes(self) -> dict[str, Any]:
        """The fingerprint to store in a checkpoint of the present weights."""
        return {
            "start": self._start,
            "weights": tensor_digest(self._trainer.whole),
            "checksums": torch.tensor(self._checksums),
            "answers": self._trainer.answers(self._sample),
            "machine": self._trainer.machine(),
        }

    def note_stop(self) -> None:
        """Mark the weights at which training stopped, so that the same model object can resume."""
        stopped = [self._start["digest"], tensor_digest(self._trainer.whole)]
        for module in self._trainer.parts.values():
            origin_of(module)["stopped"] = stopped

    def require_same(
        self,
        path: Path,
        saved: Mapping[str, Any],
        settings: Mapping[str, Any],
        first: Epoch,
        loaders: int,
    ) -> None:
        """Refuse the checkpoint of another training, or else carry on with its fingerprint."""
        notes = notes_in(saved)
        changes = chain(
            _changed_settings(notes["settings"], settings),
            self._changes(notes["fingerprint"], saved["state_dict"], first, loaders),
        )
        if change := next(changes, None):
            raise ValueError(
                f"{path} holds another training, whose {change}. Choose another file, or "
                "--overwrite"
            )
        if notes["fingerprint"]:
            self._start = notes["fingerprint"]["start"]

    def _changes(
        self,
        earlier: Mapping[str, Any] | None,
        weights: Mapping[str, Any],
        first: Epoch,
        loaders: int,
    ) -> Iterator[str]:
        """How this training differs from the one with that fingerprint and those weights."""
        trainer = self._trainer
        try:
            answers = trainer.answers(self._sample, weights)
        except RuntimeError:
            yield "weights do not fit this model"
            return
        if earlier and not self._starts_alike(earlier):
            yield "first weights were others (other --weights, or another seed for torch)"
        self._checksums = list(map(checksums, first.batches(loaders)))
        if not earlier:
            return
        for part, name in ((1, "labels"), (0, "inputs")):
            now = [sums[part] for sums in self._checksums]
            # If a second reading differs too, the data set augments at random and has not changed.
            again = (checksums(batch)[part] for batch in first.batches(0))
            if now != earlier["checksums"][:, part].tolist() and all(map(int.__eq__, now, again)):
                yield f"{name} were others"
        same_machine = earlier["machine"] == trainer.machine()
        for mode in ("eval", "train") if same_machine else ("eval",):
            allowed = 1e-3 if same_machine and trainer.precise() else 0.05
            if not _close(earlier["answers"][mode], answers[mode], allowed):
                repeated = trainer.answers(self._sample, weights)[mode]
                if _close(repeated, answers[mode], allowed):
                    yield "model gave other answers with the same weights, so its code has changed"

    def _starts_alike(self, earlier: Mapping[str, Any]) -> bool:
        then, now = earlier["start"], self._start
        stopped = [origin_of(module).get("stopped") for module in self._trainer.parts.values()]
        if now["digest"] in (then["digest"], earlier["weights"]):
            return True
        if [then["digest"], now["digest"]] in stopped:
            return True
        # A script without a seed draws other weights each time, but with the same spreads.
        return bool(then["unseeded"] and now["unseeded"]) and all(
            math.isclose(one, other, rel_tol=6 / math.sqrt(size))
            for (size, one), (_, other) in zip(then["spreads"], now["spreads"], strict=True)
        )


def _start_of(trainer: Trainer) -> dict[str, Any]:
    loaded = all(origin_of(module).get("loaded") for module in trainer.parts.values())
    large = (one for one in trainer.whole.parameters() if one.numel() >= _FEWEST_FOR_SPREAD)
    return {
        "digest": tensor_digest(trainer.whole),
        # Left to itself, torch seeds with 64 random bits. `load_model` has a seed of its own.
        "unseeded": not loaded and torch.initial_seed() >= 2**32,
        "spreads": [[one.numel(), one.detach().float().std().item()] for one in large],
    }


def _close(one: list[float], other: list[float], share: float) -> bool:
    if len(one) != len(other):
        return False
    return bool(np.linalg.norm(np.subtract(one, other)) <= share * np.linalg.norm(one))


def to_resume(path: Path, *, overwrite: bool, resume: bool) -> Mapping[str, Any] | None:
    """The checkpoint to carry on from, or `None` to start afresh. Any other file is refused."""
    if not (path.exists() and path.stat().st_size) or (overwrite and not resume):
        return None
    saved = read_checkpoint(path)
    if "settings" not in notes_in(saved) or not (resume or "unfinished" in saved):
        raise FileExistsError(f"{path} exists already; choose another file, or --overwrite")
    return saved


def _changed_settings(stored: Mapping[str, Any], settings: Mapping[str, Any]) -> Iterator[str]:
    for key, value in settings.items():
        earlier = stored.get(key)
        if without_capitals(earlier) != without_capitals(value):
            change = f"was {written(earlier)} and is now {written(value)}"
            yield "inputs or labels were others" if key == "data" else f"{key} {change}"


def sample_digest(data: Data, device: torch.device) -> str:
    """A checksum of the data's size and of a few pairs. Inputs that vary at random are left out."""
    with seeded(device, 0), host_seeded(0):
        indices = places_summed(data)
        first = [labelled_at(data, index) for index in indices]
        again = first if data.files else [labelled_at(data, index) for index in indices]
    steady = all(np.array_equal(a[0], b[0]) for a, b in zip(first, again, strict=True))
    return checksum(len(data), first, steady=steady)
