"""What training may change of an `hf:` model beside its weights: its head, and its queries' size.

A checkpoint notes those changes as options of the model's spec, which `with_noted` puts back.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import attrs
import torch

from rsframe.models.classifier import BaseClassifier, held_by, within
from rsframe.models.task.outputs import MOST_CLASSES
from rsframe.numerics.limits import MOST_SIDE, bounded
from rsframe.numerics.validation import require

_ATTRIBUTE = "rsframe_pretrained"
_WORDS = {
    "head": ("new",),
    "frozen": ("true", "false"),
    "resize": ("true", "false"),
    "dtype": ("stored",),
}
_NUMBERS = {"classes": (2, MOST_CLASSES), "size": (1, MOST_SIDE)}


@attrs.define(eq=False)
class Pretrained:
    """The state of one `hf:` model.

    Attributes:
        options: those of its spec. Training adds `classes` and `resize` when it decides them.
        head: the linear layers that give the scores of the classes; none for a segmenter.
        convolutional: whether the model takes queries of any size.
    """

    options: dict[str, str]
    head: list[torch.nn.Linear]
    convolutional: bool

    def keep_on(self, module: torch.nn.Module) -> None:
        vars(module)[_ATTRIBUTE] = self

    def replace_head(self, classes: int) -> None:
        """Give the head so many outputs, and small random weights from torch's generator.

        The parameters stay the same objects, since an optimiser of the user's may hold them.
        """
        for layer in self.head:
            drawn = 0.01 * torch.randn(classes, layer.in_features)
            layer.zero_grad()
            layer.out_features = classes
            layer.weight.data = drawn.to(layer.weight)
            if layer.bias is not None:
                layer.bias.data = layer.bias.new_zeros(classes)


def pretrained_in(modules: Iterable[Any]) -> dict[torch.nn.Module, Pretrained]:
    """Those of the modules that are `hf:` models, each with its state."""
    marked = (one for one in modules if _ATTRIBUTE in getattr(one, "__dict__", {}))
    return {one: vars(one)[_ATTRIBUTE] for one in marked}


def head_layers(model: Any) -> list[torch.nn.Linear]:
    """The last layers of an image classifier of transformers. A distilled model has two."""
    if hasattr(model, "timm_model"):
        found = model.timm_model.get_classifier()
        outer = torch.nn.ModuleList(found if isinstance(found, tuple) else [found]).modules()
    else:
        backbone = {*model.base_model.modules()}
        outer = (one for one in model.modules() if one not in backbone)
    linear = (one for one in outer if isinstance(one, torch.nn.Linear))
    return [one for one in linear if one.out_features == model.config.num_labels]


def name_and_options(source: str) -> tuple[str, dict[str, str]]:
    """The parts of `hf:NAME[:key=value,…]`."""
    name, _, written = source.removeprefix("hf:").rpartition(":")
    if not (name and re.match(r"\w+=", written)):
        return source.removeprefix("hf:"), {}
    options = dict[str, str]()
    for key, _, value in (part.strip().partition("=") for part in written.split(",")):
        rule = f"be among {', '.join([*_WORDS, *_NUMBERS])}, each once"
        require(key in {*_WORDS, *_NUMBERS} - {*options}, "the options of hf:", rule, key)
        options[key] = value = value.lower()
        if key in _WORDS:
            require(value in _WORDS[key], key, f"be {' or '.join(_WORDS[key])}", value)
        else:
            require(value.isdecimal(), key, "be a whole number", value)
            bounded(key, int(value), *_NUMBERS[key])
    if "size" in options and options.get("resize") == "false":
        raise ValueError("size and resize=false contradict each other; give one of them")
    return name, options


def options_to_note(h: BaseClassifier) -> dict[str, str]:
    """The options without which an `hf:` model within `h` would not suit its present weights."""
    found = pretrained_in(value for _, one in within(h) for _, value in held_by(one))
    options = next((one.options for one in found.values()), {})
    return {key: options[key] for key in ("classes", "size", "resize") if key in options}


def with_noted(source: str, noted: Mapping[str, str]) -> str:
    """The spec with the options that a checkpoint notes. The user's own options come first."""
    if not (noted and source.startswith("hf:")):
        return source
    name, given = name_and_options(source)
    if given.keys() & {"size", "resize"}:
        noted = {key: value for key, value in noted.items() if key == "classes"}
    return f"hf:{name}:" + ",".join(f"{key}={value}" for key, value in {**noted, **given}.items())
