"""Whatever a loader or the user's code gave, as a classifier with the options of `load_model`."""

import sys
from typing import Any

import attrs

from rsframe.models.classifier import BaseClassifier, FunctionClassifier
from rsframe.models.layouts import OneOutput
from rsframe.models.task import DEFAULT_TASK
from rsframe.models.wrappers import Denoised, Ensemble, Labelled, Normalized


def with_options(model: Any, options: dict[str, Any]) -> BaseClassifier:
    if "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module):
        from rsframe.models.torch.classifier import TorchClassifier

        return TorchClassifier(model, **options)
    if isinstance(model, Normalized | Labelled | OneOutput):
        return attrs.evolve(model, h=with_options(model.h, options))
    if isinstance(model, Denoised):
        shared = {key: value for key, value in options.items() if key != "task"}
        return Denoised(with_options(model.denoiser, shared), with_options(model.h, options))
    if isinstance(model, Ensemble):
        return Ensemble(*(with_options(one, options) for one in model.members))
    if not isinstance(model, BaseClassifier):
        function = getattr(model, "predict", model)
        if not callable(function):
            raise TypeError(
                f"the model must be a torch module, a BaseClassifier or a function of NumPy "
                f"batches, not {type(model).__name__}"
            )
        model = FunctionClassifier(function)
    if options.get("task") == model.task:
        options = {key: value for key, value in options.items() if key != "task"}
    elif "task" in options and model.task != DEFAULT_TASK:
        raise ValueError(f"the model's task is {model.task}, so it cannot be {options['task']}")
    for name in options:
        if not (attrs.has(type(model)) and name in attrs.fields_dict(type(model))):
            raise ValueError(f"{name} does not apply to a {type(model).__name__}")
    classifier: BaseClassifier = attrs.evolve(model, **options) if options else model
    return classifier
