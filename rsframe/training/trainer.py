"""A model with its objective, optimiser and schedule: single steps, and the state between them."""

import copy
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any, TypeAlias

import attrs
import numpy as np
import torch
from numpy.typing import NDArray

from rsframe.loading.modules import in_denoiser, joined, torch_parts
from rsframe.models.classifier import BaseClassifier, answer
from rsframe.models.torch.classifier import PRECISIONS
from rsframe.models.torch.state import Generators, in_mode, seeded
from rsframe.models.wrappers import Denoised
from rsframe.numerics.arrays import on_host
from rsframe.numerics.validation import number, positive_number, require, require_type
from rsframe.sampling.backends import get_backend
from rsframe.sampling.perturbation import Perturbation
from rsframe.smoothing.noise import Noise
from rsframe.smoothing.threat import Threat
from rsframe.specs.description import class_name, describe
from rsframe.training.batches import (
    Batch,
    Epoch,
    host_randomness,
    host_seeded,
    restore_host_randomness,
)
from rsframe.training.objective import Objective
from rsframe.training.step import Step

Schedule: TypeAlias = Callable[[float], float]

SCHEDULES: dict[str, Schedule] = {
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
    "linear": lambda done: 1 - done,
    "step": lambda done: 0.1 ** math.floor(3 * done),
    "constant": lambda done: 1.0,
}
"""The factor on the step size, by the share of the steps after the warm-up that are done."""


class Trainer:
    """Trains a model by single steps. First give `take` an optimiser of its `parameters`.

    Attributes:
        parts: by name, the torch modules that are trained, which a checkpoint holds.
        whole: one module with all of the model, trained or not.
    """

    def __init__(
        self,
        h: BaseClassifier,
        objective: Objective,
        noise: Noise | None,
        threat: Threat | None,
        precision: str | None,
        seed: int,
    ) -> None:
        self._h, self._objective, self._noise, self._threat = h, objective, noise, threat
        self.parts = torch_parts(h, "training")
        self.whole, self._precision = joined(self.parts), precision
        if objective.denoiser_only:
            require_type("the model", h, Denoised, f" (--denoiser), for {type(objective).__name__}")
            self.parts = {k: part for k, part in self.parts.items() if in_denoiser(k)}
        require(self.parameters(), "the model", "have a parameter to train", "one that is frozen")
        device = self.parameters()[0].device
        self.generators = Generators(device, seed)
        self._backend = get_backend(f"torch:{device}" if device.type == "cuda" else "torch:cpu")
        self._scaler = torch.amp.GradScaler(device.type, enabled=precision == "float16")

    def parameters(self) -> list[torch.nn.Parameter]:
        return [one for one in joined(self.parts).parameters() if one.requires_grad]

    def take(self, optimizer: torch.optim.Optimizer) -> None:
        """Use this optimiser. Parameters that it does not hold count as frozen."""
        held = [one for group in optimizer.param_groups for one in group["params"]]
        self._optimizer, self._trained = optimizer, [one for one in held if one.requires_grad]
        ids = {id(one) for one in self._trained}
        self.parts = {
            k: m for k, m in self.parts.items() if not ids.isdisjoint(map(id, m.parameters()))
        }
        require(self.parts, "optimizer", "hold parameters of the model", "those of another")
        self._frozen = list(_frozen_parts(self.whole, ids))
        self._step_sizes = [group["lr"] for group in optimizer.param_groups]

    def settings(self) -> dict[str, Any]:
        """What must be the same for a checkpoint to be resumed."""
        kind, keys = type(self._objective), ("lr", "betas", "momentum", "weight_decay")
        groups = [{key: one.get(key) for key in keys} for one in self._optimizer.param_groups]
        own = {
            "method": self._objective if attrs.has(kind) else class_name(kind),
            "optimizer": [type(self._optimizer).__name__, *groups],
            "precision": self._precision,
            "trained": [sum(one.numel() for one in self._trained), *self.parts],
        }
        found: dict[str, Any] = describe(own)
        return found

    def state(self) -> dict[str, Any]:
        """All that the next step depends on, but for the weights."""
        return {
            "optimizer": self._optimizer.state_dict(),
            "scaler": self._scaler.state_dict(),
            "generators": self.generators.states,
            "host": host_randomness(),
        }

    def restore(self, saved: Mapping[str, Any]) -> None:
        """Carry on from a checkpoint."""
        joined(self.parts).load_state_dict(saved["state_dict"])
        if state := saved.get("unfinished"):
            self._optimizer.load_state_dict(state["optimizer"])
            self._scaler.load_state_dict(state["scaler"])
            self.generators.states = state["generators"]
            restore_host_randomness(state["host"])

    def step(
        self, batches: Iterator[Batch], seed: tuple[int, ...], progress: float, factor: float
    ) -> torch.Tensor:
        """Learn from the next batch, with the step size times `factor`. Gives the loss."""
        with self._training(factor):
            loss = self._objective.loss(self._step(next(batches), self._noise, seed, progress))
            self._optimizer.zero_grad()
            torch.autograd.backward(self._scaler.scale(loss), inputs=self._trained)
            self._scaler.step(self._optimizer)
            self._scaler.update()
        return loss.detach()

    def score(self, held_out: Epoch, noise: Noise | None) -> float:
        """The mean of the task's held-out scores, on one noisy copy of each input.

        The noise is the same after every epoch.
        """
        total, count = 0.0, 0
        with self._h.session(0), in_mode(self.whole, training=False), torch.no_grad():
            for index, batch in enumerate(held_out.batches(0)):
                step = self._step(batch, noise, (*held_out.seed, index), 1.0)
                scores = step.scores(step.noisy(step.draw(1)))[0]
                values = self._h.task.held_out_scores(scores, step.y)
                total, count = total + float(values.sum()), count + values.numel()
        return total / max(count, 1)

    def answers(
        self, inputs: Epoch, weights: Mapping[str, Any] | None = None
    ) -> dict[str, list[float]]:
        """A few numbers that sum up the model's outputs, in eval mode and in training mode.

        They change if the model's code does. `weights` stand in for the model's own meanwhile.
        """
        found, trained = {}, joined(self.parts)
        own = copy.deepcopy(trained.state_dict())
        try:
            trained.load_state_dict(weights or own)
            for mode in ("eval", "train"):
                with (
                    self._h.session(0),
                    seeded(self.generators.device, 0),
                    host_seeded(0),
                    self._in_mode(training=mode == "train"),
                ):
                    x = self._backend.asarray(
                        as_model_takes(inputs[0][0], self._noise, self._threat)
                    )
                    scores = on_host(answer(self._h, x)).reshape(len(x), -1)
                scores = np.where(np.isfinite(scores), scores, 0).astype(float)
                mixing = np.cos(np.outer(np.arange(scores.shape[1]), [1, 2, 3]))
                found[mode] = (scores @ mixing).ravel().tolist()
        finally:
            trained.load_state_dict(own)
        return found

    def precise(self) -> bool:
        """Whether the answers repeat to many digits, whatever the threads and kernels."""
        wide = all(one.itemsize >= 4 for one in self.whole.parameters())
        return wide and not any(map(self._h.settings().get, ("arithmetic", "autocast")))

    def machine(self) -> str:
        """The version of torch and the device, on which dropout's draws depend beside the seed."""
        return f"torch {torch.__version__} on {self._backend.card or self.generators.device.type}"

    @contextmanager
    def _in_mode(self, *, training: bool) -> Iterator[None]:
        with in_mode(self.whole, training=training):
            for part in self._frozen:
                part.eval()
            yield

    @contextmanager
    def _training(self, factor: float) -> Iterator[None]:
        """Set up one step. Between steps, other threads may use the model and the generators."""
        with self.generators.in_use(), self._in_mode(training=True), ExitStack() as stack:
            stack.enter_context(torch.enable_grad())
            for group, size in zip(self._optimizer.param_groups, self._step_sizes, strict=True):
                stack.callback(group.update, lr=size)
                group["lr"] = size * factor
            yield

    def _step(
        self, batch: Batch, noise: Noise | None, seed: tuple[int, ...], progress: float
    ) -> Step:
        x, y = batch
        perturbation = Perturbation(noise, self._threat, x.shape[1:]) if noise else None
        return Step(
            h=self._h,
            x=self._backend.asarray(x),
            y=self._backend.asarray(y),
            progress=progress,
            evaluating=partial(in_mode, self.whole, training=False),
            autocast=self._autocast,
            perturbation=perturbation,
            threat=self._threat,
            backend=self._backend,
            seed=seed,
            host_y=y,
        )

    def _autocast(self) -> AbstractContextManager[Any]:
        if self._precision is None:
            return nullcontext()
        return torch.autocast(self.generators.device.type, PRECISIONS[self._precision])


