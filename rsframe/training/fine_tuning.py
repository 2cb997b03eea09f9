"""Fit a pretrained model to a training: its head, its queries' size, the step size and batch."""

import re

import torch

from rsframe.data.dataset import Data
from rsframe.data.layout import changes_shape
from rsframe.loading.modules import in_denoiser, torch_parts
from rsframe.loading.pretrained import Pretrained, pretrained_in
from rsframe.models.classifier import BaseClassifier
from rsframe.models.info import attach, attached
from rsframe.models.task import DEFAULT_TASK
from rsframe.models.torch.state import seeded
from rsframe.smoothing.noise import Noise
from rsframe.training.objective import Objective

_USUAL_LR, _USUAL_BATCH = 0.002, 128
# Adam moves every weight by about its step size, and 0.002 is a tenth of a typical trained weight.
_CONVOLUTIONAL_LR, _TRANSFORMER_LR, _FINE_TUNING_BATCH = 1e-4, 2e-5, 32


def trained_pretrained(
    h: BaseClassifier, objective: Objective
) -> dict[torch.nn.Module, Pretrained]:
    """The `hf:` models whose weights the training will change."""
    parts = torch_parts(h, "training").items()
    return pretrained_in(m for k, m in parts if in_denoiser(k) or not objective.denoiser_only)


def default_lr_and_batch(
    models: dict[torch.nn.Module, Pretrained], optimizer: object
) -> tuple[float, int]:
    unfrozen = [one for one in models.values() if one.options.get("frozen") != "true"]
    small = [_CONVOLUTIONAL_LR if one.convolutional else _TRANSFORMER_LR for one in unfrozen]
    # The steps of SGD shrink with the gradient, so its usual step size suits fine-tuning too.
    lr = _USUAL_LR if optimizer == "sgd" else min(small, default=_USUAL_LR)
    return lr, _FINE_TUNING_BATCH if models else _USUAL_BATCH


def fit_to_training(
    models: dict[torch.nn.Module, Pretrained], data: Data, noise: Noise | None, seed: int
) -> None:
    """Change the models in place. The data is matched to them already."""
    for module, model in models.items():
        if "head" in model.options:
            data.task.require_one_class("head=new")
            _fit_new_head(module, model, data, seed)
        elif model.head and data.task == DEFAULT_TASK and data.labelled:
            _require_own_classes(module, model.head[0].out_features, data)
        any_size = model.convolutional and not model.options.keys() & {"size", "resize"}
        # A noise that makes small views does so to save time, which enlarging would undo.
        if any_size and noise and changes_shape(noise, *data.input(0).shape):
            model.options["resize"] = "false"
            attach(module, attached(module)._replace(size=None))


def _fit_new_head(module: torch.nn.Module, model: Pretrained, data: Data, seed: int) -> None:
    """A head that has learnt the data's classes already, in an earlier training, is kept."""
    classes = max(_class_numbers(data), default=0) + 1
    if classes < 2:
        raise ValueError("head=new needs data with labels of at least two classes")
    other_names = attached(module).labels and data.label_names and data.numbering is None
    if other_names or classes > int(model.options.get("classes", 0)):
        with seeded(torch.device("cpu"), seed):
            model.replace_head(classes)
        model.options["classes"] = str(classes)
        attach(module, attached(module)._replace(labels={}))


def _require_own_classes(module: torch.nn.Module, classes: int, data: Data) -> None:
    """Refuse data whose classes nothing ties to those of the model's present head."""
    if data.numbering and not data.numbering.by_order:
        return
    numbers, own_names = _class_numbers(data), attached(module).labels
    named = any(not re.fullmatch(r"n?\d+", name) for name in data.label_names)  # Or ImageNet's ids.
    other_names = named and own_names and not data.numbering
    if other_names or (numbers == [*range(len(numbers))] and len(numbers) != classes):
        raise ValueError(
            f"the data's {len(numbers)} classes, {[*data.label_names[:5]] or numbers[:5]}, are not "
            f"the {classes} of the model's head. To learn them, write the model as "
            "hf:NAME:head=new. If they are among the model's classes, give its number for each "
            "with --class-map (--class-map numbers if the labels are those numbers)"
        )


def _class_numbers(data: Data) -> list[int]:
    """The class numbers that the data has, in order. It may have to be read once for that."""
    if data.numbering:
        return sorted({*data.numbering.numbers.values()})
    if data.label_names:
        return [*range(len(data.label_names))]
    return sorted(int(label) for label in data.distinct_labels() if label.isdecimal())
