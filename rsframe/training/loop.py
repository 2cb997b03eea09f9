"""Train a model under the noise that will smooth it."""

import math
import sys
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import Any

import attrs
import numpy as np
import torch
from numpy.typing import NDArray

from rsframe.certifiers.cover import CoverNC
from rsframe.data.checks import require_suitable, require_true_threat
from rsframe.data.folder_reading import picture_steps, read_as_recorded
from rsframe.data.in_memory import DataLike, as_data
from rsframe.data.matching import matched
from rsframe.data.recorded import as_recorded
from rsframe.files import PathLike
from rsframe.loading.modules import move, torch_parts
from rsframe.loading.notes import note_data, note_training, trained_on, training_notes
from rsframe.loading.pretrained import options_to_note
from rsframe.loading.threats import shapes_training
from rsframe.models.classifier import BaseClassifier
from rsframe.models.task import Task
from rsframe.models.torch.classifier import PRECISIONS
from rsframe.models.wrappers import Labelled, as_classifier
from rsframe.numerics.limits import bounded
from rsframe.numerics.validation import number, require, require_type, whole
from rsframe.progress import progress_bar
from rsframe.sampling.allocator import keep_freed_memory
from rsframe.smoothing.noise import Noise, checked_noise
from rsframe.smoothing.threat import Distortion, Threat, checked_threat
from rsframe.specs.parsing import construct, resolve
from rsframe.training import checkpoints, fine_tuning, resuming
from rsframe.training.batches import Epoch, Reader
from rsframe.training.objective import Objective
from rsframe.training.step import noise_to_train
from rsframe.training.trainer import (
    Schedule,
    Trainer,
    as_model_takes,
    factor_by_step,
    made_optimizer,
)


class History(list[float]):
    """Each epoch's mean loss.

    Attributes:
        scores: with `validation`, each epoch's held-out score on one noisy copy of each input.
        accuracies: the scores, where they are the share of inputs or pixels that are right.
        errors: the scores otherwise. For regression they are mean absolute errors.
    """

    def __init__(self, task: Task) -> None:
        super().__init__()
        self._task, self.scores = task, list[float]()
        self.accuracies = self.scores if task.score_is_share else []
        self.errors = [] if task.score_is_share else self.scores

    def held_out(self) -> str:
        """The last score, in words."""
        score = format(self.scores[-1], ".1%" if self._task.score_is_share else ".4g")
        return f"held-out {self._task.score_name} under the noise is {score}"