def as_model_takes(x: NDArray[Any], noise: Noise | None, threat: Threat | None) -> NDArray[Any]:
    """A batch on which to try the model, which is the same at every call and on every machine.

    It is `x`, unless the noise's queries have another shape or kind of type. Then it is queries.
    """
    if noise is None:
        return x
    backend, perturbation = get_backend("numpy"), Perturbation(noise, threat, x.shape[1:])
    queries = perturbation.noisy(backend, backend.asarray(x), (0,), "trial", len(x))
    return x if (queries.shape, queries.dtype.kind) == (x.shape, x.dtype.kind) else queries


def made_optimizer(
    choice: str | torch.optim.Optimizer,
    parameters: Sequence[torch.nn.Parameter],
    lr: float,
    momentum: float,
    weight_decay: float,
) -> torch.optim.Optimizer:
    if isinstance(choice, torch.optim.Optimizer):
        return choice
    require(
        choice in ("adam", "adamw", "sgd"), "optimizer", "be adam, adamw, sgd or torch's", choice
    )
    require(0 <= number("momentum", momentum) < 1, "momentum", "lie in [0, 1)", momentum)
    decay = number("weight_decay", weight_decay)
    require(0 <= decay < math.inf, "weight_decay", "be finite and at least 0", weight_decay)
    lr = positive_number("lr", lr)
    if choice == "sgd":
        return torch.optim.SGD(parameters, lr, momentum, weight_decay=decay, nesterov=momentum > 0)
    kind = torch.optim.Adam if choice == "adam" else torch.optim.AdamW
    return kind(parameters, lr, (momentum, 0.999), weight_decay=decay)


def factor_by_step(
    schedule: str | Schedule, steps: int, warmup_steps: int
) -> Callable[[int], float]:
    """A straight rise over the warm-up, and then the schedule."""
    known = callable(schedule) or schedule in SCHEDULES
    require(known, "schedule", f"be one of {', '.join(SCHEDULES)}, or a function", schedule)
    decay = schedule if callable(schedule) else SCHEDULES[schedule]

    def factor(step: int) -> float:
        if step < warmup_steps:
            return (step + 1) / warmup_steps
        return decay((step - warmup_steps) / (steps - warmup_steps))

    return factor


def _frozen_parts(module: torch.nn.Module, trained: set[int]) -> Iterator[torch.nn.Module]:
    """The largest parts that have parameters, but none whose id is in `trained`.

    They must stay in eval mode, or their batch statistics would drift while their weights stand.
    """
    own = [id(parameter) for parameter in module.parameters()]
    if own and trained.isdisjoint(own):
        yield module
    elif own:
        for child in module.children():
            yield from _frozen_parts(child, trained)