def train(
    model: torch.nn.Module | BaseClassifier,
    pairs: DataLike,
    noise: Noise | None,
    *,
    epochs: int,
    method: str | Objective = "augment",
    threat: Threat | None = None,
    out: PathLike | None = None,
    batch: int | None = None,
    lr: float | None = None,
    optimizer: str | torch.optim.Optimizer = "adam",
    momentum: float = 0.9,
    weight_decay: float = 0.0,
    schedule: str | Schedule = "cosine",
    warmup: float = 0.0,
    copies: int | None = None,
    pad: int = 0,
    flip: bool = False,
    precision: str | None = None,
    loaders: int = 0,
    sample: int | None = None,
    validation: DataLike | None = None,
    seed: int = 0,
    device: str | None = None,
    overwrite: bool = False,
    resume: bool = False,
    progress: bool = True,
) -> History:
    """Train in place: by default by cross-entropy on noisy inputs, with Adam and a cosine decay.

    Args:
        model: a torch module that gives logits, or a classifier around one or more, whose `task`
            chooses the loss. Parts that have no parameter to train stay in eval mode.
        pairs: any sequence of (x, label), or a pandas frame with a column `label`.
        noise: `None` for a baseline without any.
        method: an `Objective`, or one written as on the command line, such as `"consistency"`.
        threat: the space of shifts that the noise is in.
        out: gets a checkpoint after each epoch, which notes the noise, the threat, the
            normalisation and the data's names. If it holds the same training unfinished, that
            carries on to the same weights. Other settings, data, code or first weights are refused.
        batch: by default 128, and 32 for an `hf:` model.
        lr: the largest step size. By default 0.002; but Adam changes a pretrained `hf:` backbone by
            0.0001 if it is convolutional, and otherwise by 0.00002.
        optimizer: `"adam"`, `"adamw"`, `"sgd"` with Nesterov's momentum, or one of your own, which
            brings its own `lr`, `momentum` and `weight_decay`.
        schedule: `"cosine"`, `"linear"`, `"step"` (a tenth after each third), `"constant"`, or a
            function from the share of training that is done to a factor on the step size.
        warmup: the epochs over which the step size first rises.
        copies: the noisy copies of each input, in place of the method's own number.
        pad: move each image by up to that many pixels, as a random crop after padding does.
        flip: mirror each image half the time.
        precision: `"float16"` or `"bfloat16"`, for mixed precision.
        loaders: the processes that read batches ahead.
        sample: train on only that many inputs, taken at random, and the same under any seed.
        validation: held-out pairs, whose accuracy under the noise is taken after each epoch. A
            folder from `load_data` is resized and cropped as the training data is.
        device: where to move the model. By default it is trained where it is.
        overwrite: start afresh, whatever weights `out` holds.
        resume: carry on from `out` even so, and accept it if it is finished.
    """
    h = as_classifier(model)
    noise = None if noise is None else checked_noise("noise", noise)
    given, threat = h, checked_threat(threat)
    data, h, threat = matched(as_data(pairs), given, noise, threat, training=True)
    require_true_threat(data, threat)
    require_suitable(data, h, noise, threat, None, training=True)
    objective, seed = _objective(method, copies), whole("seed", seed, 0)
    pretrained = fine_tuning.trained_pretrained(h, objective)
    fine_tuning.fit_to_training(pretrained, data, noise, seed)
    usual_lr, usual_batch = fine_tuning.default_lr_and_batch(pretrained, optimizer)
    lr, batch = usual_lr if lr is None else lr, usual_batch if batch is None else batch
    described, pictures = data.description(), picture_steps(data)
    drawn = noise and noise_to_train(noise)
    # A threat changes the input before the noise does, so it must get the input unprepared.
    reader, held_out = Reader(data, None if threat else drawn), None
    if validation is not None:
        others = as_recorded(as_data(validation), {"data": described, "task": h.task})
        others = read_as_recorded(others, pictures) if pictures else others
        others = matched(others, given, noise, threat, training=True)[0]
        parts = math.ceil(len(others) / whole("batch", batch, 1))
        in_order = np.array_split(np.arange(len(others)), parts)
        held_out = Epoch(Reader(others, None if threat else noise), in_order, (seed, 0), 0, False)
    h = h.h if isinstance(h, Labelled) else h  # A checkpoint loads with or without the names.
    chosen = np.fromiter(data.choose(sample=sample), np.int64)
    count, epochs = len(chosen), whole("epochs", epochs, 1)
    steps = math.ceil(count / whole("batch", batch, 1))
    require(noise or not threat, "noise", "be given with a threat", noise)
    if not objective.any_task:
        h.task.require_one_class(f"the method {type(objective).__name__}")
    if threat:
        h.task.require_targets_kept(threat)
    objective.check(drawn, threat)
    require(0 <= number("warmup", warmup) <= epochs, "warmup", "lie from 0 to epochs", warmup)
    require(precision in (None, *PRECISIONS), "precision", "be float16 or bfloat16", precision)
    factor = factor_by_step(schedule, epochs * steps, round(warmup * steps))
    pad, loaders = bounded("pad", pad, 0, 1024), bounded("loaders", loaders, 0, 1024)
    torch_parts(h, "training")
    if device:
        move(h, device)
    with h.session(seed):  # A first call reports a wrong shape, and gives lazy modules their sizes.
        h.batch_size(as_model_takes(np.stack([reader[0][0]] * 2), drawn, threat))
    trainer = Trainer(h, objective, drawn, threat, precision, seed)
    trainer.take(made_optimizer(optimizer, trainer.parameters(), lr, momentum, weight_decay))
    settings = training_notes(h, noise, threat if shapes_training(threat) else None)
    settings |= trainer.settings()
    settings |= {"epochs": epochs, "batch": batch, "pad": pad, "flip": flip, "seed": seed}
    settings |= {"sample": sample}
    settings |= {"schedule": [round(factor(k * epochs * steps // 16), 9) for k in range(16)]}
    settings |= {"data": resuming.sample_digest(data, trainer.generators.device)}
    notes = training_notes(h, noise, threat) | {
        "seed": seed,
        "settings": settings,
        "data": described,
        "pictures": pictures,
        "model_options": options_to_note(h),
        "earlier_data": trained_on(h),
        "divided_by": data.preprocessing.get("divided_by", 1),
    }
    history, order = History(h.task), np.random.default_rng(seed)
    # The batches are of even size, since batch normalisation cannot learn from a last batch of one.
    plans = (
        Epoch(
            reader,
            np.array_split(chosen[order.permutation(count)], steps),
            (seed, epoch),
            pad,
            flip,
        )
        for epoch in range(1, epochs + 1)
    )
    first = next(plans)
    keep_freed_memory()
    with ExitStack() as stack:
        if out is not None:
            output = stack.enter_context(checkpoints.claimed_checkpoint(out))
            fingerprint = resuming.Fingerprint(trainer, reader)
            if saved := resuming.to_resume(output.path, overwrite=overwrite, resume=resume):
                fingerprint.require_same(output.path, saved, settings, first, loaders)
                trainer.restore(saved)
                history += saved["rsframe"]["losses"]
                history.scores += saved["rsframe"]["accuracies"]
            stack.callback(fingerprint.note_stop)
        note_data(trainer.parts.values(), notes)  # Now, since the training may be interrupted.
        if progress and len(history) < epochs and noise and isinstance(threat, Distortion):
            _forecast(noise, threat, reader[0][0])
        bar = stack.enter_context(
            progress_bar(progress, epochs * steps, "step", len(history) * steps)
        )
        for epoch, plan in enumerate(chain([first], plans), 1):
            if epoch <= len(history):
                continue
            batches, total = plan.batches(loaders), torch.zeros(())
            if out is not None and epoch == 1:
                batches = fingerprint.noting(batches)
            for step in range(steps):
                done = (epoch - 1) * steps + step
                total = total + trainer.step(
                    batches, (seed, epoch, step), done / (epochs * steps), factor(done)
                )
                bar.update()
            history.append(float(total) / steps)
            if not math.isfinite(history[-1]):
                raise ValueError(
                    f"the loss became {history[-1]} in epoch {epoch}; try a smaller lr"
                )
            bar.set_postfix_str(f"epoch {epoch}, loss {history[-1]:.3f}", refresh=False)
            if held_out is not None:
                history.scores.append(trainer.score(held_out, noise))
                if progress:
                    line = f"Epoch {epoch}: loss {history[-1]:.3f}; the {history.held_out()}."
                    bar.write(line, sys.stderr)
            if out is not None:
                so_far = {"epochs": epoch, "losses": [*history], "accuracies": history.scores}
                so_far["fingerprint"] = fingerprint.notes()
                state = trainer.state() if epoch < epochs else None
                checkpoints.write(output, trainer.parts, notes | so_far, state)
    note_training(trainer.parts.values(), notes, noise, threat)
    return history


def _objective(method: str | Objective, copies: int | None) -> Objective:
    found: Any = (
        construct(*resolve(method, "objectives"), method) if isinstance(method, str) else method
    )
    require_type("method", found, Objective)
    if copies is not None:
        has_copies = attrs.has(type(found)) and "copies" in attrs.fields_dict(type(found))
        require(has_copies, "copies", f"be left out for {type(found).__name__}", copies)
        found = attrs.evolve(found, copies=copies)
    objective: Objective = found
    return objective


def _forecast(noise: Noise, threat: Distortion, x: NDArray[Any]) -> None:
    """Say what certifying `x` will cost. That depends on the noise and threat, and not the model.

    If the default `n` is too small, a warning names the `n` or the sigma that would do.
    """
    tell = partial(print, file=sys.stderr)
    tell("Forecasting the cost of certifying the first input. A large picture can take minutes.")
    try:
        for line in CoverNC(noise, threat=threat).forecast(x):
            tell(line)
    except ValueError as error:  # The training may still be of use, with a smaller threat later.
        tell(f"This noise and threat can be trained under, but not certified: {error}")
